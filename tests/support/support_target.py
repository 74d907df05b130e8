"""The support chatflow without sockets, and a customer who can give up. Both also work in virtual time."""

import asyncio
import dataclasses
from collections import defaultdict

from simulator.core.records import Node
from simulator.errors import BotError
from simulator.personas.router import PersonaRouter
from simulator.practice.settings import BotSettings
from simulator.practice.support.customers import support_scenario
from simulator.practice.support.flow import FlowState, SupportFlow
from simulator.practice.support.wording import WORDING
from simulator.protocols import Message, Person, Reply, Transcript
from simulator.protocols.reply import milliseconds
from simulator.scenario.model import PersonaSpec
from simulator.targets.dify.details import Details

_REFUSALS = frozenset(text for wording in WORDING.values() for text in wording.refusals)


class SupportTarget:
    """Gives the replies, nodes and tags that the served bot gives for the people of `support_scenario`."""

    def __init__(self, settings: BotSettings) -> None:
        self.flow = SupportFlow(settings)
        # By bug: the numbers of the conversations in which it showed.
        self.touched: defaultdict[str, set[int]] = defaultdict(set)

    def open(self, person: Person, user: str) -> "_Session":
        return _Session(self, person)


class _Session:
    def __init__(self, target: SupportTarget, person: Person) -> None:
        self._target, self._number, self._state = target, person.number, FlowState()
        self._inputs = {"plan": person.values.get("plan"), "customer": f"C-{person.values.get('customer')}"}

    async def send(self, message: str, reply: Reply) -> None:
        run, self._state = self._target.flow.reply(self._state, self._inputs, message)
        for bug in run.bugs:
            self._target.touched[bug].add(self._number)
        reply.http_status = 200 if run.steps else 500
        if not run.steps:
            raise BotError("HTTP 500: unknown: Internal Server Error", "http_error")
        await asyncio.sleep(sum(step.seconds for step in run.steps))
        for step in run.steps:
            reply.add_node(Node(step.node_id, step.title, step.type, step.status, milliseconds(step.seconds)))
            if step.error:
                reply.add_tag("node_error", step.error, step.node_id)
            if step.branch:
                reply.add_tag("branch", step.branch, step.node_id)
            if name := step.outputs.get("class_name"):
                reply.add_tag("class_name", name, step.node_id)
            if body := step.outputs.get("body"):
                Details(reply).read_result(step.node_id, step.title, body)
        if run.error:
            raise BotError(f"The workflow failed: {run.error}")
        reply.add(run.answer)


class ImpatientCustomer:
    """Follows the script, but gives up when the bot refuses to help. A script alone never gives up."""

    def __init__(self, lang: str) -> None:
        scripted = support_scenario(lang)["personas"]
        self._specs = {persona["name"]: PersonaSpec.model_validate(persona) for persona in scripted}
        # The scenario's `personas`. With their scripts they would speak for themselves.
        self.personas = [{"name": persona["name"], "weight": persona["weight"]} for persona in scripted]

    async def speak(self, person: Person, transcript: Transcript) -> Message | str:
        if transcript.exchanges and transcript.exchanges[-1].bot in _REFUSALS:
            return Message("", "persona_gave_up")
        return await PersonaRouter().speak(
            dataclasses.replace(person, spec=self._specs[person.name]), transcript
        )
