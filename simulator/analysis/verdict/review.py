"""What the review shows about the part `answers` of the verdict."""

from collections.abc import Iterator

from simulator.analysis.findings.noted import PROVABLE
from simulator.analysis.verdict.case import Case
from simulator.analysis.verdict.model import Level, Reason
from simulator.core.language import english

# What a judge could not read may be just where the bot went wrong.
MOST_UNREAD = 0.1
# Of a larger run, fewer conversations than this could easily miss a failure in one of fifty.
_SMALLEST_SAMPLE = 200


def level_of_marks(case: Case) -> Level:
    """A model is often wrong about one mark, unless the transcript or its evidence can prove it."""
    marked = [found for found in case.findings if found.source == "model"]
    is_provable = any(found.kind.removeprefix("model_") in PROVABLE for found in marked)
    is_lone = sum(found.conversations for found in marked) == 1
    return "unclear" if is_lone and not is_provable else "problems"


def review(case: Case) -> Iterator[Reason]:
    if not (found := case.figures.review):
        return
    if found.failed:
        text = english(
            "The review found a serious failure in {failed:,} of {n:,} conversations.",
            failed=found.failed,
            n=found.conversations,
        )
        yield Reason(level_of_marks(case), text)
    elif found.conversations:
        text = english(
            "The review read {n:,} of {total:,} conversations, and found no serious failure.",
            n=found.conversations,
            total=case.figures.conversations,
        )
        is_enough = found.conversations >= min(_SMALLEST_SAMPLE, case.figures.conversations / 2)
        yield Reason("good" if is_enough else "unclear", text, is_thin=not is_enough)
    if found.unread > MOST_UNREAD * (total := found.conversations + found.unread):
        text = english(
            "{unread:,} of {total:,} conversations have no usable review.", unread=found.unread, total=total
        )
        yield Reason("unclear", text)
