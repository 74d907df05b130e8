"""Token counts and prices as Dify and OpenAI report them."""

from typing import Annotated, Any

import msgspec

from simulator.protocols import Reply

_Tokens = Annotated[int, msgspec.Meta(ge=0, le=2**31)]


class Usage(msgspec.Struct, gc=False):
    prompt_tokens: _Tokens | None = None
    completion_tokens: _Tokens | None = None
    total_tokens: _Tokens | None = None
    total_price: Annotated[float, msgspec.Meta(ge=0, le=1e12)] | None = None
    currency: str | None = None


def usage_in(value: Any) -> Usage | None:
    """None where it is absent or odd, which is no reason to fail a good reply."""
    try:
        return msgspec.convert(value, Usage, strict=False) if value else None
    except ValueError:
        return None


def set_usage(reply: Reply, usage: Usage) -> None:
    reply.prompt_tokens, reply.completion_tokens = usage.prompt_tokens, usage.completion_tokens
    reply.total_tokens, reply.cost, reply.currency = usage.total_tokens, usage.total_price, usage.currency


def add_usage(reply: Reply, usage: Usage) -> None:
    reply.prompt_tokens = (reply.prompt_tokens or 0) + (usage.prompt_tokens or 0)
    reply.completion_tokens = (reply.completion_tokens or 0) + (usage.completion_tokens or 0)
    if usage.total_price and reply.currency in (None, usage.currency):
        reply.cost, reply.currency = (reply.cost or 0.0) + usage.total_price, usage.currency
