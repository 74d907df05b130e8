"""The realism figure in words, for the terminal and the report."""

from collections.abc import Iterator

from rich.table import Table
from rich.text import Text

from simulator.analysis.realism.features import VERY_SHORT
from simulator.analysis.realism.model import Realism
from simulator.analysis.realism.score import SHARES
from simulator.core.language import tr, translate
from simulator.views.text import plain_table, safe


def realism_headline(realism: Realism) -> str:
    if realism.score is None:
        return tr("Realism: not measured.")
    if realism.baseline is None:
        return tr("Realism {score:.2f}. The reference is too small for a baseline.", score=realism.score)
    return tr(
        "Realism {score:.2f}. Two halves of the real logs score {baseline:.2f}.",
        score=realism.score,
        baseline=realism.baseline,
    )


def realism_rows(realism: Realism) -> list[tuple[str, str, str]]:
    """Each feature's label, its value in the run, and its value in the reference."""
    most, in_words = VERY_SHORT[realism.unit], realism.unit == "words"
    labels = {
        "length": tr("Typical length, in words") if in_words else tr("Typical length, in characters"),
        "length_spread": tr("Spread of lengths"),
        "very_short": tr("Very short (up to {n:d} words)", n=most)
        if in_words
        else tr("Very short (up to {n:d} characters)", n=most),
        "questions": tr("Questions"),
        "politeness": tr("Polite wording"),
        "end_punctuation": tr("Ends with punctuation"),
        "exclamations": tr("Has an exclamation mark"),
        "variety": tr("Variety of wording"),
        "turns": tr("Messages in a conversation"),
    }
    rows = []
    for feature in realism.features:
        form = ".0%" if feature.name in SHARES else ".2f" if feature.name == "length_spread" else ",.1f"
        label = labels.get(feature.name, feature.name)
        rows.append((label, format(feature.run, form), format(feature.reference, form)))
    return rows


def realism_lines(realism: Realism, prefix: str, *, with_table: bool) -> Iterator[Text | Table]:
    yield safe(prefix + realism_headline(realism), "bold")
    yield from (safe(f"  {translate(sentence)}") for sentence in realism.differences)
    yield from (safe(f"  {translate(sentence)}", "yellow") for sentence in realism.notes)
    if with_table and realism.features:
        table = plain_table("", tr("This run"), tr("Real users"))
        for row in realism_rows(realism):
            table.add_row(*row)
        yield table
