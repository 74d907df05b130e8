"""The summary's line on diversity."""

from simulator.analysis.diversity import HUMAN_FIGURES, USUAL_MEDIAN_LENGTH
from simulator.analysis.model import Diversity
from simulator.core.metrics import FIGURES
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
            parts.append(f"{label.lower()} {value:.2f} (people {min(theirs):.2f}-{max(theirs):.2f})")
    unit = "words" if diversity.unit == "words" else "chars"
    parts.append(
        f"median {number(diversity.message_length.p50)} {unit} (people {USUAL_MEDIAN_LENGTH[diversity.unit]})"
    )
    parts.append(f"{percent(diversity.duplicate_rate)} duplicates")
    return ", ".join(parts)
