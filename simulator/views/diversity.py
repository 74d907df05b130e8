"""The summary's line on diversity."""

from collections.abc import Mapping
from typing import Any

from simulator.analysis.diversity import HUMAN_FIGURES
from simulator.views.text import number, percent


def diversity_line(figures: Mapping[str, Any]) -> str | None:
    """`figures` is what `diversity_figures` returns. None if no message was sent."""
    length, unit = figures["message_length"], figures["unit"]
    if not length["n"]:
        return None
    people = [corpus for corpus in HUMAN_FIGURES if corpus.unit == unit]
    parts = []
    for name, label in (("distinct_2", "distinct-2"), ("compression", "compression")):
        if figures[name] is not None:
            theirs = [getattr(corpus, name) for corpus in people]
            parts.append(f"{label} {figures[name]:.2f} (people {min(theirs):.2f}-{max(theirs):.2f})")
    median = next(corpus.length_p50 for corpus in people if corpus.length_p50)
    parts.append(f"median {number(length['p50'])} {'words' if unit == 'words' else 'chars'} ({median})")
    if len(parts) == 1:
        parts[0] = parts[0].replace("(", "(people ")
    parts.append(f"{percent(figures['duplicate_rate'])} duplicates")
    return ", ".join(parts)
