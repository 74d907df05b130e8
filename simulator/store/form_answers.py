"""The answers to forms in a run, as the `form` of a script step."""

import json
from contextlib import suppress
from typing import Any

import polars as pl

from simulator.store.run import Run, has_tags
from simulator.store.schema import KEY


def typed_turns(run: Run) -> pl.LazyFrame:
    """The turns whose message is a person's own words, and not a button."""
    if not has_tags(run, "form_answer"):
        return run.scan("turns")
    pressed = run.scan("tags").filter(name="form_answer").select(*KEY, "turn")
    return run.scan("turns").join(pressed, on=[*KEY, "turn"], how="anti", maintain_order="left")


def form_answers(run: Run, which: pl.Expr) -> dict[tuple[int, str, int], dict[str, Any]]:
    """By conversation, target and turn."""
    tags = run.scan("tags").filter(which, name="form_answer", attempt=1).select(*KEY, "turn", "value")
    found = {}
    for number, target, turn, value in tags.collect().iter_rows():
        # A Python target may give this name to a tag of any shape.
        with suppress(ValueError, LookupError, TypeError):
            answer = json.loads(value)
            found[number, target, turn] = {"action": answer["action"], "inputs": dict(answer["inputs"])}
    return found
