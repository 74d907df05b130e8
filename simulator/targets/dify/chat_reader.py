"""The events of chat, agent and chatflow apps."""

from collections.abc import Collection
from typing import Any

from simulator.core.language import english
from simulator.errors import BotError
from simulator.llm.usage import usage_in
from simulator.protocols.reply import Reply
from simulator.targets.dify.events import NO_DATA, Data, DifyReader, Event
from simulator.targets.usage import remove_usage, set_usage
from simulator.targets.wire.frames import decode


class ChatReader(DifyReader):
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
            self._pause(event, event.data or NO_DATA, None)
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
