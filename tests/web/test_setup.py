"""The form's way to and from a scenario, and its checks, through the server's routes."""

import io
import json
import shutil
from pathlib import Path

import pytest
from aiohttp import web

from simulator.practice.server import serving
from simulator.practice.settings import BotSettings
from simulator.scenario.loading import load_scenario
from simulator.web.keys import KeyStore
from simulator.web.setup.form import api_url
from simulator.web.setup.practice import knowledge_practice
from simulator.web.setup.purposes import PURPOSES
from tests.support.dify import KEY, FakeDify
from tests.support.servers import serve
from tests.web.conftest import in_shared_loop

pytestmark = in_shared_loop
SCENARIOS = Path(__file__).parents[2] / "scenarios"
NOWHERE = "http://127.0.0.1:9/v1"
MODEL = {"provider": "other", "model_url": NOWHERE, "model_name": "m"}


async def post(client, path, body=None, **options):
    return await (await client.post(f"/api/setup/{path}", json=body, **options)).json()


async def form_for(client, url, key=KEY, personas=({"script": "hello"},), **values):
    values = {"bot_kind": "dify", "bot_url": url, "purpose": "try", **values}
    typed = {"bot": key, "model": values.pop("typed_model_key", "")}
    keys = await post(client, "keys", {"values": values, "typed": typed})
    values |= {f"{owner}_key": found["variable"] for owner, found in keys.items()}
    return {"values": values, "personas": list(personas)}


async def saved(client, server, form, **options):
    answer = await post(client, "save", {"form": form, "name": "saved", "replace": True, **options})
    assert answer == {"file": "saved.yaml"}
    return load_scenario(server.workspace.folder / "saved.yaml")


async def upload(client, name, content, kind=""):
    return await post(client, "upload", data=content, params={"name": name, "kind": kind})


def written_anywhere(folder, text):
    return [path for path in folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


async def test_every_example_is_saved_as_it_was_opened(client, server):
    folder = server.workspace.folder
    shutil.copytree(SCENARIOS, folder, dirs_exist_ok=True)
    listed = [item["file"] for item in await (await client.get("/api/setups")).json()]
    assert sorted(listed) == sorted(path.name for path in SCENARIOS.glob("*.yaml"))
    for name in listed:
        form = (await post(client, "open", {"file": name}))["form"]
        dumps = [
            scenario.model_dump(exclude={"name"})
            for scenario in (await saved(client, server, form), load_scenario(folder / name))
        ]
        for dump in dumps:
            for target in (dump["target"] or {}, *(dump["targets"] or {}).values()):
                target["api_key"] = bool(target.get("api_key"))
        assert dumps[0] == dumps[1], name


async def test_an_edit_changes_only_its_own_key(client, server):
    scenario = {
        "seed": 2**60 + 1,
        "target": {"url": NOWHERE, "api_key": "${K}", "timeout": 7, "inputs": {"n": 3, "a": "x"}},
        "personas": [{"weight": 3, "script": [{"say": "hi", "expect": {"contains": "a"}}, ["x", "y"]]}],
        "load": {"conversations": 40, "rate_limit": 5, "think_time": "human"},
        "thresholds": ["turns.mean < 9"],
    }
    file = server.workspace.folder / "mine.json"
    file.write_text(json.dumps(scenario))
    form = (await post(client, "open", {"file": file.name}))["form"]
    form["values"]["conversations"], form["inputs"]["a"] = "１,０００", "z"
    form["personas"][0]["script"] = "first\n" + form["personas"][0]["script"]
    scenario["load"]["conversations"], scenario["target"]["inputs"]["a"] = 1000, "z"
    scenario["personas"][0]["script"].insert(0, "first")
    assert await saved(client, server, form) == load_scenario(scenario | {"name": "saved"})


@pytest.mark.parametrize("purpose", ["try", "logs", "problems", "stress", "capacity", "compare"])
async def test_each_purpose_opens_again_as_it_was_saved(client, server, purpose):
    values = {"bot_kind": "practice", "purpose": purpose, **MODEL, **PURPOSES[purpose].defaults}
    await saved(client, server, {"values": values, "personas": [{"description": "a nurse"}]})
    opened = (await post(client, "open", {"file": "saved.yaml"}))["form"]
    assert values.items() <= opened["values"].items()


async def test_a_review_is_saved_only_where_the_form_shows_it(client, server):
    async def review_and_model(form, **values):
        scenario = await saved(client, server, form | {"values": form["values"] | values})
        return scenario.review, bool(scenario.llm)

    form = await form_for(client, NOWHERE, purpose="problems", **PURPOSES["problems"].defaults)
    assert await review_and_model(form, provider="openai") == (True, False)
    assert await review_and_model(form, **MODEL, review="") == (False, False)
    assert await review_and_model(form, **MODEL) == (True, True)
    opened = (await post(client, "open", {"file": "saved.yaml"}))["form"]
    assert await review_and_model(opened, purpose="logs") == (False, True)


async def test_find_problems_explores_with_nobody_described_and_a_model_plans_topics(client, server):
    values = {"purpose": "problems", **PURPOSES["problems"].defaults}
    alone = await saved(client, server, await form_for(client, NOWHERE, personas=[{}], **values))
    assert [bool(one.explore) for one in alone.personas] == [True] and not (alone.llm or alone.topics)
    form = await form_for(client, NOWHERE, personas=[{"description": "a nurse"}], **values, **MODEL)
    assert (await saved(client, server, form)).topics == "auto"


async def test_mistakes_come_together_beside_their_fields(client):
    values = {"bot_kind": "dify", "bot_url": "ftp://x", "purpose": "logs", "conversations": "1.5", **MODEL}
    answer = await post(client, "start", {"values": values | {"concurrency": "5", "cap_usd": "3"}})
    assert answer["fields"].keys() == {"bot_url", "bot_key", "persona-0", "conversations", "cap_usd"}


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        ("localhost", "http://localhost/v1"),
        ("dify.example.com/", "https://dify.example.com/v1"),
        (" ｈｔｔｐ：／／a.example/v1/chat-messages ", "http://a.example/v1"),
        ("http://a b/v1", ""),
        ("http://a:x/v1", ""),
    ],
)
async def test_a_url_is_taken_as_people_paste_it(typed, url):
    assert api_url(typed) == url


@pytest.mark.parametrize(
    ("status", "bot_field", "model_field"), [(401, "bot_key", "model_key"), (404, "bot_url", "model_name")]
)
async def test_a_refusal_names_the_field_and_never_echoes_the_key(client, status, bot_field, model_field):
    async def echo(request):
        return web.json_response({"message": f"no {request.headers['Authorization']}"}, status=status)

    async with serve(echo) as url:
        model = MODEL | {"model_url": url, "typed_model_key": "sk-model-secret"}
        form = await form_for(client, url, personas=[{"description": "a nurse"}], **model)
        answer = await post(client, "start", form)
    assert answer["fields"].keys() == {bot_field, model_field}
    assert KEY not in json.dumps([form, answer]) and "sk-model-secret" not in json.dumps([form, answer])


async def test_the_apps_own_inputs_are_checked(client):
    fields = [
        {"text-input": {"variable": "who", "label": "Who", "required": True}},
        {"text-input": {"variable": "code", "max_length": 2}},
        {"file": {"variable": "photo"}},
    ]
    async with FakeDify(parameters={"user_input_form": fields}).running() as dify:
        form = await form_for(client, dify.url)
        assert [field["label"] for field in (await post(client, "bot", form))["fields"]] == [
            "Who",
            "code",
            "photo",
        ]
        answer = await post(client, "start", form | {"inputs": {"code": "abc"}})
        assert answer["fields"] == {
            "input-who": "The app needs this.",
            "input-code": "The app takes at most 2 characters here.",
        }
        answer = await post(client, "start", form | {"inputs": {"who": "a", "photo": "../secret.png"}})
        assert "own folder" in answer["fields"]["input-photo"]
        # A mistake that only the run's own checks find, in a language with another order of words.
        form |= {"inputs": {"who": "{{ name }}", "photo": "履歴書.pdf"}}
        answer = await post(client, "start", form, headers={"Accept-Language": "ja"})
        assert answer["fields"].keys() == {"input-photo"}
        assert "履歴書.pdf がありません。" in answer["fields"]["input-photo"]


async def test_a_key_goes_only_to_the_url_that_it_was_given_for(client, monkeypatch):
    seen = []

    async def note(request):
        seen.append(request.headers.get("Authorization"))
        return web.json_response({})

    monkeypatch.setenv("OTHER_SECRET", "of-this-computer")
    async with serve(note) as url:
        form = await form_for(client, NOWHERE)
        form["values"]["bot_url"] = url
        assert [key["url"] for key in (await post(client, "bot", form))["keys"]] == [url]
        form["values"]["bot_key"] = "${OTHER_SECRET}"
        (needed,) = (await post(client, "start", form))["keys"]
        assert (needed["on_computer"], seen) == (True, [])
        await client.post("/api/keys", json={"keys": [needed | {"use_computers": True}]})
        await post(client, "bot", form)
    assert set(seen) == {"Bearer of-this-computer"}


async def test_a_key_is_on_disk_only_when_asked_and_only_for_its_owner(client, server):
    folder, form = server.workspace.folder, await form_for(client, NOWHERE)
    scenario = await saved(client, server, form)
    assert written_anywhere(folder, KEY) == []
    (folder / ".env").write_text("MINE=1\n")
    await saved(client, server, form, keep_keys=True)
    assert written_anywhere(folder, KEY) == written_anywhere(folder, "MINE=1") == [folder / ".env"]
    assert (folder / ".env").stat().st_mode & 0o777 == 0o600
    after_restart, name = KeyStore(folder), scenario.target.api_key[2:-1]
    assert [after_restart.get(name, url) for url in (NOWHERE, "http://127.0.0.1:10/v1")] == [KEY, None]


async def test_keys_in_an_uploaded_scenario_reach_neither_the_browser_nor_the_disk(client, server):
    async with FakeDify().running() as dify:
        text = json.dumps(dify.scenario(target={"headers": {"X-Token": "header-secret"}}))
        answer = await upload(client, "mine.json", text.encode())
        await saved(client, server, answer["form"])
        assert "fields" in await post(client, "bot", answer["form"]) and dify.url in text
    for secret in (KEY, "header-secret"):
        assert secret in text and secret not in json.dumps(answer)
        assert written_anywhere(server.workspace.folder, secret) == []


@pytest.mark.parametrize("field", ["persona_file", "replay", "dsl"])
async def test_a_path_in_the_form_cannot_leave_the_folder(client, field):
    answer = await post(client, "start", await form_for(client, NOWHERE, **MODEL, **{field: "../x.yml"}))
    assert "own folder" in answer["fields"]["general" if field == "dsl" else field]


async def test_names_of_files_cannot_leave_the_folder(client, server, tmp_path):
    (tmp_path / "outside.yaml").write_text("target: {url: x}")
    assert "own folder" in (await post(client, "open", {"file": "../outside.yaml"}))["error"]
    stored = await upload(client, "..\\../.env", b"x", "input")
    answer = await post(client, "save", {"form": await form_for(client, NOWHERE), "name": "../con"})
    assert (stored["path"].split("/")[::2], answer["file"]) == (["uploads", "env"], "con-1.yaml")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["outside.yaml", "reports"]


async def test_a_dropped_file_is_told_apart(client):
    tables = {
        "名前,説明,質問\n佐藤,忙しい,返品は？\n": "personas",
        "質問,想定回答\n返品は？,30日\n": "questions",
        "conversation_id,query,answer\n1,a,b\n1,c,d\n": "logs",
    }
    for text, kind in tables.items():
        assert await upload(client, "表.csv", text.encode()) == {"guess": kind}
    sheet = await upload(client, "人.csv", "名前,説明,年齢\n佐藤,忙しい,34\n".encode("cp932"), "personas")
    assert [(row["name"], row["description"]) for row in sheet["personas"]] == [("佐藤", "忙しい")]
    many = await upload(client, "many.csv", b"description\n" + b"someone\n" * 201, "personas")
    assert (many["count"], "personas" in many) == (201, False)
    lines = b'{"messages": [{"role": "user", "content": "hi"}]}\n' * 2
    logs = await upload(client, "logs.jsonl", lines, (await upload(client, "logs.jsonl", lines))["guess"])
    assert (logs["count"], "logs" in logs) == (2, True)
    assert (await upload(client, "a.exe", b"x"))["error"].startswith("a.exe: ")
    assert "20 MB" in (await upload(client, "big.csv", io.BytesIO(bytes(20 * 2**20 + 1))))["error"]


async def test_personas_from_a_dsl_fit_the_running_app(client, server):
    found = await upload(client, "support.yml", (SCENARIOS / "apps/support.yml").read_bytes())
    assert len(found["personas"]) > 5
    async with serving(BotSettings(app="support")) as url:
        personas = [*found["personas"], {"script": "typed later"}]
        form = await form_for(client, url, personas=personas, dsl=found["dsl"])
        answer = await post(client, "start", form | {key: found[key] for key in ("inputs", "population")})
    assert "job" in answer, answer


async def test_the_knowledge_practice_stays_that_bot_in_the_form(client, server):
    folder = server.workspace.folder
    (folder / "desk.yaml").write_text(json.dumps(knowledge_practice(folder)))
    form = (await post(client, "open", {"file": "desk.yaml"}))["form"]
    assert (await post(client, "bot", form))["name"] == "HR help desk"
    again = await saved(client, server, form)
    assert (again.target.api_key, len(again.questions)) == ("${PRACTICE_KNOWLEDGE_KEY}", 17)
