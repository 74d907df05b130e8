"""What a model writes before a run is kept in a file beside the scenario, so that it is paid for once."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import msgspec

from simulator.core.money.budget import Budget
from simulator.errors import BudgetSpent, ModelError, RunError, bad_input
from simulator.runner.setup import Setup
from simulator.scenario.files.documents import read_document
from simulator.scenario.secrets import Secrets
from simulator.store.folder import write_json

if TYPE_CHECKING:
    from simulator.llm.structured import StructuredModel

Kept = TypeVar("Kept")
_AT_ONCE = 8


def read_kept(file: Path | None, shape: type[Kept]) -> Kept | None:
    try:
        return msgspec.convert(read_document(file), shape, str_keys=True) if file and file.exists() else None
    except msgspec.ValidationError as error:
        raise bad_input(
            "{file} is damaged ({error}). Correct it, or delete it.", file=file, error=error
        ) from None


def keep_if_possible(file: Path | None, written: object) -> None:
    """A folder that cannot be written costs only the same calls next time."""
    with suppress(OSError, RunError):
        if file:
            write_json(file, written)


def budget_left(setup: Setup, share: float = 1.0) -> Budget:
    return Budget(setup.scenario.budget, setup.planning_spent, share)


@asynccontextmanager
async def planning_model(setup: Setup, budget: Budget) -> AsyncIterator[tuple["StructuredModel", int]]:
    """The scenario's `llm`, even if it plays no persona, and how many calls to make at once."""
    # The openai package takes most of a second to import.
    from simulator.llm.client import ChatModel
    from simulator.llm.structured import StructuredModel

    assert setup.scenario.llm
    secrets = Secrets(setup.source)
    llm = setup.llm or secrets.resolve_llm(setup.scenario.llm)
    async with ChatModel(llm, budget, setup.redactor if setup.llm else secrets.redactor) as chat:
        yield StructuredModel(chat, setup.redactor.prose), llm.concurrency or _AT_ONCE


async def in_batches(
    items: list[Kept], size: int, at_once: int, call: Callable[[list[Kept]], Awaitable[None]]
) -> None:
    """Stops at a failure. A model that fails here will fail in the run too, which explains it."""
    batches = (items[start : start + size] for start in range(0, len(items), size))

    async def work() -> None:
        with suppress(ModelError, RunError, BudgetSpent):
            for batch in batches:
                await call(batch)

    await asyncio.gather(*(work() for _ in range(at_once)))
