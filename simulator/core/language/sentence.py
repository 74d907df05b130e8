"""English text that keeps its template and values, so that a reader can get it in another language."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from itertools import groupby
from string import Formatter
from typing import Any, Self, SupportsIndex

_ABOUT = "{place}: {problem}"


class Sentence(str):
    """It survives `+`, `replace`, `str`, exceptions and pickling. An f-string, `join` or a slice loses it."""

    template: str  # empty where the values only follow each other
    values: dict[str, str]  # formatted; each may be a sentence too

    def __new__(cls, text: str, template: str = "", values: dict[str, str] | None = None) -> Self:
        self = super().__new__(cls, text)
        self.template, self.values = template, values or {}
        return self

    def __str__(self) -> str:
        return self

    def __add__(self, other: str) -> str:
        # Markup has to escape what is added to it.
        return joined((self, other), "") if type(other) in (str, Sentence) else NotImplemented

    def __radd__(self, other: str) -> str:
        return joined((other, self), "")

    def replace(self, old: str, new: str, count: SupportsIndex = -1, /) -> str:
        return edited(self, lambda text: text.replace(old, new, count))


class Template(str):
    def format(self, /, **values: object) -> str:  # type: ignore[override]
        return filled(plain(self), values)

    def format_map(self, values: Any, /) -> str:
        return filled(plain(self), values)


def filled(template: str, values: Mapping[str, object]) -> Sentence:
    texts = {name: _formatted(values[name], spec) for name, spec in _fields(template)}
    return Sentence(template.format_map(values), template, texts)


def about(place: object, problem: str | Exception) -> str:
    """`place: problem`, where the place is a file, a flag or a scenario key."""
    return filled(_ABOUT, {"place": place, "problem": problem})


def problems_by_key(text: str) -> Iterator[tuple[str | None, str, str]]:
    """For each line of an error: the last place that `about` names, the problem there, and the line."""
    for is_break, group in groupby(_parts(text), "\n".__eq__):
        first, *rest = line = list(group)
        key = None
        while isinstance(first, Sentence) and first.template == _ABOUT:
            key = first.values["place"]
            first, *rest = *_parts(first.values["problem"]), *rest
        if not is_break:
            yield key, joined([first, *rest], ""), joined(line, "")


def joined(parts: Iterable[str], separator: str = " ") -> str:
    """`separator.join(parts)`, for parts that may be sentences, also stored ones."""
    pieces = [piece for part in parts for piece in (separator, *_parts(part))][1:]
    return Sentence(
        "".join(pieces), "", {str(place): piece for place, piece in enumerate(filter(None, pieces))}
    )


def edited(text: str, change: Callable[[str], str]) -> str:
    """Changes the text, and a sentence's values in the same way. No value shows more than the new text."""
    if not isinstance(text, Sentence):
        return change(text)
    whole = change(plain(text))

    def edit(part: str) -> str:
        if not part.strip(" \n:;"):
            return part  # it only separates two sentences
        new = change(plain(part))
        if new not in whole:
            # The text was cut here, or a key was known only by the words before it.
            new = new[: bisect_left(range(len(new)), True, key=lambda n: new[: n + 1] not in whole)] + "…"
        return Sentence(new, part.template, edit_values(part)) if isinstance(part, Sentence) else new

    def edit_values(sentence: Sentence) -> dict[str, str]:
        return {name: edit(value) for name, value in sentence.values.items()}

    return text if whole == text else Sentence(whole, text.template, edit_values(text))


def plain(text: Any) -> str:
    """Also the `enc_hook` that msgspec needs, as it encodes no subclass of `str`."""
    return str.__str__(text)


def _parts(text: str) -> list[str]:
    return list(text.values.values()) if isinstance(text, Sentence) and not text.template else [text]


@cache
def _fields(template: str) -> list[tuple[str, str]]:
    return [(name, spec or "") for _, name, spec, _ in Formatter().parse(template) if name]


def _formatted(value: object, spec: str) -> str:
    # `str` of an exception gives the sentence that it was raised with.
    return str(value) if isinstance(value, Sentence | BaseException) else format(value, spec)
