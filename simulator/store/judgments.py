"""The ledger of every judgment that was paid for, and the table that is made from it."""

import json
from collections.abc import Callable, Iterator
from hashlib import blake2b
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import polars as pl

from simulator.core.endings import BOT_OUTCOMES
from simulator.core.language import english
from simulator.core.records import Spend
from simulator.scenario.person import Person
from simulator.store.dialogues import Dialogue, dialogues
from simulator.store.files import atomic_path, cannot_write
from simulator.store.folder import Manifest, RunFolder
from simulator.store.json_lines import AppendLog, encode_line, read_log
from simulator.store.run import Run
from simulator.store.schema import KEY, SCHEMAS

_JUDGMENTS = SCHEMAS["judgments"]
ABOUT_USER = "about_user"
# Who the user of a conversation was, by its number.
PersonOf = Callable[[int], Person | None]


class Entry(msgspec.Struct, gc=False):
    key: str  # a hash of the conversation, its transcript and the criterion's text
    passed: bool | None
    reason: str
    model: str
    spent: Spend  # by all judging of this run so far; run.json may be behind after a kill


class Pair(NamedTuple):
    """One transcript with one criterion."""

    key: str
    conversation: int
    target: str
    criterion: str
    transcript: str


_decode = msgspec.json.Decoder(Entry).decode


class Ledger(AppendLog):
    """Holds the offset of each key's latest entry; the entries themselves stay on disk."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._offsets: dict[str, int] = {}
        for offset, entry in read_log(self.path, _decode):
            self._offsets[entry.key] = offset

    def get(self, key: str) -> Entry | None:
        if key not in self._offsets:
            return None
        with self.path.open("rb") as file:
            file.seek(self._offsets[key])
            return _decode(file.readline())

    def add(self, entry: Entry) -> None:
        self._offsets[entry.key] = self.append(encode_line(entry))


def ledger_key(*parts: object) -> str:
    return blake2b(msgspec.json.encode(parts), digest_size=12).hexdigest()


def catch_up_spending(folder: RunFolder, manifest: Manifest) -> None:
    """After a kill, a ledger knows of calls that run.json does not."""
    for path in filter(Path.exists, (folder.ledger_file, folder.notes_ledger_file)):
        for _, entry in read_log(path, _decode):
            manifest.judge_spent = max(manifest.judge_spent, entry.spent, key=lambda spend: spend.calls)


def judgeable(run: Run) -> pl.DataFrame:
    """The bot is not to blame for what a conversation lacks if our side cut it short."""
    rows = run.scan("conversations").select(*KEY, "turns", "termination")
    return rows.filter(pl.col("turns") > 0, pl.col("termination").is_in(BOT_OUTCOMES)).collect()


def pairs_of(run: Run, person_of: PersonOf) -> Iterator[Pair]:
    if not (judge := run.scenario.judge):
        return
    for dialogue in dialogues(run, judgeable(run)):
        number, target = dialogue.conversation, dialogue.target
        transcript = transcript_of(dialogue, person_of(number))
        for name, text in judge.criteria.items():
            yield Pair(ledger_key(number, target, text, transcript), number, target, name, transcript)


def transcript_of(dialogue: Dialogue, person: Person | None = None) -> str:
    """JSON, so that no message can pass itself off as another speaker's or as the end of the transcript."""
    lines: list[dict[str, Any]] = [{"bot": dialogue.greeting}] if dialogue.greeting else []
    # Only where there is any, since the text is part of the key of a stored verdict.
    if person and (person.goal or person.facts):
        lines.insert(0, {ABOUT_USER: {"goal": person.goal, "facts": person.facts}})
    for turn, user, bot in dialogue.exchanges:
        for speaker, text, direction in (("user", user, "sent"), ("bot", bot, "received")):
            # Without the names, a reply that is only a file would be judged as no reply.
            files = ", ".join(file.name for file in dialogue.files_of(turn, direction))
            lines.append({speaker: text, "attached_files": files} if files else {speaker: text})
    return json.dumps(lines, ensure_ascii=False)


def write_judgments(run: Run, ledger: Ledger, person_of: PersonOf) -> None:
    """A pair that was not reached has a row too, so that a rate shows how much it leaves out."""

    def row(pair: Pair) -> bytes:
        entry = ledger.get(pair.key)
        verdict = (
            (entry.passed, entry.reason, entry.model) if entry else (None, english("Not judged yet."), None)
        )
        values = (run.manifest.run, pair.conversation, pair.target, pair.criterion, *verdict)
        return msgspec.json.encode(dict(zip(_JUDGMENTS, values, strict=True))) + b"\n"

    table = run.paths.table_file("judgments")
    lines = table.with_name(".judgments.rows")
    try:
        with lines.open("wb") as file:
            file.writelines(map(row, pairs_of(run, person_of)))
        # An open file, since polars would read [ or * in a path as a pattern.
        with lines.open("rb") as source, atomic_path(table) as scratch:
            empty = not lines.stat().st_size
            rows = _JUDGMENTS.to_frame().lazy() if empty else pl.scan_ndjson(source, schema=_JUDGMENTS)
            rows.sink_parquet(scratch)
    except (OSError, pl.exceptions.ComputeError) as error:
        raise cannot_write(table, error) from None
    finally:
        lines.unlink(missing_ok=True)


def refresh_judgments(run: Run, person_of: PersonOf) -> None:
    """After a kill, or a change of the conversations: only verdicts on today's transcripts stay."""
    table, manifest = run.paths.table_file("judgments"), run.manifest
    catch_up_spending(run.paths, manifest)
    if run.paths.ledger_file.exists():
        with Ledger(run.paths.ledger_file) as ledger:
            write_judgments(run, ledger, person_of)
    elif table.exists():
        # Without the ledger, nothing says which transcript a verdict was on.
        retries = [number for number, segment in enumerate(manifest.segments) if segment.retried]
        replaced = run.scan("conversations").filter(pl.col("segment").is_in(retries))
        kept = run.scan("judgments").join(replaced, on=KEY, how="anti", maintain_order="left").collect()
        with atomic_path(table) as scratch:
            kept.write_parquet(scratch)


def judging_is_unfinished(run: Run) -> bool:
    """Whether judging has begun, and some transcript has not been put to the model."""
    not_reached = run.scan("judgments").filter(pl.col("model").is_null()).head(1)
    return run.paths.ledger_file.exists() and not not_reached.collect().is_empty()
