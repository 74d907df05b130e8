"""Asks a model for JSON, and saves what it can from an answer that is fenced, chatty or cut short."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from simulator.core.text.reasoning import without_reasoning
from simulator.llm.client import ChatModel, OnSpend
from simulator.llm.failures import RequestRefused

Schema = dict[str, Any]
TEXT: Schema = {"type": "string"}
_JSON_START = re.compile(r"\s*+(?:[{]|\[(?!THINK)|```)")
# Each false start may read to the end of the text, so their number is what bounds the time.
_MOST_FALSE_STARTS = 200
_decode_from = json.JSONDecoder(strict=False).raw_decode


def object_of(**properties: Schema) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "additionalProperties": False,
    }


def list_of(items: Schema) -> Schema:
    return {"type": "array", "items": items}


class StructuredModel:
    """Sends the schema as `response_format` until the server shows that it takes none."""

    def __init__(self, model: ChatModel, mask: Callable[[str], str] = str) -> None:
        """Every request goes through `mask`. Instructions do not, so they must hold no run's data."""
        self._model, self._mask = model, mask
        self._takes_schema = True

    async def ask(
        self, instructions: str, request: str, schema: Schema, on_spend: OnSpend | None = None
    ) -> str:
        request = self._mask(request)
        messages = [{"role": "system", "content": instructions}, {"role": "user", "content": request}]
        if self._takes_schema:
            form = {
                "type": "json_schema",
                "json_schema": {"name": "answer", "strict": True, "schema": schema},
            }
            try:
                return after_reasoning(
                    (await self._model.complete(messages, on_spend, response_format=form)).text
                )
            except RequestRefused:
                pass
        answer = await self._model.complete(messages, on_spend)
        self._takes_schema = False
        return after_reasoning(answer.text)


def after_reasoning(text: str) -> str:
    """Once the JSON has begun, a <think> is part of some string in it."""
    return text if _JSON_START.match(text) else without_reasoning(text)


def objects_with(key: str, text: str) -> Iterator[dict[str, Any]]:
    """Each whole JSON object in `text` that has `key`, at any depth."""
    position = false_starts = 0
    while (position := text.find("{", position)) >= 0 and false_starts < _MOST_FALSE_STARTS:
        try:
            value, end = _decode_from(text, position)
        except (ValueError, RecursionError):
            value = {}
        if key in value:
            yield value
            position = end
        else:
            false_starts += 1
            position += 1
