import asyncio
import itertools
import json
import os
import re
import signal
from collections import Counter
from random import Random

import pytest
import typer
from aiohttp import web

from simulator.cli.personas import personas
from simulator.errors import InputError, RunError
from simulator.llm.structured import objects_with
from simulator.scenario.files.personas import read_personas
from tests.support.models import FakeModel
from tests.support.servers import completion

AXES = {"年代": ["20代", "40代", "60代", "no"], "mood": ["calm", "007"], "goal": ["a", "b"]}


@pytest.fixture(autouse=True)
def no_keys(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)


def author(spoil=lambda text: text, describe=None):
    serial = itertools.count()

    async def answer(body):
        request = body["messages"][1]["content"]
        lines = re.findall(r"^(\d+)\. (.*)", request, re.MULTILINE)
        if not lines:
            return json.dumps({"axes": [{"name": name, "values": values} for name, values in AXES.items()]})
        await asyncio.sleep(0.02)
        people = []
        for number, traits in reversed(lines):
            n = next(serial)
            story = "".join(Random(n).choices("あいうえおかきくけこさしすせそ", k=60))
            description = describe(n) if describe else f'{traits}, "{story}" {{{{ x }}}}'
            people.append({"number": int(number), "name": "Aki", "description": description, "goal": "=1+1"})
        return spoil(json.dumps({"personas": people}))

    return answer


def write(server, out, count=20, **options):
    with server.in_thread():
        personas(out, "Shoppers", count, **{"model": "fake", "url": server.url} | options)


@pytest.mark.parametrize("suffix", ["yaml", "json", "jsonl", "csv"])
def test_the_file_is_one_that_run_reads(tmp_path, suffix):
    async def once_three_have_met(body):
        while len(server.bodies) in (2, 3):
            await asyncio.sleep(0.01)
        return await answer(body)

    answer, server, out = author(), FakeModel(once_three_have_met), tmp_path / f"new/people.{suffix}"
    write(server, out, concurrency=3)
    personas = read_personas(out)
    assert len({spec.name for spec in personas}) == len(personas) == 20
    assert Counter(spec.attributes["年代"] for spec in personas) == dict.fromkeys(AXES["年代"], 5)
    for spec in personas:
        assert spec.description.startswith("年代: {年代}; mood: {mood},".format(**spec.attributes))
        assert "{{" not in spec.description and spec.goal == "1+1"
    assert (len(server.bodies), server.most_live) == (5, 3)


@pytest.mark.parametrize("spoil", [lambda text: f"Sure!\n```json\n{text}\n```", lambda text: text[:-300]])
def test_fenced_and_truncated_answers(tmp_path, spoil):
    def whole_when_short(text):
        return spoil(text) if text.count("number") > 1 else text

    write(FakeModel(author(whole_when_short)), tmp_path / "p.json")
    assert len(read_personas(tmp_path / "p.json")) == 20


def test_near_duplicates_are_dropped_and_a_shortfall_is_kept(tmp_path):
    stories = [
        "A tired nurse who shops after the night shift and wants hot food",
        "釣りが好きな元大工で、毎朝缶コーヒーを買いに来る",
    ]
    server = FakeModel(author(describe=lambda n: f"{stories[n % 2]} {n % 10}"))
    with pytest.raises(RunError, match=r"Only 2 of 10 .* near-duplicates"):
        write(server, tmp_path / "p.yaml", 10)
    assert len(read_personas(tmp_path / "p.yaml")) == 2
    assert len(server.bodies) == 7


def test_what_was_written_is_kept_after_an_empty_quota(tmp_path):
    answer = author()
    server = FakeModel(answer, answer, lambda _: web.json_response({}, status=402))
    with pytest.raises(RunError, match=r"Only 5 of 20 .* out of quota"):
        write(server, tmp_path / "p.jsonl", concurrency=1)
    assert len(read_personas(tmp_path / "p.jsonl")) == 5


def test_a_model_that_writes_no_json_leaves_no_file(tmp_path):
    with pytest.raises(RunError, match="Only 0 of 5"):
        write(FakeModel(lambda _: completion("I would rather not.")), tmp_path / "p.yaml", 5)
    assert list(tmp_path.iterdir()) == []


def test_a_server_without_schemas_and_the_llm_of_a_scenario(tmp_path):
    answer = author()
    server = FakeModel(lambda body: web.Response(status=404) if "response_format" in body else answer(body))
    scenario = tmp_path / "s.yaml"
    scenario.write_text("language: ja\npersonas: p.csv\nllm: {model: big, params: {top_p: 0.5}}")
    write(server, tmp_path / "p.csv", 10, scenario=scenario, model=None)
    assert ["response_format" in body for body in server.bodies] == [True, False, False, False]
    last = server.bodies[-1]
    assert (last["model"], last["top_p"]) == ("big", 0.5) and "Japanese" in last["messages"][1]["content"]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("taken.yaml", {}, "never overwritten"),
        ("p.txt", {}, "should end in"),
        ("taken.yaml/p.yaml", {}, "cannot be written"),
        ("p.yaml", {"count": 0}, "--count"),
        ("p.yaml", {"count": 5000}, "Use .jsonl"),
        ("p.yaml", {"model": None}, "--model"),
    ],
)
def test_bad_input_costs_no_call(tmp_path, name, options, message):
    (tmp_path / "taken.yaml").write_text("mine")
    server = FakeModel(author())
    with pytest.raises(InputError, match=message):
        write(server, tmp_path / name, **options)
    assert server.bodies == [] and (tmp_path / "taken.yaml").read_text() == "mine"


def test_ctrl_c_keeps_what_was_written(tmp_path):
    async def interrupt(_):
        os.kill(os.getpid(), signal.SIGINT)
        await asyncio.sleep(30)

    answer = author()
    with pytest.raises(typer.Exit) as ended:
        write(FakeModel(answer, answer, interrupt), tmp_path / "p.json", concurrency=1)
    assert ended.value.exit_code == 130 and len(read_personas(tmp_path / "p.json")) == 5


def test_json_repair_stops_at_endless_opening_brackets():
    assert list(objects_with("a", '{"b":' * 50_000)) == []


def test_many_calls_at_once_keep_to_the_budget(tmp_path):
    scenario, server = tmp_path / "scenario.json", FakeModel(author())
    scenario.write_text(json.dumps({"budget": {"tokens": 200}}))
    with pytest.raises(RunError, match=r"budget\.tokens"):
        write(server, tmp_path / "people.json", 200, scenario=scenario, concurrency=40)
    assert (len(server.bodies), len(read_personas(tmp_path / "people.json"))) == (5, 20)
