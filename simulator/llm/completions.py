"""The one reader of OpenAI-shaped replies, whole or streamed: for bots, personas and the judge.

It does not import the openai package, whose models cost several times the rest of a streamed turn.
"""

import re
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import msgspec

from simulator.core.language import english
from simulator.core.text.json_bodies import decode_leniently, error_text
from simulator.llm.usage import Usage, usage_in

OnText = Callable[[str, float | None], None]

# Each provider has its own words for how a completion ended.
_WHOLE = frozenset({"stop", "end_turn", "stop_sequence", "eos", "eos_token", "complete"})
_LENGTH = re.compile("length|max_(?:output_)?tokens|context_window")
_FILTERED = re.compile("filter|safety|sensitive|recitation|block|prohibited|spii|guardrail|refus")
_BROKEN = re.compile("abort|error|cancel|time_?out|insufficient|interrupt|malformed")
_TOOL = re.compile("tool|function")


# Fields are `Any`, and an empty object may come as [] or "", since servers differ in what they put there.
class _Message(msgspec.Struct, gc=False):
    content: Any = None
    refusal: Any = None
    reasoning: Any = None
    reasoning_content: Any = None
    reasoning_details: Any = None
    thinking: Any = None
    tool_calls: Any = None
    function_call: Any = None


class _Choice(msgspec.Struct, gc=False):
    index: Any = 0
    delta: _Message | list[Any] | str | None = None
    message: _Message | list[Any] | str | None = None
    finish_reason: Any = None
    usage: Any = None
    error: Any = None


class Chunk(msgspec.Struct, gc=False):
    """A whole completion, or one event of a stream."""

    id: Any = None
    choices: list[_Choice | None] | None = None
    usage: Any = None
    error: Any = None
    # Older vLLM and SGLang put an error's fields at the top.
    message: Any = None


class Problem(NamedTuple):
    """Why a completion is not a whole message."""

    kind: Literal["error", "broken", "declined"]
    detail: str


decode_plain_chunk = msgspec.json.Decoder(Chunk).decode


def decode_chunk(data: bytes) -> Chunk:
    """Raises ValueError for what is not a completion's JSON."""
    found: Chunk | list[Chunk] | None = decode_leniently(data, Chunk | list[Chunk] | None)  # type: ignore[arg-type]
    # Gemini puts its errors in a list.
    return (found[0] if found and isinstance(found, list) else found) or Chunk()  # type: ignore[return-value]


def unusual_ending(reason: object) -> str | None:
    """A finish reason unless it is a plain stop, with `length` for each way of saying so."""
    # Dify passes on the name of Gemini's constant: `FinishReason.MAX_TOKENS`.
    word = reason.lower().removeprefix("finishreason.")[:100] if isinstance(reason, str) else ""
    return None if not word or word in _WHOLE else "length" if _LENGTH.search(word) else word


class CompletionReader:
    """Passes on text and reasoning as they come, and keeps the other facts. Only the first choice counts."""

    id: Any = None
    usage: Usage | None = None
    error: Any = None
    finish_reason: str | None = None
    has_choice = False
    _has_delta = False
    _refusal = ""
    _tool: str | None = None

    def __init__(self, on_text: OnText, on_reasoning: OnText) -> None:
        self._on_text, self._on_reasoning = on_text, on_reasoning

    def read(self, chunk: Chunk, at: float | None = None) -> bool:
        """`at` is when an event arrived, and None for a whole body. True if this ends the completion."""
        ends = False
        if chunk.id:
            self.id = chunk.id
        if chunk.usage:
            self._note_usage(chunk.usage)
            # Usage on its own comes last, also from a server that gives no finish reason.
            ends = self.has_choice and not (chunk.choices or self.finish_reason)
        for choice in chunk.choices or ():
            if choice is None or (choice.index and choice.index != "0" and at is not None):
                continue
            self.has_choice = True
            # Some servers send both: the whole text again in a stream, or an empty delta in a body.
            if type(delta := choice.delta) is _Message and (at is not None or not choice.message):
                self._has_delta = True
                self._read_message(delta, at)
            elif type(choice.message) is _Message and not self._has_delta:
                self._read_message(choice.message, at)
            if choice.finish_reason or choice.error or choice.usage:
                ends = self._read_ending(choice)
            break
        if chunk.error or (chunk.message and not chunk.choices and isinstance(chunk.message, str)):
            self.error, ends = self.error or chunk.error or chunk.message, True
        return ends

    @property
    def truncated(self) -> bool:
        return unusual_ending(self.finish_reason) == "length"

    @property
    def unusual_ending(self) -> str | None:
        if ending := unusual_ending(self.finish_reason):
            return ending
        return "refusal" if self._refusal.strip() else None if self._tool is None else "tool_calls"

    @property
    def problem(self) -> Problem | None:
        if self.error:
            return Problem("error", error_text(self.error))
        if not (reason := self.unusual_ending):
            return None
        if self._refusal.strip():
            return Problem("declined", english("The model wrote a refusal: {refusal}", refusal=self._refusal))
        if _BROKEN.search(reason):
            return Problem(
                "broken", english('The completion ended with finish_reason "{reason}".', reason=reason)
            )
        if _FILTERED.search(reason):
            return Problem(
                "declined",
                english('The provider withheld the text, with finish_reason "{reason}".', reason=reason),
            )
        if self._tool is not None or _TOOL.search(reason):
            name = self._tool or "unnamed"
            return Problem(
                "declined",
                english("The model made a tool call ({name}; `tool_calls`), which nobody runs.", name=name),
            )
        return None

    def _read_message(self, message: _Message, at: float | None) -> None:
        # Where several of these come together, they hold the same text.
        if thought := (
            message.reasoning_content or message.reasoning or message.reasoning_details or message.thinking
        ):
            self._on_reasoning(_text_in(thought), at)
        if type(content := message.content) is str:
            self._on_text(content, at)
        elif content is not None:
            for part in content if isinstance(content, list) else [content]:
                self._read_part(part, at)
        if message.refusal:
            self._note_refusal(message.refusal)
        if calls := message.tool_calls or message.function_call:
            self._note_tool(calls[0] if isinstance(calls, list) else calls)

    def _read_part(self, part: Any, at: float | None) -> None:
        fields = part if isinstance(part, dict) else {}
        kind = str(fields.get("type") or "text")
        if "think" in kind or "reason" in kind or "thought" in kind or fields.get("thought") is True:
            self._on_reasoning(_text_in(part), at)
        elif kind == "refusal":
            self._note_refusal(part)
        elif _TOOL.match(kind):
            self._note_tool(part)
        elif "text" in kind:
            self._on_text(_text_in(part), at)

    def _read_ending(self, choice: _Choice) -> bool:
        self._note_usage(choice.usage)
        self.error = self.error or choice.error
        reason = str(choice.finish_reason).lower()[:100]
        ends = bool(choice.finish_reason) and reason not in ("null", "none")
        # A plain stop that follows does not undo an earlier reason.
        if ends and (not self.finish_reason or self.finish_reason in _WHOLE):
            self.finish_reason = reason
        return ends or bool(choice.error)

    def _note_usage(self, value: Any) -> None:
        if (usage := usage_in(value)) and (usage.billed_tokens or not self.usage):
            self.usage = usage

    def _note_refusal(self, words: Any) -> None:
        self._refusal = (self._refusal + _text_in(words))[:4096]

    def _note_tool(self, call: Any) -> None:
        function = call.get("function", call) if isinstance(call, dict) else None
        name = function.get("name") if isinstance(function, dict) else None
        self._tool = self._tool or str(name or "")[:100]


def _text_in(value: Any, depth: int = 0) -> str:
    """The words of a text, a part or a list of parts. Encrypted reasoning has none."""
    if isinstance(value, str):
        return value
    if depth > 5:
        return ""
    if isinstance(value, list):
        return "".join(_text_in(part, depth + 1) for part in value)
    if isinstance(value, dict):
        keys = ("text", "thinking", "reasoning", "summary", "content", "refusal", "value")
        return _text_in(next(filter(None, map(value.get, keys)), ""), depth + 1)
    return str(value) if type(value) in (int, float) else ""
