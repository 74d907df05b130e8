"""doppelsim: many personas talk to a chatbot at once. Start with `run`, `arun` or `load`."""

from simulator.version import __version__

# Importing `typing` would delay the command's handling of Ctrl-C.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from simulator.api import aresume, arun, load, resume, run
    from simulator.errors import BotError, DoppelsimError, InputError, RunError
    from simulator.protocols import Attachment, Message, Person, Persona, Reply, Session, Target, Transcript
    from simulator.scenario.model import Scenario
    from simulator.store.run import Run

__all__ = [
    "Attachment",
    "BotError",
    "DoppelsimError",
    "InputError",
    "Message",
    "Person",
    "Persona",
    "Reply",
    "Run",
    "RunError",
    "Scenario",
    "Session",
    "Target",
    "Transcript",
    "__version__",
    "aresume",
    "arun",
    "load",
    "resume",
    "run",
]


def __getattr__(name: str) -> "Any":
    """Imports on first use, lightest module first, which keeps `--help` and worker start-up quick."""
    if name in __all__:
        from importlib import import_module

        for home in ("errors", "scenario.model", "protocols", "api"):
            if hasattr(module := import_module(f"simulator.{home}"), name):
                return getattr(module, name)
    raise AttributeError(f"module 'simulator' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
