"""OpenAI's chat completion routes. They take any model name and need no key."""

import time
import uuid

import msgspec
from aiohttp import web

from simulator.practice.bot import MODEL_ERROR, Generation, PracticeBot
from simulator.practice.history import Message, user_texts
from simulator.practice.wire import WIRE_FAULTS, EventStream, blocking_response, event_stream, json_response

MODEL = "practice-bot"
KEEP_ALIVE = b": ping\n\n"


class StreamOptions(msgspec.Struct):
    include_usage: bool = False


class CompletionRequest(msgspec.Struct):
    messages: list[Message]
    model: str = MODEL
    stream: bool | None = None
    stream_options: StreamOptions | None = None


class OpenAiApi:
    def __init__(self, bot: PracticeBot) -> None:
        self._bot = bot

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/v1/models", self._models), web.post("/v1/chat/completions", self._complete)]

    async def _models(self, request: web.Request) -> web.Response:
        model = {"id": MODEL, "object": "model", "created": 0, "owned_by": "doppelsim"}
        return json_response({"object": "list", "data": [model]})

    async def _complete(self, request: web.Request) -> web.StreamResponse:
        try:
            payload = msgspec.json.decode(await request.read(), type=CompletionRequest)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            return json_response(_error(str(error), "invalid_request_error"), 400)
        if not payload.messages:
            return json_response(_error("messages must not be empty", "invalid_request_error"), 400)
        fault = self._bot.draw_fault()
        if fault == "rate_limited":
            return json_response(_error("Too many requests. Try again later.", "rate_limit_exceeded"), 429)
        if fault == "http_error":
            return json_response(_error("Internal Server Error", "server_error"), 500)

        *earlier, message = user_texts(payload.messages) or [""]
        generation, _ = self._bot.answer(self._bot.survey.state_after(earlier), message, fault)
        if payload.stream:
            async with event_stream(request, KEEP_ALIVE) as stream, self._bot.slot(generation):
                await _stream_completion(stream, payload, generation)
            return stream.response
        async with self._bot.slot(generation):
            await generation.complete()
        return blocking_response(request, _completion(payload, generation), fault)


def _completion(payload: CompletionRequest, generation: Generation) -> dict[str, object]:
    if generation.fault == "bot_error":
        return _error(MODEL_ERROR, "server_error")
    message = {"role": "assistant", "content": generation.text}
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    return {**_envelope("chat.completion", payload), "choices": [choice], "usage": _usage(generation)}


async def _stream_completion(stream: EventStream, payload: CompletionRequest, generation: Generation) -> None:
    envelope = _envelope("chat.completion.chunk", payload)

    async def send_delta(delta: dict[str, str], finish_reason: str | None = None) -> None:
        await stream.send(
            {**envelope, "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}
        )

    await send_delta({"role": "assistant", "content": ""})
    async for chunk in generation.chunks():
        await send_delta({"content": chunk})
    if generation.fault in WIRE_FAULTS:
        await stream.break_off(generation.fault)
    elif generation.fault == "bot_error":
        await stream.send(_error(MODEL_ERROR, "server_error"))
    else:
        await send_delta({}, "stop")
        if payload.stream_options and payload.stream_options.include_usage:
            await stream.send({**envelope, "choices": [], "usage": _usage(generation)})
        await stream.write(b"data: [DONE]\n\n")


def _envelope(kind: str, payload: CompletionRequest) -> dict[str, object]:
    completion_id = f"chatcmpl-{uuid.uuid4().hex}"
    return {"id": completion_id, "object": kind, "created": int(time.time()), "model": payload.model}


def _usage(generation: Generation) -> dict[str, int]:
    prompt, completion = generation.prompt_tokens, generation.completion_tokens
    return {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}


def _error(message: str, code: str) -> dict[str, object]:
    return {"error": {"message": message, "type": code, "param": None, "code": code}}
