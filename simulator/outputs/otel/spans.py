"""A span for each conversation and each request, made from its row after it has ended."""

import re
from collections import deque
from collections.abc import Sequence
from random import Random

from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.sampling import Decision
from opentelemetry.trace import Link, SpanContext, SpanKind, Status, StatusCode, TraceFlags

from simulator.core.events import ConversationEnded, Event, SegmentStarted, TargetInfo, TurnFinished
from simulator.core.records import Conversation
from simulator.core.trace_ids import TRACE_TAG, span_id_in
from simulator.outputs.otel.conventions import SCOPE, Attributes, attributes_of, seconds_to
from simulator.outputs.otel.settings import Settings
from simulator.scenario.target_kinds import KINDS

_SAMPLED = TraceFlags(TraceFlags.SAMPLED)
_UNSET, _ERROR = Status(StatusCode.UNSET), Status(StatusCode.ERROR)
# The run was stopped, and nothing failed.
_STOPPED = ("cancelled", "budget")
# A bot can put any text in the place of an id.
_ID = re.compile(r"[\w-]{1,64}", re.ASCII)


class Spans:
    """One thread queues events, and another makes their spans."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._random = settings, Random()
        # Each event with its conversation's trace id.
        self.queue: deque[tuple[TurnFinished | ConversationEnded, int]] = deque()
        # Of the live conversations. 0 for one that is not sampled.
        self._traces: dict[tuple[str, int], int] = {}
        self._targets: dict[str, tuple[TargetInfo, Attributes]] = {}
        self._run = ""

    def add(self, events: Sequence[Event]) -> bool:
        """False if the queue had no room for some."""
        traces, fits = self._traces, True
        for event in events:
            if type(event) is TurnFinished:
                if (trace := traces.get(key := (event.target, event.conversation))) is None:
                    trace = traces[key] = self._new_trace()
            elif type(event) is ConversationEnded:
                if (trace := traces.pop((event.row.target, event.row.conversation), None)) is None:
                    trace = self._new_trace()
            else:
                if type(event) is SegmentStarted:
                    self._run = event.run
                    self._targets = {target.name: (target, attributes_of(target)) for target in event.targets}
                continue
            if trace and len(self.queue) < self._settings.span_queue:
                self.queue.append((event, trace))
            elif trace:
                fits = False
        return fits

    def take(self) -> ReadableSpan:
        event, trace = self.queue.popleft()
        conversation = _first_span_of(f"{trace:032x}")
        if isinstance(event, TurnFinished):
            return self._request(event, conversation)
        return self._conversation(event.row, conversation)

    def _new_trace(self) -> int:
        """Whole conversations are sampled, so that none has a gap."""
        trace = self._random.getrandbits(128)
        return 0 if self._settings.sampler.should_sample(None, trace, "").decision is Decision.DROP else trace

    def _request(self, event: TurnFinished, conversation: SpanContext) -> ReadableSpan:
        turn, (target, shared) = event.turn, self._targets[event.target]
        attributes = {
            **shared,
            "gen_ai.request.stream": target.streams,
            "gen_ai.conversation.id": _dify_id(target, event.remote_id),
            "gen_ai.response.id": _dify_id(target, turn.message_id),
            "gen_ai.response.time_to_first_chunk": None
            if turn.ttft_ms is None
            else seconds_to(turn, turn.ttft_ms),
            "gen_ai.usage.input_tokens": turn.bot_prompt_tokens,
            "gen_ai.usage.output_tokens": turn.bot_completion_tokens,
            "http.response.status_code": turn.http_status,
            "error.type": turn.error,
            "doppelsim.run": self._run,
            "doppelsim.conversation": event.conversation,
            "doppelsim.turn": turn.turn,
            "doppelsim.attempt": turn.attempt,
            "doppelsim.measured": turn.measured,
        }
        # A request that sent the bot a trace id begins that trace, and is only linked to its conversation.
        sent = target.sends_trace_ids and next(
            (t.value for t in turn.tags or () if t.name == TRACE_TAG), None
        )
        sent_at = turn.sent_at * 1000
        return ReadableSpan(
            f"chat {target.model}" if target.model else "chat",
            _first_span_of(sent)
            if sent
            else SpanContext(conversation.trace_id, self._random.getrandbits(64) or 1, False, _SAMPLED),
            parent=None if sent else conversation,
            links=[Link(conversation)] if sent else (),
            resource=self._settings.resource,
            attributes={name: value for name, value in attributes.items() if value is not None},
            kind=SpanKind.CLIENT,
            status=_ERROR if turn.error and turn.error not in _STOPPED else _UNSET,
            start_time=sent_at - _nanoseconds(turn.connect_ms),
            end_time=sent_at + _nanoseconds(turn.latency_ms),
            instrumentation_scope=SCOPE,
        )

    def _conversation(self, row: Conversation, context: SpanContext) -> ReadableSpan:
        failed = row.fault and row.termination not in _STOPPED
        attributes = {
            "gen_ai.conversation.id": _dify_id(self._targets[row.target][0], row.remote_id),
            "error.type": row.termination if failed else None,
            "doppelsim.run": self._run,
            "doppelsim.target": row.target,
            "doppelsim.conversation": row.conversation,
            "doppelsim.turns": row.turns,
            "doppelsim.termination": row.termination,
            "doppelsim.fault": row.fault,
            "doppelsim.measured": row.measured,
        }
        return ReadableSpan(
            "conversation",
            context,
            resource=self._settings.resource,
            attributes={name: value for name, value in attributes.items() if value is not None},
            status=_ERROR if failed else _UNSET,
            start_time=row.started_at * 1000,
            end_time=row.started_at * 1000 + _nanoseconds(row.duration_ms),
            instrumentation_scope=SCOPE,
        )


def _first_span_of(trace_id: str) -> SpanContext:
    return SpanContext(int(trace_id, 16), int(span_id_in(trace_id), 16), False, _SAMPLED)


def _dify_id(target: TargetInfo, text: str | None) -> str | None:
    """Another bot's session id may be a credential."""
    return text if text and KINDS[target.type].platform == "dify" and _ID.fullmatch(text) else None


def _nanoseconds(ms: float | None) -> int:
    return round((ms or 0) * 1e6)
