"""Dify's Service API routes. As in Dify, the key selects the app."""

from collections import OrderedDict
from typing import Any, Literal, TypeVar

import msgspec
from aiohttp import web

from simulator.practice.bot import Generation, PracticeBot
from simulator.practice.dify_replies import EARLIER_WORKFLOW_ID, FLOW_MODES, WORKFLOW_ID, DifyReply, new_id
from simulator.practice.dsl import Json
from simulator.practice.history import Message, user_texts
from simulator.practice.survey import SurveyState
from simulator.practice.wire import PING, blocking_response, event_stream, json_response

REMEMBERED_CONVERSATIONS = 200_000  # above this, the least recently used is deleted
WRONG_ROUTE = "Please check if your app mode matches the right API route."


class RunRequest(msgspec.Struct):
    inputs: Json
    user: str | None = None
    response_mode: Literal["streaming", "blocking"] | None = None
    workflow_id: str | None = None


class ChatRequest(RunRequest, kw_only=True):
    query: str
    conversation_id: str | None = None

    @property
    def variables(self) -> Json:
        return {**self.inputs, "sys.query": self.query, "sys.user_id": self.user}


Payload = TypeVar("Payload", bound=RunRequest)
Chat = TypeVar("Chat", bound=ChatRequest)


class DifyApi:
    _is_one_chatflow = False  # every key selects the one app

    def __init__(self, bot: PracticeBot) -> None:
        self._bot = bot
        self._states: OrderedDict[tuple[str | None, str], Any] = OrderedDict()
        self._running: dict[str, Generation] = {}

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/v1/info", self._info),
            web.get("/v1/parameters", self._parameters),
            web.post("/v1/chat-messages", self._chat),
            web.post("/v1/chat-messages/{task_id}/stop", self._stop),
            web.post("/v1/workflows/run", self._workflow),
            web.post("/v1/workflows/{workflow_id}/run", self._workflow),
            web.post("/v1/workflows/tasks/{task_id}/stop", self._stop),
        ]

    async def _info(self, request: web.Request) -> web.Response:
        return json_response(
            {
                "name": self._bot.survey.wording.app_name,
                "description": "doppelsim's practice bot",
                "tags": [],
                "mode": app_mode(request),
                "author_name": "doppelsim",
            }
        )

    async def _parameters(self, request: web.Request) -> web.Response:
        if app_mode(request) == "workflow":
            form = [_form_field("paragraph", "query", required=True), _form_field("paragraph", "history")]
        else:
            form = [_form_field("text-input", "nickname")]
        return json_response(
            {
                "opening_statement": self._bot.survey.wording.opening_statement,
                "suggested_questions": self._bot.survey.wording.suggested_questions,
                "suggested_questions_after_answer": {"enabled": False},
                "user_input_form": form,
                "file_upload": {},
            }
        )

    async def _chat(self, request: web.Request) -> web.StreamResponse:
        mode = app_mode(request)
        if mode == "workflow":
            raise refusal(WRONG_ROUTE, "not_chat_app")
        payload = await read_chat(request, ChatRequest)
        if mode == "agent-chat" and payload.response_mode != "streaming":
            raise refusal("Agent Chat App does not support blocking mode")
        key, fault = self._join(payload)
        state, nickname = self._states.get(key, SurveyState()), str(payload.inputs.get("nickname") or "")
        # As in Dify, an accepted message moves the conversation on even if its reply then fails.
        generation, state = self._bot.answer(state, payload.query, fault, nickname)
        remember(self._states, key, state)
        reply = DifyReply(mode, generation, payload.variables, key[1], self._bot.settings.lang)
        return await self._respond(request, payload, reply)

    async def _workflow(self, request: web.Request) -> web.StreamResponse:
        if app_mode(request) != "workflow" or self._is_one_chatflow:
            raise refusal(WRONG_ROUTE, "not_workflow_app")
        payload = await read_request(request, RunRequest)
        query = payload.inputs.get("query")
        if not query or not isinstance(query, str):
            raise refusal("query is required in input form")
        try:
            history = msgspec.json.decode(payload.inputs.get("history") or "[]", type=list[Message])
        except (msgspec.DecodeError, TypeError):
            raise refusal("history in input form must be a JSON list of {role, content}, as text") from None
        state = self._bot.survey.state_after(user_texts(history))
        generation, _ = self._bot.answer(state, query, self._admit(has_conversation=False))
        reply = DifyReply("workflow", generation, payload.inputs, lang=self._bot.settings.lang)
        return await self._respond(request, payload, reply)

    async def _stop(self, request: web.Request) -> web.Response:
        app_mode(request)
        if generation := self._running.get(request.match_info["task_id"]):
            generation.stopped.set()
        return json_response({"result": "success"})

    def _state_of(self, user: str | None, conversation_id: str) -> Any:
        if (user, conversation_id) not in self._states:
            raise refusal("Conversation Not Exists.", "not_found", web.HTTPNotFound)
        return self._states[user, conversation_id]

    def _join(self, payload: ChatRequest) -> tuple[tuple[str | None, str], str | None]:
        """The user with the id of the conversation, which may be a new one, and the fault of the reply."""
        if known := payload.conversation_id:
            self._state_of(payload.user, known)
        fault = self._admit(has_conversation=bool(known))
        return (payload.user, known if known and fault != "conversation_lost" else new_id()), fault

    def _admit(self, *, has_conversation: bool) -> str | None:
        """Refuse the request, or return the fault that its reply will have."""
        fault = self._bot.draw_fault(has_conversation=has_conversation)
        if fault == "rate_limited":
            raise refusal("Too many requests. Please try again later.")
        if fault == "http_error":
            raise refusal("Internal Server Error", "unknown", web.HTTPInternalServerError)
        return fault

    async def _respond(
        self, request: web.Request, payload: RunRequest, reply: DifyReply
    ) -> web.StreamResponse:
        if payload.response_mode != "streaming":
            return await self._respond_blocking(request, reply)
        self._running[reply.task_id] = reply.generation
        try:
            async with event_stream(request) as stream:
                if reply.mode in FLOW_MODES:
                    await stream.write(PING)
                async with self._bot.slot(reply.generation):
                    await reply.stream_to(stream)
        finally:
            del self._running[reply.task_id]
        return stream.response

    async def _respond_blocking(self, request: web.Request, reply: DifyReply) -> web.Response:
        async with self._bot.slot(reply.generation):
            await reply.generation.complete()
        if reply.error and reply.mode == "chat":
            raise refusal(reply.error, "completion_request_error")
        if reply.error and reply.mode == "advanced-chat":
            raise refusal(f"Run failed: {reply.error}")
        return blocking_response(request, reply.blocking_body(), reply.generation.fault)


def app_mode(request: web.Request) -> str:
    """Authenticate the request, and return the mode of the app that its key selects."""
    scheme, _, key = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not key.strip():
        message = "Authorization header must be provided and start with 'Bearer'"
        raise refusal(message, "unauthorized", web.HTTPUnauthorized)
    if "workflow" in key:
        return "workflow"
    if "agent" in key:
        return "agent-chat"
    return "chat" if key == "app-chat" else "advanced-chat"


async def read_request(request: web.Request, shape: type[Payload]) -> Payload:
    try:
        payload = msgspec.json.decode(await request.read(), type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise refusal(str(error)) from None
    if not payload.user:
        raise refusal("Arg user must be provided.")
    version = payload.workflow_id = request.match_info.get("workflow_id", payload.workflow_id)
    if version and version not in (WORKFLOW_ID, EARLIER_WORKFLOW_ID):
        raise refusal(f"Workflow not found with id: {version}", "not_found", web.HTTPNotFound)
    return payload


async def read_chat(request: web.Request, shape: type[Chat]) -> Chat:
    app_mode(request)
    payload = await read_request(request, shape)
    if not payload.query:
        raise refusal("query is required")
    return payload


def remember(recent: OrderedDict[Any, Any], key: object, value: object) -> None:
    recent[key] = value
    recent.move_to_end(key)
    if len(recent) > REMEMBERED_CONVERSATIONS:
        recent.popitem(last=False)


def refusal(
    message: str, code: str = "invalid_param", kind: type[web.HTTPError] = web.HTTPBadRequest
) -> web.HTTPError:
    body = msgspec.json.encode({"code": code, "message": message, "status": kind.status_code})
    return kind(text=body.decode(), content_type="application/json")


def _form_field(kind: str, variable: str, *, required: bool = False) -> Json:
    max_length = 1_000_000 if kind == "paragraph" else 200
    field = {"label": variable, "variable": variable, "type": kind, "required": required}
    return {kind: {**field, "max_length": max_length, "options": []}}
