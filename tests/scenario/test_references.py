"""${VAR} references and written keys in `body`, `inputs`, `params` and a URL's path."""

import json
import pickle

import pytest

from simulator.core.masking.redaction import MASK
from simulator.errors import InputError
from simulator.scenario.secrets import WITHHELD, Secrets, withheld_keys, without_secrets
from simulator.scenario.template import fill_structure

KEY = "Zx81kQp07LmN4vTy"


def http(body="", url="http://127.0.0.1:9/chat"):
    return f"target: {{type: http, url: '{url}', answer: a, body: {{text: '{{{{ message }}}}', {body}}}}}"


@pytest.fixture
def resolve(load, monkeypatch):
    def resolve(text, **variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        secrets = Secrets()
        return secrets.resolve(load(text).target, "target"), secrets.redactor

    return resolve


def test_neither_a_value_nor_a_message_is_read_again(resolve):
    body = "a: ['${V}', ' ${V}-{{ user }} '], b: '{{${W}}}', c: '$V ${V:-x}'"
    target, _ = resolve(http(body), V="{{ message }}", W="user")
    # Workers get their settings by pickle.
    template = pickle.loads(pickle.dumps(target)).body
    sent = fill_structure(template, {"message": "${V}", "user": "u"}, keep_types=True)
    assert json.loads(json.dumps(sent)) == {
        "text": "${V}",
        "a": ["{{ message }}", " {{ message }}-u "],
        "b": "{{user}}",
        "c": "$V ${V:-x}",
    }


def test_references_work_in_inputs_and_params_but_not_in_a_models_params(resolve, load):
    assert resolve("target: {url: 'http://h', api_key: k, inputs: {a: '${V}'}}", V="1")[0].inputs == {
        "a": "1"
    }
    openai = "target: {type: openai, url: 'http://h', model: m, params: {a: {b: '${V}'}}}"
    assert resolve(openai)[0].params == {"a": {"b": "1"}}
    llm = load("llm: {model: m, url: 'http://h', params: {stop: ['${V}']}}").llm
    assert Secrets().resolve_llm(llm).params == {"stop": ["${V}"]}


def test_an_unset_variable_and_a_reference_as_a_name_are_refused(resolve):
    with pytest.raises(InputError, match=r"target\.body\.a\.0: the variable NOT_SET_HERE is not set"):
        resolve(http("a: ['${NOT_SET_HERE}']"))
    with pytest.raises(InputError, match="not in the name of a field"):
        resolve(http("a: {'${V}': 1}"))


@pytest.mark.parametrize(
    ("field", "variable", "value", "in_transcripts"),
    [
        ("a", "BOT_TOKEN", "plain-words", MASK),
        ("accessToken", "V", "plain-words", MASK),
        ("a", "V", KEY, MASK),
        ("plan", "V", "premium-plus", "premium-plus"),
        ("author", "KEYWORD", "Natsume Soseki", "Natsume Soseki"),
        ("host", "V", "bot-1a2b3c4d5e.example.com", "bot-1a2b3c4d5e.example.com"),
    ],
)
def test_only_keys_are_masked_in_transcripts(resolve, field, variable, value, in_transcripts):
    _, redactor = resolve(http(f"{field}: '${{{variable}}}'"), **{variable: value})
    assert redactor.text(value) == in_transcripts
    assert redactor.detail(f"bad: {value}") == f"bad: {MASK}"


def test_written_keys_are_withheld_masked_and_asked_for_again(load, resolve):
    secret = f"password: 4821, auth: {{id: {KEY}, user: tanaka-taro}}, x: [{{apiKey: plain-words}}]"
    public = "max_tokens: 99, author: Natsume Soseki, sort_key: name, session_token: 'session-{{ user }}'"
    text = http(f"{secret}, {public}, token: 'Bearer ${{V}}'")
    stored = without_secrets(load(text))
    names = ["target.body.password", "target.body.auth.id", "target.body.x.0.apiKey"]
    assert withheld_keys(stored) == names
    assert stored["target"]["body"]["token"] == "Bearer ${V}"
    assert resolve(text, V="v")[1].text(f"{KEY} plain-words tanaka-taro") == f"{MASK} {MASK} tanaka-taro"
    with pytest.raises(InputError, match=r"--set target\.body\.password="):
        resolve(http(f"password: '{WITHHELD}'"))


@pytest.mark.parametrize(
    "key",
    [
        KEY,
        "3f2b8c1e-77aa-4d10-9c55-0e6d1f2a3b4c",
        "123456789:AAF-x_Yq81kQp07LmN",
        "app-qRzTbKwXyLmNpHvCdEfGjSuA",
    ],
)
def test_a_key_in_a_path_is_withheld_and_masked(load, resolve, key):
    url = f"http://h/hook/{key}/chat"
    assert without_secrets(load(http(url=url)))["target"]["url"] == f"http://h/hook/{WITHHELD}/chat"
    for written in (url, "${WHOLE}", "http://h/hook/${PART}/chat"):
        redactor = resolve(http(url=written), WHOLE=url, PART=key)[1]
        assert redactor.text(url) == f"http://h/hook/{MASK}/chat"


def test_a_reference_in_a_path_is_masked_in_errors_and_a_host_is_not(resolve):
    _, redactor = resolve(http(url="http://${H}/${P}"), H="bot.example", P="plain-words")
    assert redactor.detail("http://bot.example/plain-words") == f"http://bot.example/{MASK}"


@pytest.mark.parametrize(
    "path", ["deployments/gpt-4o-mini-2024-07-18", "auth/v1/chat-completions-stream", "createChatCompletion"]
)
def test_an_ordinary_path_is_stored(load, path):
    assert withheld_keys(without_secrets(load(http(url=f"http://h/{path}")))) == []
