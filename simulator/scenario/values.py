"""The kinds of value that a scenario holds, and how each is written."""

import codecs
import math
import re
import unicodedata
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, PlainSerializer, WithJsonSchema

from simulator.core.language import english
from simulator.core.text.patterns import compiled

SECONDS_IN = {"ms": 0.001, "s": 1.0, "sec": 1.0, "m": 60.0, "min": 60.0, "h": 3600.0}
NUMBER = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[+-]?[0-9]{1,3})?"
_UNIT = "|".join(SECONDS_IN)
_DURATION = re.compile(rf"({NUMBER}) ?({_UNIT})?")
_RATE = re.compile(rf"({NUMBER}) ?(?:/ ?({_UNIT}))?")
_LONGEST = 366 * 24 * 3600.0
_FASTEST = 1e6
_FURTHEST = 10**15

Data = dict[str, Any]


class WrittenFloat(float):
    """A number that remembers its spelling, so that `1.10` is still `1.10` where text is wanted."""

    spelling: str

    def __new__(cls, spelling: str) -> "WrittenFloat":
        number = super().__new__(cls, spelling)
        number.spelling = str(spelling)
        return number

    def __str__(self) -> str:
        return self.spelling


class NumberOrText(str):
    """`.9`, `1e3` or `+81` without quotes. It is text, except in a key that wants a number."""

    @property
    def number(self) -> int | float:
        return int(self) if self.lstrip("+-").isdecimal() else float(self)


def _as_number(value: Any) -> Any:
    return value.number if isinstance(value, NumberOrText) else value


def plain(value: object) -> str:
    """Folds the full-width digits and signs that a Japanese input method types."""
    return " ".join(unicodedata.normalize("NFKC", str(value)).split())


def at(data: Any, *keys: str) -> Any:
    """None where a key is missing, or is below something that is no mapping."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def _shown(value: object) -> str:
    # A section that was indented under the wrong key may hold a secret.
    return "this" if isinstance(value, dict | list) else f"`{str(value)[:40]}`"


def parse_duration(value: object) -> float:
    match = _DURATION.fullmatch(plain(value).lower())
    if not match:
        raise ValueError(
            english(
                "{value} is not a duration. Write 250ms, 5s, 10m, 1h or a number of seconds",
                value=_shown(value),
            )
        )
    seconds = float(match[1]) * SECONDS_IN[match[2] or "s"]
    if seconds > _LONGEST:
        raise ValueError(english("`{value}` is longer than a year. Write a shorter duration", value=value))
    return seconds


def _parse_rate(value: object) -> float:
    match = _RATE.fullmatch(plain(value).lower())
    if not match:
        raise ValueError(english("{value} is not a rate. Write 50/s or 600/m", value=_shown(value)))
    rate = float(match[1]) / SECONDS_IN[match[2] or "s"]
    if rate and not 1 / _LONGEST <= rate <= _FASTEST:
        raise ValueError(
            english(
                "{value} is out of range. Write a rate between one a year and a million a second",
                value=_shown(value),
            )
        )
    return rate


def _parse_rate_with_unit(value: object) -> float:
    rate = _parse_rate(value)
    if "/" not in plain(value):
        raise ValueError(english("`{value}` needs a unit. Write {value}/m or {value}/s", value=value))
    return rate


def as_text(value: Any) -> Any:
    """A scalar as the text it was written as; anything else is left for the type check to refuse."""
    if isinstance(value, bool):
        return "true" if value else "false"
    return str(value) if isinstance(value, int | float | NumberOrText) else value


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError(english("is empty. Write some text, or remove it"))
    return text


def _keep_spelling(value: Any) -> Any:
    if isinstance(value, NumberOrText):
        return str(value)
    if isinstance(value, WrittenFloat):
        return float(value) if repr(float(value)) == str(value) else str(value)
    if not isinstance(value, str | int | float):
        raise ValueError(english("should be one text or number. Put it in quotes"))
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(english("should be a finite number. Write one, or remove it"))
    return value


def _range_end(value: Any) -> Any:
    value = _as_number(value)
    if isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]+)?", text := plain(value)):
        return float(text) if "." in text else int(text)
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) <= _FURTHEST:
        raise ValueError(english("should be a number of at most 15 digits, as in `range: [18, 79]`"))
    # Left as a subclass, 1.0 would be taken for a whole number.
    return float(value) if isinstance(value, float) else value


def _plain_json(value: Any, read: Callable[[NumberOrText], Any] = str) -> Any:
    if isinstance(value, dict):
        return {key: _plain_json(item, read) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain_json(item, read) for item in value]
    if isinstance(value, NumberOrText):
        return read(value)
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(english("holds a number that JSON cannot carry. Write a finite one"))
    return float(value) if isinstance(value, float) else value


def _number_not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(english("should be a number"))
    return _as_number(value)


def _in_body(value: NumberOrText) -> Any:
    """`+819012345678` and a 20-digit id are probably not amounts, so they stay text."""
    return value.number if isinstance(value.number, float) else str(value)


def check_pattern(written: str, filled: str, plain_key: str) -> None:
    try:
        compiled(filled)
    except ValueError as error:
        problem = english("`{pattern}` is not a regular expression ({error}).", pattern=written, error=error)
        raise ValueError(problem + " " + english("For plain text use `{key}`", key=plain_key)) from None


def _known_encoding(name: str) -> str:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise ValueError(
            english(
                "{name} is not an encoding. Write utf-8, cp932 (Shift_JIS) or cp1252 (Western)",
                name=_shown(name),
            )
        ) from None
    # What Windows and Excel call Shift_JIS is cp932, which also has characters such as ① and 髙.
    return "cp932" if codecs.lookup(name).name == "shift_jis" else name


def written_like(*examples: str) -> WithJsonSchema:
    """The pattern only asks for a digit, in either width: enough to tell `humna` from a duration."""
    return WithJsonSchema({"type": ["string", "number"], "pattern": "[0-9０-９]", "examples": list(examples)})


_SCALAR = WithJsonSchema({"type": ["string", "number", "boolean"]})
_PER_SECOND = PlainSerializer(lambda rate: f"{rate!r}/s")

Text = Annotated[str, BeforeValidator(as_text), _SCALAR]
Words = Annotated[Text, AfterValidator(_not_blank)]
Attribute = Annotated[bool | int | float | str, BeforeValidator(_keep_spelling)]
RangeEnd = Annotated[int | float, BeforeValidator(_range_end)]
Json = Annotated[JsonValue, BeforeValidator(lambda value: _plain_json(value))]
Parameter = Annotated[JsonValue, BeforeValidator(lambda value: _plain_json(value, _as_number))]
Body = Annotated[JsonValue, BeforeValidator(lambda value: _plain_json(value, _in_body))]
Encoding = Annotated[Words, AfterValidator(_known_encoding)]
Count = Annotated[int, Field(ge=0, le=_FURTHEST), BeforeValidator(_number_not_boolean)]
PositiveCount = Annotated[int, Field(ge=1, le=_FURTHEST), BeforeValidator(_number_not_boolean)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(_number_not_boolean)]
Duration = Annotated[float, BeforeValidator(parse_duration), written_like("250ms", "5s", "10m")]
PositiveDuration = Annotated[Duration, Field(gt=0)]
Rate = Annotated[float, BeforeValidator(_parse_rate), _PER_SECOND, written_like("50/s", "600/m")]
PositiveRate = Annotated[Rate, Field(gt=0)]
# Providers quote their limits by the minute, so a bare number would be misread.
ProviderRate = Annotated[
    float, Field(gt=0), BeforeValidator(_parse_rate_with_unit), _PER_SECOND, written_like("500/m")
]
