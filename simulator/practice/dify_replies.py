"""One reply in the shapes of Dify 1.15: the events of each app mode, and the blocking bodies."""

import time
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from simulator.practice.bot import MODEL_ERROR, Generation
from simulator.practice.dsl import Json
from simulator.practice.wire import WIRE_FAULTS, EventStream

FLOW_MODES = ("advanced-chat", "workflow")
WORKFLOW_ID = "5d0c7a52-1f6b-4c0e-9a55-0d0bbe151a00"
# The version that was published before that one. It has none of the planted bugs.
EARLIER_WORKFLOW_ID = "5d0c7a52-1f6b-4c0e-9a55-0d0bbe151a01"
PROMPT_PRICE, COMPLETION_PRICE = 0.15, 0.6  # USD per million tokens
RETRIEVAL_SHARE = 0.25  # of the latency, so that a flow has more than one node worth timing
NODE_TITLES = {
    "en": {
        "start": "Start",
        "search": "Find the next question",
        "llm": "Write the reply",
        "answer": "Answer",
        "end": "End",
    },
    "ja": {"start": "開始", "search": "次の質問を探す", "llm": "返事を書く", "answer": "回答", "end": "終了"},
}


def new_id() -> str:
    return str(uuid.uuid4())


class DifyReply:
    def __init__(
        self, mode: str, generation: Generation, inputs: Json, conversation_id: str = "", lang: str = "en"
    ) -> None:
        self._titles = NODE_TITLES[lang]
        self.mode = mode
        self.generation = generation
        self.task_id = new_id()
        self._inputs = inputs
        self._message_id = new_id()
        self._run_id = new_id()
        self._created_at = int(time.time())
        self._steps = 0
        self._envelope: Json = {"task_id": self.task_id}
        if mode == "workflow":
            self._envelope["workflow_run_id"] = self._run_id
        else:
            self._envelope.update(
                conversation_id=conversation_id, message_id=self._message_id, created_at=self._created_at
            )

    @property
    def error(self) -> str | None:
        if self.generation.fault == "bot_error":
            return MODEL_ERROR
        if self.generation.stopped.is_set() and self.mode in FLOW_MODES:
            return "Aborted: User requested stop"
        return None

    def blocking_body(self) -> Json:
        if self.mode == "workflow":
            return {**self._envelope, "data": self._run_result()}
        return self._message(
            "message", mode=self.mode, answer=self.generation.text, metadata=self._metadata()
        )

    async def stream_to(self, stream: EventStream) -> None:
        if self.mode in FLOW_MODES:
            await self._stream_flow(stream)
        else:
            await self._stream_chat(stream)

    async def _stream_chat(self, stream: EventStream) -> None:
        is_agent = self.mode == "agent-chat"
        thought = self._message(
            "agent_thought", position=1, thought="", observation="", tool="", tool_input=""
        )
        if is_agent:
            await stream.send(thought)
        async for chunk in self.generation.chunks():
            await stream.send(self._message("agent_message" if is_agent else "message", answer=chunk))
        if self.generation.fault in WIRE_FAULTS:
            await stream.break_off(self.generation.fault)
        elif self.error:
            failure = {"code": "completion_request_error", "status": 400, "message": self.error}
            await stream.send({"event": "error", **self._envelope, **failure})
        else:
            if is_agent:
                await stream.send({**thought, "thought": self.generation.text})
            await stream.send(self._message_end())

    async def _stream_flow(self, stream: EventStream) -> None:
        await stream.send(self._flow_started())
        async with self._node(stream, "start", self._titles["start"]) as result:
            result["outputs"] = self._inputs
        async with self._node(stream, "knowledge-retrieval", self._titles["search"]):
            await self.generation.spend(RETRIEVAL_SHARE)
        await self._before_model(stream)
        async with self._node(stream, "llm", self._titles["llm"]) as result:
            async for chunk in self.generation.chunks():
                await stream.send(self._flow_text(chunk))
            if self.error:
                result.update(status="failed", error=self.error)
            else:
                usage = self._usage()
                result["outputs"] = {"text": self.generation.text, "usage": usage, "finish_reason": "stop"}
                result["execution_metadata"] = {
                    key: usage[key] for key in ("total_tokens", "total_price", "currency")
                }
        if self.generation.fault in WIRE_FAULTS:
            await stream.break_off(self.generation.fault)
            return
        if not self.error:
            last_type = "end" if self.mode == "workflow" else "answer"
            async with self._node(stream, last_type, self._titles[last_type]) as result:
                result["outputs"] = {"answer": self.generation.text}
            if self.mode != "workflow":
                await stream.send(self._message_end())
        await stream.send(self._flow_event("workflow_finished", self._run_result()))

    async def _before_model(self, stream: EventStream) -> None:
        """For an app that has more to report between its first nodes and its model."""

    @asynccontextmanager
    async def _node(
        self, stream: EventStream, node_type: str, title: str, node_id: str = ""
    ) -> AsyncIterator[Json]:
        """Report the block as a node run; the block may amend the result that it is given."""
        self._steps += 1
        node = {
            "id": new_id(),
            "node_id": node_id or node_type,
            "node_type": node_type,
            "title": title,
            "index": self._steps,
            "predecessor_node_id": None,
            "inputs": None,
            "created_at": int(time.time()),
        }
        await stream.send(self._flow_event("node_started", node))
        result: Json = {"outputs": {}, "status": "succeeded", "error": None, "execution_metadata": None}
        started = time.perf_counter()
        yield result
        result.update(elapsed_time=round(time.perf_counter() - started, 6), finished_at=int(time.time()))
        await stream.send(self._flow_event("node_finished", node | result))

    def _message(self, event: str, **fields: object) -> Json:
        return {"event": event, **self._envelope, "id": self._message_id, **fields}

    def _message_end(self) -> Json:
        return self._message("message_end", metadata=self._metadata(), files=[])

    def _flow_event(self, event: str, data: Json) -> Json:
        return {"event": event, **self._envelope, "workflow_run_id": self._run_id, "data": data}

    def _flow_started(self) -> Json:
        run = {"id": self._run_id, "workflow_id": WORKFLOW_ID, "created_at": self._created_at}
        return self._flow_event("workflow_started", {**run, "inputs": self._inputs})

    def _flow_text(self, chunk: str) -> Json:
        source = ["llm", "text"]
        if self.mode == "workflow":
            return self._flow_event("text_chunk", {"text": chunk, "from_variable_selector": source})
        return self._message("message", answer=chunk, from_variable_selector=source)

    def _run_result(self) -> Json:
        return {
            "id": self._run_id,
            "workflow_id": WORKFLOW_ID,
            "status": "failed" if self.error else "succeeded",
            "outputs": {} if self.error else {"answer": self.generation.text},
            "error": self.error,
            "elapsed_time": round(self.generation.elapsed, 6),
            "total_tokens": 0 if self.error else self._usage()["total_tokens"],
            "total_steps": self._steps or 4,
            "created_at": self._created_at,
            "finished_at": int(time.time()),
        }

    def _metadata(self) -> Json:
        return {"retriever_resources": [], "usage": self._usage()}

    def _usage(self) -> Json:
        prompt, completion = self.generation.prompt_tokens, self.generation.completion_tokens
        prompt_price, completion_price = prompt * PROMPT_PRICE / 1e6, completion * COMPLETION_PRICE / 1e6
        return {
            "prompt_tokens": prompt,
            "prompt_unit_price": str(PROMPT_PRICE),
            "prompt_price_unit": "0.000001",
            "prompt_price": f"{prompt_price:.7f}",
            "completion_tokens": completion,
            "completion_unit_price": str(COMPLETION_PRICE),
            "completion_price_unit": "0.000001",
            "completion_price": f"{completion_price:.7f}",
            "total_tokens": prompt + completion,
            "total_price": f"{prompt_price + completion_price:.7f}",
            "currency": "USD",
            "latency": round(self.generation.elapsed, 3),
        }
