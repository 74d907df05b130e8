"""Regular expressions that users write. A search holds the event loop, so it has a time limit."""

import re
import unicodedata
from functools import lru_cache
from typing import TYPE_CHECKING

from simulator.core.language import english
from simulator.errors import RunError

if TYPE_CHECKING:
    import regex

_SECONDS = 1
# `regex` writes a repeat out, and one of millions would fill the memory.
_HUGE_REPEAT = re.compile(r"(?<!\\)\{[1-9]\d{5,}(?:,\d*)?\}")


class PatternTooSlow(RunError):
    """Every further reply could take as long, so the run stops."""


@lru_cache(maxsize=1024)
def compiled(pattern: str) -> "regex.Pattern[str]":
    """Raises ValueError for what is no regular expression."""
    # Most runs have no pattern, and this import takes 40 ms.
    import regex

    if repeat := _HUGE_REPEAT.search(pattern):
        raise ValueError(english("{repeat} is too many repeats", repeat=repeat[0]))
    try:
        return regex.compile(pattern)
    except (regex.error, OverflowError, RecursionError) as error:
        raise ValueError(str(error)) from None


class Patterns:
    """Once a search has taken too long, all others fail at once: hundreds of replies may be waiting."""

    def __init__(self) -> None:
        self._too_slow: str | None = None

    def found(self, pattern: str, text: str) -> bool:
        """In the text as it is, or after NFKC."""
        if self._too_slow is None:
            forms = dict.fromkeys((text, unicodedata.normalize("NFKC", text)))
            try:
                return any(compiled(pattern).search(form, timeout=_SECONDS) for form in forms)
            except TimeoutError:
                self._too_slow = pattern
        raise PatternTooSlow(
            english(
                "The pattern `{pattern}` took over {seconds:,} s on one reply. Simplify it, above all any "
                "repeat inside a repeat, and start a new run.",
                pattern=self._too_slow[:200],
                seconds=_SECONDS,
            )
        )
