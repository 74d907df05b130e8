"""Stores an ended conversation, with the tags that its session can tell only then."""

import asyncio
from collections.abc import Sequence
from typing import Any

import msgspec

from simulator.core.events import ConversationEnded
from simulator.core.records import Conversation, Tag
from simulator.engine.masking import mask_tag
from simulator.engine.state import WorkerState
from simulator.errors import RunError
from simulator.protocols import ClosingSession

# The bot is overloaded or gone, or the run is stopping.
_NO_FURTHER_REQUEST = ("timeout", "connection_error", "rate_limited", "http_error", "cancelled", "budget")


def close(
    state: WorkerState,
    row: Conversation,
    session: ClosingSession | None,
    held_streams: Sequence[asyncio.Future[None]] = (),
) -> None:
    """Returns at once: only the row waits for tags and held streams, and the slot is free meanwhile."""
    if not session or row.termination in _NO_FURTHER_REQUEST:
        _announce(state, row)
        return _store_after(state, row, held_streams)
    # A listener to texts waits for the tags. The monitor's counts do not.
    with_tags = state.subscription.contents
    if not with_tags:
        _announce(state, row)

    def finish(task: asyncio.Task[list[Tag]]) -> None:
        state.closing.discard(task)
        if not task.cancelled() and not task.exception():
            masked = (mask_tag(Tag(name=tag.name, value=tag.value), state.redactor) for tag in task.result())
            row.tags = [*(row.tags or ()), *masked] or None
        if with_tags:
            _announce(state, row)
        _store_after(state, row, held_streams)

    task = asyncio.create_task(session.closing_tags())
    state.closing.add(task)
    return task.add_done_callback(finish)


async def wait_for_closing(state: WorkerState) -> None:
    """Returns when every ended conversation is stored. A halt gives up what is still to come."""
    try:
        while state.closing and not state.halted:
            await asyncio.wait(state.closing, timeout=0.1)
    finally:
        while state.closing:
            for task in state.closing:
                task.cancel()
            await asyncio.wait(state.closing)


def _announce(state: WorkerState, row: Conversation) -> None:
    if ConversationEnded in state.subscription.events:
        state.events.append(ConversationEnded(msgspec.structs.replace(row, requests=[])))


def _store_after(state: WorkerState, row: Conversation, streams: Sequence[asyncio.Future[None]]) -> None:
    if not streams:
        return _store(state, row)

    def store(ended: asyncio.Future[Any]) -> None:
        state.closing.discard(ended)
        # A cancelled gathering holds an exception, which would be logged unless it is read.
        ended.exception()
        _store(state, row)

    ended = asyncio.gather(*streams, return_exceptions=True)
    state.closing.add(ended)
    return ended.add_done_callback(store)


def _store(state: WorkerState, row: Conversation) -> None:
    try:
        state.record(row)
    except RunError as error:
        state.halt("failed", str(error))
