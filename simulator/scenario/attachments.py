"""The files that a scenario sends. Each is read once, before the run, and travels to the workers as bytes."""

import base64
import mimetypes
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from simulator.core.attachment import Attachment
from simulator.errors import bad_input, did_you_mean
from simulator.scenario.confinement import check_path, path_from
from simulator.scenario.files.text import MIB
from simulator.scenario.model import PersonaSpec
from simulator.scenario.person import Person
from simulator.scenario.steps import files_of, form_step_of
from simulator.scenario.template import fill_structure, fold, placeholders

MAX_FILE_BYTES = 100 * MIB
MAX_TOTAL_BYTES = 1024 * MIB
_URL = re.compile(r"https?://", re.IGNORECASE)
_DATA_URL = re.compile(r"data:([\w.+/-]*)(?:;name=([^;,]*))?[^,]*;base64,")
_ORIGINS = ("scenario", "personas")


@dataclass(repr=False)
class Attachments:
    """A relative path starts at the folder of the file in which its first part is written."""

    scenario_folder: Path = Path()
    persona_folder: Path = Path()
    # The copies that an earlier run or an export kept, by the keys of `loaded`.
    copies: Mapping[str, Path] = field(default_factory=dict)
    # A resume sends what the run began with. A replay takes a copy only where the original is gone.
    copies_first: bool = False
    # By `scenario:PATH` or `personas:PATH`, with the path as it is written.
    loaded: dict[str, Attachment] = field(default_factory=dict)
    _by_path: dict[Path, Attachment] = field(default_factory=dict)
    _total: int = 0

    def of_persona(self, person: Person, templates: list[str]) -> tuple[Attachment, ...]:
        """The files of a script step, or a persona's own `files`."""
        paths = ((template, person.fill(template)) for template in templates)
        return tuple(
            self._get("personas" if person.verbatim else _origin(person, template, "personas"), path)
            for template, path in paths
            if path.strip()
        )

    def of_input(self, person: Person, template: str) -> Attachment:
        return self._get(_origin(person, template, "scenario"), fill_structure(template, person.values))

    def in_messages(self, person: Person, *, with_forms: bool = False) -> Iterator[tuple[Attachment, ...]]:
        """The files of each message that this person may send. A played persona sends one at a time."""
        yield from ((file,) for file in self.of_persona(person, person.spec.files))
        for line in person.spec.script or ():
            if (with_forms or not form_step_of(line)) and (files := self.of_persona(person, files_of(line))):
                yield files

    def _get(self, origin: str, written: str) -> Attachment:
        key = f"{origin}:{written}"
        if key not in self.loaded:
            self.loaded[key] = self._load(origin, written)
        return self.loaded[key]

    def _load(self, origin: str, written: str) -> Attachment:
        text = written.strip()
        if _URL.match(text):
            return _at_url(text)
        if inline := _DATA_URL.match(text):
            return _inline(inline)
        if "\0" in text:
            raise bad_input(
                "{text} is not a path. Write a file's path or an http(s) URL.", text=repr(text[:80])
            )
        folder = self.scenario_folder if origin == "scenario" else self.persona_folder
        path = path_from(folder, text)
        try:
            if self.copies_first or not path.is_file():
                copies = (self.copies.get(f"{name}:{written}") for name in (origin, *_ORIGINS))
                path = next((copy for copy in copies if copy and copy.is_file()), path)
            check_path(path.absolute())
            place = path.parent.resolve() / path.name
            if place not in self._by_path:
                self._by_path[place] = Attachment(path.name, self._read(place))
        except OSError as error:
            raise bad_input(
                "{path} cannot be read ({strerror}). Check the path.",
                path=str(path)[:200],
                strerror=error.strerror,
            ) from None
        return self._by_path[place]

    def _read(self, path: Path) -> bytes:
        if not path.is_file():
            beside = [file.name for file in islice(path.parent.glob("*"), 1000) if file != path]
            hint = did_you_mean(path.name, beside)
            raise bad_input(
                "there is no file {path}.{hint} Write a file's path or an http(s) URL.", path=path, hint=hint
            )
        size = path.stat().st_size
        self._total += size
        if not size:
            raise bad_input("{path} is empty. Save it again.", path=path)
        if size > MAX_FILE_BYTES or self._total > MAX_TOTAL_BYTES:
            raise bad_input(
                "{path} is over the limit of {value} MiB for one file, or of {total:,} MiB for "
                "all. Use smaller files, or give URLs.",
                path=path,
                value=MAX_FILE_BYTES // MIB,
                total=MAX_TOTAL_BYTES // MIB,
            )
        return path.read_bytes()


def message_files(spec: PersonaSpec) -> list[str] | None:
    """Every path that the persona names for its messages, or None if it names none."""
    return [*spec.files, *(path for line in spec.script or () for path in files_of(line))] or None


def _origin(person: Person, template: str, written_in: str) -> str:
    """Where the first part of a path is written: in the template, or as the value of an attribute."""
    first = next(placeholders(template), None) if template.lstrip().startswith("{{") else None
    if first is None:
        return written_in
    return "personas" if first in ("name", *map(fold, person.spec.attributes)) else "scenario"


def _at_url(url: str) -> Attachment:
    try:
        parts = urlsplit(url)
    except ValueError:
        parts = None
    if not (parts and parts.hostname):
        raise bad_input(
            "`{url}` is not a URL. Write one such as https://example.com/photo.png.", url=url[:80]
        )
    return Attachment(PurePosixPath(unquote(parts.path)).name or "file", url=url)


def _inline(match: re.Match[str]) -> Attachment:
    """A `data:` URL, as OpenAI-style logs hold them."""
    extension = ".webp" if match[1] == "image/webp" else mimetypes.guess_extension(match[1]) or ".bin"
    name = PurePosixPath(unquote(match[2] or "")).name.strip(".")[-100:] or f"file{extension}"
    try:
        return Attachment(name, base64.b64decode(match.string[match.end() :]))
    except ValueError:
        raise bad_input(
            "`{match}...` is cut off or is not base64. Export it again.", match=match[0][:80]
        ) from None
