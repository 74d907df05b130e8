"""Reasons to doubt a comparison, beyond those that each run has on its own."""

from collections.abc import Iterator

from simulator.analysis.compare.estimates import FEWEST_BLOCKS
from simulator.analysis.compare.measures import Measurer
from simulator.analysis.compare.notes import is_one_sided
from simulator.analysis.compare.pairs import Pair
from simulator.analysis.compare.questions import Questions
from simulator.analysis.compare.rows import FEWEST_CONVERSATIONS, defaults_of
from simulator.analysis.figures.target import SENT_US
from simulator.analysis.model import RunWarning
from simulator.core.language import english
from simulator.core.text.letters import one_line
from simulator.store.run import Run

_SIMULTANEOUS_SHARE = 0.9
_QUOTED_CHARS = 80


def two_run_warnings(baseline: Run, candidate: Run, *, paired: bool, apart: bool) -> Iterator[RunWarning]:
    if apart:
        text = english(
            "The runs were made at different times. The timings allow for the drift within each "
            "run, but a change in the server's load between the runs looks like a change in the "
            "bot. Put both versions under `targets` in one run to rule that out."
        )
        yield RunWarning("time_confounded", text)
    if not paired:
        text = english(
            "The runs have different plans, so other people met each version, which may itself explain a "
            "difference. Use the same personas, population and seed to compare in pairs."
        )
        yield RunWarning("unpaired", text)
    loads = [
        run.scenario.load.model_dump(exclude={"conversations", "duration"}) for run in (baseline, candidate)
    ]
    if differing := [f"`load.{key}`" for key in loads[0] if loads[0][key] != loads[1][key]]:
        text = english(
            "The runs differ in {differing}, which may move the timings.", differing=", ".join(differing)
        )
        yield RunWarning("different_load", text)


def pair_warnings(measurer: Measurer) -> Iterator[RunWarning]:
    pair = measurer.pair
    both = {"old": pair.baseline.name, "new": pair.candidate.name}
    if rise := measurer.canned_rise:
        text = english(
            "Stuck or canned replies rose from {baseline:.0%} in {name} to {candidate:.0%} in "
            '{later}, such as "{quote}". So nothing counts as better. If that reply is an error, '
            "add it to `error_phrases` of the target.",
            baseline=rise.baseline,
            name=pair.baseline.name,
            candidate=rise.candidate,
            later=pair.candidate.name,
            quote=one_line(rise.example, _QUOTED_CHARS),
        )
        yield RunWarning("canned_replies", text, target=pair.candidate.target)
    if left_out := [metric.name for metric in defaults_of(pair) if is_one_sided(pair, metric)]:
        text = english(
            "{old} and {new} had different scripts or stop rules, so these are not compared: {left_out}.",
            **both,
            left_out=", ".join(left_out),
        )
        yield RunWarning("not_compared", text)
    if pair.left_out:
        text = english(
            "Conversations that only one of {old} and {new} has ({left_out:,}) are left out, so values may "
            "differ from the summary's.",
            **both,
            left_out=pair.left_out,
        )
        yield RunWarning("unmatched", text)
    if any(pair.cut_off):
        text = english(
            "The end of the run cut off {cut_off:.1%} and {other:.1%} of the conversations of "
            "{old} and {new}, mostly long and slow ones. `doppelsim resume` runs them again.",
            cut_off=pair.cut_off[0],
            other=pair.cut_off[1],
            **both,
        )
        yield RunWarning("cut_short", text)
    if pair.conversations < FEWEST_CONVERSATIONS:
        text = english(
            "A verdict on {old} and {new} takes at least {fewest_conversations} conversations each, not "
            "{conversations}. Make the run longer.",
            **both,
            fewest_conversations=FEWEST_CONVERSATIONS,
            conversations=pair.conversations,
        )
        yield RunWarning("few_samples", text)
    elif (
        pair.block and (pair.baseline.conversations["conversation"] // pair.block).n_unique() < FEWEST_BLOCKS
    ):
        text = english(
            "{old} and {new} took fewer than {fewest_blocks} blocks each, too few to tell a drifting server "
            "from a change in the bot. Lower `load.block`.",
            **both,
            fewest_blocks=FEWEST_BLOCKS,
        )
        yield RunWarning("time_confounded", text)


def question_warnings(pair: Pair, questions: Questions | None) -> Iterator[RunWarning]:
    names = {"old": pair.baseline.name, "new": pair.candidate.name}
    asked = [side.askings["question"].n_unique() for side in pair.sides if side.askings is not None]
    if (count := questions.left_out if questions else sum(asked)) and not pair.candidate.is_retest:
        text = english(
            "Questions that only one of {old} and {new} got, or whose expected answer changed "
            "({count:,}), are left out of the answers.",
            **names,
            count=count,
        )
        yield RunWarning("other_questions", text)


def ran_together(*runs: Run) -> bool:
    spans = [
        run.scan("turns").select(first=SENT_US.min(), last=SENT_US.max()).collect().row(0) for run in runs
    ]
    starts, ends = zip(*spans, strict=True)
    return None not in starts and min(ends) - max(starts) >= _SIMULTANEOUS_SHARE * (max(ends) - min(starts))
