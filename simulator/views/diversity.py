"""The summary's line on diversity."""

from simulator.analysis.figures.diversity import HUMAN_FIGURES, USUAL_MEDIAN_LENGTH
from simulator.analysis.model import Diversity
from simulator.core.language import tr, translate
from simulator.core.metrics import FIGURES
from simulator.views.names import listed
from simulator.views.text import number, percent


def diversity_line(diversity: Diversity) -> str | None:
    """Each figure with its range in the corpora of real people. None if no message was sent."""
    if not diversity.message_length.n:
        return None
    people = [corpus for corpus in HUMAN_FIGURES if corpus.unit == diversity.unit]
    parts = []
    for name in ("distinct_2", "compression"):
        if (value := getattr(diversity, name)) is not None:
            label, theirs = FIGURES[f"diversity.{name}"].label, [getattr(corpus, name) for corpus in people]
            parts.append(
                tr(
                    "{label} {value:.2f} (people {low:.2f}-{high:.2f})",
                    label=translate(label).lower(),
                    value=value,
                    low=min(theirs),
                    high=max(theirs),
                )
            )
    length = {"median": number(diversity.message_length.p50), "usual": USUAL_MEDIAN_LENGTH[diversity.unit]}
    parts.append(
        tr("median {median} words (people {usual})", **length)
        if diversity.unit == "words"
        else tr("median {median} chars (people {usual})", **length)
    )
    parts.append(tr("{share} duplicates", share=percent(diversity.duplicate_rate)))
    return listed(parts)
