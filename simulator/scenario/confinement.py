"""Limits which files and variables a scenario can reach. The web app runs every scenario this way."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from simulator.errors import bad_input

_folder: ContextVar[Path | None] = ContextVar("folder", default=None)
_variables: ContextVar[Mapping[str, str] | None] = ContextVar("variables", default=None)


@contextmanager
def confined(folder: Path | None, variables: Mapping[str, str]) -> Iterator[None]:
    """`variables` take the place of the environment and of .env. With no `folder`, any path is allowed."""
    folder_token, variables_token = _folder.set(folder), _variables.set(variables)
    try:
        yield
    finally:
        _folder.reset(folder_token)
        _variables.reset(variables_token)


def given_variables() -> Mapping[str, str] | None:
    return _variables.get()


def path_from(folder: Path, written: str) -> Path:
    """A path as people write it, with either slash or from `~`."""
    path = Path(written.replace("\\", "/"))
    return folder / (path.expanduser() if path.parts[:1] == ("~",) else path)


def check_path(path: Path) -> None:
    if folder := _folder.get():
        inside(folder, path)


def inside(folder: Path, path: str | Path) -> Path:
    """The path with its links followed. Hidden files, such as .env, count as outside."""
    try:
        found = (folder / path).resolve()
        if not any(part.startswith(".") for part in found.relative_to(folder.resolve()).parts):
            return found
    except (ValueError, OSError, RuntimeError):
        pass
    raise bad_input(
        "The web app reads only the files in its own folder, and `{path}` is not one. Copy it there.",
        path=str(path)[-120:],
    )
