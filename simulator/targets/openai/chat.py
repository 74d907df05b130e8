"""Any OpenAI-compatible chat endpoint (`openai`). It keeps no state, so the session holds the history."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from simulator.core.language import english
from simulator.core.net.connections import Response
from simulator.core.net.retry_hints import is_temporary, should_retry
from simulator.core.records import File
from simulator.errors import BotError
from simulator.llm.completions import Chunk, CompletionReader, decode_chunk, decode_plain_chunk
from simulator.protocols import Attachment, Person, Reply, Uploads
from simulator.scenario.model import Price, TargetSettings
from simulator.scenario.template import fill_text
from simulator.targets.base import WebTarget, encode_json
from simulator.targets.openai.images import Images
from simulator.targets.usage import set_usage
from simulator.targets.wire.client import Reader, error_body_text
from simulator.targets.wire.frames import excerpt, field_of
from simulator.targets.wire.large_body import LargeBody


class OpenAIReader(Reader):
    """A completion that fails is still read to its end, since its usage comes last and is billed."""

    def __init__(self, reply: Reply, price: Price | None = None) -> None:
        super().__init__(reply)
        self._price = price
        self._completion = CompletionReader(reply.add, reply.add_reasoning)
        self._unframed = b""
        self._tagged = False
        self.headers: Mapping[str, str] = {}

    def read_headers(self, response: Response) -> None:
        self.headers = response.headers

    def read_frames(self, frames: list[bytes], at: float) -> None:
        read = self._completion.read
        for frame in frames:
            try:
                chunk = decode_plain_chunk(frame[5:])
            except (ValueError, RecursionError):
                chunk = self._chunk_in(frame, at)
            if read(chunk, at):
                self._end(at)
            if self.over or chunk.usage or (chunk.id and not self.reply.message_id):
                self._note_facts()

    def read_body(self, body: bytes) -> None:
        self._completion.read(_decoded(body))
        self._note_facts()
        if not (self._completion.has_choice or self._completion.error):
            raise BotError(english("Not a chat completion: {body}", body=excerpt(body)), "invalid_response")
        self._end(None)

    def conclude(self) -> None:
        completion = self._completion
        if self._unframed and not (self.over or completion.has_choice):
            self.reply.streamed = False
            self.read_body(self._unframed)
        self._note_facts()
        if (ending := completion.unusual_ending) and not self._tagged:
            self._tagged = True
            self.reply.add_tag("finish_reason", ending)
        if problem := completion.problem:
            raise BotError(problem.detail)
        super().conclude()

    def _chunk_in(self, frame: bytes, at: float) -> Chunk:
        """For a frame that is more or less than one `data:` line of plain JSON."""
        data = field_of(frame)
        if data.startswith(b"[DONE]"):
            self._end(at)
        elif (event := field_of(frame, b"event")) == b"error":
            return Chunk(error=error_body_text(data))
        elif data and event != b"ping":
            return _decoded(data)
        elif frame.lstrip().startswith(b"{"):
            # A whole body, which the server called a stream.
            self._unframed = frame
        return Chunk()

    def _note_facts(self) -> None:
        reply, completion = self.reply, self._completion
        reply.message_id = None if completion.id is None else str(completion.id)
        if usage := completion.usage:
            set_usage(reply, usage)
            reply.total_tokens = usage.billed_tokens or usage.total_tokens
            if self._price and (split := usage.billed_split):
                reply.cost, reply.currency = self._price.cost(*split), "USD"

    def _end(self, at: float | None) -> None:
        self.over = True
        self.reply.complete(at)


def _decoded(data: bytes) -> Chunk:
    try:
        return decode_chunk(data)
    except ValueError:
        raise BotError(
            english("Not the JSON expected: {data}", data=excerpt(data)), "invalid_response"
        ) from None


class OpenAITarget(WebTarget):
    def __init__(self, settings: TargetSettings, *rest: Any) -> None:
        super().__init__(settings, *rest)
        self._url = self.client.endpoint("chat/completions")
        usage = {"stream_options": {"include_usage": True}} if settings.stream else {}
        fields = {"model": settings.model, "stream": settings.stream, **usage, **settings.params}
        # A null in `params` removes a field that a server refuses.
        self._fields = {name: value for name, value in fields.items() if value is not None}
        self.images = Images()

    def open(self, person: Person, user: str) -> "_Session":
        system = self.settings.system
        return _Session(
            self, [{"role": "system", "content": fill_text(system, person.values)}] if system else []
        )

    async def post(self, messages: list[dict[str, Any]], reply: Reply, files: Sequence[File] = ()) -> None:
        """`files` are the rows of the images that this request is the first to send."""
        body = self.images.body({**self._fields, "messages": messages}, reply)
        reader = OpenAIReader(reply, self.settings.price)
        try:
            await self.client.send(self._url, body, reader)
        except BotError as error:
            # This API stores no message, so whatever may pass is safe to send again.
            if is_temporary(reply.http_status or 0) and should_retry(reader.headers) is None:
                error.untaken = True
            raise
        finally:
            for file in files:
                if file.bytes and isinstance(body, LargeBody):
                    file.upload_ms = body.sending_ms

    async def preflight(self) -> None:
        status, body = await self.probe(self.client.endpoint("models"))
        # Not every server or key lists models, and Anthropic wants another header for it.
        # The chat path itself, with no messages, calls no model.
        if status in (401, 403, 404):
            refused = status == 401
            if not refused:
                status, body = await self.probe(self._url)
            if refused or status in (401, 403, 404):
                status, body = await self.probe(self._url, encode_json({"model": self.settings.model}))
        if status in (401, 403):
            raise self.key_refused(status, body, english("Check the key with the bot's provider."))
        if status == 404 or (status == 200 and body.lstrip().startswith(b"<")):
            raise self.wrong_address(status, body, "an OpenAI-compatible API")


class _Session:
    def __init__(self, target: OpenAITarget, messages: list[dict[str, Any]]) -> None:
        self._target, self._messages = target, messages
        self._rows: list[File] = []

    async def upload(self, files: Sequence[Attachment], uploads: Uploads) -> None:
        """Images go inside the request, so only `send` can time them."""
        uploads.files = self._rows = [replace(file.as_sent(), type="image") for file in files]

    async def send(self, message: str, reply: Reply, files: Sequence[Attachment] = ()) -> None:
        said = {"role": "user", "content": self._target.images.content(message, files) if files else message}
        await self._target.post([*self._messages, said], reply, self._rows if files else ())
        self._messages += [said, {"role": "assistant", "content": reply.text}]
