"""Dify's chat apps (`dify`) and workflow apps (`dify-workflow`)."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from simulator.errors import BotError, InputError, RunError
from simulator.protocols import Person, Reply
from simulator.scenario.model import TargetSettings
from simulator.scenario.template import fill_structure
from simulator.targets.base import WebTarget, as_messages, encode_json
from simulator.targets.dify_app import App, input_problems, read_app
from simulator.targets.dify_events import ChatReader, DifyReader, WorkflowReader
from simulator.targets.facts import TargetFacts

# Each new user leaves a record in Dify, so every preflight is the same one.
_PREFLIGHT_USER = "doppelsim-preflight"
_NO_SUCH_TASK = "00000000-0000-4000-8000-000000000000"


class DifyTarget(WebTarget):
    def __init__(self, settings: TargetSettings, key: str = "target") -> None:
        super().__init__(settings, key)
        self._is_workflow = settings.type == "dify-workflow"
        self._url = self.client.endpoint("workflows/run" if self._is_workflow else "chat-messages")
        self._response_mode = "streaming" if settings.stream else "blocking"

    def open(self, person: Person, user: str) -> "_ChatSession | _WorkflowSession":
        return (_WorkflowSession if self._is_workflow else _ChatSession)(self, self._inputs(person), user)

    async def post(self, body: dict[str, Any], reader: DifyReader) -> None:
        body["response_mode"] = self._response_mode
        try:
            await self.client.send(self._url, encode_json(body), reader)
        except (BotError, asyncio.CancelledError) as failure:
            # Hanging up does not stop the model.
            hung_up = not isinstance(failure, BotError) or failure.cause == "timeout"
            if hung_up and reader.task_id:
                self.post_in_background(
                    self.client.endpoint(self._stop_path(reader.task_id)), encode_json({"user": body["user"]})
                )
            raise

    async def preflight(self, people: Sequence[Person]) -> TargetFacts:
        app = await read_app(self)
        await self._check_mode(app)
        own = self._turn_inputs(app)
        for person in people:
            for problem in input_problems(app, self._inputs(person), own):
                raise InputError(f"{self.key}.inputs.{problem}")
        return TargetFacts(
            greeting=None if self._is_workflow else app.opening_statement or None,
            bare_gunicorn=self.client.server.startswith("gunicorn") and not self.client.proxy_seen,
        )

    async def is_wrong_kind(self, app: App) -> bool:
        if app.mode:
            return app.mode != "workflow" if self._is_workflow else app.mode in ("workflow", "completion")
        # Older versions name no mode, but refuse the other kind's routes before doing anything.
        with suppress(RunError):
            if self._is_workflow:
                url = self.client.endpoint(self._stop_path(_NO_SUCH_TASK))
                return (
                    b"not_workflow_app" in (await self.probe(url, encode_json({"user": _PREFLIGHT_USER})))[1]
                )
            url = self.client.endpoint("conversations").update_query(user=_PREFLIGHT_USER, limit=1)
            return b"not_chat_app" in (await self.probe(url))[1]
        return False

    async def _check_mode(self, app: App) -> None:
        if app.mode == "completion":
            raise InputError(
                f"{self.key}.api_key: belongs to a completion app. Use a chat or workflow app's key."
            )
        if await self.is_wrong_kind(app):
            kind, fix = ("chat", "dify") if self._is_workflow else ("workflow", "dify-workflow")
            raise InputError(f"{self.key}.type: the key belongs to a {kind} app. Set `type: {fix}`.")
        if app.mode in ("agent-chat", "agent") and not self.settings.stream:
            raise InputError(f"{self.key}.stream: agent apps have no blocking mode. Set `stream: true`.")

    def _turn_inputs(self, app: App) -> tuple[str, ...]:
        """The inputs that each turn of a workflow fills. Dify would silently drop ones that it lacks."""
        if not self._is_workflow:
            return ()
        names = [field.variable for field in app.form]
        used = {"query_input": self.settings.query_input, "history_input": self.settings.history_input}
        for key, name in used.items():
            if name and names and name not in names:
                raise InputError(
                    f"{self.key}.{key}: the workflow has no input `{name}`. Name one of: {', '.join(names)}."
                )
        return tuple(name for name in used.values() if name)

    def _inputs(self, person: Person) -> dict[str, Any]:
        return fill_structure(self.settings.inputs, person.values) if self.settings.inputs else {}

    def _stop_path(self, task_id: str) -> str:
        task = quote(task_id, safe="", errors="replace")
        return f"workflows/tasks/{task}/stop" if self._is_workflow else f"chat-messages/{task}/stop"


class _ChatSession:
    def __init__(self, target: DifyTarget, inputs: dict[str, Any], user: str) -> None:
        self._target, self._inputs, self._user = target, inputs, user
        self._conversation_id: str | None = None

    async def send(self, message: str, reply: Reply) -> None:
        body = {
            # 1.x wants the inputs again on every turn.
            "inputs": self._inputs,
            "query": message,
            "user": self._user,
            "conversation_id": self._conversation_id or "",
            # Naming costs a model call that is in no bill, and can hold the stream open.
            "auto_generate_name": False,
        }
        await self._target.post(body, ChatReader(reply, self._conversation_id))
        self._conversation_id = self._conversation_id or reply.remote_id


class _WorkflowSession:
    def __init__(self, target: DifyTarget, inputs: dict[str, Any], user: str) -> None:
        self._target, self._inputs, self._user = target, inputs, user
        self._history: list[tuple[str, str]] = []

    async def send(self, message: str, reply: Reply) -> None:
        settings = self._target.settings
        inputs = self._inputs | {settings.query_input: message}
        if settings.history_input:
            inputs[settings.history_input] = encode_json(as_messages(self._history)).decode()
        await self._target.post(
            {"inputs": inputs, "user": self._user}, WorkflowReader(reply, settings.answer_output)
        )
        self._history.append((message, reply.text))
