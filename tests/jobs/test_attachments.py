"""Files from the scenario and its persona files, through workers, resumes, replays and exports."""

import csv
import json
import shutil

import pytest

import simulator
from simulator.errors import InputError
from simulator.jobs.export import export_folder
from simulator.runner.setup import prepare
from tests.support.dify import KEY
from tests.support.simulation import SleepingBot
from tests.support.uploads import PNG, RECEIPT, UploadingDify

URL = "https://127.0.0.1:9/far.png?sign=a;b"
TABLE = f'name,receipt,script_1,script_2,Files 2\nAki,r.png,hi,look,"pics\\{{{{ name }}}}.png\n{URL}"\n'
SENT = [("hi", []), ("look", [("Aki.png", PNG), URL])]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "own" / "people" / "pics").mkdir(parents=True)
    (tmp_path / "own" / "people" / "all.csv").write_text(TABLE)
    (tmp_path / "own" / "people" / "pics" / "Aki.png").write_bytes(PNG)
    (tmp_path / "own" / "people" / "r.png").write_bytes(b"receipt")
    monkeypatch.chdir(tmp_path)


def scenario_file(bot, tmp_path, **keys):
    keys = bot.scenario(target={"inputs": {"receipt": "{{ receipt }}"}}, personas="people/all.csv") | keys
    (file := tmp_path / "own" / "s.json").write_text(json.dumps(keys))
    return file


async def test_a_replay_and_every_export_keep_the_files_when_the_originals_are_gone(tmp_path):
    async with UploadingDify([RECEIPT]).running() as bot:
        await simulator.arun(scenario_file(bot, tmp_path), "run")
        shutil.rmtree("own")
        for name, form in {"a.jsonl": "openai", "b.jsonl": "sharegpt", "c.csv": "csv"}.items():
            await export_folder(tmp_path / "run", tmp_path / name, form)
        for number, source in enumerate(("run", "a.jsonl")):
            keys = bot.scenario(target={"inputs": {"receipt": "{{ receipt }}"}}, personas=None, replay=source)
            await simulator.arun(keys, f"again-{number}")
    assert bot.received() == SENT * 3
    assert {bot.file_of(body["inputs"]["receipt"]) for body in bot.bodies} == {("r.png", b"receipt")}
    header, *rows = csv.reader((tmp_path / "c.csv").read_text("utf-8-sig").splitlines(keepends=True))
    assert header[7:] == ["attributes", "user_files", "bot_files"]
    shared = json.loads((tmp_path / "b.jsonl").read_text())["conversations"][2]["files"]
    for copy, url in (rows[1][8].split("\n"), shared):
        assert ((tmp_path / copy).read_bytes(), url) == (PNG, URL)


async def test_a_resume_on_workers_sends_what_the_run_began_with(tmp_path):
    async with UploadingDify([RECEIPT]).running() as bot:
        load = {"conversations": 3, "concurrency": 1, "think_time": 0}
        first = await simulator.arun(scenario_file(bot, tmp_path, load=load, budget={"tokens": 120}), "run")
        (tmp_path / "own" / "people" / "r.png").write_bytes(b"edited")
        shutil.rmtree("own/people/pics")
        bot.bodies.clear()
        run = await simulator.aresume(
            "run", changes=[f"target.api_key={KEY}", "budget.tokens=", "load.concurrency=2"], workers=2
        )
    assert (first.status, run.status, sorted(bot.received())) == ("budget", "finished", sorted(SENT * 2))
    assert {bot.file_of(body["inputs"]["receipt"]) for body in bot.bodies} == {("r.png", b"receipt")}


async def test_conversations_that_differ_only_in_their_files_are_no_duplicates(tmp_path):
    async with UploadingDify().running() as bot:
        files = ["own/people/r.png", "own/people/pics/Aki.png", "own/people/r.png"]
        people = [{"script": [{"say": "hi", "files": file}]} for file in files]
        await simulator.arun(bot.scenario(personas=people), "run")
    assert (await export_folder(tmp_path / "run", tmp_path / "a.jsonl")).left_out == {"duplicate": 1}


class Released:
    def open(self, person, user):
        return self

    async def send(self, message, reply):
        reply.add("ok")


class TakesFiles(Released):
    takes_files = True

    async def send(self, message, reply, files=()):
        reply.add_file(f"{len(files[0].data)}-{files[0].name}")


PEOPLE = [{"name": "Aki", "script": [{"files": "own/people/r.png"}]}]


async def test_a_python_target_gets_files_only_if_it_asks():
    with pytest.raises(InputError, match=r"takes no files.*`Aki`.*takes_files = True"):
        await simulator.arun({"personas": PEOPLE}, "refused", target=Released())
    run = await simulator.arun({"personas": PEOPLE}, "run", target=TakesFiles())
    assert run.files.select("direction", "name").rows() == [("sent", "r.png"), ("received", "7-r.png")]
    assert run.conversations["termination"].to_list() == ["script_end"]


@pytest.mark.parametrize(
    ("target", "said"),
    [
        ({"type": "http", "body": "{{ message }}", "answer": "a"}, "cannot send files"),
        ({"type": "dify-workflow", "api_key": "k"}, "takes files as inputs"),
        ({"type": "openai", "model": "m"}, "sends only images.*`all.csv`"),
    ],
)
def test_a_target_that_cannot_take_a_file_is_refused(target, said):
    people = [{"script": [{"say": "hi", "files": "own/people/all.csv"}]}]
    with pytest.raises(InputError, match=said):
        prepare({"target": {"url": "http://127.0.0.1:9/v1", **target}, "personas": people})


@pytest.mark.parametrize(
    ("cell", "files", "attributes"),
    [
        ("r.png; pics/Aki.png", ["r.png", "pics/Aki.png"], {}),
        ("3", [], {"files": "3"}),
        ("1.5", [], {"files": "1.5"}),
    ],
)
def test_a_files_column_that_holds_no_paths_is_an_attribute(tmp_path, cell, files, attributes):
    (tmp_path / "own" / "people" / "all.csv").write_text(f"description,files\nbusy,{cell}\n")
    keys = {"target": {"url": "http://127.0.0.1:9/v1", "api_key": "k"}, "personas": "own/people/all.csv"}
    (persona,) = prepare(keys | {"llm": {"model": "m", "url": "http://127.0.0.1:9/v1"}}).personas
    assert (persona.files, persona.attributes) == (files, attributes)


def test_a_files_column_beside_a_script_is_not_dropped(tmp_path):
    (tmp_path / "own" / "people" / "all.csv").write_text("script_1,files\nhi,report.pdf\n")
    with pytest.raises(InputError, match="line 2: `files` does not say with which message"):
        prepare(
            {"target": {"url": "http://127.0.0.1:9/v1", "api_key": "k"}, "personas": "own/people/all.csv"}
        )


@pytest.mark.parametrize(("line", "inputs"), [("See {{ Files }}", {}), ("hi", {"doc": "{{ files }}"})])
def test_a_files_column_that_a_script_uses_is_an_attribute(tmp_path, line, inputs):
    (tmp_path / "own" / "people" / "all.csv").write_text(f"script_1,files\n{line},report.pdf\n")
    target = {"url": "http://127.0.0.1:9/v1", "api_key": "k", "inputs": inputs}
    setup = prepare({"target": target, "personas": "own/people/all.csv"})
    (persona,) = setup.personas
    assert (persona.script, persona.attributes) == ([line], {"files": "report.pdf"})


def test_a_files_column_that_a_template_uses_is_an_attribute(tmp_path):
    (tmp_path / "own" / "people" / "all.csv").write_text("description,files\nbusy,report.pdf\n")
    target = {"url": "http://127.0.0.1:9/v1", "api_key": "k", "inputs": {"doc": "{{ files }}"}}
    llm = {"model": "m", "url": "http://127.0.0.1:9/v1"}
    (persona,) = prepare({"target": target, "personas": "own/people/all.csv", "llm": llm}).personas
    assert (persona.files, persona.attributes) == ([], {"files": "report.pdf"})


async def test_a_target_that_takes_no_files_gets_the_text_of_a_replay(tmp_path, caplog):
    image = {"type": "image_url", "image_url": {"url": URL}}
    messages = [{"role": "user", "content": [{"type": "text", "text": "look"}, image]}]
    (tmp_path / "log.jsonl").write_text(json.dumps({"messages": messages}))
    bot = SleepingBot(0)
    with caplog.at_level("INFO", "simulator"):
        run = await simulator.arun({"replay": "log.jsonl"}, "run", target=bot)
    assert (run.exit_code, [message for *_, message in bot.sent]) == (0, ["look"])
    assert "only the text" in caplog.text
