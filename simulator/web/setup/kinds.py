"""A guess at what a dropped table holds. The user confirms it, since one table can be read in three ways."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from simulator.errors import InputError
from simulator.scenario.confinement import confined
from simulator.scenario.files.personas import read_personas
from simulator.scenario.files.questions import read_questions
from simulator.store.chat_logs import read_logs

_TABLES = (".csv", ".tsv", ".xlsx")
# The first that holds is the guess.
_SIGNS: list[tuple[str, Callable[[Path], bool]]] = [
    ("personas", lambda file: any(one.description or one.goal or one.script for one in read_personas(file))),
    ("logs", lambda file: any(len(one.turns) > 1 for one in read_logs(file).conversations)),
    ("questions", lambda file: bool(read_questions(file))),
    ("logs", lambda file: bool(read_logs(file).conversations)),
]


def guess_kind(name: str, content: bytes) -> str | None:
    with TemporaryDirectory() as scratch, confined(None, {}):
        (file := Path(scratch, name)).write_bytes(content)
        for kind, holds in _SIGNS:
            with suppress(InputError):
                if holds(file):
                    return kind
    # The user can say which of its columns is which.
    return "personas" if name.endswith(_TABLES) else None
