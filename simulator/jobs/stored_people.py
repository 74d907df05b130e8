"""The people of a stored run."""

from functools import cache

import msgspec

from simulator.plan.people import Plan
from simulator.scenario.model import PersonaSpec
from simulator.store.folder import RunFolder
from simulator.store.judgments import PersonOf
from simulator.store.run import Run


def stored_personas(folder: RunFolder) -> list[PersonaSpec]:
    return list(map(PersonaSpec.model_validate, msgspec.json.decode(folder.persona_file.read_bytes())))


def stored_people(run: Run) -> PersonOf:
    """As the run had them, even if their file has changed since. They are read at the first use."""

    @cache
    def plan() -> Plan | None:
        personas = stored_personas(run.paths) if run.paths.persona_file.exists() else run.scenario.personas
        return Plan(run.scenario, personas) if isinstance(personas, list) and personas else None

    return lambda number: found.person(number) if (found := plan()) else None
