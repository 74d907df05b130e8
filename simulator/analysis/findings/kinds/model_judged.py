"""What a model found. It is not asked again in a retest."""

from simulator.analysis.findings.kind import Kind, not_the_old_words, nothing, same_words
from simulator.analysis.findings.noted import noted_failures
from simulator.core.language import english_template

_NEEDS_MODEL = english_template(
    "No rule can judge the new replies. Read them, or run `findings --with-model` on this run."
)

KIND = Kind(
    noted_failures,
    outcome=same_words,
    undecided=_NEEDS_MODEL,
    is_new=lambda _then, _now: False,
    expect=not_the_old_words,
    thresholds=nothing,
)
