"""Tells reasoning from the answer where both came as one text: for bots, personas and the judge alike.

A tag in code, in quotes or in the middle of a sentence is only being mentioned, and stays in the answer.
"""

import re
from typing import NamedTuple

from simulator.core.text.lazy import lazy_regex

Span = tuple[int, int]

_CHANNEL = r"(?:<\|start\|>)?(?:assistant)?<\|channel\|>"
_FINAL_CHANNEL = rf"(?:<\|end\|>\s{{0,9}})?{_CHANNEL}final ?(?:<\|constrain\|>\w{{0,20}})?<\|message\|>"
# The opening and the closing of each form. A closing can stand alone, as some chat templates open the block.
_FORMS = (
    (r"(?i:<(?:\w{1,12}:)?think(?:ing)?>)", r"(?i:</(?:\w{1,12}:)?think(?:ing)?>)"),
    (r"(?i:<reasoning>)", r"(?i:</reasoning>)"),
    (r"(?i:<thoughts?>)", r"(?i:</thoughts?>)"),
    (r"\[THINK\]", r"\[/THINK\]"),
    ("◁think▷", "◁/think▷"),
    (r"<\|START_THINKING\|>|<\|begin_of_thought\|>", r"<\|END_THINKING\|>|<\|end_of_thought\|>"),
    (r"<\|channel>thought", r"<channel\|>"),
    # gpt-oss, with its special tokens and then with a server that drops them.
    (
        rf"{_CHANNEL}(?:analysis|commentary)[^<]{{0,100}}(?:<\|constrain\|>\w{{0,20}})?<\|message\|>",
        rf"{_FINAL_CHANNEL}|<\|(?:end|call)\|>",
    ),
    (r"\A\s{0,9}(?:assistant)?analysis(?=(?:We|The|User|I|Need|Let|They|Okay)\b)", "assistantfinal"),
    # Dify 0.15 rewrites <think> to this, and misses the closing tag when it arrives split.
    (
        r"<details\b[^<>]{0,300}>\s{0,9}<summary>\s{0,9}Thinking\.{0,3}\s{0,9}</summary>",
        "</think>|</details>",
    ),
)
_OPENING = lazy_regex("|".join(f"({opening})" for opening, _ in _FORMS))
_CLOSINGS = [re.compile(closing) for _, closing in _FORMS]
# Those left out also end things that are not reasoning.
_CLOSING_ALONE = lazy_regex(
    rf"{_FINAL_CHANNEL}|(?!</details>|<\|(?:end|call)\|>)(?:{'|'.join(closing for _, closing in _FORMS)})"
)
_CHANNEL_NAME = lazy_regex(r"\s{0,9}(?:assistant)?analysis")
_ANSWER_START = lazy_regex(
    rf"\s*+(?:{_FINAL_CHANNEL}|<answer>|<response>|<\|START_RESPONSE\|>|<\|begin_of_solution\|>)"
)
_ANSWER_END = lazy_regex(r"(?:</answer>|</response>|<\|(?:END_RESPONSE|end_of_solution|return|end)\|>)\s*+\Z")

_QUOTE_BEFORE = lazy_regex(r"(?:(?:^|[\s(])[\"'`]|[「『“‘(（])\Z")
_SENTENCE_BEFORE = lazy_regex(r"(?:[\w,] |[はをにとでや、] ?)\Z")
_SENTENCE_AFTER = lazy_regex(r"\.(?!\.)|[,;:)`。、」）]| ?(?:を|タグ|という)")
_SUBJECT_OF_SENTENCE = lazy_regex(r" (?:is|and|tags?|marks|starts|opens|means)\b| ?(?:タグ|とは|は(?!い)|を)")
# Each tag may be read back to the last block, so their number is what bounds the time.
_MOST_TAGS = 200


class Separated(NamedTuple):
    answer: str
    reasoning: str
    shown_at: list[float]  # for each piece of the answer
    first_reasoning_at: float | None


def without_reasoning(text: str) -> str:
    return separate([text], [0.0]).answer


def separate(pieces: list[str], times: list[float]) -> Separated:
    """`pieces` may be cut anywhere, even inside a tag. `times` is when each arrived."""
    whole = "".join(pieces)
    may_have_tags = (
        "<" in whole or "THINK]" in whole or "◁" in whole or "analysis" in whole or "assistantfinal" in whole
    )
    outside, inside = _spans(whole) if may_have_tags else ([], [])
    if not inside:
        first = 0
        while first < len(pieces) and pieces[first].isspace():
            first += 1
        return Separated(whole, "", times[first:], None)
    answer = "".join(whole[start:end] for start, end in outside).strip()
    reasoning = "\n\n".join(whole[start:end].strip() for start, end in inside)
    thinking = _arrivals(pieces, times, inside)
    return Separated(answer, reasoning, _arrivals(pieces, times, outside), thinking[0] if thinking else None)


def _spans(text: str) -> tuple[list[Span], list[Span]]:
    """Where the answer is, and where the reasoning is. The tags are in neither."""
    outside: list[Span] = []
    inside: list[Span] = []
    start, answered = 0, False
    if alone := _closing_alone(text):
        name = _CHANNEL_NAME.match(text, 0, alone.start())
        inside.append((name.end() if name else 0, alone.start()))
        start = alone.end()
    position = start
    for _ in range(_MOST_TAGS):
        if not (opening := _OPENING.search(text, position)):
            break
        position = opening.end()
        closing = _closing_of(opening)
        follows_answer = answered or bool(text[start : opening.start()].strip())
        if _is_block(opening, closing, start, follows_answer):
            outside.append((start, opening.start()))
            inside.append((position, closing.start() if closing else len(text)))
            start = position = closing.end() if closing else len(text)
            answered = follows_answer
    # Some models also put the answer that follows their reasoning in tags.
    wrapper = _ANSWER_START.match(text, start)
    end = _ANSWER_END.search(text, start) if wrapper or "<|" in text else None
    outside.append((wrapper.end() if wrapper else start, end.start() if end else len(text)))
    return outside, inside


def _closing_alone(text: str) -> re.Match[str] | None:
    closing = _CLOSING_ALONE.search(text)
    if not closing or _OPENING.search(text, 0, closing.end()):
        return None
    start, end = closing.span()
    if _is_quoted(text, 0, start):
        return None
    joined_to_answer = text[end : end + 1].isalnum() and text[end].isascii()
    if joined_to_answer or text[start - 1 : start] == "\n" or not _in_sentence(text, start, end):
        return closing
    return None


def _closing_of(opening: re.Match[str]) -> re.Match[str] | None:
    """Reasoning may itself quote the closing tag."""
    text, closings = opening.string, _CLOSINGS[(opening.lastindex or 1) - 1]
    closing = None
    for closing in closings.finditer(text, opening.end()):
        if not _QUOTE_BEFORE.search(text, max(closing.start() - 2, 0), closing.start()):
            break
    return closing


def _is_block(
    opening: re.Match[str], closing: re.Match[str] | None, since: int, follows_answer: bool
) -> bool:
    """A block with no closing tag is reasoning that was cut off."""
    text, (start, end) = opening.string, opening.span()
    is_subject = bool(_SUBJECT_OF_SENTENCE.match(text, end))
    if not follows_answer:
        return not is_subject or bool(closing and not _in_sentence(text, *closing.span()))
    if _is_quoted(text, since, start):
        return False
    starts_line = text[start - 1] == "\n"
    if not closing:
        return starts_line and not is_subject and not text[since:start].rstrip().endswith((":", "："))
    if text[end] == "\n" or (starts_line and not is_subject):
        return True
    return not (is_subject or _in_sentence(text, start, closing.end()))


def _is_quoted(text: str, since: int, at: int) -> bool:
    """In a code block, in inline code, or right after an opening quote."""
    if text.count("```", since, at) % 2:
        return text.find("```", at) >= 0
    line_start = max(text.rfind("\n", since, at), since)
    in_code = text.count("`", line_start, at) % 2 and not text.count("```", line_start, at)
    return bool(in_code or _QUOTE_BEFORE.search(text, max(at - 2, 0), at))


def _in_sentence(text: str, start: int, end: int) -> bool:
    return bool(_SENTENCE_BEFORE.search(text, max(start - 2, 0), start) or _SENTENCE_AFTER.match(text, end))


def _arrivals(pieces: list[str], times: list[float], ranges: list[Span]) -> list[float]:
    """When each piece with text in the ranges arrived, from the first that is not blank."""
    arrivals: list[float] = []
    offset, first_range = 0, 0
    for piece, at in zip(pieces, times, strict=True):
        end, parts = offset + len(piece), []
        while first_range < len(ranges) and ranges[first_range][0] < end:
            low, high = ranges[first_range]
            parts.append(piece[max(low - offset, 0) : max(high - offset, 0)])
            if high > end:
                break
            first_range += 1
        text = "".join(parts)
        if text.strip() or (text and arrivals):
            arrivals.append(at)
        offset = end
    return arrivals
