"""Finds the source conversation of each conversation of a replay.

A replay renumbers, skips and may repeat conversations, so they are matched by what the user said. That works
for a run of any release, for a folder that was moved, and for a replay of an exported file.
"""

import json
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from pathlib import PureWindowsPath
from typing import Any

import polars as pl

from simulator.core.language import english
from simulator.plan.sampling import even_order
from simulator.store.folder import read_json
from simulator.store.run import Run, shared

PersonaData = dict[str, Any]


@shared
def stored_personas(run: Run) -> list[PersonaData]:
    """As the run read them. Empty if the run's copy of a persona file is gone."""
    if isinstance(run.scenario.personas, list) and not run.scenario.questions:
        return [persona.model_dump(exclude_defaults=True) for persona in run.scenario.personas]
    file = run.paths.persona_file
    damaged = english("{persona_file} is damaged. Restore it from a copy.", persona_file=file)
    return read_json(file, list[PersonaData], damaged) or []


def source_numbers(replay: Run, source: Run) -> pl.Series | None:
    """Conversation n of `replay` repeats the source's conversation at place n, counted round and round.

    One that the source lacks gets a number past its last. None if `replay` is no replay of `source`.
    """
    personas = stored_personas(replay) if replay.scenario.replay else []
    if not personas:
        return None
    originals = _conversations(source)
    # An exported file may have lost the names and attributes.
    found = max((_matched(personas, originals, key) for key in (_whole, _script)), key=_count)
    # Another run of the same scripts matches too, except where it failed. Pairing would hide those failures.
    named = PureWindowsPath(replay.scenario.replay or "").name == source.folder.resolve().name
    if _count(found) < (len(personas) / 2 if named else len(personas)):
        return None
    # A few scripts that the other run repeats many times are not its conversations.
    scripts = set(map(_script, personas))
    if not named and sum(_script(original) in scripts for original in originals) > 2 * len(personas):
        return None
    last = source.scan("conversations").select(pl.col("conversation").max()).collect().item()
    numbers = [last + 1 + place if number is None else number for place, number in enumerate(found)]
    return pl.Series([numbers[index] for index in even_order([1.0] * len(personas))], dtype=pl.Int64)


def _conversations(source: Run) -> list[PersonaData]:
    """Those that a replay takes first, as they keep their order among equal scripts."""
    first_target = pl.col("target") == source.manifest.targets[0]
    scripts = (
        source.scan("turns")
        .filter(first_target, pl.col("attempt") == 1)
        .group_by("conversation")
        .agg(script=pl.col("user_message").sort_by("turn"))
    )
    rows = (
        source.scan("conversations")
        .filter(first_target)
        .join(scripts, on="conversation")
        .sort(pl.col("fault").fill_null("bot") != "bot", "conversation")
        .select("conversation", "attributes", "script", name="persona")
    )
    return [row | {"attributes": json.loads(row["attributes"])} for row in rows.collect().to_dicts()]


def _matched(
    personas: Sequence[PersonaData], originals: Sequence[PersonaData], key: Callable[[PersonaData], Hashable]
) -> list[int | None]:
    unused: dict[Hashable, deque[int]] = defaultdict(deque)
    for original in originals:
        unused[key(original)].append(original["conversation"])
    return [numbers.popleft() if (numbers := unused[key(persona)]) else None for persona in personas]


def _count(found: Sequence[int | None]) -> int:
    return sum(number is not None for number in found)


def _script(persona: PersonaData) -> Hashable:
    steps = persona.get("script") or ()
    return tuple(str(step.get("say", "") if isinstance(step, dict) else step).strip() for step in steps)


def _whole(persona: PersonaData) -> Hashable:
    return persona.get("name"), json.dumps(persona.get("attributes", {}), sort_keys=True), _script(persona)
