"""The job that has a model write personas for the form."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from simulator.core.asking import agree
from simulator.core.language import english, translate
from simulator.errors import RunError
from simulator.scenario.files.documents import parse_yaml, read_document
from simulator.store.folder import write_json
from simulator.web.tasks import JobContext


async def write_personas(
    context: JobContext, scenario: dict[str, Any], brief: str, count: int, dsl: str, logs: str
) -> dict[str, Any]:
    from simulator.jobs.aiming import aim_at_app
    from simulator.jobs.write_personas import PersonaRequest, write_persona_file
    from simulator.web.setup.persona_rows import row_of
    from simulator.web.setup.uploads import aimed_population

    context.start_practice(scenario)
    if dsl and (aiming := await aim_at_app(Path(dsl), None)):
        # Every route needs a persona.
        count = max(count, len(aiming.aims.aims))
    with TemporaryDirectory() as scratch:
        out, settings = Path(scratch, "personas.json"), Path(scratch, "scenario.json")
        write_json(settings, scenario)
        dsl_file, log_file = (Path(path) if path else None for path in (dsl, logs))
        request = PersonaRequest(brief, count, out, settings, dsl=dsl_file, from_logs=log_file)
        # The dialog has said what goes to the model.
        written = await write_persona_file(request, lambda *_: None, ask=agree)
        if not written.personas:
            raise RunError(english("The model wrote no persona.") + " " + written.shortfall)
        personas = read_document(out)
    keys = parse_yaml(written.scenario_keys, "scenario") or {}
    inputs = {name: text for name, text in keys.get("target", {}).get("inputs", {}).items() if "{{" in text}
    return {
        "personas": list(map(row_of, personas)),
        "inputs": inputs,
        "population": aimed_population(personas, [text.strip("{ }") for text in inputs.values()]),
        "notes": [translate(written.shortfall)] if written.personas < written.wanted else [],
    }
