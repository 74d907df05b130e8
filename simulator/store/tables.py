"""Builds the Parquet tables from journal lines, a batch at a time so that memory stays flat."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_args, get_origin

import msgspec
import polars as pl

from simulator.core.language.stored import Packed, sentences_in
from simulator.core.plain import plain_amount, plain_count, plain_text
from simulator.core.records import Conversation
from simulator.store.files import atomic_path, cannot_write
from simulator.store.folder import RunFolder
from simulator.store.schema import KEY, SCHEMAS, TURN_DETAILS, field_types
from simulator.store.sentences import keep_sentences

Columns = dict[str, Sequence[Any]]

_BATCH_BYTES, _HELD_BATCHES = 2**20, 24
_ROW_GROUP = 16_384
# Keeps memory flat. Any further distinct `detail` is shown in English.
_MOST_SENTENCES = 20_000
_MAKE_PLAIN: dict[object, Callable[[Any], Any]] = {
    pl.String: plain_text,
    pl.Int64: plain_count,
    pl.Float64: plain_amount,
}


def _unchecked(record: type) -> Any:
    """A record like this one that takes any value in a field. It decodes much faster than a dict."""
    fields: list[Any] = [
        (name, list[_unchecked(get_args(kind)[0])] | None if get_origin(kind) is list else Any, None)  # type: ignore[misc]
        for name, kind in field_types(record).items()
    ]
    return msgspec.defstruct(record.__name__, fields, gc=False)


_decode_lines = msgspec.json.Decoder(_unchecked(Conversation)).decode_lines


def write_tables(folder: RunFolder, run: str, lines: Iterable[bytes]) -> None:
    sentences: dict[str, Packed] = {}
    try:
        with TemporaryDirectory(dir=folder.path, prefix=".parts-", ignore_cleanup_errors=True) as scratch:
            parts: dict[str, list[Path]] = {name: [] for name in ("conversations", "turns", *TURN_DETAILS)}
            held = {name: SCHEMAS[name].to_frame() for name in parts}
            for count, batch in enumerate(_batches(lines), 1):
                if len(sentences) < _MOST_SENTENCES:
                    sentences |= {item.text: item for item in sentences_in(batch)}
                for name, frame in _frames(batch, run):
                    held[name] = held[name].vstack(frame)
                for name, frame in held.items() if count % _HELD_BATCHES == 0 else ():
                    parts[name].append(Path(scratch, f"{name}-{count}.arrow"))
                    frame.write_ipc(parts[name][-1], compression="lz4")
                    held[name] = frame.clear()
            for name, files in parts.items():
                table = pl.concat([*([pl.scan_ipc(files, glob=False)] if files else ()), held[name].lazy()])
                with atomic_path(folder.table_file(name)) as file:
                    table.sink_parquet(file, row_group_size=_ROW_GROUP)
    except (OSError, pl.exceptions.ComputeError) as error:
        raise cannot_write(folder.path, error) from None
    keep_sentences(folder.path, sentences.values())


def _batches(lines: Iterable[bytes]) -> Iterator[bytes]:
    batch = bytearray()
    for line in lines:
        batch += line
        if len(batch) >= _BATCH_BYTES:
            yield bytes(batch)
            batch.clear()
    if batch:
        yield bytes(batch)


def _frames(batch: bytes, run: str) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each table's rows, if any. Flattened here, since polars reads nested JSON several times more slowly."""
    of_conversations = _columns(_decode_lines(batch))
    count = len(of_conversations["target"])
    conversations = _frame("conversations", of_conversations, pl.select(run=pl.repeat(run, count)))
    yield "conversations", conversations
    place = conversations.select("run", *KEY)
    if any(of_conversations["tags"]):
        yield "tags", _frame("tags", *_unnested(of_conversations["tags"], place))
    if not any(of_conversations["requests"]):
        return
    of_turns, place = _unnested(of_conversations["requests"], place)
    turns = _frame("turns", of_turns, place)
    yield "turns", turns
    place = turns.select("run", *KEY, "turn", "attempt")
    for name in TURN_DETAILS:
        if any(of_turns[name]):
            yield name, _frame(name, *_unnested(of_turns[name], place))


def _columns(records: list[Any]) -> Columns:
    values = zip(*map(msgspec.structs.astuple, records), strict=True)
    return dict(zip(records[0].__struct_fields__, values, strict=True))


def _unnested(lists: Sequence[list[Any] | None], place: pl.DataFrame) -> tuple[Columns, pl.DataFrame]:
    """The records of all the lists, and for each the row of `place` that its list belongs to."""
    records: list[Any] = []
    owners: list[int] = []
    for owner, own in enumerate(lists):
        if own:
            records += own
            owners += [owner] * len(own)
    return _columns(records), place[pl.Series(owners, dtype=pl.UInt32)]


def _frame(table: str, columns: Columns, place: pl.DataFrame) -> pl.DataFrame:
    placed, nothing = place.to_dict(), [None] * place.height
    return pl.DataFrame(
        [
            placed[name] if name in placed else _series(name, list(columns.get(name, nothing)), kind)
            for name, kind in SCHEMAS[table].items()
        ]
    )


def _series(name: str, values: list[Any], kind: pl.DataType) -> pl.Series:
    try:
        return pl.Series(name, values, kind)
    except (TypeError, OverflowError):
        # Earlier versions stored whatever a Python target had set, and one such value must not cost the run.
        make_plain = _MAKE_PLAIN.get(kind.base_type(), lambda value: value)
        return pl.Series(name, list(map(make_plain, values)), kind, strict=False)
