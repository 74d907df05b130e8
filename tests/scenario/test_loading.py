import json
from contextlib import suppress
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simulator.errors import InputError
from simulator.scenario.checks import persona_problems
from simulator.scenario.loading import load_scenario
from simulator.scenario.model import PersonaSpec, Scenario
from simulator.scenario.overrides import parse_changes

KEY = "app-s3cr3t-Value"
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=200)


def test_defaults(load):
    scenario = load()
    assert (scenario.name, scenario.seed, scenario.target.type) == ("survey", 0, "dify")
    assert (scenario.target.timeout, scenario.stop.max_turns, scenario.stop.repeats) == (120, 20, 3)
    assert (scenario.load.think_time, scenario.load.peak_concurrency) == (1, 10)


@pytest.mark.parametrize(
    ("written", "seconds"), [("250ms", 0.25), ("5 s", 5), ("10m", 600), ("1.5h", 5400), (2, 2), ("５ｓ", 5)]
)
def test_durations(load, written, seconds):
    assert load(f"load: {{duration: {written}}}").load.duration == seconds


@pytest.mark.parametrize(("written", "per_second"), [("50/s", 50), ("600/m", 10), ("36/h", 0.01), (3, 3)])
def test_rates(load, written, per_second):
    assert load(f"load: {{rate_limit: {written}}}").load.rate_limit == per_second


def test_text_stays_as_written(load):
    persona = load(
        "personas: [{script: [no, 08, 1.10, 12:30, 2024-01-02, [yes, 3]], "
        "attributes: {zip: 0600001, v: 1.10, age: 34, tall: 1.8}}]"
    ).personas[0]
    assert persona.script == ["no", "08", "1.10", "12:30", "2024-01-02", ["yes", "3"]]
    assert persona.attributes == {"zip": "0600001", "v": "1.10", "age": 34, "tall": 1.8}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("load: {concurency: 5}", ["load.concurency: unknown key", "Did you mean `concurrency`?"]),
        ("max_turns: 5", ["max_turns: unknown key", "`stop.max_turns`"]),
        ("stop: {thresholds: []}", ["stop.thresholds", "top level"]),
        ("load:\n\u3000concurrency: 5", ["concurrency", "full-width"]),
        ("load:\n  duration:\xa05\n  grace: 1", ["line 2", "no-break space"]),
        ("load: {duration: 5 days}", ["load.duration", "Write 250ms"]),
        ("load: {concurrency: 0}", ["load.concurrency", "greater than or equal to 1"]),
        ("load: {concurrency: true}", ["load.concurrency", "should be a number"]),
        ("load: {conversations: '1,000'}", ["load.conversations", "such as 1000"]),
        ("stop: {max_turns: }", ["stop.max_turns: has no value"]),
        ("load: {rate_limit: 1e-320/h}", ["load.rate_limit", "out of range"]),
        ("load: {think_time: {min: 5, max: 1}}", ["load.think_time", "Swap them"]),
        ("load: {order: alternating}", ["load.order", "Did you mean `alternate`?"]),
        ("load: {grace: 5s}", ["load.grace", "Set that"]),
        ("load: {duration: 5s, warm_up: 5s}", ["load.warm_up", "Shorten it"]),
        ("load: {duration: 5, stages: [{duration: 5, concurrency: 1}]}", ["load.duration", "as a stage"]),
        ("load: {abort_when: requests > 5}", ["load.abort_when", "Use one of"]),
        ("llm: {model: m, rate_limit: 500}", ["llm.rate_limit", "Write 500/m"]),
        ("llm: {}", ["llm.model: is required"]),
        ("llm: {model: m}\nbudget: {usd: 5}", ["budget.usd", "`llm.price`"]),
        ("judge: {criteria: {polite: Polite.}}", ["judge", "Add `llm.model`"]),
        ("stop: {patterns: ['(']}", ["stop.patterns", "`stop.phrases`"]),
        ("stop: {patterns: ['a{99999999999}']}", ["stop.patterns", "not a regular expression"]),
        ("stop: {phrases: [' ']}", ["stop.phrases[0]", "Write some text"]),
        ("thresholds: [ttft.p95 < 2s]", ["thresholds", "Did you mean `ttft_ms.p95`?"]),
        ("thresholds: [termination.stop_phrase > 90%]", ["thresholds", "Add `stop.phrases`"]),
        ("population: {age: {range: [79, 18]}}", ["population.age", "lower end first"]),
        ("population: {age: {range: [a, 18]}}", ["population.age.range[0]", "[18, 79]"]),
        ("population: {age: 18-79}", ["population.age", "{range: [low, high]}"]),
        ("personas: [{descripton: x}]", ["personas[0].descripton", "Did you mean `description`?"]),
        ("personas: [{description: x, age: 3}]", ["personas[0].age", "under `attributes`"]),
        ("personas:\n- name：会社員", ["personas[0]", "Write `name: `"]),
        ("personas: []", ["personas: is empty"]),
        ("personas:\n- script:\n  - Note: hi", ["personas[0].script[0]", "in quotes"]),
        ("personas:\n- script:\n  - {{ age }}", ["line 3", "needs quotes"]),
        ("personas:\n- !important person", ["line 2", "Put quotes"]),
        ("replay: old", ["replay", "Keep one"]),
        ("target: {url: 'http://h'}", ["target.api_key", "${DIFY_API_KEY}"]),
        ("target: {url: 'http://h', api_key: $DIFY_API_KEY}", ["target.api_key", "${NAME}"]),
        ("target: {url: '${URL:-http://h}', api_key: k}", ["target.url", "no default"]),
        ("target: {url: 'http://h', api_key: k, model: m}", ["target.model", "`type: openai`"]),
        ("seed: 1\nseed: 2", ["line 2", "`seed` appears twice"]),
        ("stop:\n\tmax_turns: 2", ["line 2", "Indent with spaces"]),
        ('seed: 1\nname: "open\n\n', ["line 2", "not valid YAML"]),
        ("seed: 1\n---\nseed: 2", ["line 2", "Remove the `---`"]),
    ],
)
def test_a_mistake_names_file_key_and_fix(refusal, text, expected):
    message = refusal(text)
    assert [part for part in ["survey.yaml", *expected] if part not in message] == [], message


@pytest.mark.parametrize(
    "text",
    [
        f"target: {{url: u, apikey: {KEY}}}",
        f"target: {{url: u, api_key:{KEY}}}",
        f"target: {{url: u, api_key={KEY}}}",
        f"target: {{url: u, api_key: [{KEY}]}}",
        f"target: {{url: u, api_key: *{KEY}}}",
        f"target: {{url: u, api_key: !{KEY} }}",
        f"target: {{url: u, api_key: !{KEY}!x }}",
        f"target: {{url: u, api_key: k, headers: {{X-Key:{KEY}}}}}",
        f"target:\n  api_key: {KEY}: x",
        f"target:\n  api_key: '{KEY}",
        f"target:\n  api_key: {KEY}\n  api_key: {KEY}",
        f"target:\n  timeout:\n    api_key: {KEY}",
    ],
)
def test_no_message_shows_a_key(refusal, text):
    assert "s3cr3t" not in refusal(text)


def test_a_missing_file_and_a_folder(tmp_path):
    for path, expected in [(tmp_path / "none.yaml", "no such file"), (tmp_path, "cannot be read")]:
        with pytest.raises(InputError, match=expected):
            load_scenario(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp932"])
def test_a_scenario_saved_on_windows(tmp_path, encoding):
    text = (
        "target: {type: python}\npersonas: data\\人.csv\nstop:\n  phrases:\n  - |\n    ほな\n    またな！\n"
    )
    (tmp_path / "s.yaml").write_text(text, encoding=encoding, newline="\r\n")
    scenario = load_scenario(tmp_path / "s.yaml")
    assert scenario.stop.phrases == ["ほな\nまたな！\n"]
    assert Path(scenario.personas) == tmp_path / "data" / "人.csv"


def test_a_path_that_only_looks_like_a_home_folder(load, tmp_path):
    assert Path(load("personas: ~$people.xlsx").personas) == tmp_path / "~$people.xlsx"


def test_set_changes_values(load):
    scenario = load(
        "load: {duration: 5s}",
        "load.concurrency=50",
        "load.duration=",
        "target.api_key=*1: #2",
        "target.inputs.who={{ name }}",
        "stop.phrases=[a, b]",
        "personas[0].script.0=Note: we are #1",
    )
    assert (scenario.load.concurrency, scenario.load.duration) == (50, None)
    assert (scenario.target.api_key, scenario.target.inputs) == ("*1: #2", {"who": "{{ name }}"})
    assert (scenario.stop.phrases, scenario.personas[0].script) == (["a", "b"], ["Note: we are #1"])


def test_set_changes_one_use_of_an_alias(load):
    scenario = load(
        "targets: {v1: &bot {url: 'http://a', api_key: k}, v1.2: *bot}", "targets.v1.2.url=http://b"
    )
    assert [target.url for target in scenario.targets.values()] == ["http://a", "http://b"]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (KEY, "KEY=VALUE"),
        (f"target.api_key:{KEY}==", "KEY=VALUE"),
        ("load.concurency=5", "Did you mean `concurrency`?"),
        ("personas.3.weight=2", 'has no "3"'),
        ("stop.phrases=[a", "--set stop.phrases"),
    ],
)
def test_a_wrong_set(refusal, change, expected):
    message = refusal("", change)
    assert expected in message and KEY not in message


def test_data_is_plain_and_survives_json(load):
    scenario = load(
        "target: {url: 'http://h', api_key: 1.50, inputs: {a: 1.10, b: [{c: 2.5}]}, timeout: 1.5}\n"
        "llm: {model: m, params: {temperature: 1.0}, price: {input: 0.15, output: 0.60}, rate_limit: 7/m}\n"
        "personas: [{description: x, weight: 0.5, attributes: {tall: 1.8}}]\n"
        "population: {a: {range: [0.0, 1.0]}, b: {weights: {1: 0.5}}, c: [1.5, 2.50]}\n"
        "load: {think_time: {min: 0.5, max: 1s}, stages: [{duration: 1m, arrival_rate: 0.1}]}"
    )
    data = json.loads(msgspec.json.encode(scenario.as_data()))
    assert data["target"]["inputs"] == {"a": 1.1, "b": [{"c": 2.5}]}
    assert list(map(type, data["population"]["a"]["range"])) == [float, float]
    assert load_scenario(data) == scenario


def test_a_problem_in_a_persona_file_names_that_file(load):
    scenario = load("personas: people.csv")
    personas = [
        PersonaSpec(script=["hi"]),
        PersonaSpec(name="Ann", script=["{{ agee }}"], attributes={"Age": 3}),
    ]
    [problem] = persona_problems(scenario, personas, custom_persona=False)
    assert "people.csv, persona 2 (Ann): {{ agee }}" in problem and "Did you mean `age`?" in problem


def test_inputs_need_their_attribute_from_every_persona(load):
    scenario = load("target: {url: 'http://h', api_key: k, inputs: {a: '{{ age }}'}}\npersonas: [x]")
    model, attribute = persona_problems(scenario, scenario.personas, custom_persona=False)
    assert "personas[0]" in model and "llm: {model: NAME}" in model
    assert attribute.startswith("target.inputs: {{ age }} is not an attribute of personas[0]")


_SCHEMA = Scenario.model_json_schema()
_PATHS = [
    *_SCHEMA["properties"],
    *(
        f"{path}.{key}"
        for path, section in {
            "target": "TargetSettings",
            "llm": "LlmSettings",
            "load": "LoadSettings",
            "stop": "StopSettings",
            "personas.0": "PersonaSpec",
            "population.a": "Distribution",
        }.items()
        for key in _SCHEMA["$defs"][section]["properties"]
    ),
]
_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)


@SEEDED
@given(st.sampled_from(_PATHS), _VALUES)
def test_any_value_anywhere_gives_a_scenario_or_a_message(path, value):
    base = {"target": {"url": "http://h", "api_key": "k"}, "llm": {"model": "m"}, "personas": [{"goal": "x"}]}
    with suppress(InputError):
        msgspec.json.encode(load_scenario(base, parse_changes([f"{path}={json.dumps(value)}"])).as_data())
