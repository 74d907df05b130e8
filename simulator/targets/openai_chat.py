"""Any OpenAI-compatible chat endpoint (`openai`). It keeps no state, so the session holds the history."""

from collections.abc import Sequence
from typing import Any

import msgspec

from simulator.errors import BotError
from simulator.protocols import Person, Reply
from simulator.scenario.model import Price, TargetSettings
from simulator.scenario.template import fill_text
from simulator.targets.base import WebTarget, as_messages, encode_json
from simulator.targets.client import Reader
from simulator.targets.frames import decode, error_text, excerpt, field_of
from simulator.targets.usage import set_usage, usage_in


class _Text(msgspec.Struct, gc=False):
    content: str | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None


class _Choice(msgspec.Struct, gc=False):
    index: int | None = 0
    delta: _Text | None = None
    message: _Text | None = None
    finish_reason: str | None = None


class _Completion(msgspec.Struct, gc=False):
    id: str | None = None
    choices: list[_Choice] | None = None
    usage: Any = None
    error: Any = None


_decode_chunk = msgspec.json.Decoder(_Completion).decode


class OpenAIReader(Reader):
    def __init__(self, reply: Reply, price: Price | None = None) -> None:
        super().__init__(reply)
        self._price = price

    def read_frames(self, frames: list[bytes], at: float) -> None:
        for frame in frames:
            try:
                chunk = _decode_chunk(frame[5:])
            except (ValueError, RecursionError):
                data = field_of(frame)
                if data == b"[DONE]":
                    self._end(at)
                if data in (b"", b"[DONE]"):
                    continue
                chunk = decode(data, _Completion)
            self._read(chunk, at)

    def read_body(self, body: bytes) -> None:
        completion = decode(body, _Completion)
        if not (completion.choices or completion.error):
            raise BotError(f"Not a chat completion: {excerpt(body)}", "invalid_response")
        self._read(completion, None)
        self._end(None)

    def _read(self, chunk: _Completion, at: float | None) -> None:
        reply = self.reply
        if chunk.error:
            raise BotError(error_text(chunk.error))
        reply.message_id = chunk.id or reply.message_id
        if chunk.usage and (usage := usage_in(chunk.usage)):
            set_usage(reply, usage)
            if self._price and usage.prompt_tokens is not None:
                reply.cost = self._price.cost(usage.prompt_tokens, usage.completion_tokens or 0)
                reply.currency = "USD"
        for choice in chunk.choices or ():
            if choice.index:
                continue
            if text := choice.delta or choice.message:
                if reasoning := text.reasoning_content or text.reasoning:
                    reply.add_reasoning(reasoning, at)
                reply.add(text.content or text.refusal or "", at)
            if choice.finish_reason == "error":
                raise BotError('The completion ended with finish_reason "error".')
            if choice.finish_reason:
                self._end(at)

    def _end(self, at: float | None) -> None:
        self.over = True
        self.reply.complete(at)


class OpenAITarget(WebTarget):
    def __init__(self, settings: TargetSettings, key: str = "target") -> None:
        super().__init__(settings, key)
        self._url = self.client.endpoint("chat/completions")
        usage = {"stream_options": {"include_usage": True}} if settings.stream else {}
        fields = {"model": settings.model, "stream": settings.stream, **usage, **settings.params}
        # A null in `params` removes a field that a server refuses.
        self._fields = {name: value for name, value in fields.items() if value is not None}

    def open(self, person: Person, user: str) -> "_Session":
        system = self.settings.system
        return _Session(
            self, [{"role": "system", "content": fill_text(system, person.values)}] if system else []
        )

    async def post(self, messages: list[dict[str, str]], reply: Reply) -> None:
        body = encode_json({**self._fields, "messages": messages})
        await self.client.send(self._url, body, OpenAIReader(reply, self.settings.price))

    async def preflight(self, people: Sequence[Person]) -> None:
        status, body = await self.probe(self.client.endpoint("models"))
        # Not every server or key lists models. The chat path itself, with no messages, calls no model.
        if status in (403, 404) or (status == 401 and b"scope" in body):
            status, body = await self.probe(self._url)
            if status in (403, 404):
                status, body = await self.probe(self._url, encode_json({"model": self.settings.model}))
        if status in (401, 403):
            raise self.key_refused(status, body, "Check the key with the bot's provider.")
        if status == 404 or (status == 200 and body.lstrip().startswith(b"<")):
            raise self.wrong_address(status, body, "an OpenAI-compatible API")


class _Session:
    def __init__(self, target: OpenAITarget, messages: list[dict[str, str]]) -> None:
        self._target, self._messages = target, messages

    async def send(self, message: str, reply: Reply) -> None:
        await self._target.post([*self._messages, {"role": "user", "content": message}], reply)
        self._messages += as_messages([(message, reply.text)])
