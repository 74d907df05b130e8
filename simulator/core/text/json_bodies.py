"""JSON as servers really write it, and the errors inside it."""

import json
from contextlib import suppress
from typing import Any, TypeVar

import msgspec

Shape = TypeVar("Shape")


def decode_leniently(data: bytes, shape: type[Shape]) -> Shape:
    """Only the fields of `shape` are built. Raises ValueError for anything that is not such JSON."""
    try:
        try:
            return msgspec.json.decode(data, type=shape, strict=False)
        except msgspec.ValidationError:
            raise
        except msgspec.DecodeError:
            # Servers also write NaN, and halves of a surrogate pair, which only the slower parser takes.
            return msgspec.convert(json.loads(data, parse_constant=lambda _: None), shape, strict=False)
    except RecursionError:
        raise ValueError("nested too deeply") from None


def fields_of(value: str) -> dict[str, Any]:
    """Of a tag's value. A Python target may give our names to tags of any shape."""
    with suppress(ValueError, RecursionError):
        if isinstance(fields := json.loads(value), dict):
            return fields
    return {}


def error_text(error: Any) -> str:
    """The code and message of an error object, as Dify, OpenAI or Gemini writes it."""
    if isinstance(error, list) and len(error) == 1 and isinstance(error[0], dict):
        error = error[0]
    if isinstance(error, dict) and error.get("error") and not error.get("message"):
        error = error["error"]
    if isinstance(error, dict) and error.get("message"):
        code = error.get("code") or error.get("type")
        return f"{code}: {error['message']}" if code else str(error["message"])
    return error if isinstance(error, str) else json.dumps(error, ensure_ascii=False)
