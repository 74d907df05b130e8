"""What the preflight finds out about a target."""

from dataclasses import dataclass

from simulator.targets.dify.app import App


@dataclass(frozen=True)
class TargetFacts:
    """Every worker gets these, so they must pickle, and hold no key."""

    # The bot's opening statement.
    greeting: str | None = None
    # What a Dify app says of itself: its form, its upload settings and its starter questions.
    app: App | None = None
    # A short description of the proxy in the path, if there is one.
    proxy: str | None = None
    # The server is Dify with nothing in front of gunicorn, where a reused connection skips the queue.
    bare_gunicorn: bool = False
    # The seconds for which the server says that it keeps an idle connection.
    idle_limit: float | None = None
