"""`resume --retry`: which conversations are held again, although they came to an ending."""

from collections.abc import Collection, Sequence

import polars as pl

from simulator.analysis.figures.outages import lost_conversations
from simulator.analysis.figures.target import Rows, headline_figures, requests_of
from simulator.analysis.model import Summary
from simulator.analysis.transcripts.usable import unusable_conversations
from simulator.analysis.warnings.rows import stalled_requests
from simulator.core.endings import BOT_FAILURES, CAUSES
from simulator.errors import InputError, bad_input, did_you_mean
from simulator.jobs.judging import checks_asked
from simulator.plan.schedule import Shard
from simulator.scenario.load_settings import LoadSettings
from simulator.store.folder import Manifest, Retry
from simulator.store.journal import JournalIndex
from simulator.store.run import Run
from simulator.store.schema import KEY

_ANY_FAILURE = "failed"
LOST, UNUSABLE = "lost", "unusable"
# These are picked one by one, as their ending does not tell.
_PICKERS = {LOST: lost_conversations, UNUSABLE: unusable_conversations}


def causes_to_retry(names: Sequence[str]) -> set[str]:
    known = (_ANY_FAILURE, *_PICKERS, *CAUSES)
    for name in names:
        if name not in known:
            raise bad_input(
                "--retry {name}: is not a way for a conversation to end.{hint} Use "
                "`{any_failure}` for every failure of the bot, or one of: {causes}.",
                name=name[:40],
                hint=did_you_mean(name, known),
                any_failure=_ANY_FAILURE,
                causes=", ".join(known[1:]),
            )
    return {cause for name in names for cause in (BOT_FAILURES if name == _ANY_FAILURE else (name,))}


def offers(run: Run, summary: Summary) -> dict[str, int]:
    """By the name that `--retry` takes: how many conversations of a finished run are worth holding again."""
    if run.manifest.status != "finished" or summary.capacity:
        return {}
    scenario = run.scenario
    # In a test, a conversation that went wrong is the result.
    is_a_test = (
        scenario.load.is_a_test_of_load or scenario.thresholds or scenario.questions or checks_asked(scenario)
    )
    applies = {
        LOST: any(item.code == "bot_down" for item in summary.warnings),
        UNUSABLE: not (is_a_test or summary.retest or summary.comparison),
    }
    return {name: count for name, pick in _PICKERS.items() if applies[name] and (count := len(pick(run)))}


def picked_rows(run: Run, causes: Collection[str]) -> list[tuple[int, str, int]]:
    """For `Retry.rows`."""
    keys = [pick(run) for name, pick in _PICKERS.items() if name in causes]
    if not keys:
        return []
    rows = run.scan("conversations").join(pl.concat(keys).lazy(), on=KEY, how="semi")
    return rows.select("conversation", "target", "segment").collect().rows()


def any_ended_in(run: Run, causes: Collection[str]) -> bool:
    found = run.scan("conversations").filter(pl.col("termination").is_in(list(causes)))
    return bool(causes) and not found.select("conversation").head(1).collect().is_empty()


def note_stalled(run: Run) -> None:
    """A resume replaces cancelled conversations, which would hide that the bot had stalled in them."""
    manifest = run.manifest
    # After a kill nothing was cancelled, and the tables are missing or old.
    if manifest.status == "running":
        return
    try:
        conversations, requests = run.scan("conversations"), requests_of(run)
    except InputError:
        # A resume builds damaged tables again from the journal.
        return
    for target in manifest.targets:
        rows = Rows.measured(conversations, requests, target)
        for number, count in stalled_requests(rows, headline_figures(rows))["segment"].value_counts().rows():
            segment = manifest.segments[number]
            segment.stalled = segment.stalled | {target: max(count, segment.stalled.get(target, 0))}


def add_retry(manifest: Manifest, causes: Collection[str], rows: list[tuple[int, str, int]]) -> None:
    """It stays in the manifest until the run finishes, so that a plain resume goes on with it."""
    if causes:
        manifest.retry = manifest.retry or Retry({}, after_finish=manifest.status == "finished")
        manifest.retry.before_segment |= dict.fromkeys(
            sorted({*causes} - _PICKERS.keys()), len(manifest.segments)
        )
        manifest.retry.rows = sorted({*manifest.retry.rows, *rows})


def remaining_shard(manifest: Manifest, load: LoadSettings, index: JournalIndex) -> Shard:
    """What is missing or unfinished, and what the manifest's retry has not yet replaced."""
    # An open loop finds its place by skipping the arrivals that are completed.
    duration = 0.0 if load.open_loop else load.total_duration or 0.0
    position = max((segment.position for segment in manifest.segments), default=0.0) if duration else 0.0
    if not (retry := manifest.retry):
        return Shard(completed=bytes(index.completed), position=position)
    completed, measured, rows = bytearray(index.completed), set(), set(retry.rows)
    if retry.after_finish:
        # A timed run skips some numbers, and can finish a little early. Neither is made up for now.
        width = len(manifest.targets)
        completed = bytearray([1]) * (-(-len(completed) // width) * width)
        position = max(position, duration)
    for slot, head in index.heads():
        again = head.segment < retry.before_segment.get(head.termination, 0)
        again |= (head.conversation, head.target, head.segment) in rows
        completed[slot] = index.completed[slot] and not again
        if again and head.measured:
            measured.add((head.conversation, head.target))
    return Shard(completed=bytes(completed), position=position, always_measured=frozenset(measured))
