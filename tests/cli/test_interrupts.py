"""Ctrl-C at awkward moments. The child signals itself, so no test depends on timing."""

import asyncio
import subprocess
import sys

import pytest

import simulator
from tests.support.commands import write_scenario
from tests.support.dify import KEY, FakeDify
from tests.support.runs import conversation, stored_run, turn

ON_IMPORT = """
import os, runpy, signal, sys
class Finder:
    def find_spec(self, name, *_):
        if name == {module!r}:
            try:
                signal.raise_signal(signal.SIGINT)
            except BaseException as error:
                raise ImportError("as an extension module does") from error
sys.meta_path.insert(0, Finder())
runpy.run_module("simulator", run_name="__main__")
"""
IN_A_THREAD = """
import os, signal, time
from simulator.cli import main
from simulator.store.run import Run
def scan(*_):
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(600)
Run.scan = scan
main()
"""


def python(code, *arguments):
    return subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True, timeout=60
    )


@pytest.mark.parametrize("module", ["typing", "typer", "pydantic"])
def test_ctrl_c_during_an_import_exits_quietly(module):
    result = python("import sys; sys.modules.pop('typing', 0)" + ON_IMPORT.format(module=module), "run", "x")
    assert (result.returncode, result.stderr) == (130, "")


def test_ctrl_c_does_not_wait_for_a_thread_that_reads_tables(tmp_path):
    run = stored_run(tmp_path / "run", [conversation(0, [turn()])])
    result = python(IN_A_THREAD, "report", run.folder)
    assert (result.returncode, result.stderr) == (130, "")


SLOW_TABLES = """
import os, signal, time
from simulator.cli import main
from simulator.jobs import report
def write_tables(*_):
    while True:
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(0.3)
report.write_tables = write_tables
main()
"""


async def test_a_second_ctrl_c_skips_the_tables(tmp_path, monkeypatch):
    monkeypatch.setenv("DIFY_API_KEY", KEY)
    async with FakeDify().running() as bot:
        scenario = write_scenario(tmp_path, bot.scenario())
        result = await asyncio.to_thread(python, SLOW_TABLES, "run", scenario, "--out", tmp_path / "run")
    assert (result.returncode, "Traceback" in result.stderr) == (130, False)
    assert f"doppelsim resume {tmp_path / 'run'}" in result.stderr
    assert not (tmp_path / "run" / "turns.parquet").exists()
    assert len(simulator.load(tmp_path / "run").turns) == 3
