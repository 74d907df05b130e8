"""A module for each line of `core/finding_kinds.py`. Its `KIND` is all that the rest knows of it."""

from functools import cache
from importlib import import_module

from simulator.analysis.findings.kind import Kind
from simulator.analysis.findings.model import Finding

# A model names its own kinds, and they all behave alike.
MODEL_JUDGED = "model_judged"


@cache
def kind_named(name: str) -> Kind:
    kind: Kind = import_module(f"{__name__}.{name}").KIND
    return kind


def kind_of(finding: Finding) -> Kind:
    return kind_named(MODEL_JUDGED if finding.kind.startswith("model_") else finding.kind)
