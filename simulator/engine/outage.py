"""Holds a target's requests back while it is down, so that an outage does not use up the run's people."""

import asyncio
from contextlib import suppress

from simulator.core.endings import GATEWAY_STATUSES
from simulator.core.language import english
from simulator.core.records import Turn
from simulator.core.timing import clock

# A gateway's error may be one message's own. So many conversations in a row are not.
_FEWEST_FAILED = 3
_SHORTEST_GAP, _LONGEST_GAP = 0.5, 10.0
# After the time to try, those who would be lost by a failure wait this much longer.
_HEAD_START = 0.1


def still_down(seconds: float) -> str:
    return english(
        "The bot was still down after {seconds:,.0f} s, so the run stopped. Resume it when the bot is back.",
        seconds=seconds,
    )


class Outage:
    """As one worker sees it. A bot that has never answered is more likely set up wrongly than down."""

    def __init__(self, patience: float) -> None:
        self.patience = patience
        self.since: float | None = None
        self._has_answered = False
        self._failed: set[int] = set()
        self._first_failed = 0.0
        self._next_try = 0.0
        self._back = asyncio.Event()

    def note(self, conversation: int, turn: Turn, *, untaken: bool) -> bool:
        """Takes a request that has ended. True if it failed in an outage."""
        unreached = turn.http_status is None and (
            turn.error == "connection_error" or (turn.error == "timeout" and untaken)
        )
        if not (unreached or turn.http_status in GATEWAY_STATUSES):
            # These say neither that the bot is up nor that it is down.
            if turn.error in ("timeout", "connection_error"):
                return False
            self._has_answered = True
            # A server that shuts down still finishes the replies that it has begun.
            if not self._failed or clock.now() - (turn.latency_ms or 0) / 1000 >= self._first_failed:
                self.since = None
                self._failed.clear()
                self._back.set()
            return False
        if not self._failed:
            self._first_failed = clock.now()
        self._failed.add(conversation)
        if self.since is None and self._has_answered and (untaken or len(self._failed) >= _FEWEST_FAILED):
            self.since, self._next_try = clock.now(), clock.now() + _SHORTEST_GAP
            self._back.clear()
        return self.since is not None

    async def wait(self, *, can_resend: bool) -> bool:
        """Until the bot is back, or it is this request's turn to try. False once the patience has run out."""
        while self.since is not None:
            now, due = clock.now(), self._next_try + (0 if can_resend else _HEAD_START)
            if now - self.since >= self.patience:
                return False
            if now >= due:
                self._next_try = now + min(max((now - self.since) / 2, _SHORTEST_GAP), _LONGEST_GAP)
                break
            with suppress(TimeoutError):
                async with asyncio.timeout(due - now + 0.001):
                    await self._back.wait()
        return True
