"""Keeps keys out of text that is stored or shown, even where a server echoes them."""

import html
import json
import re
from collections.abc import Iterable
from urllib.parse import quote, quote_plus

MASK = "[redacted]"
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
    def __init__(self, secrets: Iterable[str] = (), in_errors: Iterable[str] = ()) -> None:
        """`in_errors` are values that may be keys. They are masked in errors, and stay in transcripts."""
        keys = _longest_first(secrets)
        self._distinctive = [key for key in keys if len(key) >= _DISTINCTIVE_CHARS]
        self._in_errors = [
            re.compile(re.escape(value) if len(value) >= _DISTINCTIVE_CHARS else _as_word(value), re.ASCII)
            for value in _longest_first(in_errors) + keys[len(self._distinctive) :]
        ]

    def text(self, text: str) -> str:
        for secret in self._distinctive:
            text = text.replace(secret, MASK)
        return text

    def detail(self, error_text: str) -> str:
        """One short line. It is cut after masking, so that no part of a key survives the cut."""
        masked = self.text(error_text)[: DETAIL_CHARS * 8]
        for pattern in self._in_errors:
            masked = pattern.sub(MASK, masked)
        line = " ".join(masked.split())
        return line if len(line) <= DETAIL_CHARS else line[: DETAIL_CHARS - 1] + "…"
