"""The sentences about a person's labels, for the terminal, the report and the web app."""

from collections.abc import Iterator

from simulator.analysis.figures.labelled import Labelled
from simulator.core.language import tr, tr_plural
from simulator.views.names import listed
from simulator.views.text import percent

# With fewer, a share of agreement is uncertain by about 20 points or more.
_FEW = 20


def label_sentences(labels: Labelled | None) -> Iterator[str]:
    if not labels:
        return
    yield tr("Labelled by a person: {good:,} good, {bad:,} bad.", good=labels.good, bad=labels.bad)
    if judge := labels.judge:
        yield tr_plural(
            "The judge agrees on {agreed:,} of {n:,} conversation ({share}).",
            "The judge agrees on {agreed:,} of {n:,} conversations ({share}).",
            judge.n,
            agreed=judge.agreed,
            share=percent(judge.agreed / judge.n),
        )
        if judge.missed:
            yield tr("The judge passed {n:,} of those labelled bad.", n=judge.missed)
        if judge.n < _FEW:
            yield tr("That is too few to tell how far the judge can be trusted.")
    if len(labels.by_criterion) > 1:
        each = listed(f"{name} {found.agreed:,}/{found.n:,}" for name, found in labels.by_criterion.items())
        yield tr("Agreement by criterion: {criteria}.", criteria=each)
