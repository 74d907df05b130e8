"""Dify's chat apps (`dify`) and workflow apps (`dify-workflow`)."""

import asyncio
import re
from collections.abc import Awaitable, Iterator, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from simulator.core.language import about, english, english_template
from simulator.core.records import Tag
from simulator.core.trace_ids import TRACE_TAG, new_trace_id, trace_headers
from simulator.errors import BotError, InputError, QuotaSpent, RunError, bad_input
from simulator.plan.variants import Variants
from simulator.protocols import Attachment, Person, Reply, Transcript, Uploads
from simulator.protocols.form import FormAnswer
from simulator.scenario.model import Scenario, TargetSettings
from simulator.scenario.questions import NEED_TWO_TURNS
from simulator.scenario.template import fill_structure
from simulator.targets.base import WebTarget, as_messages, encode_json
from simulator.targets.dify.app import FILE_KINDS, TEXT_KINDS, App, FileRules, FormField, read_app
from simulator.targets.dify.chat_reader import ChatReader
from simulator.targets.dify.checks import AppChecks
from simulator.targets.dify.events import DifyReader
from simulator.targets.dify.files import Uploader
from simulator.targets.dify.forms import Pause
from simulator.targets.dify.inputs import fill_from_inputs, input_value
from simulator.targets.dify.resuming import (
    ResumedChatReader,
    ResumedReader,
    ResumedWorkflowReader,
    Resumer,
    files_by_input,
)
from simulator.targets.dify.variables import Variables
from simulator.targets.dify.versions import check_version, run_url
from simulator.targets.dify.workflow_reader import WorkflowReader
from simulator.targets.facts import TargetFacts

# Each new user leaves a record in Dify, so every preflight is the same one.
_PREFLIGHT_USER = "doppelsim-preflight"
_NO_SUCH_TASK = "00000000-0000-4000-8000-000000000000"
_SHORTEST_SAFE_THINK_TIME = 1.0
# The plan's runs, or its credits for Dify's own models. A model's limit has the first code too.
_SPENT_QUOTA = re.compile(r"\brate_limit_error: [^.:]*execution quota|\bprovider_quota_exceeded: ")
_ON_BARE_GUNICORN = {
    "auto": english_template(
        "`{key}.connections: auto` means `per_request` here: each request opens its own connection. "
        "This Dify runs on gunicorn with no nginx in front, where a reused connection skips the "
        "queue."
    ),
    "shared": english_template(
        "This Dify runs on gunicorn with no nginx in front, where a reused connection skips the "
        "queue. `{key}.connections: shared` may distort the timings; `per_request` does not."
    ),
}


class DifyTarget(WebTarget):
    def __init__(self, settings: TargetSettings, *rest: Any) -> None:
        super().__init__(settings, *rest)
        self._is_workflow = settings.type == "dify-workflow"
        self._url = run_url(self, settings.workflow_id)
        self._response_mode = "streaming" if settings.stream else "blocking"
        self.variables = Variables(self.client)
        self._resumer = Resumer(self.client)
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

    def open(self, person: Person, user: str) -> "ChatSession | WorkflowSession":
        inputs = {}
        for name, template in self.settings.inputs.items():
            value = input_value(person, template, kind := self._kinds.get(name), self.attachments)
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
        request = self.client.send(self._url, encode_json(body), reader, headers=headers)
        await self._see_through(request, reader, body["user"])

    async def submit(self, pause: Pause, body: dict[str, Any], reader: ResumedReader) -> None:
        try:
            await self._see_through(self._resumer.submit(pause, body, reader), reader, body["user"])
        finally:
            if not self.settings.stream:
                # What follows a form comes only as a stream. Its nodes would be just a part of the path.
                reply = reader.reply
                reply.streamed, reply.nodes = False, []
                reply.tags = [tag for tag in reply.tags if tag.name != "branch"]

    async def _see_through(self, request: Awaitable[None], reader: DifyReader, user: str) -> None:
        try:
            await request
        except (BotError, asyncio.CancelledError) as failure:
            if _SPENT_QUOTA.search(str(failure)):
                raise QuotaSpent(
                    english(
                        "Dify says that this workspace's quota is spent. Upgrade the plan, or wait until the "
                        "quota is renewed. Then resume the run. ({error})",
                        error=failure,
                    )
                ) from None
            # Hanging up does not stop the model.
            hung_up = not isinstance(failure, BotError) or failure.cause == "timeout"
            if hung_up and reader.task_id:
                self.post_in_background(
                    self.client.endpoint(self._stop_path(reader.task_id)), encode_json({"user": user})
                )
            raise

    async def preflight(self) -> TargetFacts:
        app = await read_app(self)
        await self._check_mode(app)
        await check_version(self, app, _PREFLIGHT_USER)
        if self._is_workflow:
            self._check_turn_inputs(app)
        return TargetFacts(
            app=app,
            greeting=None if self._is_workflow else app.opening_statement or None,
            bare_gunicorn=self.client.server.startswith("gunicorn") and not self.client.proxy_seen,
        )

    def problems(self, scenario: Scenario, everyone: Variants) -> Iterator[str]:
        checks = AppChecks(self.key, self.settings, self.app, everyone, self.attachments)
        return checks.problems(scenario.stop.max_turns)

    def warnings(self, scenario: Scenario) -> Iterator[str]:
        shortest = getattr(scenario.load.think_time, "min", scenario.load.typical_think_time)
        only_questions = scenario.questions and not (scenario.personas or scenario.replay)
        goes_on = not only_questions or any(form in NEED_TWO_TURNS for form in scenario.ask.forms)
        has_history = not self._is_workflow and goes_on and scenario.stop.max_turns > 1
        if has_history and shortest < _SHORTEST_SAFE_THINK_TIME:
            yield english(
                "`load.think_time` is under 1 s. Dify sorts its history by whole seconds, so its "
                "model may see these messages doubled or out of order."
            )
        if self._is_workflow and self.app.form and not self.app.field(self.settings.query_input):
            yield english(
                "The workflow has no text input, so it gets only `inputs`, and no persona's message."
            )
        if self.facts.bare_gunicorn and (text := _ON_BARE_GUNICORN.get(self.settings.connections)):
            yield text.format(key=self.key)

    async def identify(self) -> App:
        """The app of a key whose kind is not known yet. Call it on a target of `type: dify`."""
        app = await read_app(self)
        if not app.mode and await self._is_wrong_kind(app):
            app.mode = "workflow"
        return app

    async def _is_wrong_kind(self, app: App) -> bool:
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
        if await self._is_wrong_kind(app):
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
                raise bad_input(
                    "{key}.{setting}: the workflow has no input `{name}`. Name one of: {names}.",
                    key=self.key,
                    setting=key,
                    name=name,
                    names=", ".join(names),
                )

    def _stop_path(self, task_id: str) -> str:
        task = quote(task_id, safe="", errors="replace")
        return f"workflows/tasks/{task}/stop" if self._is_workflow else f"chat-messages/{task}/stop"


class _Session:
    # There is one for each live conversation, so it is kept small.
    __slots__ = ("_file_inputs", "_inputs", "_pause", "_target", "_uploader", "_user")

    def __init__(self, target: DifyTarget, inputs: dict[str, Any], user: str) -> None:
        self._target, self._inputs, self._user = target, inputs, user
        self._uploader = Uploader(target.client, user)
        self._pause: Pause | None = None
        # The inputs that take files, as they are before their upload. Empty once a message has had a reply.
        self._file_inputs = [
            (field, inputs[field.variable]) for field in target.file_fields if field.variable in inputs
        ]

    async def upload(self, files: Sequence[Attachment], uploads: Uploads) -> None:
        wanted: list[tuple[Attachment, FileRules]] = []
        for field, value in self._file_inputs:
            for file in value if isinstance(value, list) else [value]:
                if isinstance(file, Attachment):
                    wanted.append((file, field))
                    filled = {"input": field.variable, "name": file.name}
                    uploads.tags.append(Tag(name="file_input", value=encode_json(filled).decode()))
        if self._pause:
            shown = self._pause.shown
            for name, value in files_by_input(shown.form, files).items():
                wanted += [
                    (file, shown.file_rules[name]) for file in (value if isinstance(value, list) else [value])
                ]
        else:
            wanted += [(file, self._target.app.file_upload) for file in files]
        await self._uploader.upload(wanted, uploads)
        for field, value in self._file_inputs:
            self._inputs[field.variable] = self._described(value, field)

    async def _submit(self, answer: FormAnswer, files: Sequence[Attachment], reader: ResumedReader) -> None:
        assert self._pause, "the last reply had a form"
        shown = self._pause.shown
        # Dify wants every input, even one that has a default.
        inputs: dict[str, Any] = {item.name: item.default for item in shown.form.inputs} | answer.inputs
        for name, value in files_by_input(shown.form, files).items():
            inputs[name] = self._described(value, shown.file_rules[name])
        body = {"inputs": inputs, "action": answer.action, "user": self._user}
        await self._target.submit(self._pause, body, reader)
        self._pause = reader.pause

    def _described(self, value: Any, rules: FileRules) -> Any:
        if isinstance(value, list | tuple):
            return [self._described(item, rules) for item in value]
        return self._uploader.described(value, rules) if isinstance(value, Attachment) else value


class ChatSession(_Session):
    __slots__ = ("_conversation_id", "_ran_nodes")

    def __init__(self, target: DifyTarget, inputs: dict[str, Any], user: str) -> None:
        super().__init__(target, inputs, user)
        self._conversation_id: str | None = None
        self._ran_nodes = False

    async def send(self, message: str, reply: Reply, files: Sequence[Attachment] = ()) -> None:
        body = {
            # 1.x wants the inputs again on every turn.
            "inputs": self._inputs,
            "query": message,
            "user": self._user,
            "conversation_id": self._conversation_id or "",
            # Naming costs a model call that is in no bill, and can hold the stream open.
            "auto_generate_name": False,
        }
        if version := self._target.settings.workflow_id:
            body["workflow_id"] = version
        if files:
            body["files"] = self._described(files, self._target.app.file_upload)
        reader = ChatReader(reply, self._conversation_id, self._uploader.sent)
        reader.thoughts_are_reasoning = self._target.app.mode == "agent"
        await self._target.post(body, reader)
        self._conversation_id = self._conversation_id or reply.remote_id
        self._file_inputs, self._ran_nodes, self._pause = [], bool(reply.nodes), reader.pause

    async def answer(self, answer: FormAnswer, reply: Reply, files: Sequence[Attachment]) -> None:
        await self._submit(
            answer, files, ResumedChatReader(reply, self._conversation_id, self._uploader.sent)
        )

    @property
    def has_closing_tags(self) -> bool:
        """Only a chatflow has conversation variables. An older server names no mode, but reports nodes."""
        mode = self._target.app.mode
        is_chatflow = mode == "advanced-chat" if mode else self._ran_nodes
        return is_chatflow and bool(self._conversation_id) and self._target.variables.may_exist

    async def closing_tags(self) -> list[Tag]:
        return await self._target.variables.read(self._conversation_id or "", self._user)


class WorkflowSession(_Session):
    _history: tuple[tuple[str, str], ...] = ()

    async def send(self, message: str, reply: Reply) -> None:
        settings = self._target.settings
        inputs = self._inputs | {settings.query_input: message}
        if settings.history_input:
            inputs[settings.history_input] = encode_json(as_messages(self._history)).decode()
        reader = WorkflowReader(reply, settings.answer_output, self._uploader.sent)
        await self._target.post({"inputs": inputs, "user": self._user}, reader)
        self._history += ((message, reply.text),)
        self._file_inputs, self._pause = [], reader.pause

    async def answer(self, answer: FormAnswer, reply: Reply, files: Sequence[Attachment]) -> None:
        reader = ResumedWorkflowReader(reply, self._target.settings.answer_output, self._uploader.sent)
        await self._submit(answer, files, reader)
        # The run's answer takes the place of its form.
        self._history = (*self._history[:-1], (self._history[-1][0], reply.text))
