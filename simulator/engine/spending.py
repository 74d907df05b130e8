"""What a request to the bot counts toward the budget."""

from simulator.core.money.budget import estimated_tokens
from simulator.core.records import Spend, Turn
from simulator.engine.state import WorkerState
from simulator.protocols import Transcript
from simulator.scenario.model import Price

# The bot may go on with these requests, and bill for them.
_ABANDONED = ("cancelled", "timeout")
_BROKE_OFF = ("connection_error", "invalid_response")


def charge(state: WorkerState, turn: Turn, text: str, transcript: Transcript, price: Price | None) -> Spend:
    """Without reported usage the size of the texts stands in, so that a budget still ends the run."""
    calls, usd = int(not turn.error), usd_of(turn)
    if turn.bot_tokens is not None:
        used = Spend(turn.bot_tokens, usd, calls)
    else:
        tokens, written = 0, text + (turn.reasoning or "")
        if written and state.budget.is_limited:
            earlier = (said for exchange in transcript.exchanges for said in exchange)
            read, wrote = sum(map(estimated_tokens, (*earlier, turn.user_message))), estimated_tokens(written)
            tokens, usd = read + wrote, usd or (price.cost(read, wrote) if price else 0.0)
        used = Spend(tokens, usd, calls, unreported_calls=calls)
    state.budget.bot += used
    if turn.bot_cost and turn.bot_currency != "USD" and state.budget.caps_dollars:
        state.other_currency = turn.bot_currency
    return used


def was_cut_off(turn: Turn, text: str) -> bool:
    """Of a failed request that reached the bot: it may cost something, but the bot did not say what."""
    had_begun = turn.error in _ABANDONED or (turn.error in _BROKE_OFF and turn.http_status) or text
    return bool(had_begun and not turn.bot_tokens)


def usd_of(turn: Turn) -> float:
    return (turn.bot_cost or 0.0) if turn.bot_currency == "USD" else 0.0
