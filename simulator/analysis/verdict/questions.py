"""What the questions show about the part `answers` of the verdict."""

from collections.abc import Iterator

import polars as pl

from simulator.analysis.answers.model import AnswerFigures
from simulator.analysis.verdict.case import Case
from simulator.analysis.verdict.model import Reason
from simulator.core.language import english, english_plural

# Personas beside the questions get replies that nothing has read.
_FEWEST_ASKED = 0.5
# In these forms, a message that has no expected answer leads up to the question.
_REPLIES = pl.col("form").is_in(["after_another", "follow_up"]) + 1


def questions(case: Case) -> Iterator[Reason]:
    if not (answers := case.figures.answers):
        return
    # A threshold says how many failures are acceptable. A capacity search and a retest have their own gates.
    has_limit = case.has_threshold("answers.right", "answers.always_right")
    is_gate = not (has_limit or case.capacity or case.retest)
    asked = case.run.scan("answers").filter(target=case.target)
    right, unread = answers.counts["right"], answers.counts["unchecked"] - answers.no_reply
    failed = [result for result in ("wrong", "no_answer") if answers.counts[result]]
    if failed:
        text = english(
            "{right:,} of {n:,} answers were right; {wrong:,} wrong, {no_answer:,} missing.",
            right=right,
            n=answers.n,
            wrong=answers.counts["wrong"],
            no_answer=answers.counts["no_answer"],
        )
        # A limit on wrong answers says nothing of missing ones: a bot that never answers would meet it.
        is_limited = all(case.has_threshold(f"answers.{result}") for result in failed)
        yield Reason("problems", text, is_gate and not is_limited)
    elif right:
        text = english("{right:,} of {n:,} answers were right.", right=right, n=answers.n)
        covered = asked.select(_REPLIES.sum()).collect().item()
        stands_for_all = covered >= _FEWEST_ASKED * case.figures.latency_ms.n
        if not stands_for_all:
            text += " " + english("Most replies were not to a question.")
        yield Reason("good" if stands_for_all else "unclear", text, is_thin=not stands_for_all)
    keyed = asked.join(case.run.scan("questions").drop_nulls("answer"), on="question", how="semi")
    is_mostly_open = keyed.select((pl.col("result") == "unchecked").mean() > 0.5).collect().item()
    yield from _unknown(answers, unread, is_gate, bool(is_mostly_open))


def _unknown(answers: AnswerFigures, unread: int, is_gate: bool, is_mostly_open: bool) -> Iterator[Reason]:
    if n := answers.never_replied:
        text = english_plural("{n:,} question never got a reply.", "{n:,} questions never got a reply.", n)
        yield Reason("problems" if is_gate else "unclear", text, is_gate)
    if unread:
        text = english_plural(
            "{n:,} answer is unchecked. `doppelsim findings --with-model` has a model read it.",
            "{n:,} answers are unchecked. `doppelsim findings --with-model` has a model read them.",
            unread,
        )
        yield Reason("unclear", text, is_gate and is_mostly_open)
    if n := answers.never_asked:
        text = english_plural("{n:,} question was never asked.", "{n:,} questions were never asked.", n)
        yield Reason("unclear", text)
