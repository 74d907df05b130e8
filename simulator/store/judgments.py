"""The ledger of every answer that the judge's model was paid for."""

from collections.abc import Callable, Iterator
from hashlib import blake2b
from pathlib import Path

import msgspec
import polars as pl

from simulator.core.endings import BOT_OUTCOMES
from simulator.core.language.stored import decode_whole
from simulator.core.records import Spend
from simulator.scenario.person import Person
from simulator.store.folder import Manifest, RunFolder
from simulator.store.json_lines import AppendLog, encode_line, read_log
from simulator.store.run import Run
from simulator.store.schema import KEY
from simulator.store.scores import JUDGE

# Who the user of a conversation was, by its number.
PersonOf = Callable[[int], Person | None]


class Entry(msgspec.Struct, gc=False):
    key: str  # a hash of what was asked
    passed: bool | None  # None where the model failed, or was not reached
    reason: str
    model: str
    spent: Spend  # by all judging of this run so far; run.json may be behind after a kill
    check: str = JUDGE


_decode = msgspec.json.Decoder(Entry).decode


class Ledger(AppendLog):
    """Holds the place of each key's latest entry; the entries themselves stay on disk."""

    def __init__(self, folder: RunFolder) -> None:
        super().__init__(folder.ledger_file)
        self._places: dict[str, tuple[Path, int]] = {}
        for path, offset, entry in _entries(folder):
            self._note(entry, path, offset)

    def get(self, key: str, model: str = "") -> Entry | None:
        """With `model`, the last answer that this model gave."""
        if not (place := self._places.get(key + model)):
            return None
        with place[0].open("rb") as file:
            file.seek(place[1])
            return decode_whole(file.readline(), Entry)

    def add(self, entry: Entry) -> None:
        self._note(entry, self.path, self.append(encode_line(entry)))

    def _note(self, entry: Entry, path: Path, offset: int) -> None:
        self._places[entry.key] = place = path, offset
        if entry.passed is not None:
            self._places[entry.key + entry.model] = place


def ledger_key(*parts: object) -> str:
    return blake2b(msgspec.json.encode(parts), digest_size=12).hexdigest()


def checks_begun(folder: RunFolder) -> set[str]:
    return {entry.check for path, _, entry in _entries(folder) if path == folder.ledger_file}


def catch_up_spending(folder: RunFolder, manifest: Manifest) -> None:
    """After a kill, the ledger knows of calls that run.json does not."""
    for _, _, entry in _entries(folder):
        manifest.judge_spent = max(manifest.judge_spent, entry.spent, key=lambda spend: spend.calls)


def judgeable(run: Run) -> pl.DataFrame:
    """The bot is not to blame for what a conversation lacks if our side cut it short."""
    rows = run.scan("conversations").select(*KEY, "turns", "termination")
    return rows.filter(pl.col("turns") > 0, pl.col("termination").is_in(BOT_OUTCOMES)).collect()


def _entries(folder: RunFolder) -> Iterator[tuple[Path, int, Entry]]:
    """An earlier release kept the review's answers in a file of their own."""
    for path in filter(Path.exists, (folder.path / "model_notes.ledger", folder.ledger_file)):
        yield from ((path, offset, entry) for offset, entry in read_log(path, _decode))
