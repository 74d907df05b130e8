"""What a Dify app says of itself, and whether a scenario fits it."""

from typing import Any

import msgspec

from simulator.core.language import about, english
from simulator.errors import BotError, RunError
from simulator.targets.base import WebTarget
from simulator.targets.wire.client import error_body_text
from simulator.targets.wire.frames import decode

TEXT_KINDS = ("text-input", "paragraph")
FILE_KINDS = ("file", "file-list")
_UNPUBLISHED = ("app_unavailable", "agent_not_published")
_KEY_FIX = english("Take an API key (app-...) from the app's API Access page, and switch its API on.")


class FileRules(msgspec.Struct):
    """Which files an input or a message takes. An empty list allows all."""

    allowed_file_types: list[str] | None = None
    allowed_file_extensions: list[str] | None = None
    allowed_file_upload_methods: list[str] | None = None

    @property
    def extensions(self) -> list[str]:
        return [extension.lstrip(".").lower() for extension in self.allowed_file_extensions or ()]


class _ImageUpload(msgspec.Struct):
    enabled: bool | None = None
    number_limits: int | None = None
    transfer_methods: list[str] | None = None


class FileUpload(FileRules):
    """The files that may go with a message."""

    enabled: bool | None = None
    number_limits: int | None = None
    image: _ImageUpload | None = None


class FormField(FileRules):
    variable: str = ""
    required: bool | None = None
    default: Any = None
    max_length: Any = None
    options: list[Any] | None = None
    kind: str = ""
    label: Any = None

    @property
    def limit(self) -> int | None:
        """The most characters of a text, or the most files of a list."""
        return self.max_length if type(self.max_length) is int and self.max_length > 0 else None


class _Info(msgspec.Struct):
    name: str | None = None
    mode: str | None = None
    description: Any = None


class _Parameters(msgspec.Struct):
    opening_statement: str | None = None
    suggested_questions: list[str] | None = None
    user_input_form: list[dict[str, FormField]] | None = None
    file_upload: Any = None
    system_parameters: Any = None


class App(msgspec.Struct):
    name: str | None = None
    mode: str | None = None  # Dify 0.15 does not say
    opening_statement: str | None = None
    suggested_questions: list[str] = []
    form: list[FormField] = []
    file_upload: FileUpload = msgspec.field(default_factory=FileUpload)
    # In MiB, by keys such as `image_file_size_limit`.
    size_limits: dict[str, float] = {}
    description: str | None = None

    def field(self, variable: str | None) -> FormField | None:
        return next((field for field in self.form if field.variable == variable), None)


async def read_app(target: WebTarget) -> App:
    info = await _get(target, "info", _Info)
    parameters = await _get(target, "parameters", _Parameters)
    form = [
        msgspec.structs.replace(field, kind=kind)
        for item in parameters.user_input_form or ()
        for kind, field in item.items()
        if kind != "external_data_tool"
    ]
    limits = parameters.system_parameters if isinstance(parameters.system_parameters, dict) else {}
    return App(
        info.name,
        info.mode,
        parameters.opening_statement,
        parameters.suggested_questions or [],
        form,
        _file_upload(parameters.file_upload),
        {key: value for key, value in limits.items() if type(value) in (int, float)},
        info.description if isinstance(info.description, str) else None,
    )


def _file_upload(settings: Any) -> FileUpload:
    try:
        upload = msgspec.convert(settings or {}, FileUpload, strict=False)
    except msgspec.ValidationError:
        # Settings that cannot be read must not stop a run that sends no file.
        return FileUpload(enabled=True)
    # Before Dify took other files, it had settings for images only.
    if upload.enabled is None and (image := upload.image) and image.enabled:
        return FileUpload(["image"], None, image.transfer_methods, True, image.number_limits)
    return upload


async def _get(target: WebTarget, path: str, shape: type[Any]) -> Any:
    status, body = await target.probe(target.client.endpoint(path))
    if status in (401, 403):
        raise target.key_refused(status, body, _KEY_FIX)
    if status == 400 and (said := error_body_text(body)).startswith(_UNPUBLISHED):
        problem = english(
            "the key's app is not published. In Dify, open the app and choose Publish. (HTTP 400: {body})",
            body=said,
        )
        raise RunError(about(f"{target.key}.api_key", problem))
    if status == 404 and path == "info":
        # A gateway may pass only some paths; /parameters decides.
        return shape()
    try:
        if status == 200:
            return decode(body, shape)
    except BotError:
        pass
    raise target.wrong_address(status, body, "Dify's API")
