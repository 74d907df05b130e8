"""The support chatflow behind Dify's Service API, with the node events of Dify 1.15."""

from collections import OrderedDict

from aiohttp import web

from simulator.practice.bot import Generation, PracticeBot
from simulator.practice.dify_api import (
    REMEMBERED_CONVERSATIONS,
    WRONG_ROUTE,
    ChatRequest,
    DifyApi,
    app_mode,
    read_request,
    refusal,
)
from simulator.practice.dify_replies import DifyReply, Json, new_id
from simulator.practice.support.bugs import PLANS
from simulator.practice.support.dsl import DESCRIPTION, form_fields
from simulator.practice.support.flow import FlowRun, FlowState, SupportFlow
from simulator.practice.wire import WIRE_FAULTS, EventStream, json_response

_MODE = "advanced-chat"


class SupportApi(DifyApi):
    """Every key selects the one app."""

    def __init__(self, bot: PracticeBot) -> None:
        super().__init__(bot)
        self._flow = SupportFlow(bot.settings)
        self._states: OrderedDict[tuple[str | None, str], FlowState] = OrderedDict()

    async def _info(self, request: web.Request) -> web.Response:
        app_mode(request)
        name = self._flow.wording.app_name
        return json_response({"name": name, "description": DESCRIPTION, "tags": [], "mode": _MODE})

    async def _parameters(self, request: web.Request) -> web.Response:
        app_mode(request)
        return json_response(
            {
                "opening_statement": self._flow.wording.opening_statement,
                "suggested_questions": self._flow.wording.suggested_questions,
                "user_input_form": [{field["type"]: field} for field in form_fields(self._bot.settings.lang)],
                "file_upload": {"enabled": False},
            }
        )

    async def _workflow(self, request: web.Request) -> web.StreamResponse:
        raise refusal(WRONG_ROUTE, "not_workflow_app")

    async def _chat(self, request: web.Request) -> web.StreamResponse:
        app_mode(request)
        payload, settings = await read_request(request, ChatRequest), self._bot.settings
        if not payload.query:
            raise refusal("query is required")
        if (plan := payload.inputs.get("plan")) and plan not in PLANS[settings.lang]:
            raise refusal(f"plan in input form must be one of the following: {list(PLANS[settings.lang])}")
        conversation_id = payload.conversation_id
        if conversation_id and (payload.user, conversation_id) not in self._states:
            raise refusal("Conversation Not Exists.", "not_found", web.HTTPNotFound)
        fault = self._admit(has_conversation=bool(conversation_id))
        if not conversation_id or fault == "conversation_lost":
            conversation_id = new_id()
        key = (payload.user, conversation_id)
        run, self._states[key] = self._flow.reply(
            self._states.pop(key, FlowState()), payload.inputs, payload.query
        )
        if len(self._states) > REMEMBERED_CONVERSATIONS:
            self._states.popitem(last=False)
        if not run.steps:
            raise refusal("Internal Server Error", "unknown", web.HTTPInternalServerError)
        seconds = sum(step.seconds for step in run.steps)
        generation = Generation(run.answer, len(payload.query), seconds, settings.chunk_delay, fault)
        inputs = {**payload.inputs, "sys.query": payload.query, "sys.user_id": payload.user}
        return await self._respond(request, payload, _SupportReply(run, generation, inputs, conversation_id))


class _SupportReply(DifyReply):
    def __init__(self, run: FlowRun, generation: Generation, inputs: Json, conversation_id: str) -> None:
        super().__init__(_MODE, generation, inputs, conversation_id)
        self._run = run

    @property
    def error(self) -> str | None:
        return self._run.error or super().error

    async def _stream_flow(self, stream: EventStream) -> None:
        await stream.send(self._flow_started())
        steps = self._run.steps
        # The text streams while the model writes it, or from the answer node where there is no model.
        speaker = next((step for step in steps if step.type == "llm"), steps[-1])
        total, spent = sum(step.seconds for step in steps) or 1.0, 0.0
        for step in steps:
            spent += step.seconds
            async with self._node(stream, step.type, step.title, step.node_id) as result:
                result.update(outputs=step.outputs, status=step.status, error=step.error)
                if step.status == "exception":
                    result["execution_metadata"] = {"error_strategy": "default-value"}
                if step is not speaker:
                    await self.generation.spend(spent / total)
                    continue
                async for chunk in self.generation.chunks():
                    await stream.send(self._flow_text(chunk))
                if self.error:
                    result.update(outputs={}, status="failed", error=self.error)
                elif step.type == "llm":
                    result["outputs"] = step.outputs | {"usage": self._usage()}
            if self.generation.fault in WIRE_FAULTS:
                return await stream.break_off(self.generation.fault)
            if self.error:
                break
        if not self.error:
            await stream.send(self._message_end())
        return await stream.send(self._flow_event("workflow_finished", self._run_result()))

    def _run_result(self) -> Json:
        result = super()._run_result()
        if not self.error and any(step.status == "exception" for step in self._run.steps):
            result["status"] = "partial-succeeded"
        return result
