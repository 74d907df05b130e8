"""What a kind of finding does: find its faults, judge a retest, and guard an exported scenario."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import polars as pl

from simulator.analysis.findings.rule import Fault, TargetRows
from simulator.analysis.retest.model import Case, Exchange, Result, Subject

Expectations = list[tuple[str, str]]  # keys of `expect`, with their values
_LONGEST_PHRASE = 200


class Replay(NamedTuple):
    """An old conversation behind a finding, held again."""

    subject: Subject
    case: Case
    rows: TargetRows  # of the new run
    number: int
    ending: str
    pairs: list[tuple[Exchange, Exchange | None]]  # each turn that showed the fault, then and now

    @property
    def answered(self) -> list[tuple[Exchange, Exchange]]:
        return [(old, now) for old, now in self.pairs if now and not now.error]


def fixed_if(evidence: bool) -> Result:
    return "fixed" if evidence else "not_reached"


def of_time(replay: Replay, took: float | None) -> Result:
    if took is None or replay.subject.limit_ms is None:
        return "not_reached"
    return "still_failing" if took > replay.subject.limit_ms else fixed_if(replay.ending != "timeout")


def same_words(replay: Replay) -> Result:
    """The old words show that the fault stands. Other words show nothing."""
    mark, replies = replay.case.mark, [now.reply or "" for _, now in replay.answered]
    if any(reply in replay.subject.refusals or (mark and mark in reply) for reply in replies):
        return "still_failing"
    return "still_failing" if replies and replies == [old.reply for old, _ in replay.pairs] else "not_reached"


def other_words(replay: Replay) -> Result:
    """Fixed where the same part of the bot wrote something else."""
    if (result := same_words(replay)) == "still_failing" or not replay.answered:
        return result
    # The last node shows the reply, and the one before it usually wrote it.
    old, now = replay.answered[0]
    same_place = not old.nodes or bool(set(old.nodes[-2:]) & set(now.nodes[-2:]))
    return fixed_if(len(replay.answered) == len(replay.pairs) and same_place)


def all_answered(replay: Replay) -> Result:
    """For a fault that only its rule can see, since a good reply may hold the old words too."""
    return fixed_if(len(replay.answered) == len(replay.pairs))


def any_reply(*_: object) -> Expectations:
    """Missed if the request fails or is never sent."""
    return [("matches", ".*")]


def node_ran(_subject: Subject, _case: Case, node: str | None) -> Expectations:
    return [("node", node)] if node else any_reply()


def not_the_old_words(subject: Subject, case: Case, _node: str | None) -> Expectations:
    said = (text.strip() for text in (case.mark or case.exchanges[0].reply or "", *subject.refusals))
    return [("not_contains", text[:_LONGEST_PHRASE]) for text in said if text]


def is_gone(subject: Subject, _node: str | None) -> list[str]:
    return [f"findings.{subject.finding.id} == 0"]


def is_mended(subject: Subject, node: str | None) -> list[str]:
    """For a failure, which an apology in its place does not mend."""
    return [*is_gone(subject, node), "findings.no_answer == 0"]


def nothing(*_: object) -> list[Any]:
    return []


@dataclass(frozen=True)
class Kind:
    """The defaults suit a fault in the bot's words, which its rule can see again in any run."""

    find: Callable[[TargetRows], Iterable[Fault]]
    part: Literal["errors", "speed", "answers"] = "answers"  # of the verdict
    # Between two equal bots, some always appear. A comparison tests the questions themselves instead.
    of_one_question: bool = False
    ranks_first: bool = False  # however rare it is
    # What it is found in. Without that, it is not looked for, and its absence is no pass.
    needs: Literal["requests", "checks", "dsl"] = "requests"
    # Set where its replies are no use in a dataset: the turns that have one. `export` leaves them out.
    spoils: Callable[[TargetRows], pl.DataFrame] | None = None

    # Before a retest or an export: adds to the subject what it takes to see the fault again, and returns
    # the turns that show it. It gets the old run's rows, and the fault's turns.
    prepare: Callable[[Subject, TargetRows, pl.DataFrame], pl.DataFrame] = lambda _, _rows, turns: turns
    # In a retest. A conversation in which `find` sees the fault again is still failing, unless this is off.
    rule_decides: bool = True
    outcome: Callable[[Replay], Result] = other_words
    # Only a grade shows it mended, so an unchecked answer decides nothing and may need a model.
    is_graded: bool = False
    # Set where only the old words can be recognised: it says what would tell whether the fault is gone.
    undecided: str | None = None
    # Whether one that the old run did not have is new. It gets a node's mean time, then and now.
    is_new: Callable[[float, float], bool] = lambda _then, _now: True

    # In an exported scenario: for the first turn of a case, and for the run. The text names the node.
    expect: Callable[[Subject, Case, str | None], Expectations] = any_reply
    thresholds: Callable[[Subject, str | None], list[str]] = is_gone
    must_close: bool = False  # its conversations have to reach the closing phrase
