"""Keeps keys out of text that is stored or shown, even where a server echoes them."""

import html
import json
import re
from collections.abc import Iterable
from urllib.parse import quote, quote_plus

from simulator.core.language import edited
from simulator.core.masking.scanning import (
    MASK,
    has_secret_name,
    in_data,
    in_error,
    in_reply,
    masked_by,
    masked_json,
)

__all__ = ["DETAIL_CHARS", "MASK", "Redactor"]

DETAIL_CHARS = 500
# Local servers get keys such as "x" or "none"; masking those in a transcript would damage it.
_DISTINCTIVE_CHARS = 8


def _spellings(secret: str) -> tuple[str, ...]:
    """As it is, and as a URL, a JSON text or an HTML error page would echo it."""
    in_json = json.dumps(secret)[1:-1]
    in_url = (quote(secret), quote(secret, safe=""), quote_plus(secret))
    return (
        secret,
        *in_url,
        in_json,
        json.dumps(secret, ensure_ascii=False)[1:-1],
        in_json.replace("/", "\\/"),
        html.escape(secret),
    )


def _longest_first(secrets: Iterable[str]) -> list[str]:
    spellings = {spelling for secret in secrets if secret for spelling in _spellings(secret)}
    return sorted(spellings, key=len, reverse=True)


def _as_word(text: str) -> str:
    return rf"(?<![\w.]){re.escape(text)}(?!\w)"


class Redactor:
    """Masks the keys that it is given, and any other that `scanning` finds."""

    def __init__(
        self, secrets: Iterable[str] = (), in_errors: Iterable[str] = (), unused: Iterable[str] = ()
    ) -> None:
        """`in_errors` are values that may be keys. They are masked in errors, and stay in transcripts."""
        self._given = (list(secrets), list(in_errors))
        keys = _longest_first([*self._given[0], *unused])
        self._distinctive = [key for key in keys if len(key) >= _DISTINCTIVE_CHARS]
        self._in_errors = [
            re.compile(re.escape(value) if len(value) >= _DISTINCTIVE_CHARS else _as_word(value), re.ASCII)
            for value in _longest_first(self._given[1]) + keys[len(self._distinctive) :]
        ]

    def without_unused(self) -> "Redactor":
        """For another machine, which must not learn keys that the run does not need."""
        return Redactor(*self._given)

    def name(self, text: str) -> str:
        """An id or a title, which may look like a key without being one."""
        for secret in self._distinctive:
            text = text.replace(secret, MASK)
        return text

    def text(self, text: str) -> str:
        return edited(text, lambda part: masked_by(in_reply, self.name(part)))

    def keys_in(self, text: str) -> list[str]:
        return [*filter(text.__contains__, self._distinctive), *in_reply(text)]

    def prose(self, text: str) -> str:
        """As `text`, for what may be JSON, such as a passage of a document with its source."""
        text = self.name(text)
        # In JSON, a key at the start of a line would follow the letter of `\\n`.
        return masked_json(text, self.text) if in_reply(text.replace("\\n", " ")) else text

    def data(self, text: str) -> str:
        """What the bot's programs pass to each other. JSON stays JSON."""
        text = self.name(text)
        # Most hold no key, and one search of the whole is cheaper than one of each value.
        if not (has_secret_name(text) or in_data(text.replace("\\n", " "))):
            return text
        return masked_json(text, lambda value: masked_by(in_data, value), by_name=True)

    def detail(self, error_text: str) -> str:
        """One short line. It is cut after masking, so that no part of a key survives the cut."""
        return edited(error_text, self._line)

    def _line(self, error_text: str) -> str:
        masked = masked_by(in_error, self.name(error_text)[: DETAIL_CHARS * 40])[: DETAIL_CHARS * 8]
        for pattern in self._in_errors:
            masked = pattern.sub(MASK, masked)
        line = " ".join(masked.split())
        return line if len(line) <= DETAIL_CHARS else line[: DETAIL_CHARS - 1] + "…"
