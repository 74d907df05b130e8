"""Puts reported token counts and prices on a reply."""

from simulator.llm.usage import Usage
from simulator.protocols import Reply


def set_usage(reply: Reply, usage: Usage) -> None:
    reply.prompt_tokens, reply.completion_tokens = usage.prompt_tokens, usage.completion_tokens
    reply.total_tokens, reply.cost, reply.currency = usage.total_tokens, usage.total_price, usage.currency


def remove_usage(reply: Reply, usage: Usage) -> None:
    reply.prompt_tokens = reply.prompt_tokens and max(reply.prompt_tokens - (usage.prompt_tokens or 0), 0)
    reply.completion_tokens = reply.completion_tokens and max(
        reply.completion_tokens - (usage.completion_tokens or 0), 0
    )
    reply.total_tokens = reply.total_tokens and max(reply.total_tokens - usage.billed_tokens, 0)
    if reply.cost and usage.total_price and reply.currency == usage.currency:
        reply.cost = max(reply.cost - usage.total_price, 0.0)


def add_usage(reply: Reply, usage: Usage) -> None:
    reply.prompt_tokens = (reply.prompt_tokens or 0) + (usage.prompt_tokens or 0)
    reply.completion_tokens = (reply.completion_tokens or 0) + (usage.completion_tokens or 0)
    reply.total_tokens = (reply.total_tokens or 0) + usage.billed_tokens
    if usage.total_price and reply.currency in (None, usage.currency):
        reply.cost, reply.currency = (reply.cost or 0.0) + usage.total_price, usage.currency
