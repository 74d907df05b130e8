"""The people of a stored run."""

from functools import cache

import msgspec

from simulator.plan.people import Plan
from simulator.scenario.model import PersonaSpec
from simulator.store.judgments import PersonOf
from simulator.store.run import Run


def stored_people(run: Run) -> PersonOf:
    """As the run had them, even if their file has changed since. They are read at the first use."""

    @cache
    def plan() -> Plan | None:
        personas, file = run.scenario.personas, run.paths.persona_file
        if file.exists():
            personas = list(map(PersonaSpec.model_validate, msgspec.json.decode(file.read_bytes())))
        return Plan(run.scenario, personas) if isinstance(personas, list) and personas else None

    return lambda number: found.person(number) if (found := plan()) else None
