"""What the built-in targets share: a client, and a preflight that calls no model."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Self

import aiohttp
import msgspec
from yarl import URL

from simulator.core.language import about, english
from simulator.errors import BotError, InputError, RunError
from simulator.plan.variants import Variants
from simulator.protocols import Person, Session
from simulator.scenario.attachments import Attachments
from simulator.scenario.model import Scenario, TargetSettings
from simulator.targets.facts import TargetFacts
from simulator.targets.wire.background import BackgroundPosts
from simulator.targets.wire.client import BotClient, describe, error_body_text

# Generous, since stock Dify queues even these requests when it is busy.
_PREFLIGHT_TIMEOUT = 30.0
_BACKGROUND_TIMEOUT = 2.0

encode_json = msgspec.json.Encoder().encode


class WebTarget(ABC):
    """Use it as an async context manager. `key` is where its settings stand in the scenario."""

    def __init__(
        self, settings: TargetSettings, key: str = "target", files: Attachments | None = None
    ) -> None:
        self.settings, self.key, self.attachments = settings, key, files or Attachments()
        if settings.api_key and URL(settings.url or "").user:
            raise InputError(
                about(f"{key}.url", english("a user name and `api_key` need the same header. Remove one."))
            )
        self.client = BotClient(settings)
        self.facts = TargetFacts()
        self.preflight_timeout = min(max(settings.timeout, 5.0), _PREFLIGHT_TIMEOUT)
        self._background = BackgroundPosts()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            await self._background.close()
        finally:
            await self.client.close()

    @abstractmethod
    def open(self, person: Person, user: str) -> Session: ...

    @abstractmethod
    async def preflight(self) -> TargetFacts | None:
        """Raises if the run could not work; returns what only this kind of target can know."""

    def problems(self, scenario: Scenario, everyone: Variants) -> Iterable[str]:
        """After `examine`: where the scenario does not fit this bot."""
        return ()

    def warnings(self, scenario: Scenario) -> Iterable[str]:
        return ()

    async def examine(self, scenario: Scenario) -> TargetFacts:
        """The preflight's facts, with what its requests showed of the path to the bot."""
        self.use(facts := await self.preflight() or TargetFacts())
        proxy, idle_limit = self.client.proxy_seen, self.client.idle_limit
        return replace(facts, warnings=tuple(self.warnings(scenario)), proxy=proxy, idle_limit=idle_limit)

    def use(self, facts: TargetFacts) -> None:
        """A worker calls this before its first conversation."""
        self.facts = facts
        self.client.use(facts)

    def post_in_background(self, url: URL, body: bytes) -> None:
        """Posts in the background, for a request whose answer does not matter."""
        self._background.add(partial(self.client.ask, "POST", url, body, _BACKGROUND_TIMEOUT))

    async def probe(self, url: URL, body: bytes | None = None) -> tuple[int, bytes]:
        """A preflight request. No answer, or a redirect, ends the run."""
        try:
            status, answer, location = await self.client.ask(
                "POST" if body else "GET", url, body, self.preflight_timeout
            )
        except (aiohttp.ClientError, OSError, BotError) as error:
            raise self.unreachable(error) from None
        if 300 <= status < 400:
            raise RunError(
                about(
                    f"{self.key}.url",
                    english(
                        "{shown_url} redirects (HTTP {status}) to {location}. A redirect is "
                        "never followed, as the key would go along. Give the final address.",
                        shown_url=self.shown_url,
                        status=status,
                        location=location or "elsewhere",
                    ),
                )
            )
        return status, answer

    def unreachable(self, error: Exception) -> RunError:
        why = (
            english("no answer in {preflight_timeout:g} s", preflight_timeout=self.preflight_timeout)
            if isinstance(error, TimeoutError)
            else describe(error)
        )
        fix = self.client.advice(error, self.key)
        return RunError(
            about(
                f"{self.key}.url",
                english(
                    "cannot reach {shown_url} ({why}). {fix}", shown_url=self.shown_url, why=why, fix=fix
                ),
            )
        )

    # The server's words come last and whole: the message is cut only after keys are masked in it.

    def key_refused(self, status: int, body: bytes, fix: str) -> RunError:
        return RunError(
            about(
                f"{self.key}.api_key",
                english(
                    "the bot refused the key. {fix} (HTTP {status}: {body})",
                    fix=fix,
                    status=status,
                    body=error_body_text(body),
                ),
            )
        )

    def wrong_address(self, status: int, body: bytes, api: str) -> RunError:
        if status >= 500 or status == 429:
            problem = english("{url} is not ready. Read the server's log.", url=self.shown_url)
        else:
            problem = english(
                "{url} does not answer like {api}. Give the API's base URL, which usually ends in /v1.",
                url=self.shown_url,
                api=api,
            )
        return RunError(about(f"{self.key}.url", problem + f" (HTTP {status}: {error_body_text(body)})"))

    @property
    def shown_url(self) -> str:
        return self.client.url.with_user(None).with_query(None).human_repr()


def as_messages(exchanges: Iterable[tuple[str, str]]) -> list[dict[str, str]]:
    return [
        {"role": role, "content": text}
        for exchange in exchanges
        for role, text in zip(("user", "assistant"), exchange, strict=True)
    ]
