"""The schema of each table, read from its record in `core/records.py`.

A released table never changes its columns, so that the tables of many runs can be scanned together.
"""

from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

import polars as pl

from simulator.core.records import (
    Answer,
    Check,
    Conversation,
    File,
    Judgment,
    Label,
    Node,
    Question,
    Tag,
    Timestamp,
    Turn,
)

# What names a conversation within a run.
KEY = ("conversation", "target")

_TYPES: dict[object, Any] = {
    str: pl.String,
    int: pl.Int64,
    float: pl.Float64,
    bool: pl.Boolean,
    Timestamp: pl.Datetime("us", "UTC"),
}


def field_types(record: type) -> dict[str, Any]:
    """Each field's type, without `| None`."""
    return {
        name: next(part for part in get_args(kind) if part is not NoneType)
        if isinstance(kind, UnionType)
        else kind
        for name, kind in get_type_hints(record, include_extras=True).items()
    }


def _table(record: type, *numbers: str) -> pl.Schema:
    """`numbers` are the columns that place a row within its conversation."""
    leading = {"run": str, "conversation": int, "target": str, **dict.fromkeys(numbers, int)}
    columns = leading | {
        name: kind for name, kind in field_types(record).items() if get_origin(kind) is not list
    }
    return pl.Schema({name: _TYPES[kind] for name, kind in columns.items()})


# The lists in a Turn. Each has the name of its table.
TURN_DETAILS = tuple(name for name, kind in field_types(Turn).items() if get_origin(kind) is list)
SCHEMAS = {
    "conversations": _table(Conversation),
    "turns": _table(Turn),
    "nodes": _table(Node, "turn", "attempt"),
    "judgments": _table(Judgment),
    "tags": _table(Tag, "turn", "attempt"),
    "files": _table(File, "turn", "attempt"),
    "checks": _table(Check, "turn"),
    "labels": _table(Label),
    "answers": _table(Answer, "turn"),
    "questions": pl.Schema(dict.fromkeys(("run", *field_types(Question)), pl.String)),
}
