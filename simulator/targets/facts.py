"""What the preflight finds out about a target."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class TargetFacts:
    """Every worker gets these, so they must pickle, and hold no key."""

    # The bot's opening statement.
    greeting: str | None = None
    # What the bot says of itself, in its kind's own form. For Dify it is an `App`.
    app: Any = None
    # What is allowed, but probably not meant.
    warnings: tuple[str, ...] = ()
    # A short description of the proxy in the path, if there is one.
    proxy: str | None = None
    # The server is Dify with nothing in front of gunicorn, where a reused connection skips the queue.
    bare_gunicorn: bool = False
    # The seconds for which the server says that it keeps an idle connection.
    idle_limit: float | None = None
