"""The expense chatflow behind Dify's Service API, with its routes for forms."""

import asyncio
import re
from collections import OrderedDict
from dataclasses import dataclass, field

from aiohttp import web

from simulator.practice.bot import Generation, PracticeBot
from simulator.practice.dify_api import ChatRequest, RunRequest, app_mode, read_request, refusal, remember
from simulator.practice.dsl import Json, graph_of
from simulator.practice.expense.app import WORDS, expense_dsl
from simulator.practice.flow_api import FlowApi, FlowReply
from simulator.practice.steps import FlowRun, Step
from simulator.practice.wire import PING, EventStream, event_stream, json_response


class _Submission(RunRequest, kw_only=True):
    action: str


@dataclass
class _Paused:
    form: Json  # the node's settings, with its `node_id`
    user: str
    conversation_id: str
    answer: str
    tokens: int
    submitted: "asyncio.Future[_Submission]" = field(default_factory=asyncio.Future)


class ExpenseApi(FlowApi):
    def __init__(self, bot: PracticeBot) -> None:
        super().__init__(bot, dsl := expense_dsl(bot.settings.lang))
        self.nodes, self.edges = graph_of(dsl)
        # A form's token is the id of its run.
        self.paused: OrderedDict[str, _Paused] = OrderedDict()

    def routes(self) -> list[web.RouteDef]:
        return [
            *super().routes(),
            web.post("/v1/form/human_input/{id}", self._submit),
            web.get("/v1/workflow/{id}/events", self._events),
        ]

    async def _run(self, state: None, payload: ChatRequest) -> tuple[FlowRun, None]:
        text = self._said("draft", {"query": payload.query})
        steps = [self._step("start"), self._step("draft", text=text), self._step("show", answer=text)]
        return FlowRun(steps, text), None

    def _reply(self, run: FlowRun, generation: Generation, inputs: Json, conversation_id: str) -> FlowReply:
        return _ExpenseReply(self, None, run, generation, inputs, conversation_id)

    async def _submit(self, request: web.Request) -> web.Response:
        paused, answer = self._find(request), await read_request(request, _Submission)
        if paused.submitted.done():
            message = "This form has already been submitted."
            raise refusal(message, "human_input_form_submitted", web.HTTPPreconditionFailed)
        if (paused.form["node_id"], answer.action) not in self.edges:
            raise refusal(f"Invalid action: {answer.action}", "invalid_form_data")
        for item in paused.form["inputs"]:
            value = answer.inputs.get(name := item["output_variable_name"])
            if not isinstance(value, str) or value not in item.get("option_source", {}).get("value", [value]):
                raise refusal(f"Missing or invalid input: {name}", "invalid_form_data")
        paused.submitted.set_result(answer)
        return json_response({})

    async def _events(self, request: web.Request) -> web.StreamResponse:
        paused = self._find(request)
        if request.query.get("user") != paused.user:
            raise refusal("Workflow run not found", "not_found", web.HTTPNotFound)
        async with event_stream(request) as stream:
            await stream.write(PING)
            answer = await asyncio.shield(paused.submitted)
            node_id = self.edges[paused.form["node_id"], answer.action]
            text = self._said(node_id, answer.inputs)
            form = self._step(paused.form["node_id"], **{"__action_id": answer.action})
            run = FlowRun([form, self._step(node_id, answer=text)], text)
            settings = self._bot.settings
            generation = Generation(text, 0, settings.latency / 2, settings.chunk_delay, None)
            inputs = {"sys.user_id": paused.user}
            reply = _ExpenseReply(self, paused, run, generation, inputs, paused.conversation_id)
            async with self._bot.slot(generation):
                await reply.stream_to(stream)
        return stream.response

    def _find(self, request: web.Request) -> _Paused:
        app_mode(request)
        if not (paused := self.paused.get(request.match_info["id"])):
            raise refusal("Form not found", "not_found", web.HTTPNotFound)
        return paused

    def _step(self, node_id: str, **outputs: str) -> Step:
        node = self.nodes[node_id]
        return Step(
            node_id, node["type"], node["title"], self._bot.settings.latency * (node_id == "draft"), outputs
        )

    def _said(self, node_id: str, values: Json) -> str:
        template = WORDS[self._bot.settings.lang][node_id][1]
        return re.sub(r"\{\{#\w+\.(\w+)#\}\}", lambda name: str(values[name[1]]), template)


class _ExpenseReply(FlowReply):
    """As in Dify, a run that goes on repeats its earlier text, and counts its tokens from the start."""

    def __init__(
        self,
        api: ExpenseApi,
        before: _Paused | None,
        run: FlowRun,
        generation: Generation,
        inputs: Json,
        conversation_id: str,
    ) -> None:
        super().__init__(run, generation, inputs, conversation_id)
        self._api, self._before = api, before
        self._form_id = api.edges.get((run.steps[-1].node_id, "source"), "")

    def blocking_body(self) -> Json:
        return super().blocking_body() | self._pause()

    async def _begin(self, stream: EventStream) -> None:
        await super()._begin(stream)
        if self._before:
            await stream.send(self._flow_text(self._before.answer))

    async def _close(self, stream: EventStream) -> None:
        if self.error or not self._form_id:
            return await super()._close(stream)
        pause = self._pause()
        await stream.send(self._flow_event("human_input_required", pause["data"]["reasons"][0]))
        return await stream.send(pause)

    def _run_result(self) -> Json:
        result = super()._run_result()
        if self._before:
            answer = self._before.answer + self.generation.text
            result.update(outputs={"answer": answer}, total_tokens=self._before.tokens)
        return result

    def _pause(self) -> Json:
        node, result = self._api.nodes[self._form_id], self._run_result()
        form = {"node_id": self._form_id, "node_title": node["title"], "form_token": self._run_id}
        form |= {
            "form_content": node["form_content"],
            "inputs": node["inputs"],
            "actions": node["user_actions"],
        }
        user, conversation_id = self._inputs["sys.user_id"], self._envelope["conversation_id"]
        tokens = result["total_tokens"]
        paused = _Paused(form, user, conversation_id, result["outputs"]["answer"], tokens)
        remember(self._api.paused, self._run_id, paused)
        return self._flow_event(
            "workflow_paused", {"status": "paused", "reasons": [form], "total_tokens": tokens}
        )
