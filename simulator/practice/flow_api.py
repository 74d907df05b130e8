"""A practice chatflow behind Dify's Service API, with the node events of Dify 1.15."""

from abc import ABC, abstractmethod
from typing import Any

from aiohttp import web

from simulator.practice.bot import Generation, PracticeBot
from simulator.practice.dify_api import ChatRequest, DifyApi, app_mode, read_chat, refusal, remember
from simulator.practice.dify_replies import DifyReply
from simulator.practice.dsl import Json
from simulator.practice.steps import FlowRun
from simulator.practice.wire import WIRE_FAULTS, EventStream, json_response


class FlowApi(DifyApi, ABC):
    _is_one_chatflow = True

    def __init__(self, bot: PracticeBot, dsl: Json) -> None:
        super().__init__(bot)
        self._dsl = dsl
        self._form: list[Json] = dsl["workflow"]["graph"]["nodes"][0]["data"]["variables"]

    @abstractmethod
    async def _run(self, state: Any, payload: ChatRequest) -> tuple[FlowRun, Any]:
        """The run for a message, and the conversation's next state. Its first state is None."""

    async def _info(self, request: web.Request) -> web.Response:
        app_mode(request)
        return json_response(
            {key: self._dsl["app"][key] for key in ("name", "description", "mode")} | {"tags": []}
        )

    async def _parameters(self, request: web.Request) -> web.Response:
        app_mode(request)
        form = [{field["type"]: field} for field in self._form]
        return json_response(self._dsl["workflow"]["features"] | {"user_input_form": form})

    async def _chat(self, request: web.Request) -> web.StreamResponse:
        payload, settings = await read_chat(request, ChatRequest), self._bot.settings
        for field in self._form:
            name, options = field["variable"], field["options"]
            if options and (value := payload.inputs.get(name)) and value not in options:
                raise refusal(f"{name} in input form must be one of the following: {options}")
        key, fault = self._join(payload)
        run, state = await self._run(self._states.get(key), payload)
        remember(self._states, key, state)
        if not run.steps:
            raise refusal("Internal Server Error", "unknown", web.HTTPInternalServerError)
        seconds = sum(step.seconds for step in run.steps)
        generation = Generation(run.answer, len(payload.query), seconds, settings.chunk_delay, fault)
        return await self._respond(request, payload, self._reply(run, generation, payload.variables, key[1]))

    def _reply(self, run: FlowRun, generation: Generation, inputs: Json, conversation_id: str) -> "FlowReply":
        return FlowReply(run, generation, inputs, conversation_id)


class FlowReply(DifyReply):
    def __init__(self, run: FlowRun, generation: Generation, inputs: Json, conversation_id: str) -> None:
        super().__init__("advanced-chat", generation, inputs, conversation_id)
        self._run = run

    @property
    def error(self) -> str | None:
        return self._run.error or super().error

    async def _stream_flow(self, stream: EventStream) -> None:
        await self._begin(stream)
        steps = self._run.steps
        # The text streams while the last model writes it, or from the answer node where there is no model.
        speaker = next((step for step in reversed(steps) if step.type == "llm"), steps[-1])
        total, spent = sum(step.seconds for step in steps) or 1.0, 0.0
        for step in steps:
            spent += step.seconds
            async with self._node(stream, step.type, step.title, step.node_id) as result:
                result.update(inputs=step.inputs, outputs=step.outputs, status=step.status, error=step.error)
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
        return await self._close(stream)

    async def _begin(self, stream: EventStream) -> None:
        await stream.send(self._flow_started())

    async def _close(self, stream: EventStream) -> None:
        if not self.error:
            await stream.send(self._message_end())
        await stream.send(self._flow_event("workflow_finished", self._run_result()))

    def _metadata(self) -> Json:
        searches = (step for step in self._run.steps if step.type == "knowledge-retrieval")
        found = (passage for step in searches for passage in step.outputs.get("result", ()))
        cited = [passage["metadata"] | {"content": passage["content"]} for passage in found]
        return super()._metadata() | {"retriever_resources": cited}

    def _run_result(self) -> Json:
        result = super()._run_result()
        if not self.error and any(step.status == "exception" for step in self._run.steps):
            result["status"] = "partial-succeeded"
        return result
