"""Were the answers right? Each way of reading them is one function in CHECKS.

A function yields nothing if it did not look. It yields `good` only for what it read and found right, and a
thin `unclear` if that was too little to stand for the run. Findings and thresholds are added for it.
"""

from collections.abc import Iterator

import polars as pl

from simulator.analysis.figures.reviewed import ASKS_FOR_WORDS, TAKES_ANY_REPLY
from simulator.analysis.figures.target import SUCCEEDED
from simulator.analysis.verdict.case import Case, Check
from simulator.analysis.verdict.model import Reason
from simulator.analysis.verdict.questions import questions
from simulator.analysis.verdict.review import MOST_UNREAD, review
from simulator.core.language import english, english_plural
from simulator.store.scores import STAND_IN, read_scores
from simulator.store.unmet import expectation_verdicts

NOT_CHECKED = english("Nothing read them. Run `doppelsim findings --with-model`.")
# What a script checks is chosen by hand, so it says nothing about the other replies.
_FEWEST_EXPECTED = 0.5
# That a form came says nothing about the words of a reply.
_IS_OF_A_FORM = pl.col("check").str.starts_with("form: ")


def expectations(case: Case) -> Iterator[Reason]:
    checks = case.run.scan("checks").filter(target=case.target)
    if not (results := expectation_verdicts(checks, case.run.scan("conversations"))):
        return
    # A capacity search overloads the bot on purpose, and a retest has results of its own.
    is_gate = not (case.capacity or case.retest)
    if unmet := results.count(False):
        text = english_plural("{n:,} expectation was not met.", "{n:,} expectations were not met.", unmet)
        yield Reason("problems", text, is_gate)
    elif unreached := results.count(None):
        text = english_plural(
            "{n:,} expectation was never checked.", "{n:,} expectations were never checked.", unreached
        )
        yield Reason("unclear", text, is_gate)
    elif not (checks := checks.filter(~_IS_OF_A_FORM, ~TAKES_ANY_REPLY)).head(1).collect().is_empty():
        replies = case.rows.turns.lazy().filter(SUCCEEDED)
        met = replies.join(checks.filter("passed", ASKS_FOR_WORDS), on=["conversation", "turn"], how="semi")
        checked, total = met.select(pl.len()).collect().item(), case.figures.latency_ms.n
        if checked and checked >= _FEWEST_EXPECTED * total:
            text = english(
                "Every expectation held, on {checked:,} of {total:,} replies.", checked=checked, total=total
            )
            yield Reason("good", text)
        else:
            text = english(
                "Every expectation held, but only {checked:,} of {total:,} replies have `contains` or "
                "`matches`.",
                checked=checked,
                total=total,
            )
            yield Reason("unclear", text, is_thin=True)


def judgments(case: Case) -> Iterator[Reason]:
    for name, counts in case.figures.judge_counts.items():
        total = counts.n + counts.unjudged
        if counts.n:
            # A threshold says how many failed judgments are acceptable.
            holds = counts.passed == counts.n or case.has_threshold(f"judge.{name}")
            text = english(
                "A model passed {passed:,} of {n:,} conversations on “{criterion}”.",
                passed=counts.passed,
                n=counts.n,
                criterion=name,
            )
            yield Reason("good" if holds else "problems", text)
        if counts.unjudged > MOST_UNREAD * total:
            text = english(
                "{unjudged:,} of {total:,} conversations have no judgment on “{criterion}”.",
                unjudged=counts.unjudged,
                total=total,
                criterion=name,
            )
            yield Reason("unclear", text)


def stand_in(case: Case) -> Iterator[Reason]:
    passes = read_scores(case.run).filter(target=case.target, model=STAND_IN, passed=True)
    if not passes.head(1).collect().is_empty():
        yield Reason("unclear", english("The stand-in is no real model, so what it passed is not checked."))


def labels(case: Case) -> Iterator[Reason]:
    marked = case.run.scan("labels").filter(target=case.target, passed=False)
    if bad := marked.select(pl.len()).collect().item():
        text = english_plural(
            "A person marked {n:,} conversation as bad.", "A person marked {n:,} conversations as bad.", bad
        )
        yield Reason("problems", text)


CHECKS: tuple[Check, ...] = (questions, expectations, judgments, review, stand_in, labels)
