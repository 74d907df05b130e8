"""The conversations behind a run's findings, and what showed the fault in each."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import msgspec
import polars as pl

from simulator.analysis.findings.find import faults_of, findings_of, turns_behind
from simulator.analysis.findings.model import Finding
from simulator.analysis.findings.rule import TURN, Fault, TargetRows, is_one_of
from simulator.analysis.retest.model import Baseline, Case, Exchange, Subject
from simulator.core.language import english, recalled
from simulator.errors import InputError
from simulator.store.folder import write_json
from simulator.store.run import Run

MOST_CASES = 200
_MOST_REFUSALS = 5
_FILE = "retest.json"
_LONGEST_REPLY = 2000
_OVERLOAD = pl.col("error").is_in(["timeout", "rate_limited", "connection_error"]) | pl.col(
    "http_status"
).is_in([502, 503, 504])


class StrictRows(TargetRows):
    """For the rules that let the odd conversation pass. In a retest, one is enough."""

    def more_than_the_odd_one(self, some: pl.DataFrame) -> bool:
        return not some.is_empty()


def subjects_of(run: Run, ids: Sequence[str] = (), among: pl.DataFrame | None = None) -> list[Subject]:
    """Worst first; with no `ids`, of every finding. `among` limits them to these conversations."""
    behind = turns_behind(run, ids or None)
    is_part = among is not None and len(among) < run.scan("conversations").select(pl.len()).collect().item()
    if among is not None:
        behind = behind.join(among, on=["conversation", "target"], how="semi", maintain_order="left")
    targets = run.manifest.targets if among is None else among["target"].unique().to_list()
    rows = {name: TargetRows(run, name) for name in targets}
    faults = {(name, fault.id): fault for name, own in rows.items() for fault in faults_of(own)}
    return [
        _subject(rows[finding.target], finding, turns.select(TURN), faults.get((finding.target, finding.id)))
        for finding in findings_of(run)
        if len(turns := behind.filter(id=finding.id, target=finding.target))
        # A fault of the DSL has no conversations.
        or (
            not finding.conversations
            and finding.target in rows
            and (finding.id in ids or not (ids or is_part))
        )
    ]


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
        *TURN, "user_message", pl.col("bot_message").str.head(_LONGEST_REPLY), "error", "detail", "node_id"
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
    write_json(folder / _FILE, baseline)


def read_baseline(run: Run) -> Baseline | None:
    file = run.folder / _FILE
    try:
        return msgspec.json.decode(file.read_bytes(), type=Baseline)
    except FileNotFoundError:
        return None
    except (OSError, msgspec.DecodeError):
        raise InputError(english("{file} is damaged. Run `doppelsim retest` again.", file=file)) from None


def _subject(rows: TargetRows, finding: Finding, turns: pl.DataFrame, fault: Fault | None) -> Subject:
    subject = Subject(finding=finding, cases=[], rate=_rate(rows, finding, fault))
    requests = rows.scan("turns").select(
        *TURN, "attempt", "error", "http_status", "in_flight", "queue_ms", "latency_ms"
    )
    every, requests = requests, requests.join(turns.lazy(), on=TURN, how="semi")
    if finding.kind == "queueing":
        queue, latency, load = (
            requests.select(pl.median("queue_ms", "latency_ms", "in_flight")).collect().row(0)
        )
        quick = every.filter(pl.col("error").is_null()).select(
            pl.col("queue_ms", "latency_ms").quantile(0.02)
        )
        idle_queue, idle = quick.collect().row(0)
        # Halfway between no wait and the old one, in the column that holds most of it.
        if queue is not None and queue - idle_queue > (latency - idle) / 2:
            subject.limit_ms = (queue + idle_queue) / 2
        else:
            subject.timing, subject.limit_ms = "latency_ms", (latency + idle) / 2
        subject.in_flight = int(load)
    elif finding.kind == "request_failed":
        subject.in_flight = requests.filter(_OVERLOAD).select(pl.min("in_flight")).collect().item() or 0
    elif finding.kind == "slow_node":
        runs = rows.scan("nodes").filter(node_id=finding.node_id).join(turns.lazy(), on=TURN, how="semi")
        subject.typical_ms = runs.select(pl.median("elapsed_ms")).collect().item()
        subject.limit_ms = subject.typical_ms and subject.typical_ms / 2
    chosen = evenly_spread(turns["conversation"], max(MOST_CASES, 2 * subject.in_flight))
    turns = turns.filter(pl.col("conversation").is_in(chosen.implode()))
    exchanges = exchanges_of(rows, turns)
    marks = {}
    if fault and "mark" in fault.turns.columns:
        # A model may quote the person, whose words are the same in every retest.
        of_bot = fault.turns.filter(speaker="bot") if "speaker" in fault.turns.columns else fault.turns
        marks = dict(of_bot.drop_nulls("mark").select("conversation", "mark").reverse().iter_rows())
    checked = set()
    if fault and finding.kind == "unmet":
        subject.check = str(fault.key[0])
        checked = set(fault.turns.drop_nulls("passed")["conversation"])
    suspects = _suspect_replies(rows, turns) if finding.kind == "gave_up" else {}
    for number, own in turns.group_by("conversation", maintain_order=True).agg("turn").iter_rows():
        at = [suspects[number]] if number in suspects else own
        shown = [exchanges[number][turn] for turn in at if turn in exchanges.get(number, ())]
        unchecked = finding.kind == "unmet" and number not in checked
        subject.cases.append(
            Case(conversation=number, exchanges=shown, mark=marks.get(number), unchecked=unchecked)
        )
    if finding.kind == "gave_up":
        # A bot may word its refusal in several ways, and pick another next time.
        replies = Counter(old.reply for case in subject.cases for old in case.exchanges[:1] if old.reply)
        subject.refusals = [reply for reply, _ in replies.most_common(_MOST_REFUSALS)]
    return subject


def _rate(rows: TargetRows, finding: Finding, fault: Fault | None) -> float:
    if finding.node_id:
        exposed = rows.scan("nodes").filter(node_id=finding.node_id)
    elif fault and finding.kind == "unmet":
        exposed = rows.scan("checks").filter(check=str(fault.key[0]))
    else:
        return finding.share
    count: int = exposed.select(pl.n_unique("conversation")).collect().item()
    return finding.conversations / max(count, finding.conversations, 1)


def _suspect_replies(rows: TargetRows, gave_up: pl.DataFrame) -> dict[int, int]:
    """For each conversation, the turn whose reply is most particular to the people who gave up.

    The last reply is often only the bot's answer to their goodbye, so an earlier one wins among equals.
    """
    replies = rows.scan("turns").select(*TURN, "bot_message").drop_nulls("bot_message")
    theirs = replies.filter(is_one_of(gave_up))
    ended = rows.endings("persona_gave_up")
    share = is_one_of(ended).mean()
    shares = replies.join(theirs, on="bot_message", how="semi").group_by("bot_message").agg(share=share)
    is_last = pl.col("turn") == pl.col("turn").max().over("conversation")
    ranked = theirs.with_columns(early=~is_last).join(shares, on="bot_message").sort("early", "share", "turn")
    return dict(ranked.group_by("conversation").agg(pl.col("turn").last()).collect().iter_rows())
