"""What the questions show about the part `answers` of the verdict."""

from collections.abc import Iterator

from simulator.analysis.answers.model import AnswerFigures
from simulator.analysis.verdict.case import Case
from simulator.analysis.verdict.model import Reason
from simulator.core.language import english, english_plural

# Personas beside the questions hold conversations that nothing has read.
_FEWEST_ASKED = 0.5


def questions(case: Case) -> Iterator[Reason]:
    if not (answers := case.figures.answers):
        return
    # A threshold says how many failures are acceptable. A capacity search and a retest have their own gates.
    has_limit = case.has_threshold("answers.right", "answers.always_right", "answers.wrong")
    is_gate = not (has_limit or case.capacity or case.retest)
    right, unread = answers.counts["right"], answers.counts["unchecked"] - answers.no_reply
    failed = answers.counts["wrong"] + answers.counts["no_answer"]
    if failed:
        text = english(
            "{right:,} of {n:,} answers were right; {wrong:,} wrong, {no_answer:,} missing.",
            right=right,
            n=answers.n,
            wrong=answers.counts["wrong"],
            no_answer=answers.counts["no_answer"],
        )
        yield Reason("problems", text, is_gate)
    elif right:
        text = english("{right:,} of {n:,} answers were right.", right=right, n=answers.n)
        asked = case.run.scan("answers").filter(target=case.target).select("conversation").unique().collect()
        stands_for_all = len(asked) >= _FEWEST_ASKED * case.figures.conversations
        if not stands_for_all:
            text += " " + english("Most conversations had no question.")
        yield Reason("good" if stands_for_all else "unclear", text, is_thin=not stands_for_all)
    yield from _unknown(answers, unread, is_gate)


def _unknown(answers: AnswerFigures, unread: int, is_gate: bool) -> Iterator[Reason]:
    if n := answers.never_replied:
        text = english_plural("{n:,} question never got a reply.", "{n:,} questions never got a reply.", n)
        yield Reason("problems" if is_gate else "unclear", text, is_gate)
    if unread:
        text = english_plural(
            "{n:,} answer is unchecked. `doppelsim findings --with-model` has a model read it.",
            "{n:,} answers are unchecked. `doppelsim findings --with-model` has a model read them.",
            unread,
        )
        yield Reason("unclear", text)
    if n := answers.never_asked:
        text = english_plural("{n:,} question was never asked.", "{n:,} questions were never asked.", n)
        yield Reason("unclear", text)
