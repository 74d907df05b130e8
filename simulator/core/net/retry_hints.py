"""What a server says about trying again, in its headers or in the body of its error."""

import math
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz

LONGEST_WAIT = 300.0

_NUMBER = r"[0-9]{1,12}(?:\.[0-9]{1,12})?"
_PART = re.compile(rf"({_NUMBER}) ?(ms|millisecond|s|m|h)", re.IGNORECASE)
_SECONDS_IN = {"ms": 0.001, "millisecond": 0.001, "s": 1, "m": 60, "h": 3600}
# Gemini's "retryDelay": "17s", OpenAI's "try again in 1m2.5s", Azure's "retry after 6 seconds".
_DURATION_IN_BODY = re.compile(
    rf"(?:retry_?delay\W{{1,9}}|(?:retry|try again) (?:in|after) )((?:{_NUMBER} ?[a-z]{{1,12}} ?){{1,3}})",
    re.IGNORECASE,
)
_SECONDS_IN_BODY = re.compile(rf'retry[_-]?after(?:_?seconds)?\\?"\s?:\s?\\?"?({_NUMBER})', re.IGNORECASE)
_YEAR_2001 = 1e9


def retry_after(headers: Mapping[str, str], body: str = "") -> float | None:
    """The seconds that a server asks for, up to `LONGEST_WAIT`. `headers` must ignore letter case."""
    hints = (seconds for seconds in _hints(headers, body[:16_384]) if 0 < seconds < math.inf)
    return next((min(seconds, LONGEST_WAIT) for seconds in hints), None)


def should_retry(headers: Mapping[str, str]) -> bool | None:
    """OpenAI and Anthropic say so outright, whatever the status."""
    return {"true": True, "false": False}.get(headers.get("x-should-retry", "").lower())


def is_temporary(status: int) -> bool:
    return status in (408, 409, 429) or status >= 500


def _hints(headers: Mapping[str, str], body: str) -> Iterator[float]:
    """The most exact first, and 0 for a form that is absent."""
    yield _number(headers.get("retry-after-ms") or headers.get("x-ms-retry-after-ms", "")) / 1000
    asked = headers.get("retry-after", "")
    yield _number(asked) or _until_date(asked)
    in_body = [*map(_duration, _DURATION_IN_BODY.findall(body)), *map(float, _SECONDS_IN_BODY.findall(body))]
    yield max(in_body, default=0.0)
    yield max(_resets(headers), default=0.0)


def _resets(headers: Mapping[str, str]) -> Iterator[float]:
    """These headers come with every answer, so only a limit that is used up counts."""
    for name in ("x-ratelimit-{}", "x-ratelimit-{}-requests", "x-ratelimit-{}-tokens", "ratelimit-{}"):
        if headers.get(name.format("remaining")) == "0":
            reset = headers.get(name.format("reset"), "")
            value = _number(reset) or _duration(reset)
            # A large number is a Unix time, in seconds or milliseconds.
            value = value / 1000 if value > _YEAR_2001 * 1000 else value
            yield value - time.time() if value > _YEAR_2001 else value


def _number(text: str) -> float:
    with suppress(ValueError):
        return float(text)
    return 0.0


def _until_date(text: str) -> float:
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(text):
            return mktime_tz(date) - time.time()
    return 0.0


def _duration(text: str) -> float:
    return sum(float(number) * _SECONDS_IN[unit.lower()] for number, unit in _PART.findall(text))
