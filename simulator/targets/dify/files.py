"""Files for a Dify app: which ones it takes, and their upload."""

import secrets
from collections.abc import Sequence
from typing import Any

import msgspec

from simulator.core.language import english
from simulator.core.text.json_bodies import error_text
from simulator.core.timing import clock
from simulator.errors import BotError
from simulator.protocols import Attachment, Reply, Uploads
from simulator.protocols.reply import milliseconds
from simulator.targets.dify.app import App, FileRules
from simulator.targets.wire.client import BotClient, Reader
from simulator.targets.wire.frames import decode, excerpt
from simulator.targets.wire.large_body import LargeBody

_MIB = 2**20
# As browsers write these characters in a file's name.
_IN_A_HEADER = str.maketrans({'"': "%22", "\r": "%0D", "\n": "%0A", "\\": "_"})


def type_for(file: Attachment, rules: FileRules) -> str | None:
    """The type under which the app takes the file, or None if it does not."""
    types = rules.allowed_file_types
    if not types or (file.type in types and file.type != "custom"):
        return file.type
    # Dify's page goes by the list of extensions only where the type `custom` is chosen.
    if "custom" in types and (file.extension in rules.extensions or not rules.extensions):
        return "custom"
    # Only the server can tell what such a URL leads to.
    return types[0] if file.url and (file.type == "custom" or not file.extension) else None


def file_problem(file: Attachment, rules: FileRules, app: App) -> str | None:
    methods = rules.allowed_file_upload_methods
    if methods and file.url and "remote_url" not in methods:
        return english(
            "the app takes no URLs, and `{name}` is one. Give a path, or allow URLs in Dify.", name=file.name
        )
    if methods and not file.url and "local_file" not in methods:
        return english(
            "the app takes only URLs, and `{name}` is a path. Give a URL, or allow uploads in Dify.",
            name=file.name,
        )
    if not type_for(file, rules):
        types = rules.allowed_file_types or []
        taken = [kind for kind in types if kind != "custom"]
        taken += [f".{extension}" for extension in rules.extensions if "custom" in types]
        return english(
            "the app does not take a file like `{name}`. It takes: {taken}. Use such a file, or "
            "allow its type in Dify.",
            name=file.name,
            taken=", ".join(taken),
        )
    limit = app.size_limits.get(f"{file.type}_file_size_limit") or app.size_limits.get("file_size_limit")
    if file.data and limit and len(file.data) > limit * _MIB:
        return english(
            "`{name}` has {value:.1f} MB, and the app's limit is {limit:g} MB. Use a smaller file.",
            name=file.name,
            value=len(file.data) / _MIB,
            limit=limit,
        )
    return None


class Uploader:
    """One conversation's files. Dify ties an upload to its user, so each conversation makes its own."""

    __slots__ = ("_client", "_ids", "_user")

    def __init__(self, client: BotClient, user: str) -> None:
        self._client, self._user = client, user
        self._ids: dict[str, str] = {}

    @property
    def sent(self) -> set[str]:
        """The ids and URLs by which Dify may name these files again."""
        return set(self._ids.values())

    async def upload(self, files: Sequence[tuple[Attachment, FileRules]], uploads: Uploads) -> None:
        """Lists every file first, so that a replay has them all even if an upload fails."""
        rows = [
            msgspec.structs.replace(file.as_sent(), type=type_for(file, rules) or file.type)
            for file, rules in files
        ]
        uploads.files += rows
        for (file, _), row in zip(files, rows, strict=True):
            if file.url:
                self._ids[file.url] = file.url
            if file.location in self._ids:
                continue
            reader = _UploadReader(Reply())
            try:
                await self._post(file, reader)
            except BotError as error:
                uploads.http_status = status = reader.reply.http_status
                raise BotError(
                    english("The upload of {name} failed. {error}", name=file.name, error=error),
                    error.cause,
                    # The message was not sent, so anything but a refusal of the file is safe to try again.
                    untaken=error.untaken or not 400 <= (status or 0) < 500,
                    retry_after=error.retry_after,
                ) from None
            finally:
                row.upload_ms = milliseconds(clock.now() - reader.reply.started_at)
            self._ids[file.location] = reader.id

    def described(self, file: Attachment, rules: FileRules) -> dict[str, Any]:
        """An uploaded file, or a URL, as a request names it."""
        kind = type_for(file, rules) or file.type
        if file.url:
            return {"type": kind, "transfer_method": "remote_url", "url": file.url}
        return {"type": kind, "transfer_method": "local_file", "upload_file_id": self._ids[file.location]}

    async def _post(self, file: Attachment, reader: "_UploadReader") -> None:
        boundary = secrets.token_hex(16)
        head = (
            f'--{boundary}\r\nContent-Disposition: form-data; name="user"\r\n\r\n{self._user}\r\n'
            f'--{boundary}\r\nContent-Disposition: form-data; name="file"; '
            f'filename="{file.name.translate(_IN_A_HEADER)}"\r\nContent-Type: {file.media_type}\r\n\r\n'
        )
        parts = [head.encode(errors="replace"), file.data or b"", f"\r\n--{boundary}--\r\n".encode()]
        body = LargeBody(parts, f"multipart/form-data; boundary={boundary}", reader.reply)
        url = self._client.endpoint("files/upload")
        await self._client.send(url, body, reader, headers={"Content-Type": body.content_type})


class _Uploaded(msgspec.Struct):
    id: str | None = None
    code: Any = None
    message: Any = None


class _UploadReader(Reader):
    id = ""

    def read_frames(self, frames: list[bytes], at: float) -> None:
        raise BotError(english("The answer is a stream, not a file's id."), "invalid_response")

    def read_body(self, body: bytes) -> None:
        answer = decode(body, _Uploaded)
        if not answer.id and answer.message:
            raise BotError(error_text({"code": answer.code, "message": answer.message}))
        if not answer.id:
            raise BotError(
                english("The answer has no file id: {body}", body=excerpt(body)), "invalid_response"
            )
        self.id, self.over = answer.id, True
