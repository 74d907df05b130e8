"""Sentences in JSON. They are plain English there, and their templates and values go beside them."""

import json
from typing import Any, TypeVar

import msgspec

from simulator.core.language.sentence import Sentence, plain

Shape = TypeVar("Shape")


class Packed(msgspec.Struct, array_like=True):
    text: str
    template: str
    values: "dict[str, str | Packed]"


class _Beside(msgspec.Struct):
    sentences: list[Packed] = []


_KEY = b',"sentences":'
_decode_beside = msgspec.json.Decoder(_Beside).decode_lines


def encode_apart(value: object) -> tuple[bytes, list[Packed]]:
    """The value as JSON, and the sentences in it that have values. The catalogue itself knows the others."""
    found: dict[str, Sentence] = {}

    def note(text: object) -> str:
        if isinstance(text, Sentence) and text.values:
            found[text] = text
        return plain(text)

    try:
        data = msgspec.json.encode(value, enc_hook=note)
    except UnicodeEncodeError:
        # Half a surrogate pair, which JSON can carry and UTF-8 cannot.
        text = json.dumps(msgspec.to_builtins(value, enc_hook=note), ensure_ascii=False)
        data = text.encode(errors="replace")
    return data, [_packed(sentence) for sentence in found.values()]


def encode_whole(record: msgspec.Struct) -> bytes:
    """With its sentences under one more key, for `decode_whole`. Any other decoder skips that key."""
    data, found = encode_apart(record)
    return data[:-1] + _KEY + encode_apart(found)[0] + b"}" if found else data


def decode_whole(data: bytes, shape: type[Shape]) -> Shape:
    if _KEY not in data:
        return msgspec.json.decode(data, type=shape)
    fields = msgspec.json.decode(data)
    found = msgspec.convert(fields.pop("sentences", []), list[Packed])
    return msgspec.convert(_revived(fields, {item.text: unpacked(item) for item in found}), shape)


def sentences_in(lines: bytes) -> list[Packed]:
    """Of lines that `encode_whole` wrote."""
    return [item for line in _decode_beside(lines) for item in line.sentences] if _KEY in lines else []


def unpacked(item: Packed) -> Sentence:
    values = {name: part if isinstance(part, str) else unpacked(part) for name, part in item.values.items()}
    return Sentence(item.text, item.template, values)


def _packed(sentence: Sentence) -> Packed:
    values = {
        name: _packed(part) if isinstance(part, Sentence) else part for name, part in sentence.values.items()
    }
    return Packed(plain(sentence), sentence.template, values)


def _revived(value: Any, known: dict[str, Sentence]) -> Any:
    if isinstance(value, dict):
        return {key: _revived(item, known) for key, item in value.items()}
    if isinstance(value, list):
        return [_revived(item, known) for item in value]
    return known.get(value, value) if isinstance(value, str) else value
