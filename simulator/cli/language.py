"""Decides the language of a command before it does anything, so that its errors are in that language too."""

import json
import os
from contextlib import suppress
from pathlib import Path

from simulator.core.language import VARIABLE, language_named, set_language
from simulator.errors import InputError, bad_input


def choose_language(
    flag: str | None,
    *,
    scenario: Path | None = None,
    run: Path | None = None,
    changes: list[str] | None = None,
) -> None:
    """--lang, then DOPPELSIM_LANG, then the `language` of the scenario file or of the run."""
    set_language(None)
    for source, value in (("--lang", flag), (VARIABLE, os.environ.get(VARIABLE) or None)):
        if value is None:
            continue
        if not language_named(value):
            raise bad_input("{source} {value}: choose en or ja.", source=source, value=value[:40])
        set_language(language_named(value))
        return
    set_language(language_named(_written_language(scenario, run, changes or [])))


def _written_language(scenario: Path | None, run: Path | None, changes: list[str]) -> object:
    for key, _, value in (change.partition("=") for change in reversed(changes)):
        if key.strip() == "language":
            return value.strip(" \"'")
    # The job reports a file that cannot be read.
    with suppress(InputError, OSError, ValueError, LookupError, TypeError, RecursionError):
        if run:
            return json.loads((run / "run.json").read_bytes())["scenario"]["language"]
        # A pipe can be read only once.
        if scenario and scenario.is_file():
            from simulator.scenario.files.documents import read_document

            return read_document(scenario)["language"]
    return None
