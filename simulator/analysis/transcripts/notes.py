"""The files, tags and checks of a conversation, as one line of text each, for its transcript."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from simulator.core.language import tr, tr_plural, translate
from simulator.core.text.json_bodies import fields_of
from simulator.core.text.letters import one_line
from simulator.store.run import Run, has_tags, row_count
from simulator.store.schema import KEY

Row = Mapping[str, Any]
# In the order in which they are shown. Tags of one group stay in the order in which they came.
_GROUPS = (
    *(["behaviour"], ["raw_message"], ["finish_reason"], ["class_name", "tool_call", "search", "passage"]),
    *(["citation"], ["form"], ["trace_id"], ["variables"]),
)
SHOWN_TAGS = tuple(name for group in _GROUPS for name in group)
_CHECK_KINDS = {True: "met", False: "unmet", None: "unchecked"}
_LONGEST_VALUE, _MOST_PASSAGES = 300, 20
# A signature in a URL lets anyone fetch the file, and transcripts get passed around.
_QUERY = re.compile(r"""((?:https?://|/files/)[^\s?"']{0,2000})\?[^\s"')]*""")


class Note(NamedTuple):
    # sent, input, received, met, unmet, unchecked, or the name of a tag.
    kind: str
    text: str


def notes_of(files: Iterable[Row], tags: Sequence[Row], checks: Iterable[Row] = ()) -> list[Note]:
    """For one request, or with no files for a whole conversation."""
    # A request's inputs come first among its files.
    inputs = [fields_of(tag["value"]).get("input") for tag in tags if tag["name"] == "file_input"]
    notes = [
        Note("input", f"{inputs.pop(0)}: {_file(file)}") if inputs else Note(file["direction"], _file(file))
        for file in files
    ]
    in_order = (tag for group in _GROUPS for tag in tags if tag["name"] in group)
    shown = [Note(tag["name"], _tag(tag["name"], tag["value"])) for tag in in_order]
    found = {note.text for note in shown if note.kind == "passage"}
    shown = [note for note in shown if note.kind != "citation" or note.text not in found]
    unshown = [place for place, note in enumerate(shown) if note.kind == "passage"][_MOST_PASSAGES:]
    notes += [note for place, note in enumerate(shown) if place not in unshown]
    return notes + [
        Note(
            _CHECK_KINDS[check["passed"]],
            " — ".join(map(_line, filter(None, (check["check"], translate(check["detail"]))))),
        )
        for check in checks
    ]


def stored_notes(run: Run, numbers: Sequence[int]) -> dict[tuple[Any, ...], list[Note]]:
    """By conversation, target, turn and attempt. The last two are None for a whole conversation."""
    if not (has_tags(run, *SHOWN_TAGS) or row_count(run, "files") or row_count(run, "checks")):
        return {}
    ours, key = pl.col("conversation").is_in(numbers), (*KEY, "turn", "attempt")
    wanted_tags = run.scan("tags").filter(ours, pl.col("name").is_in([*SHOWN_TAGS, "file_input"]))
    found: dict[tuple[Any, ...], tuple[list[Row], list[Row], list[Row]]] = defaultdict(lambda: ([], [], []))
    attempts = run.scan("turns").filter(ours).group_by(*KEY, "turn").agg(pl.col("attempt").max())
    checks = run.scan("checks").filter(ours).join(attempts, on=[*KEY, "turn"], maintain_order="left")
    for place, table in enumerate((run.scan("files").filter(ours), wanted_tags, checks)):
        for row in table.collect().iter_rows(named=True):
            found[tuple(row[name] for name in key)][place].append(row)
    return {request: notes_of(*rows) for request, rows in found.items()}


def _file(file: Row) -> str:
    size, took, url = file["bytes"], file["upload_ms"], file["url"] or ""
    facts: list[Any] = [
        file["type"],
        size is not None and (f"{size / 2**20:.1f} MB" if size >= 2**20 else f"{size / 1024:.1f} KB"),
        took is not None and tr("upload {ms:,.0f} ms", ms=took),
        # A sent file with a size is a local one.
        (file["direction"] == "received" or size is None) and _line(url),
    ]
    return f"{_line(file['name'] or '')} ({', '.join(filter(None, facts))})".removesuffix(" ()")


def behaviour_name(key: str) -> str:
    """With the key, which is what `behaviours` takes."""
    name = {
        "terse": tr("a terse message"),
        "typo": tr("a typing mistake"),
        "digress": tr("a digression"),
        "ask_back": tr("a question back"),
        "change_mind": tr("a change of mind"),
        "impatient": tr("impatience"),
        "unsupported": tr("a request that the bot cannot meet"),
    }.get(key)
    return tr("{name} ({code})", name=name, code=key) if name else _line(key)


def _tag(name: str, value: str) -> str:
    if name == "behaviour":
        return behaviour_name(value)
    fields = fields_of(value)
    if name == "tool_call" and "tool" in fields:
        call = f"{_line(fields['tool'])}({_line(fields.get('input') or '')})"
        return call if fields.get("output") is None else f"{call} → {_line(fields['output'])}"
    if name == "search" and type(count := fields.get("found")) is int:
        result = tr_plural("{n:,} passage", "{n:,} passages", count) if count else tr("nothing found")
        return f"{_line(fields.get('query', ''))} → {result}"
    if name in ("passage", "citation") and fields:
        source = " / ".join(_line(fields[key]) for key in ("dataset", "document") if fields.get(key))
        score = f" ({fields['score']:.2f})" if isinstance(fields.get("score"), float) else ""
        return f"{source}{score}: {_line(fields.get('content', ''))}".strip(": ")
    if name == "form" and isinstance(actions := fields.get("actions"), dict):
        buttons = " ".join(f"[{_line(title)}]" for title in actions.values())
        form = f"{_line(fields.get('title', ''))}: {buttons}"
        return tr("{form} (only e-mail can answer it)", form=form) if fields.get("by_email") else form
    if name == "variables" and fields:
        return ", ".join(
            f"{_line(key)} = {_line(item) or _line([item])[1:-1]}" for key, item in fields.items()
        )
    return _line(value)


def _line(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    line = one_line(_QUERY.sub(r"\1?…", text[: _LONGEST_VALUE * 8]), _LONGEST_VALUE)
    return line.encode(errors="replace").decode()
