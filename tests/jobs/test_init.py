"""What `init` writes passes the preflight, or says what to fill in."""

import pytest

from simulator.errors import InputError
from simulator.jobs.init import init_scenario
from simulator.runner.setup import prepare
from simulator.runner.targets import preflight
from tests.support.dify import KEY
from tests.support.uploads import RECEIPT, UploadingDify

FORM = [
    {"select": {"variable": "name", "required": True, "options": [str(number) for number in range(12)]}},
    {"text-input": {"variable": "query", "required": True, "max_length": 4}},
    {"text-input": {"variable": "code", "required": True, "max_length": 1}},
    *({kind: {"variable": kind[:4], "required": True}} for kind in ("number", "checkbox", "json_object")),
    {"file-list": {"variable": "scans"}},
]


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("DIFY_API_KEY", KEY)
    return tmp_path / "scenario.yaml"


@pytest.mark.parametrize(
    ("opening", "language", "first"),
    [
        ("Welcome", None, "H"),
        ("ようこそ", "ja", "こ"),
        ("領収書", "ja", "こ"),
        ("欢迎", "zh", "你"),
        ("환영", "ko", "안"),
    ],
)
async def test_every_kind_of_input_fits_and_every_option_is_used(file, opening, language, first):
    mode = "workflow" if opening in ("Welcome", "領収書") else "chat"
    async with UploadingDify(FORM, mode=mode, opening_statement=opening).running() as bot:
        draft = await init_scenario(file, bot.url)
        await preflight(setup := prepare(file))
    plan, template = setup.plan(), setup.scenario.target.inputs["name"]
    assert len({plan.person(number).fill(template) for number in range(120)}) == 12
    assert (setup.scenario.language, setup.personas[0].script[0][0][0]) == (language, first)
    assert (draft.to_fill, draft.has_questions, "必須" in file.read_text("utf-8")) == (
        [],
        False,
        language == "ja",
    )


@pytest.mark.parametrize("mode", ["chat", "workflow"])
async def test_a_required_file_is_the_one_thing_left_to_fill_in(file, mode):
    async with UploadingDify([RECEIPT], mode=mode).running() as bot:
        draft = await init_scenario(file, bot.url)
        with pytest.raises(InputError, match=r"inputs\.receipt.*requires a file"):
            await preflight(prepare(file))
        file.with_name("r.png").write_bytes(b"r")
        await preflight(prepare(file, {"target.inputs.receipt": "r.png"}))
    assert [field.variable for field in draft.to_fill] == ["receipt"]
    assert "The app takes: image" in file.read_text("utf-8")
