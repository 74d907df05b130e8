"""Dify's chat apps (`dify`) and workflow apps (`dify-workflow`)."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from simulator.core.language import about, english
from simulator.core.trace_ids import TRACE_TAG, new_trace_id, trace_headers
from simulator.errors import BotError, InputError, RunError
from simulator.protocols import Person, Transcript
from simulator.scenario.attachments import Attachments
from simulator.scenario.model import TargetSettings
from simulator.scenario.template import fill_structure
from simulator.targets.base import WebTarget, encode_json
from simulator.targets.dify.app import FILE_KINDS, TEXT_KINDS, App, FormField, read_app
from simulator.targets.dify.events import DifyReader
from simulator.targets.dify.inputs import fill_from_inputs, input_value
from simulator.targets.dify.sessions import ChatSession, WorkflowSession
from simulator.targets.dify.variables import Variables
from simulator.targets.facts import TargetFacts

# Each new user leaves a record in Dify, so every preflight is the same one.
_PREFLIGHT_USER = "doppelsim-preflight"
_NO_SUCH_TASK = "00000000-0000-4000-8000-000000000000"


class DifyTarget(WebTarget):
    def __init__(
        self, settings: TargetSettings, key: str = "target", attachments: Attachments | None = None
    ) -> None:
        super().__init__(settings, key)
        self._is_workflow = settings.type == "dify-workflow"
        self._url = self.client.endpoint("workflows/run" if self._is_workflow else "chat-messages")
        self._response_mode = "streaming" if settings.stream else "blocking"
        self._attachments = attachments or Attachments()
        self.variables = Variables(self.client)
        self.app = App()
        self.file_fields: list[FormField] = []
        self._kinds: dict[str, str] = {}

    def use(self, facts: TargetFacts) -> None:
        super().use(facts)
        self.app = facts.app or App()
        self.file_fields = [field for field in self.app.form if field.kind in FILE_KINDS]
        self._kinds = {field.variable: field.kind for field in self.app.form}

    def new_transcript(self, person: Person) -> Transcript:
        """What Dify's own page shows this person before the first message."""
        if self._is_workflow:
            query = self.app.field(self.settings.query_input)
            return Transcript(longest_message=query.limit if query and query.kind in TEXT_KINDS else None)
        texts = [self.facts.greeting or "", *self.app.suggested_questions]
        if any("{{" in text for text in texts):
            inputs = fill_structure(self.settings.inputs, person.values)
            texts = [fill_from_inputs(text, inputs, self.app) for text in texts]
        return Transcript(texts[0] or None, starters=[text for text in texts[1:] if text.strip()])

    def open(self, person: Person, user: str) -> ChatSession | WorkflowSession:
        inputs = {}
        for name, template in self.settings.inputs.items():
            value = input_value(person, template, kind := self._kinds.get(name), self._attachments)
            # Dify refuses a blank for a select, even for an optional one.
            if (value is not None or kind not in FILE_KINDS) and (kind, value) != ("select", ""):
                inputs[name] = value
        return (WorkflowSession if self._is_workflow else ChatSession)(self, inputs, user)

    async def post(self, body: dict[str, Any], reader: DifyReader) -> None:
        body["response_mode"] = self._response_mode
        headers = None
        if self.settings.trace_ids:
            headers = trace_headers(trace_id := new_trace_id())
            reader.reply.add_tag(TRACE_TAG, trace_id)
        try:
            await self.client.send(self._url, encode_json(body), reader, headers=headers)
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
        if self._is_workflow:
            self._check_turn_inputs(app)
        return TargetFacts(
            app=app,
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
                about(
                    f"{self.key}.api_key",
                    english("belongs to a completion app. Use a chat or workflow app's key."),
                )
            )
        if await self.is_wrong_kind(app):
            kind, fix = ("chat", "dify") if self._is_workflow else ("workflow", "dify-workflow")
            raise InputError(
                about(
                    f"{self.key}.type",
                    english("the key belongs to a {kind} app. Set `type: {fix}`.", kind=kind, fix=fix),
                )
            )
        if app.mode in ("agent-chat", "agent") and not self.settings.stream:
            raise InputError(
                about(f"{self.key}.stream", english("agent apps have no blocking mode. Set `stream: true`."))
            )

    def _check_turn_inputs(self, app: App) -> None:
        """The inputs that each turn of a workflow fills. Dify would silently drop ones that it lacks."""
        names = [field.variable for field in app.form]
        used = {"query_input": self.settings.query_input, "history_input": self.settings.history_input}
        takes_text = any(field.kind in TEXT_KINDS for field in app.form)
        if not takes_text and "query_input" not in self.settings.model_fields_set:
            # Such as a workflow that only reads a file.
            del used["query_input"]
        for key, name in used.items():
            if name and names and name not in names:
                raise InputError(
                    english(
                        "{key}.{key2}: the workflow has no input `{name}`. Name one of: {names}.",
                        key=self.key,
                        key2=key,
                        name=name,
                        names=", ".join(names),
                    )
                )

    def _stop_path(self, task_id: str) -> str:
        task = quote(task_id, safe="", errors="replace")
        return f"workflows/tasks/{task}/stop" if self._is_workflow else f"chat-messages/{task}/stop"
