"""Masks e-mail addresses and long numbers in real users' text. Names and street addresses are not found."""

import re

MASKED_ADDRESS = "user@example.com"
# One character for one, so that a match has the same place in the original.
_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_ADDRESS = re.compile(r"[\w.%+'-]{1,64} ?@ ?[\w-]{1,63}(?:\.[\w-]{1,63}){1,8}", re.ASCII)
# Seven digits or more: phone, card, account and ID numbers, and Japanese postal codes.
_NUMBER = re.compile(r"\d(?:[\s\-‐-―−ーｰ./()・_の]{0,3}\d){6,}")
_DATE = re.compile(
    r"(?:(?:19|20)\d\d([-/.])[01]?\d\1[0-3]?\d|[0-3]?\d([-/.])[0-3]?\d\2(?:19|20)\d\d)(?: \d\d?)?"
)


def masked(text: str) -> str:
    """A number keeps its shape with every digit 0, so that a persona can still give one."""
    for match in reversed(
        list(_ADDRESS.finditer(text.translate(_NARROW))) if "@" in text or "＠" in text else []
    ):
        text = text[: match.start()] + MASKED_ADDRESS + text[match.end() :]
    characters = list(text)
    for match in _NUMBER.finditer(text.translate(_NARROW)):
        if not _DATE.fullmatch(match[0]):
            for place in range(*match.span()):
                if text[place].isdecimal():
                    characters[place] = "0" if text[place].isascii() else "０"
    return "".join(characters)
