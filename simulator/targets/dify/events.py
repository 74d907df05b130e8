"""Reads Dify's events. Versions order them differently, so the verdict waits for the end of the stream."""

import json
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
from simulator.targets.usage import add_usage, remove_usage, set_usage
from simulator.targets.wire.client import Reader
from simulator.targets.wire.frames import decode, excerpt, field_of

_NODE_EVENTS = ("node_finished", "iteration_completed", "loop_completed")
_KNOWN_EVENTS = frozenset(
    {"message", "agent_message", "message_replace", "message_end", "reasoning_chunk", "error"}
    | {"text_chunk", "text_replace", "workflow_started", "workflow_finished", "workflow_paused"}
)
_FILE_MARK = "dify_model_identity"
_USUAL_OUTPUTS = ("answer", "text", "output", "result")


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
_NO_DATA = Data()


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
        reply, data = self.reply, event.data or _NO_DATA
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


class ChatReader(DifyReader):
    """Chat, agent and chatflow apps."""

    # The older agent apps have thoughts too, but theirs are the answer.
    thoughts_are_reasoning = False
    _moderated = False
    # When a workflow ended well, and with which answer. Dify 1.13 may send no `message_end` after that.
    _whole_at: float | None = None
    _whole: Any = None

    def __init__(self, reply: Reply, conversation_id: str | None, sent_files: Collection[str] = ()) -> None:
        super().__init__(reply, sent_files)
        self._asked_for = conversation_id
        self._other_conversation: str | None = None
        self._failed_workflow = False

    def read_body(self, body: bytes) -> None:
        event = decode(body, Event)
        self._note_ids(event)
        if event.answer is None and event.event != "workflow_paused":
            raise self._refuse_body(event, body)
        self.reply.add(event.answer or "")
        if event.event == "workflow_paused":
            self._pause(event, event.data or _NO_DATA, None)
        if event.metadata and isinstance(event.metadata.reasoning, dict):
            self.reply.add_reasoning("\n\n".join(map(str, event.metadata.reasoning.values())))
        self._end_message(event, None)

    def _read_own(self, event: Event, data: Data, at: float) -> None:
        if event.event in ("message", "agent_message") and event.answer:
            # The newer agents close with one `message` that holds the whole answer again.
            repeats = event.event == "message" and self._plain_event == "agent_message"
            (self.reply.replace if repeats else self.reply.add)(event.answer, at)
            self._plain_event = event.event
        elif event.event == "message_replace":
            self._moderated = True
            self.reply.replace(event.answer or "", at)
        elif event.event == "message_end":
            self._end_message(event, at)
        elif event.event == "workflow_finished" and not self.over:
            self._note_total(data)
            if data.status == "failed":
                self._failed_workflow = True
                self._end(at, english("The workflow failed: {error}", error=data.error))
            elif data.status in ("succeeded", "partial-succeeded"):
                self._whole_at, self._whole = at, (data.outputs or {}).get("answer")
        elif event.event == "workflow_finished" and (total := usage_in({"total_tokens": data.total_tokens})):
            self._served = total.billed_tokens
            self._count_once()

    def _count_once(self) -> None:
        """`message_end` counts the models inside an iteration twice. The workflow's total is right."""
        reply = self.reply
        if self._served and (excess := (reply.total_tokens or 0) - self._served) > 0:
            if excess == sum(usage.billed_tokens for usage in self._repeated):
                for usage in self._repeated:
                    remove_usage(reply, usage)
            reply.total_tokens = self._served

    def _end_whole(self) -> None:
        if self._whole and isinstance(self._whole, str) and not (self._moderated or self.over):
            earlier = self.before.answer if self.before else ""
            if not (self.before and self._as_answered):
                self.reply.replace(self._whole.removeprefix(earlier), self._whole_at)
        self._end(self._whole_at)

    def _end(self, at: float | None, failure: str | None = None) -> None:
        if self.thoughts_are_reasoning and not self.over:
            self._details.add_thoughts()
        super()._end(at, failure)

    def _read_attached(self, event: Event, at: float | None) -> None:
        if event.metadata and event.metadata.retriever_resources:
            self._details.read_citations(event.metadata.retriever_resources)
        if event.files:
            self._details.read_files(event.files, at)

    def _end_message(self, event: Event, at: float | None) -> None:
        if usage := usage_in(event.metadata and event.metadata.usage):
            set_usage(self.reply, usage)
            self._count_once()
        self._read_attached(event, at)
        if self._failed_workflow:
            # Whichever of the two comes first, `message_end` says that the person got a reply.
            self.over, self.reply.completed_at = False, None
        self._end(at)

    def _note_ids(self, event: Event) -> None:
        super()._note_ids(event)
        if event.event == "error":
            self._failed_workflow = False
        if event.conversation_id and not self._asked_for:
            self.reply.remote_id = event.conversation_id
        elif event.conversation_id and event.conversation_id != self._asked_for:
            self._other_conversation = event.conversation_id

    def conclude(self) -> None:
        if self._whole_at:
            self._end_whole()
        super().conclude()
        if self._other_conversation:
            detail = english(
                "Asked for conversation {asked_for}, and got {other_conversation}.",
                asked_for=self._asked_for,
                other_conversation=self._other_conversation,
            )
            raise BotError(detail, "conversation_lost")


class WorkflowReader(DifyReader):
    def __init__(self, reply: Reply, answer_output: str | None, sent_files: Collection[str] = ()) -> None:
        super().__init__(reply, sent_files)
        self._answer_output = answer_output

    def read_body(self, body: bytes) -> None:
        event = decode(body, Event)
        self._note_ids(event)
        if not (event.data and event.data.status):
            raise self._refuse_body(event, body)
        self._finish(event, event.data, None)

    def _read_own(self, event: Event, data: Data, at: float) -> None:
        if event.event == "text_chunk":
            self.reply.add(data.text or "", at)
        elif event.event == "text_replace":
            self.reply.replace(data.text or "", at)
        elif event.event == "workflow_finished" and not self.over:
            self._finish(event, data, at)

    def _finish(self, event: Event, data: Data, at: float | None) -> None:
        self._note_total(data)
        if data.status in ("failed", "stopped"):
            return self._end(
                at, english("The workflow {status}: {error}", status=data.status, error=data.error)
            )
        if data.status == "paused":
            self._pause(event, data, at)
        outputs = self._without_files(data.outputs or {}, at)
        if not self.reply.paused and (answer := self._answer_in(outputs)) is not None:
            self.reply.replace(
                answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False), at
            )
        return self._end(at)

    def _without_files(self, outputs: dict[str, Any], at: float | None) -> dict[str, Any]:
        """An output that holds files is recorded as files, and is no text."""
        rest = {}
        for name, value in outputs.items():
            items = value if isinstance(value, list) else [value]
            if items and all(isinstance(item, dict) and _FILE_MARK in item for item in items):
                self._details.read_files(items, at)
                if name == self._answer_output:
                    return {}
            else:
                rest[name] = value
        return rest

    def _answer_in(self, outputs: dict[str, Any]) -> Any:
        """None leaves the streamed text as the answer."""
        if self._answer_output:
            names = [self._answer_output] if self._answer_output in outputs else []
        else:
            texts = [name for name, value in outputs.items() if isinstance(value, str)]
            names = [name for name in _USUAL_OUTPUTS if name in texts][:1] or texts or list(outputs)
        if len(names) == 1:
            return outputs[names[0]]
        if not outputs or (self.reply.text and not self._answer_output):
            return None
        detail = english(
            "Set `answer_output` to the output that holds the reply: {outputs}.", outputs=", ".join(outputs)
        )
        raise BotError(detail, "invalid_response")
