"""A file that goes with a message."""

import hashlib
import mimetypes
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath

from simulator.core.records import File

# The folder, inside a run folder, that holds one copy of each file that the run may send.
COPIES = "files"

# Dify sorts files by their extension, into these types and `custom`.
EXTENSIONS = {
    "image": ("jpg", "jpeg", "png", "webp", "gif", "svg"),
    "audio": ("mp3", "m4a", "wav", "amr", "mpga"),
    "video": ("mp4", "mov", "mpeg", "webm"),
    "document": (
        *("txt", "markdown", "md", "mdx", "pdf", "html", "htm", "xlsx", "xls", "docx", "csv", "vtt"),
        *("properties", "doc", "eml", "msg", "pptx", "ppt", "xml", "epub", "odt"),
    ),
}
_TYPE_OF = {extension: kind for kind, extensions in EXTENSIONS.items() for extension in extensions}
_NOT_IN_A_FILE_NAME = re.compile(r'[\x00-\x1f<>:"/\\|?*]')
_COPY = re.compile(rf"{COPIES}/[0-9a-f]{{16}}/[^/\\]+")


def is_copy(location: str) -> bool:
    return _COPY.fullmatch(location) is not None


@dataclass(frozen=True)
class Attachment:
    """It has either `data` or a `url`. The bot fetches a URL; doppelsim never does."""

    name: str
    data: bytes | None = field(default=None, repr=False)
    url: str | None = None

    @property
    def extension(self) -> str:
        return PurePosixPath(self.name).suffix[1:].lower()

    @property
    def type(self) -> str:
        """image, document, audio, video or custom. A URL with no extension is taken for an image."""
        return _TYPE_OF.get(self.extension, "image" if self.url and not self.extension else "custom")

    @property
    def media_type(self) -> str:
        # Python knows WebP only from 3.13.
        guess = "image/webp" if self.extension == "webp" else mimetypes.guess_type(f"x.{self.extension}")[0]
        return guess or "application/octet-stream"

    @cached_property
    def location(self) -> str:
        """The URL, or the path of the file's copy within a run folder."""
        if self.data is None:
            return self.url or ""
        digest = hashlib.sha256(self.data).hexdigest()[:16]
        return f"{COPIES}/{digest}/{_NOT_IN_A_FILE_NAME.sub('_', self.name)}"

    def as_sent(self) -> File:
        size = None if self.data is None else len(self.data)
        return File(direction="sent", name=self.name, type=self.type, bytes=size, url=self.location)
