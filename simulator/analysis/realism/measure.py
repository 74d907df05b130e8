"""The profile of a reference, which a run keeps as reference.json, and the realism of a run against it."""

import math
from collections import defaultdict
from collections.abc import Sequence
from random import Random
from statistics import fmean

import polars as pl

from simulator.analysis.realism.features import MOST_CONVERSATIONS, marked, profile_of
from simulator.analysis.realism.model import Profile, Realism, Reference
from simulator.analysis.realism.score import LEAST_MESSAGES, features_of, ratio_of, realism_of, score_of
from simulator.core.language import about, english
from simulator.store.folder import RunFolder, read_json, write_json
from simulator.store.form_answers import typed_turns
from simulator.store.run import Run

_FILE = "reference.json"
_SPLITS = 10


def profile_of_texts(conversations: Sequence[Sequence[str]]) -> Profile:
    return profile_of(*marked(message_table(conversations)))


def reference_of(conversations: Sequence[Sequence[str]]) -> Reference:
    """Each conversation is its user messages. The baseline is the mean of several splits into halves."""
    chance = Random(0)
    sample = chance.sample(conversations, min(len(conversations), MOST_CONVERSATIONS))
    messages, script = marked(message_table(sample))
    splits, squares = [], defaultdict(list)
    for _ in range(_SPLITS):
        # By conversation: one person's messages are alike, and would make the halves look too alike.
        chosen = pl.col("conversation").is_in(chance.sample(range(len(sample)), len(sample) // 2))
        halves = [profile_of(messages.filter(side), script) for side in (chosen, ~chosen)]
        if min(half.messages for half in halves) >= LEAST_MESSAGES // 2:
            splits.append(features_of(*halves))
            for feature in splits[-1]:
                squares[feature.name].append(math.log(ratio_of(feature)) ** 2)
    noise = {name: math.sqrt(fmean(values)) for name, values in squares.items()}
    baseline = fmean(score_of(features, noise) for features in splits) if splits else None
    return Reference(profile_of(messages, script), baseline, noise)


def message_table(conversations: Sequence[Sequence[str]]) -> pl.DataFrame:
    rows = [(number, text) for number, texts in enumerate(conversations) for text in texts]
    return pl.DataFrame(rows, {"conversation": pl.Int64, "text": pl.String}, orient="row")


def run_profile(run: Run, target: str) -> Profile:
    """Of the measured conversations that neither the simulator nor the persona model cut short."""
    ours = pl.col("target") == target
    whole = pl.col("fault").is_null() | (pl.col("fault") == "bot")
    numbers = run.scan("conversations").filter(ours, "measured", whole).select("conversation").collect()
    sample = numbers.sample(min(len(numbers), MOST_CONVERSATIONS), seed=0)
    messages = (
        typed_turns(run)
        .filter(ours, pl.col("attempt") == 1, pl.col("conversation").is_in(sample["conversation"].to_list()))
        .sort("conversation", "turn")
        .select("conversation", text="user_message")
    )
    return profile_of(*marked(messages.collect()))


def realism_figures(run: Run, target: str) -> Realism | None:
    reference = read_reference(run.paths)
    return realism_of(run_profile(run, target), reference) if reference else None


def write_reference(folder: RunFolder, reference: Reference) -> None:
    write_json(folder.path / _FILE, reference)


def read_reference(folder: RunFolder) -> Reference | None:
    damaged = english("is damaged. Restore it from a copy, or delete it to go on without realism.")
    return read_json(folder.path / _FILE, Reference, about(folder.path / _FILE, damaged))
