"""Files, inputs and greetings of a Dify app, from the scenario to the wire."""

import pytest

import simulator
from simulator.errors import InputError
from simulator.runner.setup import prepare
from simulator.runner.targets import preflight
from tests.support.uploads import IMAGES, PNG, RECEIPT, UploadingDify
from tests.support.virtual import in_virtual_time

URL = "http://127.0.0.1:9/far.png?sign=abc"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, data in {
        "写真 1.PNG": PNG,
        "a.png": b"a",
        "b.pdf": b"b",
        "big.png": PNG * 7,
        "none.png": b"",
    }.items():
        (tmp_path / name).write_bytes(data)


def scenario(bot, script, load=None, **target):
    return bot.scenario(load, target, personas=[{"name": "Aki", "script": script}])


@in_virtual_time
async def test_each_user_uploads_once_and_no_reply_timing_holds_the_upload():
    script = [{"say": "look", "files": ["写真 1.PNG", URL]}, "and", {"say": "again", "files": "写真 1.PNG"}]
    async with UploadingDify([RECEIPT], upload_delay=0.4).running() as bot:
        run = await simulator.arun(
            scenario(bot, script, {"conversations": 2}, inputs={"receipt": "a.png"}), "run"
        )
    photo = ("写真 1.PNG", PNG)
    assert sorted(bot.received()) == sorted([("look", [photo, URL]), ("and", []), ("again", [photo])] * 2)
    assert (len(bot.uploads), {upload[2] for upload in bot.uploads.values()}) == (4, {"image/png"})
    for body in bot.bodies:
        assert bot.file_of(body["inputs"]["receipt"]) == ("a.png", b"a")
        ids = [file.get("upload_file_id") for file in (body["inputs"]["receipt"], *body.get("files", ()))]
        assert {bot.uploads[file_id][0] for file_id in ids if file_id} == {body["user"]}
    files = run.files.filter(conversation=0)
    assert files.select("turn", "name", "bytes").rows() == [
        *((1, "a.png", 1), (1, "写真 1.PNG", len(PNG)), (1, "far.png", None), (3, "写真 1.PNG", len(PNG)))
    ]
    assert [took and took >= 395 for took in files["upload_ms"]] == [True, True, None, None]
    uploads = run.summary["targets"]["default"]["upload_ms"]
    assert (uploads["n"], uploads["max"]) == (4, run.files["upload_ms"].max())
    assert run.turns.filter(turn=1).select("latency_ms", "late_ms").max_horizontal().max() == pytest.approx(
        0, abs=50
    )


@pytest.mark.parametrize(
    ("refusal", "errors"),
    [
        ((413, "file_too_large", "File size exceeded."), ["http_error"]),
        ((503, "busy", "Later."), ["http_error", None]),
    ],
)
async def test_a_refused_upload_is_the_bots_failure_and_only_a_passing_one_is_tried_again(refusal, errors):
    async with UploadingDify(refusals=[refusal]).running() as bot:
        run = await simulator.arun(scenario(bot, [{"say": "hi", "files": "a.png"}], retries=2), "run")
    first = run.turns.row(0, named=True)
    assert run.turns["error"].to_list() == errors and len(bot.bodies) == len(errors) - 1
    assert (first["http_status"], first["latency_ms"]) == (refusal[0], None)
    assert "a.png" in first["detail"] and refusal[2] in first["detail"]
    assert run.conversations["fault"].to_list() == ["bot" if errors[-1] else None]


@pytest.mark.parametrize(
    ("upload", "step", "said"),
    [
        (None, {"files": "a.pgn"}, "no file .*a.pgn. Did you mean `a.png`"),
        (None, {"files": "none.png"}, "is empty"),
        (None, {"files": "b.pdf"}, "does not take a file like `b.pdf`. It takes: image"),
        (None, {"files": "big.png"}, "`big.png` has 1.0 MB, and the app's limit is 1 MB"),
        (None, {"files": ["a.png"] * 3}, "has 3 files, and the app takes at most 2"),
        (None, {"files": "a.png", "say": None}, "no message without a text"),
        ({}, {"files": "a.png"}, "would ignore `a.png`"),
        ({"enabled": False, "image": {"enabled": True}}, {"files": "a.png"}, "would ignore"),
        ({"image": {"enabled": True, "transfer_methods": ["local_file"]}}, {"files": URL}, "takes no URLs"),
        (
            {"enabled": True, "allowed_file_types": ["custom"], "allowed_file_extensions": [".PDF"]},
            {"files": ["b.pdf", "a.png"]},
            r"like `a.png`. It takes: \.pdf",
        ),
    ],
)
async def test_the_preflight_refuses_files_that_the_app_does_not_take(upload, step, said):
    async with UploadingDify(upload=upload).running() as bot:
        with pytest.raises(InputError, match=f"`Aki`.*{said}"):
            await preflight(prepare(scenario(bot, [{"say": "hi"} | step])))


@pytest.mark.parametrize(
    ("kind", "good", "bad", "said"),
    [
        ("number", "30", "thirty", "`thirty` is not a number"),
        ("number", 2.5, "1e3", "`1e3` is not a number"),
        ("select", "a", "", '`""` is not an option'),
        ("text-input", "abc", "abcde", "limit of 4 characters.*`abcde`"),
        ("json_object", '{"a": 1}', "[1]", r"`\[1\]` is not a JSON object"),
        ("file", "a.png", "receipt.png", "no file .*receipt.png"),
        ("file-list", "a.png", "b.pdf", "like `b.pdf`"),
    ],
)
async def test_the_preflight_finds_the_one_persona_whose_input_does_not_fit(kind, good, bad, said):
    form = [{kind: {"variable": "x", "required": True, "options": ["a"], "max_length": 4, **IMAGES}}]
    fitting = [{"script": ["hi"], "attributes": {"x": good}}] * 1500
    rare = {"name": "Rare", "script": ["hi"], "attributes": {"x": bad}}
    async with UploadingDify(form).running() as bot:
        keys = bot.scenario(target={"inputs": {"x": "{{ x }}"}})
        await preflight(prepare(keys | {"personas": fitting[:1]}))
        with pytest.raises(InputError, match=f"^scenario: target.inputs.x: for the persona `Rare`: .*{said}"):
            await preflight(prepare(keys | {"personas": [*fitting, rare]}))


async def test_checkbox_and_number_values_that_dify_takes_are_sent_as_written():
    inputs = {"a": "", "b": "はい", "c": 1.0, "d": "no", "n": "", "m": " ３０", "k": 2.5}
    form = [{"checkbox" if name < "e" else "number": {"variable": name}} for name in inputs]
    async with UploadingDify(form).running() as bot:
        await simulator.arun(scenario(bot, ["hi"], inputs=inputs), "run")
        with pytest.raises(InputError, match="does not fit a checkbox"):
            await preflight(prepare(scenario(bot, ["hi"], inputs={"a": [True]})))
    assert bot.bodies[0]["inputs"] == inputs


async def test_the_preflight_tries_a_rare_value_of_the_population():
    async with UploadingDify([{"select": {"variable": "plan", "options": ["a"]}}]).running() as bot:
        keys = scenario(bot, ["hi"], inputs={"plan": "{{ plan }}"})
        with pytest.raises(InputError, match="`b` is not an option"):
            await preflight(prepare(keys | {"population": {"plan": {"weights": {"a": 1e6, "b": 1}}}}))


@pytest.mark.parametrize(
    ("history", "script", "said"),
    [
        (None, ["short", "x" * 49], None),
        (
            None,
            [["short", "{{ name }}" + "x" * 46]],
            "query_input, for a line of the persona `Aki`.*It has 49",
        ),
        ("long", ["short", "x" * 49], "query_input"),
        ("short", ["hi", "ho"], "history_input.*cannot hold even one turn"),
    ],
)
async def test_a_script_must_fit_the_inputs_of_a_workflow(history, script, said):
    limits = {"query": 48, "short": 48, "long": 9999}
    form = [{"text-input": {"variable": name, "max_length": limit}} for name, limit in limits.items()]
    async with UploadingDify(form, mode="workflow").running() as bot:
        setup = prepare(scenario(bot, script, type="dify-workflow", history_input=history))
        if said:
            with pytest.raises(InputError, match=said):
                await preflight(setup)
        else:
            assert (await preflight(setup))["default"].app.field("query").limit == 48


async def test_inputs_get_the_types_that_the_app_wants_and_fill_the_greeting():
    kinds = {"nickname": "text-input", "profile": "json_object", "agree": "checkbox", "shop": "text-input"}
    form = [
        {kind: {"variable": name}} for name, kind in (kinds | {"scans": "file-list", "extra": "file"}).items()
    ]
    inputs = {
        "nickname": "{{ name }}",
        "profile": {"age": "{{ age }}", "as": ["{{ age }}歳"]},
        "agree": "{{ ok }}",
    }
    inputs |= {"scans": ["a.png", "b.pdf"], "extra": ""}
    people = [
        {"name": name, "script": ["hi"], "attributes": {"age": 34, "ok": "yes"}} for name in ("Aki", "$1\\")
    ]
    async with UploadingDify(form, opening_statement="{{nickname}}さん{{shop}}{{other}}").running() as bot:
        run = await simulator.arun(bot.scenario(target={"inputs": inputs}, personas=people), "run")
    sent = bot.bodies[0]["inputs"]
    assert (sent["profile"], sent["agree"], "extra" in sent) == ({"age": 34, "as": ["34歳"]}, "yes", False)
    assert [file["type"] for file in sent["scans"]] == ["image", "document"]
    assert run.conversations["greeting"].to_list() == ["Akiさん{{other}}", "$1\\さん{{other}}"]
