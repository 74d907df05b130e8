"""A target that the user wrote in Python, held to the same deadline as the built-in ones."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from simulator.core.language import english
from simulator.core.net.settings import raise_if_local
from simulator.core.plain import plain_amount, plain_count, plain_tag, plain_text
from simulator.core.records import Node
from simulator.core.timing.eventloop import cancel_at_next_wait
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
            raise BotError(
                english("No whole reply in {timeout:g} s.", timeout=self.timeout), "timeout"
            ) from None
        except ConnectionError as error:
            raise_if_local(error)
            raise BotError(str(error) or type(error).__name__, "connection_error") from None
        except asyncio.CancelledError:
            if reply.completed_at is None:
                raise
            cancel_at_next_wait()
        except BotError as error:
            error.retry_after = plain_amount(error.retry_after)
            raise
        finally:
            _make_plain(reply)


def _make_plain(reply: Reply) -> None:
    """The user's code may have set any value, and one that a table cannot hold would cost the whole run."""
    for name in ("http_status", "prompt_tokens", "completion_tokens", "total_tokens"):
        setattr(reply, name, plain_count(getattr(reply, name)))
    for name in ("message_id", "remote_id", "currency"):
        setattr(reply, name, plain_text(getattr(reply, name)))
    reply.cost = plain_amount(reply.cost)
    reply.nodes = [
        Node(
            plain_text(node.node_id),
            plain_text(node.title),
            plain_text(node.type),
            plain_text(node.status),
            plain_amount(node.elapsed_ms),
        )
        for node in reply.nodes
    ]
    reply.tags = list(map(plain_tag, reply.tags))
    for file in reply.files:
        file.name, file.type, file.url = map(plain_text, (file.name, file.type, file.url))
        file.bytes = plain_count(file.bytes)
