"""sentences.json: the templates and values of the English sentences in a folder's other files."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import msgspec

from simulator.core.language import remember
from simulator.core.language.stored import Packed, encode_apart, unpacked
from simulator.store.files import write_atomically

FILE = "sentences.json"


def keep_sentences(folder: Path, found: Iterable[Packed]) -> None:
    """Adds to the file, since text that was read from the folder is plain when it is written again."""
    known = read_sentences(folder)
    if new := {item.text: item for item in found if known.get(item.text) != item}:
        write_atomically(folder / FILE, encode_apart([*(known | new).values()])[0])
        read_sentences(folder)


def read_sentences(folder: Path) -> dict[str, Packed]:
    """From now on, `translate` knows them. Without the file, stored sentences stay English."""
    try:
        facts = (folder / FILE).stat()
        return _read(folder / FILE, facts.st_mtime_ns, facts.st_size)
    except (OSError, ValueError):
        return {}


@lru_cache(maxsize=16)
def _read(file: Path, *_version: int) -> dict[str, Packed]:
    found = msgspec.json.decode(file.read_bytes(), type=list[Packed])
    remember(map(unpacked, found))
    return {item.text: item for item in found}
