"""One copy of each file that a run may send, so that a resume and a replay do not need the originals."""

from collections.abc import Mapping
from pathlib import Path

import msgspec

from simulator.core.attachment import COPIES, Attachment, is_copy
from simulator.errors import bad_input
from simulator.store.files import cannot_write, write_atomically
from simulator.store.folder import write_json

# From each path as the scenario wrote it, to its copy.
INDEX = f"{COPIES}/index.json"


def keep_copies(folder: Path, files: Mapping[str, Attachment]) -> None:
    local = {key: file for key, file in files.items() if file.data is not None}
    for location, data in {file.location: file.data for file in local.values()}.items():
        copy = folder / location
        try:
            copy.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise cannot_write(copy, error) from None
        write_atomically(copy, data or b"")
    if local:
        # A `data:` URL holds its file, so it needs no entry.
        named = {key: file.location for key, file in local.items() if ";base64," not in key}
        write_json(folder / INDEX, named)


def copies_in(folder: Path) -> dict[str, Path]:
    try:
        index = msgspec.json.decode((folder / INDEX).read_bytes(), type=dict[str, str])
    except OSError:
        return {}
    except msgspec.DecodeError as error:
        raise bad_input(
            "{value} is damaged ({error}). Restore it from a copy.", value=folder / INDEX, error=error
        ) from None
    return {key: folder / location for key, location in index.items() if is_copy(location)}
