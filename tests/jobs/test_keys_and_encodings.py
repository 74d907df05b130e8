"""Whole runs: no key reaches the run folder, and a file's encoding is named and kept."""

import asyncio
import json

import polars as pl
import pytest
from aiohttp import web

from simulator.core.events import Notice
from simulator.errors import InputError, RunError
from simulator.jobs.check import check_scenario
from simulator.jobs.resume import resume_run
from simulator.jobs.run import run_scenario
from simulator.runner.executor import RunOptions
from simulator.runner.setup import prepare
from tests.support.outputs import Recorder
from tests.support.servers import serve

REFERENCED, WRITTEN, IN_PATH = "Zx81{{ user }}Qp07", "written-out-words", "h00k7Qp4LmN4vTy9x"


def echoing(received):
    async def echo(request):
        received.append(await request.json())
        said = f"{request.path} {json.dumps(received[-1], ensure_ascii=False)}"
        return web.json_response({"a": said}, status=500 if received[-1]["text"] == "fail" else 200)

    return echo


def scenario(url, body, **keys):
    target = {"type": "http", "url": url, "answer": "a", "body": {"text": "{{ message }}", **body}}
    return {"target": target, "load": {"think_time": 0}, **keys}


def everything_in(folder):
    return "".join(
        pl.read_parquet(file).write_json() if file.suffix == ".parquet" else file.read_text("utf-8")
        for file in folder.rglob("*")
        if file.is_file()
    )


@pytest.mark.parametrize("workers", [None, 2])
async def test_keys_are_sent_but_not_stored(tmp_path, monkeypatch, workers):
    monkeypatch.setenv("BOT_TOKEN", REFERENCED)
    monkeypatch.setenv("PLAN", "premium-plus")
    received, body = [], {"t": "${BOT_TOKEN}", "password": WRITTEN, "plan": "${PLAN}"}
    async with serve(echoing(received)) as url:
        data = scenario(f"{url}/{IN_PATH}", body, personas=[{"script": ["${BOT_TOKEN}", "fail"]}] * 2)
        run = await run_scenario(data, tmp_path / "run", options=RunOptions(workers))
    assert received[0] == {
        "text": "${BOT_TOKEN}",
        "t": REFERENCED,
        "password": WRITTEN,
        "plan": "premium-plus",
    }
    stored = everything_in(run.folder)
    assert [key for key in ("Zx81", WRITTEN, IN_PATH) if key in stored] == []
    assert "premium-plus" in run.turns["bot_message"][0]
    assert run.scenario.target.body["t"] == "${BOT_TOKEN}"


async def test_a_preflight_error_does_not_quote_a_key_in_the_path(tmp_path):
    async with serve(echoing([])) as url:
        data = scenario(f"{url}/hook/{IN_PATH}", {}, personas=[{"script": ["hello"]}])
    with pytest.raises(RunError, match=r"cannot reach .*/hook/\[redacted\]"):
        await run_scenario(data, tmp_path / "run")


async def test_a_resume_asks_for_written_keys_and_keeps_the_encoding(tmp_path):
    (tmp_path / "p.csv").write_bytes("script_1\nRenée\nRenée\n".encode("cp1252"))
    received, screen = [], Recorder(Notice)

    async def stop_at_first(request):
        if not received:
            received.append(None)
            first.cancel()
            await asyncio.wait([first])
        return await echoing(received)(request)

    async with serve(stop_at_first) as url:
        url = f"{url}/{IN_PATH}"
        data = scenario(url, {"password": WRITTEN}, personas=str(tmp_path / "p.csv"), encoding="cp1252")
        data["load"]["concurrency"] = 1
        first = asyncio.create_task(run_scenario(data, tmp_path / "run"))
        await asyncio.wait([first])
        with pytest.raises(InputError, match=r"--set target\.url="):
            await resume_run(tmp_path / "run")
        with pytest.raises(InputError, match=r"--set target\.body\.password="):
            await resume_run(tmp_path / "run", {"target.url": url})
        again = {"target.url": url, "target.body.password": WRITTEN}
        run = await resume_run(tmp_path / "run", again, RunOptions(outputs=[screen]))
    assert run.status == "finished" and received[-1] == {"text": "Renée", "password": WRITTEN}
    assert [key for key in (WRITTEN, IN_PATH) if key in everything_in(run.folder)] == []
    assert "was read as Windows-1252" in str(screen.events)


@pytest.mark.parametrize(("encoding", "notices"), [("utf-8", 0), ("utf-16", 0), ("cp932", 2)])
async def test_the_screen_names_an_encoding_that_is_not_unicode(tmp_path, encoding, notices):
    (tmp_path / "p.csv").write_bytes("script_1\nこんにちは\n".encode(encoding))
    screen = Recorder(Notice)
    async with serve(echoing([])) as url:
        data = scenario(url, {"a": "返品したいです"}, personas="p.csv")
        (tmp_path / "s.yaml").write_bytes(json.dumps(data, ensure_ascii=False).encode(encoding))
        await check_scenario(tmp_path / "s.yaml", outputs=[screen])
    assert str(screen.events).count("was read as Shift_JIS (cp932). If its text looks wrong") == notices


@pytest.mark.parametrize(
    ("key", "name", "text", "saved_as", "encoding"),
    [
        ("personas", "p.csv", "script_1\n%s", "cp932", "Shift_JIS"),
        ("personas", "p.yaml", "- script: [%s]", "euc_jis_2004", "euc-jis-2004"),
        ("personas", "p.json", '[{"script": ["%s"]}]', "utf-8-sig", "UTF-8"),
        ("replay", "p.jsonl", '{"messages": [{"role": "user", "content": "%s"}]}', "gb18030", "gb18030"),
    ],
)
def test_the_encoding_key(tmp_path, key, name, text, saved_as, encoding):
    (tmp_path / name).write_bytes((text % "①番").encode(saved_as))
    setup = prepare(scenario("http://127.0.0.1:9", {}, encoding=encoding, **{key: str(tmp_path / name)}))
    assert setup.personas[0].script == ["①番"]


@pytest.mark.parametrize(
    ("encoding", "message"),
    [
        ("klingon", "encoding: `klingon` is not an encoding"),
        ("base64", "encoding: `base64` is not an encoding"),
        ("utf-8", r"p\.csv: is not text in utf-8.*Correct `encoding`"),
        (None, r"p\.csv: its encoding is unclear"),
    ],
)
def test_a_wrong_encoding_is_named(tmp_path, encoding, message):
    (tmp_path / "p.csv").write_bytes("名前,説明\n犬,猫\n".encode("euc-jp"))
    with pytest.raises(InputError, match=message):
        prepare(scenario("http://127.0.0.1:9", {}, personas=str(tmp_path / "p.csv"), encoding=encoding))
