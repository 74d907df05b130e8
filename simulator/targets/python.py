"""A target that the user wrote in Python, held to the same deadline as the built-in ones."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from simulator.core.network import raise_if_local
from simulator.errors import BotError
from simulator.protocols import Attachment, Person, Reply, Session, Target


@dataclass(frozen=True)
class PythonTarget:
    target: Target
    timeout: float

    def open(self, person: Person, user: str) -> "_Session":
        return _Session(self.target.open(person, user), self.timeout)


@dataclass(frozen=True)
class _Session:
    session: Session
    timeout: float

    async def send(self, message: str, reply: Reply, **attached: Sequence[Attachment]) -> None:
        try:
            async with asyncio.timeout(self.timeout):
                await self.session.send(message, reply, **attached)
        except TimeoutError:
            raise BotError(f"No whole reply in {self.timeout:g} s.", "timeout") from None
        except ConnectionError as error:
            raise_if_local(error)
            raise BotError(str(error) or type(error).__name__, "connection_error") from None
