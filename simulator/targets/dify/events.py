"""Reads Dify's events. Versions order them differently, so the verdict waits for the end of the stream."""

from abc import abstractmethod
from collections.abc import Collection
from functools import cached_property
from typing import Any

import msgspec

from simulator.core.language import english
from simulator.core.text.json_bodies import error_text
from simulator.errors import BotError
from simulator.llm.usage import Usage, usage_in
from simulator.protocols.reply import Reply
from simulator.targets.dify.details import DETAIL_EVENTS, Details
from simulator.targets.dify.forms import OpenForm, Pause, read_form, show_forms
from simulator.targets.dify.nodes import NodeData, add_node, is_repeated, node_in, result_of, usage_of
from simulator.targets.usage import add_usage
from simulator.targets.wire.client import Reader
from simulator.targets.wire.frames import decode, excerpt, field_of

_NODE_EVENTS = ("node_finished", "iteration_completed", "loop_completed")
_KNOWN_EVENTS = frozenset(
    {"message", "agent_message", "message_replace", "message_end", "reasoning_chunk", "error"}
    | {"text_chunk", "text_replace", "workflow_started", "workflow_finished", "workflow_paused"}
)


class _Head(msgspec.Struct, gc=False):
    """All that most frames need; the rest of a frame is skipped without being built."""

    event: Any = None
    answer: Any = None


class _HeadAndNode(_Head, gc=False):
    data: NodeData | None = None


class Data(msgspec.Struct, gc=False):
    text: str | None = None
    reasoning: str | None = None
    status: str | None = None
    error: Any = None
    outputs: dict[str, Any] | None = None
    total_tokens: Any = None
    workflow_run_id: Any = None
    reasons: Any = None


class _Metadata(msgspec.Struct, gc=False):
    usage: Any = None
    reasoning: Any = None
    retriever_resources: Any = None


class Event(msgspec.Struct, gc=False):
    event: str | None = None
    answer: str | None = None
    conversation_id: str | None = None
    message_id: str | None = None
    workflow_run_id: str | None = None
    task_id: str | None = None
    metadata: _Metadata | None = None
    data: Data | None = None
    code: Any = None
    message: Any = None
    files: Any = None


_decode_head = msgspec.json.Decoder(_HeadAndNode).decode
NO_DATA = Data()


class DifyReader(Reader):
    # The form at which this response ended, and the one from which it goes on.
    pause: Pause | None = None
    before: Pause | None = None
    _forms: tuple[OpenForm | None, ...] = ()
    # The tokens of the whole run so far, and the usage of the nodes inside iterations and loops.
    _served = 0
    _repeated: tuple[Usage, ...] = ()

    def __init__(self, reply: Reply, sent_files: Collection[str] = ()) -> None:
        super().__init__(reply)
        self._sent_files = sent_files
        self.task_id: str | None = None
        self._failure: str | None = None
        # Text events that need no more than their head, once one of them has been read in full.
        self._plain_event = ""

    @cached_property
    def _details(self) -> Details:
        return Details(self.reply, self._sent_files)

    def read_frames(self, frames: list[bytes], at: float) -> None:
        add = self.reply.add
        for frame in frames:
            try:
                # Nearly every frame is "data:" and one line of JSON; whatever else fails to decode here.
                data = frame[5:]
                head = _decode_head(data)
            except (ValueError, RecursionError):
                if not (data := field_of(frame)) or data == b"[DONE]":
                    continue
                odd = decode(data, _Head)
                head = _HeadAndNode(
                    odd.event, odd.answer, node_in(data) if odd.event in _NODE_EVENTS else None
                )
            kind = head.event
            if kind == self._plain_event and type(head.answer) is str:
                add(head.answer, at)
            elif kind in _NODE_EVENTS:
                self._read_node(head.data, at)
            elif type(kind) is str and kind in _KNOWN_EVENTS:
                self._read(decode(data, Event), at)
            elif kind in DETAIL_EVENTS:
                self._details.read_event(kind, data, at)
            elif kind == "human_input_required":
                self._forms += (read_form(decode(data, dict).get("data")),)

    def _read(self, event: Event, at: float) -> None:
        reply, data = self.reply, event.data or NO_DATA
        self._note_ids(event)
        if event.event == "workflow_started" and not self.over:
            reply.queued_until = reply.queued_until or at
        elif event.event == "reasoning_chunk":
            reply.add_reasoning(data.reasoning or "", at)
        elif event.event == "workflow_paused":
            self._pause(event, data, at)
            self._end(at)
        elif event.event == "error":
            self._end(at, error_text({"code": event.code, "message": event.message or english("no message")}))
        else:
            self._read_own(event, data, at)

    @abstractmethod
    def _read_own(self, event: Event, data: Data, at: float) -> None:
        """The events whose meaning depends on the kind of app."""

    def _note_ids(self, event: Event) -> None:
        self.task_id = self.task_id or event.task_id
        self.reply.message_id = self.reply.message_id or event.message_id or event.workflow_run_id

    def _pause(self, event: Event, data: Data, at: float | None) -> None:
        if self.over:
            return
        self.reply.paused = True
        self._note_total(data)
        reasons = data.reasons if isinstance(data.reasons, list) else ()
        forms = list(filter(None, self._forms or map(read_form, reasons)))
        answer = (self.before.answer if self.before else "") + self._as_answered
        run_id = event.workflow_run_id or data.workflow_run_id
        if run_id and (shown := show_forms(self.reply, forms, at)):
            self.pause = Pause(str(run_id), shown, answer, self._served)

    @property
    def _as_answered(self) -> str:
        return self.reply.as_streamed

    def _read_node(self, node: NodeData | None, at: float) -> None:
        if node:
            add_node(self.reply, node)
            if node.node_type == "knowledge-retrieval" and node.outputs:
                query = getattr(node.inputs, "query", None)
                self._details.read_search(node.node_id, query, node.outputs.result)
            elif result := result_of(node):
                self._details.read_result(node.node_id, node.title, result)
            # A workflow app, or a chatflow that fails, reports its usage nowhere else.
            if not self.over and (usage := usage_of(node)):
                add_usage(self.reply, usage)
                if is_repeated(node):
                    self._repeated += (usage,)

    def _note_total(self, data: Data) -> None:
        if usage := usage_in({"total_tokens": data.total_tokens}):
            self._served = usage.billed_tokens
            self.reply.total_tokens = max(self._served - (self.before.tokens if self.before else 0), 0)

    def _end(self, at: float | None, failure: str | None = None) -> None:
        """The first closing event stands: 1.x follows a moderated reply with a spurious failure."""
        if not self.over:
            self.over, self._failure = True, failure
            self.reply.complete(at)

    def _refuse_body(self, event: Event, body: bytes) -> BotError:
        if event.message:
            return BotError(error_text({"code": event.code, "message": event.message}))
        return BotError(english("Not a Dify reply: {body}", body=excerpt(body)), "invalid_response")

    def conclude(self) -> None:
        super().conclude()
        if self._failure:
            raise BotError(self._failure)
