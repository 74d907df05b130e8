"""Decides from a value's name or form whether it is a key, which must not be stored or shown."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl, unquote

FILLED_LATER = re.compile(r"\$\{\w+\}|\{\{[^{}]*\}\}")
SECRET_NAME = re.compile(r"auth|key|token|secret|cookie|passw|credential|sig|^code$", re.IGNORECASE)
_TOKEN_LIKE = re.compile(r"(?:Bearer|Basic) |(?=\S*[0-9])\S{16}")

# A body has fields such as `max_tokens`, `author` and `keyword`, so only the end of a name counts there.
_ALWAYS_SECRET = re.compile(
    r"(?:secret|passw(?:or)?d|passphrase|pwd|api_?keys?|(?:access|secret|private)_?key|credentials?"
    r"|パスワード|apiキー|シークレット|秘密鍵)[_0-9]*$"
)
_OFTEN_SECRET = re.compile(
    r"(?:key|token|auth|authorization|cookie|signature|jwt|bearer|(?:^|_)(?:sig|pass|keys|tokens)"
    r"|トークン|キー|鍵)[_0-9]*$"
)
_KEY_PREFIX = re.compile(r"(?:Bearer|Basic) (?=\S*[0-9=])\S{8,}$|(?:sk|app)-[\w-]*[A-Za-z0-9]{20}", re.ASCII)
_KEY_WORD = re.compile(r"^(?:sk|app)-|secret|token|key", re.IGNORECASE)
_NAME_PART = re.compile(r"[A-Za-z]*[0-9]{0,4}|[0-9]{1,8}|\w{1,4}", re.ASCII)
_SHORTEST_KEY = 8


def is_secret_header(name: str, value: str) -> bool:
    return bool(SECRET_NAME.search(name) or _TOKEN_LIKE.match(value))


def looks_like_a_key(value: str) -> bool:
    """True for a long random text or a UUID; false for a host or a name such as `gpt-4o-mini-2024-07-18`."""
    if not re.fullmatch(r"[!-~]{16,}", value) or re.search(r"://|\.[a-z]{2,6}(:[0-9]+)?$", value):
        return False
    parts = re.split(r"[\W_]", value)
    if not re.search("[0-9]", value):
        # Random letters have far more capitals than a name such as `createChatCompletion`.
        return any(len(part) >= 16 and 0.3 <= sum(map(str.isupper, part)) / len(part) < 1 for part in parts)
    return bool(_KEY_WORD.search(value)) or not all(len(p) < 20 and _NAME_PART.fullmatch(p) for p in parts)


def is_secret_field(name: str, value: str) -> bool:
    """For a field of a JSON body, or for the variable that fills one."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[ .-]", "_", name).lower()
    if _ALWAYS_SECRET.search(words) or _KEY_PREFIX.match(value):
        return True
    # `sort_key: name` and `eos_token: </s>` are too short.
    return bool(_OFTEN_SECRET.search(words)) and len(value) >= _SHORTEST_KEY and value.isascii()


def keys_written_in(path: tuple[str | int, ...], value: Any) -> list[str]:
    """The keys that are written out in one value of a JSON body. `path` leads to that value."""
    if isinstance(value, bool) or not isinstance(value, str | int):
        return []
    *parents, name = (step for step in path if isinstance(step, str))
    pieces = [piece.strip() for piece in FILLED_LATER.split(str(value))]
    if len(pieces) > 1:
        # Beside a reference or a placeholder, a word such as `Bearer` or `session-` is no key.
        pieces = [piece for piece in pieces if len(piece) >= _SHORTEST_KEY and re.search("[0-9]", piece)]
    return [
        piece
        for piece in filter(None, pieces)
        if is_secret_field(name, piece)
        or (looks_like_a_key(piece) and any(is_secret_field(parent, piece) for parent in parents))
    ]


def keys_around_path(url: str) -> list[str]:
    """The password of a URL, and the keys in its query."""
    userinfo = re.match(r"(?:\w+://)?([^/@]*)@", url)
    secret = userinfo[1].split(":", 1)[-1] if userinfo else ""
    query = [value for name, value in parse_qsl(url.partition("?")[2]) if SECRET_NAME.search(name)]
    return [value for value in (unquote(secret), *query) if value]


def keys_in_path(url: str) -> Iterator[str]:
    """The parts of a URL's path that are keys, as in a webhook's address."""
    segments = re.split("[?#]", url)[0].split("://", 1)[-1].split("/")[1:]
    for before, segment in zip(["", *segments], segments, strict=False):
        for piece in FILLED_LATER.split(segment):
            named = is_secret_field(before, piece) and re.fullmatch(r"(?=.*[0-9]).{8,}", piece)
            if named or looks_like_a_key(piece):
                yield piece
