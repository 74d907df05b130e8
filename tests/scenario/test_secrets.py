import json

import pytest

from simulator.core.masking.redaction import DETAIL_CHARS, MASK, Redactor
from simulator.errors import InputError
from simulator.scenario.model import Endpoint, LlmSettings
from simulator.scenario.secrets import WITHHELD, Secrets, without_secrets

KEY = "app-s3cr3t/Va+lue"


@pytest.fixture
def secrets(tmp_path, monkeypatch):
    """Secrets for a scenario that has this .env beside it."""
    monkeypatch.chdir(tmp_path)
    for name in ("BOT_KEY", "BOT_HOST", "OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)

    def secrets(dotenv="", encoding="utf-8"):
        (tmp_path / "bot").mkdir(exist_ok=True)
        (tmp_path / "bot" / ".env").write_bytes(dotenv.encode(encoding))
        return Secrets(tmp_path / "bot" / "survey.yaml")

    return secrets


def bot_key(secrets):
    return secrets.resolve(Endpoint(api_key="${BOT_KEY}"), "target").api_key


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp932"])
def test_a_dotenv_saved_on_windows(secrets, encoding):
    assert bot_key(secrets(f"BOT_KEY={KEY} \r\n# 本番の鍵\r\n", encoding)) == KEY


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("BOT_KEY=pa$$word$x", "pa$$word$x"),
        ("BOT_KEY=a${not_set}b", "a${not_set}b"),
        ("export BOT_KEY = 'a #b'", "a #b"),
        ("BOT_HOST=abc\nBOT_KEY=${BOT_HOST}-1", "abc-1"),
    ],
)
def test_dotenv_values(secrets, line, value):
    assert bot_key(secrets(line)) == value


def test_the_environment_wins_then_the_file_beside_the_scenario(secrets, tmp_path, monkeypatch):
    (tmp_path / ".env").write_text("BOT_KEY=here")
    assert bot_key(secrets()) == "here"
    assert bot_key(secrets("BOT_KEY=beside")) == "beside"
    monkeypatch.setenv("BOT_KEY", "exported")
    assert bot_key(secrets("BOT_KEY=beside")) == "exported"


def test_an_unset_variable(secrets):
    with pytest.raises(InputError, match=r"survey\.yaml: target\.api_key: .*BOT_KEY is not set.*`BOT_KEYS`"):
        bot_key(secrets("BOT_KEYS=x"))


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"api_key": KEY + "\nx"}, "target.api_key: holds a character"),
        ({"headers": {"X-Key": KEY + "あ"}}, "target.headers.X-Key"),
        ({"url": f"localhost/v1?key={KEY}"}, "target.url: is not an HTTP URL"),
        ({"url": "http://u:s3cr3t@h:port"}, "target.url: is not an HTTP URL"),
        ({"api_key": WITHHELD}, "--set target.api_key="),
    ],
)
def test_unusable_values_are_refused_unshown(secrets, fields, expected):
    with pytest.raises(InputError) as caught:
        secrets().resolve(Endpoint(**fields), "target")
    assert expected in str(caught.value) and "s3cr3t" not in str(caught.value)


def test_only_the_default_model_server_needs_a_key(secrets):
    assert secrets().resolve_llm(LlmSettings(model="m", url="http://127.0.0.1:9/v1")).api_key is None
    assert secrets(f"OPENAI_API_KEY={KEY}").resolve_llm(LlmSettings(model="m")).api_key == KEY
    with pytest.raises(InputError, match="OPENAI_API_KEY is not set"):
        secrets().resolve_llm(LlmSettings(model="m"))


def test_what_was_resolved_is_masked(secrets):
    known = secrets(f"BOT_KEY={KEY}\nBOT_HOST=bot.example")
    headers = {"Authorization": "Bearer token-one", "Accept": "text/plain"}
    url = "http://me:password-two@${BOT_HOST}/?sig=signed-three"
    known.resolve(Endpoint(url=url, api_key="${BOT_KEY}", headers=headers), "target")
    said = f"{KEY} token-one password-two signed-three bot.example text/plain"
    assert known.redactor.text(said) == f"{MASK} " * 4 + "bot.example text/plain"


def test_written_keys_are_withheld_and_references_kept(load):
    scenario = load(
        f"targets:\n  a: {{url: 'http://h/?key={KEY}', api_key: {KEY}, headers: {{X-Token: {KEY}, A: b}}}}\n"
        "  b: {url: 'http://u:${P}@h', api_key: '${K}', headers: {Authorization: 'Bearer ${K}'}}\n"
        f"judge: {{criteria: {{a: b}}, llm: {{model: m, api_key: '{KEY}${{K}}'}}}}"
    )
    data = without_secrets(scenario)
    assert "s3cr3t" not in json.dumps(data)
    assert data["targets"]["a"]["headers"] == {"X-Token": WITHHELD, "A": "b"}
    assert data["targets"]["b"] == scenario.as_data()["targets"]["b"]
    assert scenario.targets["a"].api_key == KEY and "s3cr3t" not in repr(scenario.judge)


@pytest.mark.parametrize("echo", [KEY, "app-s3cr3t%2FVa%2Blue", "app-s3cr3t/Va%2Blue", r"app-s3cr3t\/Va+lue"])
def test_an_echo_is_masked_however_it_is_escaped(echo):
    assert Redactor([KEY]).text(f"bad key {echo}!") == f"bad key {MASK}!"


def test_a_short_key_is_masked_in_errors_but_not_in_transcripts():
    redactor = Redactor(["none"])
    assert redactor.text("none of them") == "none of them"
    assert redactor.detail("key none,\n nonetheless") == f"key {MASK}, nonetheless"


def test_no_part_of_a_key_survives_the_cut():
    detail = Redactor([KEY]).detail("x" * (DETAIL_CHARS - 8) + KEY * 3)
    assert len(detail) == DETAIL_CHARS and "app-" not in detail
