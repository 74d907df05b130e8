"""Finds keys in text, by their form or by the name beside them. Nobody has to declare them first.

A wrong guess costs more in one kind of text than in another, so there is a search for each. Each finds
all that the one before it finds.
"""

import json
import re
import string
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from simulator.core.masking.keys import is_secret_field, keys_in_path, looks_like_a_key
from simulator.core.text.lazy import lazy_regex

MASK = "[redacted]"

Search = Callable[[str], Iterable[str]]

_BY_FORM = lazy_regex(
    r"(?<![\w/-])(?:(?:sk|app|dataset)-(?:[\w-]{0,40}?)[A-Za-z0-9]{16}[\w-]*"
    r"|(?:[sr]k_(?:live|test)|gh[opsu]|github_pat|hf|gsk)_\w{20,}|xox[abps]-[\w-]{20,}"
    r"|AIza[\w-]{35}|A[KS]IA[A-Z0-9]{16}\b|(?<!=)eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]{8,}+"
    r"|(?:(?<=Bearer )|(?<=Basic ))(?=[\w.~+/-]{0,99}[0-9=])[\w~+/=-]{16,}+(?:\.[\w~+/=-]++)*)"
    r"|(?<=PRIVATE KEY-----)(?:[\w+/=\s]|\\n){40,}+",
    re.ASCII,
)
_URL_PASSWORD = lazy_regex(r"://[^/@:\s]{0,200}+:([^/@\s]{1,200}+)@")
_URL = lazy_regex(r"(?:https?://|url: /)[!#-&(-;=?-\[\]-~]++")
_QUERY_FIELD = lazy_regex(r"[?&;]([\w.-]{1,40}+)=([\w%.~+/=:-]++)", re.ASCII)
# Not the name of a file.
_WORD = lazy_regex(r"(?<![\w+-])[\w+-]{16,}+(?!\.[a-z])", re.ASCII)
_UUID = lazy_regex(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_SAMPLE = lazy_regex(r"example|your|xxxx|\.\.\.|\*\*\*", re.IGNORECASE)

_NAME_STARTS = (
    *("key", "token", "auth", "secret", "pass", "pwd", "pin", "cookie", "sig", "credential", "bearer", "jwt"),
    *("パスワード", "パスコード", "合言葉", "暗証", "トークン", "キー", "鍵", "シークレット", "密码", "密钥"),
)
_NAME = rf"(?:{'|'.join(_NAME_STARTS)})\w{{0,20}}+(?:番号|コード)?"
_NAMED = lazy_regex(
    _NAME + r"""(?=\\*+["'*]{0,2} {0,3}(?P<link>[:=：]|は、?|(?<= )(?:is|was)\b:?)\*{0,2} {0,3}"""
    r"""(?:\\*+["'「`](?:Bearer |Basic )?(?P<quoted>[^"'」`\\\n{}]{1,500}+)[\\"'」`]"""
    r"""|(?:Bearer |Basic )?(?P<bare>[\w!#$%*+./=?@^~-]{0,499}[\w!#$%*+/=@^~-])))""",
    re.IGNORECASE | re.ASCII,
)
_NAME_BEFORE = lazy_regex(r"[A-Za-z_ .-]*\Z")
_PASSWORD_NAME = lazy_regex(
    r"(?:pass(?:word|wd|code|phrase)?|pwd|(?<![a-z])pin(?:_?code|コード|番号)?|パス[ワコ]ード|合言葉|暗証(?:番号)?|密[码钥])$",
    re.IGNORECASE,
)
# A licence key, a booking token or a first password may be what the person asked for. These never are.
_MACHINE_NAME = lazy_regex(r"(?:api|access|secret|private)[ _-]?(?:key|token|キー)$|secret$", re.IGNORECASE)
_GOES_ON = lazy_regex(r" (?!and\b|but\b|please\b)[a-z]|'")

# Every turn's reply is searched. Nearly none has a word as long as a key, and this tells in under 1 µs.
_KEY_BYTES = bytes(chr(byte) in f"{string.ascii_letters}{string.digits}_+=-" for byte in range(256))
_LONG_WORD = b"\x01" * 16


class Named(NamedTuple):
    """A value that follows a name such as `password` or `api_key`."""

    name: str
    link: str  # `=`, `:` or a word such as `is`
    value: str
    is_quoted: bool
    ends_clause: bool


def has_secret_name(text: str) -> bool:
    return any(map(text.lower().__contains__, _NAME_STARTS))


def named_values(text: str) -> Iterator[Named]:
    for match in _NAMED.finditer(text) if has_secret_name(text) else ():
        before = _NAME_BEFORE.search(text[max(0, match.start() - 20) : match.start()])
        yield Named(
            f"{before[0] if before else ''}{match[0]}",
            match["link"],
            match["quoted"] or match["bare"],
            bool(match["quoted"]),
            not _GOES_ON.match(text, match.end(match.lastgroup or 0)),
        )


def url_passwords(text: str) -> list[str]:
    return _URL_PASSWORD.findall(text) if "@" in text else []


def in_reply(text: str) -> list[str]:
    """Only what is surely a key, since a reply that shows one is a finding."""
    found = [one for one in url_passwords(text) if not one.isalpha() and one[0] not in "<[{$"]
    if _LONG_WORD in text.encode(errors="replace").translate(_KEY_BYTES):
        found += (
            key for key in _BY_FORM.findall(text) if not key.replace("-", "").islower() or _is_random(key)
        )
        named = (one for one in named_values(text) if _MACHINE_NAME.search(one.name))
        found += (one.value for one in named if looks_like_a_key(one.value))
    return [key for key in found if key != MASK and not _SAMPLE.search(key)]


def in_export(text: str) -> list[str]:
    """Also what signs a link. Only the run itself keeps that, so that its files can be opened."""
    fields = _QUERY_FIELD.findall(text) if "=" in text else ()
    signs = (value for name, value in fields if is_secret_field(name, value) or name.lower() == "sign")
    return [*in_reply(text), *(value for value in signs if re.search("[0-9A-Z]", value))]


def in_data(text: str) -> list[str]:
    """In an error, a tool's input or output, or a variable: also what only its name or place gives away."""
    found = [*in_export(text), *url_passwords(text)]
    for name, link, value, is_quoted, _ in named_values(text):
        # `password: required` and `missing key: customer_name` are messages.
        is_value = is_quoted or link == "=" or re.search("[0-9]", value)
        if is_value and _is_secret(name, value):
            found.append(value)
    if "=" in text:
        found += (value for _, value in _QUERY_FIELD.findall(text) if _is_random(value))
    for url in _URL.findall(text) if "hook" in text or "/bot" in text else ():
        found += keys_in_path(url.replace("url: /", "//"))
    return found


def in_error(text: str) -> list[str]:
    """Also any random word but a UUID, which is the id of a request."""
    return [*in_data(text), *filter(_is_random, _WORD.findall(text))]


def in_real_chat(text: str) -> list[str]:
    """Also a password that is a plain word, as in `my password is sunshine`."""
    said = (one for one in named_values(text) if _PASSWORD_NAME.search(one.name) and one.ends_clause)
    return [*in_error(text), *(one.value for one in said)]


def mentions_password(text: str) -> bool:
    return any(
        _PASSWORD_NAME.search(match[0]) for match in re.finditer(_NAME, text, re.IGNORECASE | re.ASCII)
    )


def without(text: str, keys: Iterable[str]) -> str:
    for key in sorted(set(keys) - {MASK, ""}, key=len, reverse=True):
        if len(key) >= 8:
            text = text.replace(key, MASK)
        elif key in text:
            # A short one may be part of a harmless word.
            text = re.sub(rf"(?<![A-Za-z0-9]){re.escape(key)}(?![A-Za-z0-9])", MASK, text)
    return text


def masked_by(search: Search, text: str) -> str:
    return without(text, keys) if (keys := search(text)) else text


def mask_values(data: Any, mask: Callable[[str], str], *, by_name: bool = False, name: str = "") -> Any:
    """A copy of JSON data with each text masked. `by_name` also masks a field such as `token` whole."""
    if isinstance(data, dict):
        # A header or a variable is also written as {name: token, value: ...}.
        label = str(data.get("name") or data.get("key") or name)
        return {
            key: mask_values(item, mask, by_name=by_name, name=label if key == "value" else key)
            for key, item in data.items()
        }
    if isinstance(data, list):
        return [mask_values(item, mask, by_name=by_name, name=name) for item in data]
    if by_name and type(data) in (str, int) and data != "" and _is_secret(name, str(data)):
        return MASK
    if (
        by_name
        and type(data) in (int, float)
        and mask(str(data).partition(".")[0]) != str(data).partition(".")[0]
    ):
        return 0
    return mask(data) if isinstance(data, str) else data


def masked_json(text: str, mask: Callable[[str], str], *, by_name: bool = False) -> str:
    """As `mask_values`, so that JSON stays JSON. Any other text is masked whole."""
    with suppress(ValueError, RecursionError):
        if text.startswith(("{", "[")):
            masked = mask_values(data := json.loads(text), mask, by_name=by_name)
            return text if masked == data else json.dumps(masked, ensure_ascii=False)
    return mask(text)


def _is_secret(name: str, value: str) -> bool:
    if _PASSWORD_NAME.search(name) and not name.lower().endswith("pass"):
        return True
    # A word is too plain for a field that is only often a secret: `sort_key: created_at`, `max_tokens: 100`.
    is_plain = re.fullmatch(r"[A-Za-z_ .-]*|[0-9]{1,9}", value) and not looks_like_a_key(value)
    return is_secret_field(name, "" if is_plain else value)


def _is_random(word: str) -> bool:
    """Not a name that is made of words and numbers, such as `DIFY_API_KEY_3FA9C1`."""
    is_unbroken = any(len(part) >= 12 and not part.isdecimal() for part in re.split(r"[\W_]", word))
    return is_unbroken and looks_like_a_key(word) and not _UUID.search(word)
