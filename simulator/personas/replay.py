"""The user side of earlier conversations, as scripted personas."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from simulator.scenario.files.logs.model import LoggedTurn
from simulator.scenario.log_columns import USUAL_NAMES, LogColumnNames
from simulator.scenario.model import PersonaSpec
from simulator.scenario.validation import validate
from simulator.store.chat_logs import read_logs

_UNNAMED = "replay"


def read_replay(
    path: Path,
    encoding: str | None = None,
    warn: Callable[[str], object] | None = None,
    names: LogColumnNames = USUAL_NAMES,
) -> list[PersonaSpec]:
    """One persona for each conversation."""
    logs = read_logs(path, encoding, names)
    if warn:
        for warning in logs.warnings:
            warn(warning)
    return [
        validate(
            PersonaSpec,
            {"name": persona or _UNNAMED, "attributes": attributes, "script": list(map(_step, turns))},
            where,
        )
        for where, turns, persona, attributes in logs.conversations
    ]


def _step(turn: LoggedTurn) -> str | dict[str, Any]:
    if turn.form:
        return {"form": turn.form, "files": list(turn.files)}
    if not (turn.files or turn.expected):
        return turn.text
    step = {"say": turn.text.strip() and turn.text, "files": list(turn.files), "answer": turn.expected}
    return {key: value for key, value in step.items() if value}
