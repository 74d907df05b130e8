"""The conversations behind a run's findings, and what showed the fault in each."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from simulator.analysis.findings.find import checked_ids, faults_of, findings_of, ranked
from simulator.analysis.findings.kinds import kind_of
from simulator.analysis.findings.model import Finding
from simulator.analysis.findings.rule import TURN, TargetRows, is_one_of
from simulator.analysis.retest.model import LONGEST_REPLY, Baseline, Case, Exchange, Subject
from simulator.core.language import english, recalled
from simulator.store.folder import RunFolder, read_json, write_json
from simulator.store.run import Run, row_count

MOST_CASES = 200


class StrictRows(TargetRows):
    is_strict = True


def subjects_of(run: Run, ids: Sequence[str] = (), among: pl.DataFrame | None = None) -> list[Subject]:
    """Worst first; with no `ids`, of every finding. `among` limits them to these conversations."""
    found, subjects = ranked(run), []
    wanted = checked_ids(run, list(dict.fromkeys(finding.id for finding, _, _ in found)), ids or None)
    is_part = among is not None and len(among) < row_count(run, "conversations")
    for finding, fault, rows in found:
        ours = rows.conversations if among is None else among.filter(target=finding.target)
        turns = fault.turns if among is None else fault.turns.filter(is_one_of(ours))
        # A fault of the DSL has no conversations.
        of_dsl = not finding.conversations and len(ours) and (ids or not is_part)
        if finding.id in wanted and (len(turns) or of_dsl):
            subjects.append(_subject(rows, finding, turns))
    return subjects


def known_faults(run: Run, sent_again: list[int]) -> dict[str, list[str]]:
    """With those too rare to be findings. Among a few conversations they would look new."""
    known: dict[str, list[str]] = {name: [] for name in run.manifest.targets}
    for finding in findings_of(run):
        known[finding.target].append(finding.id)
    for name, ids in known.items():
        faults = faults_of(StrictRows(run, name))
        ids += [fault.id for fault in faults if fault.turns["conversation"].is_in(sent_again).any()]
    return known


def node_times(run: Run) -> dict[str, dict[str, float]]:
    """The mean time of each node, by target."""
    means = run.scan("nodes").group_by("target", "node_id").agg(pl.mean("elapsed_ms")).drop_nulls()
    found: dict[str, dict[str, float]] = {name: {} for name in run.manifest.targets}
    for target, node_id, ms in means.collect().iter_rows():
        found[target][node_id] = ms
    return found


def exchanges_of(rows: TargetRows, some: pl.DataFrame) -> dict[int, dict[int, Exchange]]:
    """By conversation and turn."""
    key = [*TURN, "attempt"]
    nodes = rows.scan("nodes").filter(is_one_of(some)).group_by(key).agg(pl.col("node_id").drop_nulls())
    turns = rows.turns_of(some).join(nodes, on=key, how="left").sort(key)
    columns = turns.select(
        *TURN, "user_message", pl.col("bot_message").str.head(LONGEST_REPLY), "error", "detail", "node_id"
    )
    found: dict[int, dict[int, Exchange]] = {}
    for number, turn, message, reply, error, detail, ran in columns.collect().iter_rows():
        found.setdefault(number, {})[turn] = Exchange(
            turn, message, reply, error, detail and recalled(detail), ran or []
        )
    return found


def evenly_spread(numbers: pl.Series, most: int) -> pl.Series:
    ordered = numbers.unique().sort()
    return (
        ordered if len(ordered) <= most else ordered.gather([n * len(ordered) // most for n in range(most)])
    )


def write_baseline(folder: Path, baseline: Baseline) -> None:
    write_json(RunFolder(folder).retest_file, baseline)


def read_baseline(run: Run) -> Baseline | None:
    file = run.paths.retest_file
    return read_json(file, Baseline, english("{file} is damaged. Run `doppelsim retest` again.", file=file))


def _subject(rows: TargetRows, finding: Finding, turns: pl.DataFrame) -> Subject:
    subject = Subject(finding=finding, cases=[], rate=finding.share)
    if finding.node_id:
        subject.rate = rows.rate_among(finding.conversations, "nodes", node_id=finding.node_id)
    turns = kind_of(finding).prepare(subject, rows, turns)
    chosen = evenly_spread(turns["conversation"], max(MOST_CASES, 2 * subject.in_flight))
    turns = turns.filter(pl.col("conversation").is_in(chosen.implode()))
    exchanges = exchanges_of(rows, turns)
    for number, own in sorted(turns.rows_by_key("conversation", named=True).items()):
        said = exchanges.get(number, {})
        shown = [said[turn] for turn in sorted({row["turn"] for row in own} & said.keys())]
        # A model may quote the person, whose words are the same in every retest.
        mark = next((row["mark"] for row in own if row.get("mark") and row.get("speaker") != "user"), None)
        unchecked = own[0].get("unchecked", False)
        subject.cases.append(Case(conversation=number, exchanges=shown, mark=mark, unchecked=unchecked))
    return subject
