"""No English sentence reaches a Japanese reader. One that lost its template would be shown in English."""

import asyncio
import json
import shutil

import pytest
import pytest_asyncio
from typer.testing import CliRunner

import simulator
from simulator.cli.commands import app
from simulator.core import language
from simulator.core.language import english, in_language, translate
from simulator.errors import DoppelsimError
from simulator.jobs.report import write_report
from simulator.practice.server import serving
from simulator.practice.settings import BotSettings
from simulator.store import sentences
from tests.support.catalogue import english_in
from tests.support.findings import found, talk
from tests.support.runs import stored_run
from tests.web.conftest import in_shared_loop
from tests.web.read_support import contents_of, words_of

pytestmark = in_shared_loop
BOT = {"url": "http://127.0.0.1:9/v1", "api_key": "k"}
FAULTS = ("timeout", "http_error", "bot_error", "invalid_response", "conversation_lost")
ASKED, IN_ENGLISH = (
    "返品の方法を教えてください",
    "you can send the item back within thirty days of your order.",
)


def forget():
    """As a later process starts."""
    language._stored.clear()
    sentences._read.cache_clear()


def in_japanese(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments), "--lang", "ja"])
    with in_language("ja"):
        return result.output + translate(
            str(result.exception) if isinstance(result.exception, DoppelsimError) else ""
        )


@pytest_asyncio.fixture(scope="module", loop_scope="session")
async def troubled(tmp_path_factory):
    """Two versions, held by workers in English, and then partly held again."""
    folder = tmp_path_factory.mktemp("troubled") / "run"
    async with serving(
        BotSettings("ja", turns=2, latency=0, chunk_delay=0, fault_rate=0.3, faults=FAULTS)
    ) as url:
        bot = {"url": url, "api_key": "any", "timeout": 0.4}
        script = [{"say": "はい", "expect": {"contains": "{{ name }}"}}, "いいえ"]
        scenario = {
            "targets": {"v1": bot, "v2": bot},
            "personas": [{"name": "佐藤", "script": script}],
            "load": {"conversations": 24, "concurrency": 24, "order": "together"},
            "thresholds": ["error_rate < 1%", "latency_ms.p99 < 1s"],
        }
        await simulator.arun(scenario, folder, workers=2)
        keys = [f"targets.{name}.api_key=any" for name in scenario["targets"]]
        await simulator.aresume(folder, retry="http_error", changes=keys, workers=1)
    return folder


async def test_the_check_sees_a_sentence_that_lost_its_template():
    sentence = english("No whole reply in {timeout:g} s.", timeout=7.5)
    with in_language("ja"):
        assert english_in(translate(f"v1: {sentence}")) and not english_in(translate("v1: " + sentence))


async def test_a_run_is_shown_in_japanese_later(troubled, server, client):
    folder = shutil.copytree(troubled, server.workspace.folder / "run")
    forget()
    shown = {}
    for path in ("/runs", "/runs/run", "/api/runs/run/findings", "/api/runs/run/transcripts"):
        text = await (await client.get(path, headers={"Accept-Language": "ja"})).text()
        shown[path] = words_of(text)
    for command, *flags in (["show", "--limit", 48], ["report"]):
        forget()
        shown[command] = await asyncio.to_thread(in_japanese, command, folder, *flags)
    shown["page"] = words_of((folder / "report.html").read_text(encoding="utf-8"))
    assert {place: english_in(text) for place, text in shown.items() if english_in(text)} == {}
    for place in ("/runs/run", "/api/runs/run/transcripts", "show", "page"):
        assert "0.4 秒以内に応答が終わりませんでした" in shown[place]
    run = simulator.load(folder)
    assert "No whole reply in 0.4 s." in run.turns["detail"] and "sentences" not in run.summary


@pytest.mark.parametrize(
    "mistakes",
    [
        {"load": {"concurency": 3, "warm_up": "x", "order": "mixed", "conversations": 0}, "seed": None},
        {"personas": [{"script": [{"a": 1}]}], "population": {"age": 3}},
        {"thresholds": ["latency < 1s", "ttft_ms < 1s"], "judge": {"criteria": {"a": "b"}}},
        {"personas": [{"script": ["{{ nme }}"]}, {"description": "a"}]},
        {"target": BOT | {"api_key": "${NOT_SET}"}},
        {"personas": "people.csv"},
        {"personas": [{"script": [{"say": "a", "files": ["履歴書.pdf"]}]}]},
    ],
)
async def test_a_mistake_is_explained_in_japanese(tmp_path, mistakes):
    (tmp_path / "people.csv").write_text("name,script,weight\na,hello,heavy\n")
    (file := tmp_path / "s.json").write_text(
        json.dumps({"target": BOT, "personas": [{"script": ["a"]}]} | mistakes)
    )
    said = await asyncio.to_thread(in_japanese, "check", file)
    assert "。" in said and english_in(said) == [] and ", line " not in said
    assert ("履歴書.pdf がありません。" in said) == ("履歴書" in str(mistakes))


def answered_in_english():
    return [talk(n, (ASKED, IN_ENGLISH if n < 23 else f"{n} 番の窓口で返品できます。")) for n in range(300)]


async def test_a_value_with_the_words_of_its_template_stays_whole(tmp_path):
    (finding,) = (item for item in found(tmp_path, answered_in_english()) if item.kind == "wrong_language")
    assert "in Latin letters in 23 of 300" in finding.title
    with in_language("ja"):
        assert "会話 300 件のうち 23 件で" in translate(finding.title)
        assert "Latin" not in translate(finding.title)


async def test_the_findings_of_an_earlier_release_are_shown_in_japanese(server, client):
    run = write_report(stored_run(server.workspace.folder / "old", answered_in_english()))
    (run.folder / sentences.FILE).unlink()
    before = contents_of(run.folder)
    forget()
    shown = words_of(await (await client.get("/runs/old", headers={"Accept-Language": "ja"})).text())
    assert "会話 300 件のうち 23 件で" in shown and contents_of(run.folder) == before
