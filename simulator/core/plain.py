"""Values from a user's Python objects, as the plain numbers and text that JSON and the tables can hold."""

from typing import Any

from simulator.core.records import Spend, Tag

MAX_COUNT, MAX_AMOUNT = 2**31, 1e12


def plain_amount(value: Any, most: float = MAX_AMOUNT) -> float | None:
    """Any kind of number, or its digits. None for what measures nothing: NaN, a negative or a huge value."""
    if value is None or isinstance(value, bool):
        return None
    try:
        number = float(value)
    except (TypeError, ValueError, ArithmeticError):
        return None
    return number if 0 <= number <= most else None


def plain_count(value: Any) -> int | None:
    number = plain_amount(value, MAX_COUNT)
    return None if number is None else round(number)


def plain_text(value: Any) -> str | None:
    if value is None:
        return None
    data = value if isinstance(value, bytes) else str(value).encode(errors="replace")
    return data.decode(errors="replace")


def plain_tag(tag: Tag) -> Tag:
    return Tag(
        node_id=plain_text(tag.node_id), name=plain_text(tag.name) or "", value=plain_text(tag.value) or ""
    )


def plain_usage(spend: Spend) -> tuple[int | None, float | None]:
    """The tokens and the cost."""
    return plain_count(spend.tokens), plain_amount(spend.usd)
