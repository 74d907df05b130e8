"""`export` never destroys what a user wrote, unless it is told to."""

import json

import pytest
from typer.testing import CliRunner

import simulator
from simulator.cli.commands import app
from tests.support.simulation import SleepingBot


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    (folder / "pages").mkdir()
    (folder / "logs.csv").write_text("conversation_id,query\n1,hello\n2,hi there\n")
    (folder / "pages" / "1.json").write_text('{"data": [{"conversation_id": "1", "query": "hello"}]}')
    (folder / "scenario.yaml").write_text("replay: logs.csv\nreference: pages\nload: {think_time: 0}\n")
    (folder / "other.json").write_text(json.dumps({"target": {"url": "http://127.0.0.1:9"}}))
    (folder / "OTHER.YML").write_text("target: [half written")
    (folder / "link.csv").hardlink_to(folder / "logs.csv")
    simulator.run(folder / "scenario.yaml", folder / "run", target=SleepingBot(0))
    return folder


def export(folder, name, *flags):
    command = ["export", str(folder / "run"), "--format", "sharegpt", "--out", str(folder / name), *flags]
    return CliRunner().invoke(app, command)


@pytest.mark.parametrize(
    "name", ["scenario.yaml", "logs.csv", "link.csv", "pages/1.json", "other.json", "OTHER.YML"]
)
def test_an_input_or_a_scenario_is_replaced_only_by_force(folder, name):
    before = (folder / name).read_bytes()
    assert "--force" in str(export(folder, name).exception)
    assert (folder / name).read_bytes() == before


def test_a_replacement_is_said(folder):
    assert "Replaced" not in export(folder, "out.json").stdout
    assert "Replaced the earlier" in export(folder, "out.json").stdout
    (folder / "mine.yaml").write_text("target: {}")
    assert "Replaced the earlier" in export(folder, "mine.yaml", "--force").stdout
    assert "hello" in (folder / "mine.yaml").read_text()
    assert "own files" in str(export(folder, "run/run.json", "--force").exception)
