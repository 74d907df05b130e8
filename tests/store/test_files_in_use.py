"""Windows refuses to replace a file that is open. Elsewhere, `held` makes the same refusal."""

import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

import simulator
from simulator.jobs.export import export_run
from simulator.jobs.report import open_run
from simulator.store import files
from tests.support.dify import FakeDify


@pytest.fixture
def held(monkeypatch):
    opened, replace = {}, Path.replace

    def refusing(source, path):
        if path in opened and not opened[path].closed:
            raise PermissionError(13, "Access is denied")
        return replace(source, path)

    if sys.platform != "win32":
        monkeypatch.setattr(Path, "replace", refusing)

    @contextmanager
    def hold(path):
        with path.open("rb") as opened[path]:
            yield opened[path]

    return hold


def test_a_reader_is_waited_for(tmp_path, held):
    (path := tmp_path / "run.json").write_bytes(b"old")
    with held(path) as reader:
        threading.Timer(0.03, reader.close).start()
        files.write_atomically(path, b"new")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"new"]


async def test_a_file_that_stays_open_is_named_and_nothing_is_lost(tmp_path, held):
    folder, holding = tmp_path / "run", []

    async def open_the_manifest(*_):
        if not holding and (folder / "run.json").exists():
            holding.append(held(folder / "run.json"))
            holding[0].__enter__()

    async with FakeDify(interfere=open_the_manifest).running() as bot:
        with pytest.raises(simulator.RunError, match=r"run\.json: it is open.*\n.*doppelsim resume"):
            await simulator.arun(bot.scenario(), folder)
    holding[0].__exit__(None, None, None)
    run = open_run(folder)
    assert run.conversations["termination"].to_list() == ["stop_phrase"] and run.paths.report_file.exists()

    (out := tmp_path / "logs.csv").write_bytes(b"old")
    with held(out), pytest.raises(simulator.RunError, match=r"such as Excel.*saved as .*logs-2\.csv"):
        export_run(run, out)
    assert out.read_bytes() == b"old" and b"user_message" in (tmp_path / "logs-2.csv").read_bytes()
