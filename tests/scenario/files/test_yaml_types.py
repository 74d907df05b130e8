import json

import pytest

from simulator.errors import InputError
from simulator.scenario.files.documents import parse_yaml


def test_params_are_numbers_however_they_are_spelled(load):
    params = "{top_p: .9, min_p: 1e-3, bias: {50: +5}, stop: [no, 0600001, '.9', 1_0]}"
    scenario = load(f"llm: {{model: m, params: {params}}}\nbudget: {{tokens: 2e6}}", "llm.params.t=.5")
    expected = {
        "top_p": 0.9,
        "min_p": 0.001,
        "bias": {"50": 5},
        "stop": ["no", "0600001", ".9", "1_0"],
        "t": 0.5,
    }
    assert json.dumps(scenario.llm.params) == json.dumps(expected)
    assert scenario.budget.tokens == 2_000_000


def test_a_body_takes_numbers_but_keeps_a_phone_number(load):
    target = "target: {type: http, url: 'http://h', answer: a, body: ['{{ message }}', .9, 1e-3, +8190]}"
    assert load(target).target.body[1:] == [0.9, 0.001, "+8190"]


@pytest.mark.parametrize(
    "text", ["1e3", "1e-05", "+81", ".9", "1.", "no", "0600001", "0x1F", "2024-03-15", "="]
)
def test_text_stays_as_written(load, text):
    scenario = load(
        f"target: {{url: 'http://h', api_key: {text}, inputs: {{a: {text}}}}}\n"
        f"personas: [{{script: [{text}, 1.10], attributes: {{{text}: {text}, v: 1.10}}}}]"
    )
    persona = scenario.personas[0]
    assert persona.script == [text, "1.10"] and persona.attributes == {text: text, "v": "1.10"}
    assert (scenario.target.api_key, scenario.target.inputs) == (text, {"a": text})
    assert {type(persona.attributes[text]), type(scenario.target.inputs["a"])} == {str}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: &a {x: 1}\nb: {<<: *a, y: 1, y: s3cr3t}", "line 2: the key `y` appears twice. Keep one."),
        ("1: a\n'1': b", "line 2: the key `1` appears twice"),
        ("a: {<<: s3cr3t}", "line 1: `<<` takes a mapping"),
        ("a: !include s3cr3t", "YAML tags are not read"),
        ("a: !!python/name:os.getcwd", "YAML tags are not read"),
        ("a: {{ name }}", "needs quotes"),
        ("a: !!bool s3cr3t", "does not allow"),
    ],
)
def test_what_is_refused(text, message):
    with pytest.raises(InputError, match=message) as caught:
        parse_yaml(text, "f")
    assert "s3cr3t" not in str(caught.value)


def test_a_yaml_1_1_file_is_read_the_same():
    assert parse_yaml("%YAML 1.1\n---\n[no, 010, 1:30, true]", "f") == ["no", "010", "1:30", True]
