"""Masks keys, passwords, e-mail addresses and long numbers in real users' text.

Names and street addresses cannot be found surely, so they stay.
"""

import re

from simulator.core.masking.scanning import in_real_chat, mentions_password, without
from simulator.core.text.lazy import lazy_regex

# One character for one, so that a match has the same place in the original.
_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_ADDRESS = lazy_regex(r"[\w.%+'-]{1,64} ?@ ?[\w-]{1,63}(?:\.[\w-]{1,63}){1,8}", re.ASCII)
# Seven digits or more: phone, card, account and ID numbers, and Japanese postal codes.
_NUMBER = lazy_regex(r"\d(?:[\s\-‐-―−ーｰ./()・_の]{0,3}\d){6,}")
_ONE_WORD = lazy_regex(r"((?=[!-~]*[0-9])[!-~]{4,64})(?:です)?。?")
_DATE = lazy_regex(
    r"(?:(?:19|20)\d\d([-/.])[01]?\d\1[0-3]?\d|[0-3]?\d([-/.])[0-3]?\d\2(?:19|20)\d\d)(?: \d\d?)?"
)


class StandIns:
    """Within one conversation, equal values get equal stand-ins and others do not.

    So a judge still sees whether the bot repeated a number rightly.
    """

    def __init__(self, *, numbered: bool = True) -> None:
        self._numbered = numbered
        self._keys: set[str] = set()
        self._made: dict[str, str] = {}
        self._password_came_up = False
        self._addresses: dict[str, int] = {}
        self._numbers: dict[str, int] = {}

    def masked(self, text: str) -> str:
        """A number keeps its shape, so that a persona can still give one. The first has only zeros."""
        narrow = text.translate(_NARROW)
        # A person who is asked for a password sends it alone.
        alone = _ONE_WORD.fullmatch(narrow.strip()) if self._password_came_up else None
        self._password_came_up |= mentions_password(narrow)
        for key in (*in_real_chat(narrow), *(alone.groups() if alone else ())):
            start = narrow.find(key)
            self._keys |= {key, text[start : start + len(key)]}
        text = without(text, self._keys)
        matches = _ADDRESS.finditer(text.translate(_NARROW)) if "@" in narrow else ()
        places = [(match.span(), self._place(self._addresses, match[0].lower())) for match in matches]
        for (start, end), place in reversed(places):
            stand_in = self._made[text[start:end]] = f"user{place or ''}@example.com"
            text = text[:start] + stand_in + text[end:]
        characters = list(text)
        for match in _NUMBER.finditer(text.translate(_NARROW)):
            if not _DATE.fullmatch(match[0]):
                digits = [at for at in range(*match.span()) if text[at].isdecimal()]
                place = self._place(self._numbers, "".join(filter(str.isdecimal, match[0])))
                for at, digit in zip(digits, str(place).zfill(len(digits)), strict=False):
                    characters[at] = digit if text[at].isascii() else chr(ord(digit) + 0xFEE0)
                self._made[text[match.start() : match.end()]] = "".join(
                    characters[match.start() : match.end()]
                )
        return "".join(characters)

    def repeated(self, text: str) -> str:
        """Masks only what `masked` has seen, so that the bot's own phone number stays."""
        for original, stand_in in self._made.items():
            text = text.replace(original, stand_in)
        return without(text, self._keys)

    def _place(self, seen: dict[str, int], value: str) -> int:
        return seen.setdefault(value, len(seen)) if self._numbered else 0


def masked(text: str) -> str:
    """For a text that stands alone."""
    return StandIns(numbered=False).masked(text)
