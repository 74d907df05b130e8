"""The one turn loop. Whatever goes wrong in it ends this conversation only, with a row that says why."""

import asyncio
from typing import cast

import msgspec

from simulator.core.endings import BOT_FAILURES, FAULT_OF, NATURAL_ENDINGS
from simulator.core.events import ConversationStarted, TurnFinished, without_contents
from simulator.core.language import english
from simulator.core.plain import plain_tag, plain_usage
from simulator.core.records import Conversation, Tag, Turn
from simulator.core.text.patterns import PatternTooSlow
from simulator.core.timing import clock
from simulator.engine.closing import close
from simulator.engine.expectations import Expectations
from simulator.engine.late import add_late_events
from simulator.engine.masking import mask_keys
from simulator.engine.spending import charge, was_cut_off
from simulator.engine.state import ENOUGH, WorkerState
from simulator.engine.stop import MOST_FORMS
from simulator.engine.uploads import upload
from simulator.engine.waiting import wait_for_bot, wait_to_send
from simulator.errors import (
    BotError,
    BudgetSpent,
    DoppelsimError,
    LocalShortage,
    ModelError,
    QuotaSpent,
    RunError,
)
from simulator.protocols import (
    ClosingSession,
    Exchange,
    FileSession,
    FormSession,
    Message,
    Reply,
    Session,
    Uploads,
)
from simulator.protocols.reply import milliseconds

_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.25, 15.0
# A first message that finds the bot down so often may itself be the cause.
_MOST_FRESH_STARTS = 8
_encode = msgspec.json.Encoder().encode


class ConversationRunner:
    """One conversation with one target."""

    __slots__ = (
        *("_began", "_expectations", "_held_streams", "_person", "_row", "_session"),
        *("_state", "_target", "_transcript"),
    )

    def __init__(self, state: WorkerState, number: int, target: str) -> None:
        self._state = state
        self._target = state.targets[target]
        self._person = person = state.plan.person(number)
        self._transcript = transcript = self._target.new_transcript(person)
        transcript.greeting = transcript.greeting and state.redactor.text(transcript.greeting)
        self._session: Session | None = None
        self._held_streams: tuple[asyncio.Future[None], ...] = ()
        self._expectations = Expectations.of(person, self._target.rules.patterns)
        self._began = began = clock.now()
        self._row = Conversation(
            conversation=number,
            target=target,
            persona=person.name,
            attributes=_encode(person.attributes).decode(),
            worker=state.shard.worker,
            segment=state.shard.segment,
            stage=state.timeline.stage(began),
            measured=state.timeline.measured(began, target),
            started_at=state.timeline.microseconds(began),
            greeting=transcript.greeting,
        )

    def drop(self) -> None:
        self._row.termination, self._row.detail = (
            "dropped",
            english("The concurrency cap was full when it arrived."),
        )
        self._finish()

    async def run(self, due: float) -> bool:
        """`due` is when the first message should leave. True if the conversation ended in a failure."""
        state, row = self._state, self._row
        state.live += 1
        if ConversationStarted in state.subscription.events:
            state.events.append(
                ConversationStarted(row.conversation, row.target, row.persona, row.attributes, row.greeting)
            )
        try:
            row.termination = await self._take_turns(due)
        except asyncio.CancelledError:
            row.termination = "budget" if state.calls_may_finish and state.halted != ENOUGH else "cancelled"
            raise
        except BudgetSpent as error:
            row.termination = "budget"
            state.halt("budget", str(error))
        except QuotaSpent as error:
            row.termination = "cancelled"
            state.halt("failed", self._explain(error))
        except ModelError as error:
            row.termination, row.detail = "persona_error", self._explain(error)
        except Exception as error:
            row.termination, row.detail = "simulator_error", self._explain(error)
            if isinstance(error, PatternTooSlow):
                state.halt("failed", row.detail)
        finally:
            state.live -= 1
            row.duration_ms = milliseconds(clock.now() - self._began)
            self._finish()
            if state.admission:
                state.admission.end(self, 0 if row.fault else row.turns)
        return row.fault is not None

    async def _take_turns(self, due: float) -> str:
        state, row = self._state, self._row
        self._open_session()
        while True:
            # The persona writes during the think time, as a person does.
            writing_from = clock.now()
            message = await self._next_message()
            if (form := self._transcript.open_form) and not message.form:
                row.detail = state.redactor.detail(form.unanswered)
                return "paused"
            if not (message.text or message.files):
                return message.leaving or "persona_done"
            ending, due = self._ending_or_next_due(
                message, *await self._send_with_retries(message, due, clock.now() - writing_from)
            )
            if ending or state.halted == ENOUGH:
                return ending or "cancelled"
            if state.admission and await state.admission.next_turn(self, row.turns):
                # This wait is the budget's, so it is not counted as `late_ms`.
                due = max(due, clock.now())

    def _open_session(self, suffix: str = "") -> None:
        state, row = self._state, self._row
        place = f"-{list(state.targets).index(row.target)}" if len(state.targets) > 1 else ""
        row.remote_user = f"{state.user_prefix}-{row.segment}-{row.conversation}{place}{suffix}"
        self._session = self._target.target.open(self._person, row.remote_user)

    def _ending_or_next_due(self, message: Message, turn: Turn, reply: Reply) -> tuple[str | None, float]:
        """Why the conversation ends here, if it does, and else when its next message is due."""
        row, exchanges = self._row, self._transcript.exchanges
        row.turns += not turn.error
        if turn.error or (reply.paused and not reply.form):
            row.detail = turn.detail
            return turn.error or "paused", 0.0
        if message.files:
            self._transcript.attached[len(exchanges)] = message.files
        if reply.file_at:
            received = (file.name or "" for file in reply.files)
            self._transcript.received[len(exchanges)] = list(received)
        if self._person.spec.explore:
            self._transcript.tags[len(exchanges)] = turn.tags or ()
        exchanges.append(Exchange(message.text, turn.bot_message or ""))
        after_thinking = (reply.completed_at or 0.0) + self._state.plan.think_time(self._person, row.turns)
        forms, rules = self._transcript.forms, self._target.rules
        if reply.form:
            forms[len(exchanges) - 1] = reply.form
            ending = "max_turns" if len(forms) > MOST_FORMS else None
        else:
            ending = rules.ending(exchanges, message.leaving, with_file=bool(reply.file_at), forms=len(forms))
        # The short wait for the end of the stream is not counted as `late_ms`.
        return ending, max(after_thinking, reply.closed_at)

    async def _next_message(self) -> Message:
        self._state.writing[self] = clock.now()
        try:
            said = await self._state.persona.speak(self._person, self._transcript)
            message = Message(said) if isinstance(said, str) else said
            if type(message.text) is not str:
                # JSON cannot hold a subclass, such as numpy's.
                message = Message(str.__str__(message.text), message.leaving, message.files, message.tags)
            if message.leaving not in (None, *NATURAL_ENDINGS):
                raise ModelError(
                    english("The persona left with the unknown reason `{leaving}`.", leaving=message.leaving)
                )
            if message.form:
                # The bot wrote the button's title.
                message.text = self._state.redactor.text(message.text)
            if message.text.strip() or message.files:
                return message
        except (BudgetSpent, LocalShortage, ModelError):
            raise
        except Exception as error:
            if isinstance(error, RunError):
                self._state.halt("failed", str(error))
            raise ModelError(self._explain(error)) from None
        finally:
            del self._state.writing[self]
        if not message.leaving:
            raise ModelError(english("The persona wrote an empty message."))
        return Message("", message.leaving)

    async def _send_with_retries(self, message: Message, due: float, writing: float) -> tuple[Turn, Reply]:
        """Sends until the bot takes the message or the retries run out; the last attempt decides."""
        attempt, outage, row = 1, self._target.outage, self._row
        while True:
            throttled = await wait_to_send(self._state, due)
            if outage and outage.since is not None:
                await wait_for_bot(self._state, outage, can_resend=not row.turns)
                # This wait is the outage's, so it is not counted as `late_ms`.
                due = clock.now()
                throttled = await wait_to_send(self._state, due)
            session, uploads, failure = cast("Session", self._session), None, None
            if message.files or (not self._row.turns and hasattr(session, "upload")):
                began, uploads = clock.now(), Uploads()
                failure = await upload(session, message.files, uploads)
                # An upload has its own timing, so it does not make the message late.
                due += clock.now() - began
            turn, reply = self._new_turn(message.text, attempt, due, throttled)
            turn.persona_ms = milliseconds(writing) if attempt == 1 else None
            if uploads:
                turn.files, reply.tags, reply.http_status = (
                    uploads.files or None,
                    uploads.tags,
                    uploads.http_status,
                )
            if message.tags:
                reply.tags = [*(reply.tags or ()), *map(plain_tag, message.tags)]
            if failure:
                self._note_failure(turn, failure)
                self._record(turn, reply, sent=False)
            else:
                failure = await self._request(session, message, turn, reply)
            untaken = bool(failure and failure.untaken)
            if outage and outage.note(row.conversation, turn, untaken=untaken):
                starts_afresh = not (untaken or row.turns or row.remote_id) and attempt <= _MOST_FRESH_STARTS
                if starts_afresh:
                    # As another user, in case that the bot has stored the message.
                    self._open_session(f"-again{attempt}")
                if untaken or starts_afresh:
                    due, attempt = clock.now(), attempt + 1
                    continue
            if not (failure and untaken and attempt <= self._target.retries):
                return turn, reply
            backoff = min(_FIRST_BACKOFF * 2 ** min(attempt - 1, 10), _LONGEST_BACKOFF)
            jitter = 1 + self._person.draw("retry", turn.turn, attempt)
            due, attempt = clock.now() + (failure.retry_after or backoff * jitter), attempt + 1

    def _new_turn(self, text: str, attempt: int, due: float, throttled: float) -> tuple[Turn, Reply]:
        state, reply = self._state, Reply(self._state.lag.current)
        now = reply.started_at
        turn = Turn(
            turn=self._row.turns + 1,
            attempt=attempt,
            measured=state.timeline.measured(now, self._row.target),
            stage=state.timeline.stage(now),
            user_message=text,
            sent_at=0,
            in_flight=len(state.in_flight) + state.in_flight_elsewhere + 1,
            late_ms=milliseconds(max(now - due, 0.0)),
            throttled_ms=milliseconds(throttled),
        )
        return turn, reply

    async def _request(self, session: Session, message: Message, turn: Turn, reply: Reply) -> BotError | None:
        state, failure = self._state, None
        # This stays unless the bot answers or fails.
        turn.error = "cancelled"
        state.in_flight[self] = reply.started_at
        try:
            if message.form:
                await cast("FormSession", session).answer(message.form, reply, message.files)
            elif message.files:
                await cast("FileSession", session).send(message.text, reply, files=message.files)
            else:
                await session.send(message.text, reply)
            turn.error = None
        except BotError as error:
            failure = error.with_traceback(None)
            self._note_failure(turn, error)
        finally:
            del state.in_flight[self]
            self._record(turn, reply)
        return failure

    def _note_failure(self, turn: Turn, error: BotError) -> None:
        turn.error = error.cause if error.cause in BOT_FAILURES else "bot_error"
        turn.detail = self._state.redactor.detail(str(error))

    def _record(self, turn: Turn, reply: Reply, *, sent: bool = True) -> None:
        state, row, redactor = self._state, self._row, self._state.redactor
        reply.write_to(turn)
        if not sent:
            turn.latency_ms = None
        turn.sent_at = state.timeline.microseconds(reply.sent_at)
        as_shown = turn.bot_message or ""
        if keys := mask_keys(turn, redactor):
            said = " ".join((turn.user_message, *(earlier.user_message for earlier in row.requests)))
            if any(key not in said for key in keys):
                reply.tags.append(Tag(name="shown_key", value="true"))
                turn.tags = reply.tags
        text, turn.bot_message = turn.bot_message or "", None
        if turn.error is None:
            if reply.paused and not reply.form:
                turn.detail = redactor.detail(english("The bot waits for a human's input. {text}", text=text))
            elif self._target.rules.is_error(text):
                turn.error = "bot_error"
                turn.detail = redactor.detail(english("The reply holds an error phrase: {text}", text=text))
            elif text.strip() or reply.file_at:
                turn.bot_message = text
            else:
                turn.error, turn.detail = "empty_reply", english("The bot answered with no text.")
        row.remote_id = row.remote_id or (reply.remote_id and redactor.name(reply.remote_id))
        row.requests.append(turn)
        used = charge(state, turn, text, self._transcript, self._target.price)
        if turn.error and sent and not reply.never_connected and was_cut_off(turn, text):
            state.budget.cut_off += 1
        if reply.rest:
            add_late_events(state, turn, reply, reply.rest, used)
            self._held_streams += (reply.rest,)
        if self._expectations and turn.bot_message is not None:
            self._expectations.check(turn, reply, as_shown)
        if TurnFinished in state.subscription.events:
            shown = msgspec.structs.replace(turn) if state.subscription.contents else without_contents(turn)
            state.events.append(TurnFinished(row.conversation, row.target, shown, row.remote_id))

    def _finish(self) -> None:
        state, row, spent = self._state, self._row, self._transcript.spent
        row.fault = FAULT_OF[row.termination]
        if self._expectations:
            self._expectations.close(row)
        # Estimated usage counts toward the budget, but the row holds only what the model reported.
        if spent.calls and not spent.unreported_calls:
            tokens, usd = plain_usage(spent)
            row.persona_tokens, row.persona_cost_usd = tokens, usd if state.priced else None
        has_tags = getattr(self._session, "has_closing_tags", False)
        close(state, row, cast("ClosingSession", self._session) if has_tags else None, self._held_streams)
        if state.halted and not state.live:
            state.changed.set()

    def _explain(self, error: Exception) -> str:
        has_own_message = isinstance(error, DoppelsimError | ModelError)
        return self._state.redactor.detail(
            str(error) if has_own_message else f"{type(error).__name__}: {error}"
        )
