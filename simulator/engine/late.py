"""Adds to a recorded turn the node timings and usage that came later, in a stream that the bot held open."""

import asyncio

from simulator.core.records import Spend, Turn
from simulator.engine.masking import mask_keys
from simulator.engine.spending import usd_of
from simulator.engine.state import WorkerState
from simulator.protocols import Reply


def add_late_events(
    state: WorkerState, turn: Turn, reply: Reply, rest: "asyncio.Future[None]", counted: Spend
) -> None:
    """Returns at once. The text, the timings and the outcome of the turn stay as they are."""
    # The turn has the reply's own lists, and must not get an entry before its keys are masked.
    reply.nodes, reply.tags = list(reply.nodes), list(reply.tags)

    def add(_: object) -> None:
        reply.write_usage_and_nodes_to(turn)
        mask_keys(turn, state.redactor)
        if turn.bot_tokens is not None:
            tokens, usd = turn.bot_tokens - counted.tokens, usd_of(turn) - counted.usd
            state.budget.bot += Spend(tokens, usd, 0, -counted.unreported_calls)

    rest.add_done_callback(add)
