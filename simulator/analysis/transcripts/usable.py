"""Which conversations are of use as data."""

from collections.abc import Iterator, Sequence

import polars as pl

from simulator.analysis.findings.kinds import kind_named
from simulator.analysis.findings.rule import TargetRows, is_one_of
from simulator.core.finding_kinds import FINDING_KINDS
from simulator.store.dialogues import answered_turns
from simulator.store.run import Run, unchanging
from simulator.store.schema import KEY

_REASONS = ("failed", "cut short", "looping", "without a reply", "duplicate")


def unusable_conversations(run: Run) -> pl.DataFrame:
    """The keys of those that `export` leaves out. A script would only give the same duplicate again."""
    with unchanging(run):
        rows = run.scan("conversations")
        kept, _ = choose(run, rows, (), everything=False, with_duplicates=not was_played(run))
        return rows.select(KEY).collect().join(kept, on=KEY, how="anti")


def was_played(run: Run) -> bool:
    return any(segment.model.calls for segment in run.manifest.segments)


def choose(
    run: Run, matched: pl.LazyFrame, causes: Sequence[str], *, everything: bool, with_duplicates: bool = False
) -> tuple[pl.DataFrame, dict[str, int]]:
    """The conversations to write, and how many were left out for each reason. The first reason counts."""
    rows = matched.select(*KEY, "turns", "termination", "fault")
    if everything:
        return rows.collect(), {}
    # One number for all that both sides said, so that no text is held.
    said = pl.struct("turn", "user_message", "bot_message").hash().sum()
    hashes = answered_turns(run).group_by(KEY).agg(said=said)
    files = run.scan("files").unique([*KEY, "turn", "url"]).group_by(KEY)
    attached = files.agg(attached=pl.struct("turn", "url").hash().sum())
    rows = rows.join(hashes, on=KEY, how="left", maintain_order="left")
    left = rows.join(attached, on=KEY, how="left", maintain_order="left").collect()
    tests = (
        pl.col("fault").ne_missing("bot"),
        pl.col("fault").is_null(),
        pl.col("termination") != "loop",
        pl.col("turns") > 0,
        pl.struct("said", "attached").is_first_distinct() | with_duplicates,
    )
    asked_for = pl.col("termination").is_in(causes) & ~(tests[1] & tests[2])
    left_out = {}
    for reason, keeps in (*zip(_REASONS, tests, strict=True), *((name, ~has) for name, has in _spoiled(run))):
        kept = left.filter(keeps | asked_for)
        if len(kept) < len(left):
            left_out[reason] = len(left) - len(kept)
        left = kept
    return left, left_out


def _spoiled(run: Run) -> Iterator[tuple[str, pl.Expr]]:
    """For each kind of finding whose replies are no use as data: whether a conversation has one."""
    for name in FINDING_KINDS:
        if spoils := kind_named(name).spoils:
            yield (
                name,
                pl.any_horizontal(
                    (pl.col("target") == target) & is_one_of(spoils(TargetRows(run, target)))
                    for target in run.manifest.targets
                ),
            )
