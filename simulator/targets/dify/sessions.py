"""One conversation with a Dify app."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from simulator.core.records import Tag
from simulator.protocols import Attachment, Reply, Uploads
from simulator.targets.base import as_messages, encode_json
from simulator.targets.dify.app import FileRules
from simulator.targets.dify.events import ChatReader, WorkflowReader
from simulator.targets.dify.files import Uploader

if TYPE_CHECKING:
    from simulator.targets.dify.target import DifyTarget


class _Session:
    # There is one for each live conversation, so it is kept small.
    __slots__ = ("_file_inputs", "_inputs", "_target", "_uploader", "_user")

    def __init__(self, target: "DifyTarget", inputs: dict[str, Any], user: str) -> None:
        self._target, self._inputs, self._user = target, inputs, user
        self._uploader = Uploader(target.client, user)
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
        wanted += [(file, self._target.app.file_upload) for file in files]
        await self._uploader.upload(wanted, uploads)
        for field, value in self._file_inputs:
            self._inputs[field.variable] = self._described(value, field)

    def _described(self, value: Any, rules: FileRules) -> Any:
        if isinstance(value, list | tuple):
            return [self._described(item, rules) for item in value]
        return self._uploader.described(value, rules) if isinstance(value, Attachment) else value


class ChatSession(_Session):
    __slots__ = ("_conversation_id", "_ran_nodes")

    def __init__(self, target: "DifyTarget", inputs: dict[str, Any], user: str) -> None:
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
        if files:
            body["files"] = self._described(files, self._target.app.file_upload)
        await self._target.post(body, ChatReader(reply, self._conversation_id, self._uploader.sent))
        self._conversation_id = self._conversation_id or reply.remote_id
        self._file_inputs, self._ran_nodes = [], bool(reply.nodes)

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
        self._file_inputs = []
