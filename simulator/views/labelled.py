"""The sentences about a person's labels, for the terminal, the report and the web app."""

from collections.abc import Iterator

from simulator.analysis.figures.corrected import FEWEST_LABELS
from simulator.analysis.figures.labelled import Labelled
from simulator.core.language import tr, tr_plural
from simulator.scenario.model import DEFAULT_TARGET
from simulator.store.scores import JUDGE
from simulator.views.names import listed
from simulator.views.text import percent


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
        if judge.n < FEWEST_LABELS:
            yield tr("That is too few to tell how far the judge can be trusted.")
    if len(labels.by_criterion) > 1:
        each = listed(f"{name} {found.agreed:,}/{found.n:,}" for name, found in labels.by_criterion.items())
        yield tr("Agreement by criterion: {criteria}.", criteria=each)
    if review := labels.review:
        yield tr("The review agrees with {agreed:,} of {n:,} labels.", agreed=review.agreed, n=review.n)
        if review.n < FEWEST_LABELS:
            yield tr("With {n} labels, its rate is corrected for its mistakes.", n=FEWEST_LABELS)
    for check, by_target in labels.corrected.items():
        for target, found in by_target.items():
            said = tr(
                "{check} fails {by_model} of the conversations. Corrected by the labels, {rate} fail "
                "(95% interval: {low} to {high}).",
                check=tr("The judge") if check == JUDGE else tr("The review"),
                **{name: percent(getattr(found, name)) for name in found.__struct_fields__},
            )
            yield said if target == DEFAULT_TARGET else f"{target}: {said}"
