"""A chatflow that asks for a photo of a damaged item. It takes uploads and refuses them as Dify does."""

from collections import OrderedDict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from aiohttp import BodyPartReader, web

from simulator.core.attachment import Attachment
from simulator.practice.bot import Generation, PracticeBot
from simulator.practice.dify_api import ChatRequest, DifyApi, app_mode, read_chat, refusal, remember
from simulator.practice.dify_replies import DifyReply, new_id
from simulator.practice.dsl import Json
from simulator.practice.settings import CLOSING_PHRASES
from simulator.practice.wire import EventStream, json_response

_MODE = "advanced-chat"
_LARGEST_MIB, _MOST_FILES = 10, 3
_IMAGES = {"allowed_file_types": ["image"], "allowed_file_upload_methods": ["local_file", "remote_url"]}


class _Wording(NamedTuple):
    name: str
    opening: str
    questions: list[str]
    ask: str
    seen: str
    done: str
    policy: str


_WORDING = {
    "en": _Wording(
        "Damage claims",
        "Hello {{nickname}}! Did something arrive damaged?",
        ["My order arrived broken", "I want to return something"],
        "I am sorry to hear that. Please send a photo of the damage.",
        "Thank you. I can see the damage in {name}. Would you like a refund or a replacement?",
        "That is arranged. Here is your return label. ",
        "Damaged items are refunded or replaced within 30 days.",
    ),
    "ja": _Wording(
        "破損の受付",
        "{{nickname}}さん、こんにちは。届いた商品が壊れていましたか？",
        ["商品が壊れていました", "返品したい"],
        "申し訳ありません。壊れたところの写真を送ってください。",
        "ありがとうございます。{name} で破損を確認しました。返金と交換のどちらにしますか？",
        "手配しました。返送用のラベルをお送りします。",
        "破損した商品は、30日以内なら返金または交換します。",
    ),
}


class _Upload(NamedTuple):
    name: str
    user: str


class _PhotoRequest(ChatRequest, kw_only=True):
    files: list[Json] | None = None


@dataclass
class _Claim:
    """The conversation variables."""

    photos: list[str] = field(default_factory=list)
    receipt: str = ""
    choice: str = ""


class PhotoApi(DifyApi):
    """It keeps the name of an upload, never its bytes."""

    _is_one_chatflow = True

    def __init__(self, bot: PracticeBot) -> None:
        super().__init__(bot)
        self._wording = _WORDING[bot.settings.lang]
        self._uploads: OrderedDict[str, _Upload] = OrderedDict()

    def routes(self) -> list[web.RouteDef]:
        return [
            *super().routes(),
            web.post("/v1/files/upload", self._upload),
            web.get("/v1/conversations/{id}/variables", self._variables),
        ]

    async def _info(self, request: web.Request) -> web.Response:
        app_mode(request)
        return json_response({"name": self._wording.name, "description": "", "tags": [], "mode": _MODE})

    async def _parameters(self, request: web.Request) -> web.Response:
        app_mode(request)
        return json_response(
            {
                "opening_statement": self._wording.opening,
                "suggested_questions": self._wording.questions,
                "user_input_form": [
                    {"text-input": {"variable": "nickname", "required": False, "max_length": 48}},
                    {"file": {"variable": "receipt", "required": False, **_IMAGES}},
                ],
                "file_upload": {"enabled": True, "number_limits": _MOST_FILES, **_IMAGES},
                "system_parameters": {"image_file_size_limit": _LARGEST_MIB, "file_size_limit": _LARGEST_MIB},
            }
        )

    async def _upload(self, request: web.Request) -> web.Response:
        app_mode(request)
        name, user, size = None, "", 0
        parts = await request.multipart() if request.content_type == "multipart/form-data" else None
        while parts and isinstance(part := await parts.next(), BodyPartReader):
            if part.name == "user":
                user = await part.text()
            elif part.name == "file":
                name = part.filename
                while piece := await part.read_chunk(2**18):
                    size += len(piece)
        if not (name and user):
            raise refusal("Please upload your file, with its user.", "no_file_uploaded")
        if size > _LARGEST_MIB * 2**20:
            return json_response(
                {"code": "file_too_large", "message": "File size exceeded.", "status": 413}, 413
            )
        remember(self._uploads, file_id := new_id(), _Upload(name, user))
        return json_response({"id": file_id, "name": name, "size": size}, 201)

    async def _variables(self, request: web.Request) -> web.Response:
        app_mode(request)
        claim = self._state_of(request.query.get("user"), request.match_info["id"])
        rows = [{"name": name, "value": value} for name, value in vars(claim).items()]
        return json_response({"limit": 100, "has_more": False, "data": rows})

    async def _chat(self, request: web.Request) -> web.StreamResponse:
        payload, settings = await read_chat(request, _PhotoRequest), self._bot.settings
        if len(payload.files or ()) > _MOST_FILES:
            raise refusal(f"Number of image files exceeds the maximum limit {_MOST_FILES}")
        photos = [self._name_of(file, payload.user) for file in payload.files or ()]
        receipt = payload.inputs.get("receipt") and self._name_of(payload.inputs["receipt"], payload.user)
        key, fault = self._join(payload)
        claim = self._states.get((payload.user, payload.conversation_id or "")) or _Claim(
            receipt=receipt or ""
        )
        remember(self._states, key, claim)
        closes = bool(claim.photos) and not photos
        claim.photos += photos
        if closes:
            claim.choice, text = payload.query[:100], self._wording.done + CLOSING_PHRASES[settings.lang]
        else:
            text = self._wording.seen.format(name=", ".join(photos)) if photos else self._wording.ask
        generation = Generation(text, len(payload.query), settings.latency, settings.chunk_delay, fault)
        reply = _PhotoReply(_MODE, generation, {"sys.query": payload.query}, key[1])
        reply.photos, reply.cited = photos, self._wording.policy if photos else None
        reply.label_url = f"{request.url.origin()}/files/return-label.pdf" if closes and not fault else None
        return await self._respond(request, payload, reply)

    def _name_of(self, file: Any, user: str | None) -> str:
        """A URL is only named, never fetched."""
        if not isinstance(file, dict):
            raise refusal("receipt in input form must be a file")
        if file.get("transfer_method") == "remote_url":
            return str(file.get("url")).partition("?")[0].rpartition("/")[2]
        upload = self._uploads.get(str(file.get("upload_file_id")))
        if not upload or upload.user != user:
            raise refusal("Invalid upload file")
        if Attachment(upload.name).type != "image":
            raise refusal(f"File validation failed for file: {upload.name}")
        return upload.name


class _PhotoReply(DifyReply):
    photos: list[str]
    cited: str | None
    label_url: str | None

    async def _before_model(self, stream: EventStream) -> None:
        for photo in self.photos:
            call = {"tool_call_input": {"photo": photo}, "tool_response": "a crack"}
            log = {
                "id": new_id(),
                "label": "CALL inspect_photo",
                "status": "success",
                "data": {"output": call},
            }
            await stream.send(self._flow_event("agent_log", log))

    def _metadata(self) -> Json:
        source = {
            "dataset_name": "Policies",
            "document_name": "returns.md",
            "score": 0.9,
            "content": self.cited,
        }
        return super()._metadata() | {"retriever_resources": [source] if self.cited else []}

    def _message_end(self) -> Json:
        label = {"type": "document", "filename": "return-label.pdf", "url": self.label_url}
        return super()._message_end() | {"files": [label] if self.label_url else []}
