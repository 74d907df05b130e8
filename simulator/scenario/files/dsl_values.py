"""Takes values from a DSL export, in which any key may be missing or of another type."""

from typing import Any


def as_text(value: Any) -> str:
    """YAML reads an id such as 17 or true as a number or a flag, where it has no quotes."""
    if value is None or isinstance(value, dict | list):
        return ""
    return str(value).lower() if isinstance(value, bool) else str(value)


def as_texts(value: Any) -> list[str]:
    return list(map(as_text, value)) if isinstance(value, list) else []
