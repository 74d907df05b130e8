import pytest
from jsonschema import Draft202012Validator

from simulator.errors import InputError
from simulator.scenario.loading import load_scenario
from simulator.scenario.model import Scenario

SCHEMA = Scenario.model_json_schema()
BASE = {"target": {"url": "http://h/v1", "api_key": "${KEY}"}, "personas": [{"script": ["hi"]}]}


def test_the_schema_is_a_schema():
    Draft202012Validator.check_schema(SCHEMA)


@pytest.mark.parametrize(
    "keys",
    [
        {"$schema": "./scenario.schema.json"},
        {"name": 2024, "stop": None, "load": None, "thresholds": None, "population": None, "seed": None},
        {"personas": ["a bare description", {"description": "x", "weight": 0.5, "attributes": {"age": 3}}]},
        {"personas": [{"script": ["hi", 3, True, ["yes", 2]]}]},
        {"personas": "people.csv"},
        {"personas": None, "replay": "reports/old"},
        {"population": {"a": ["x", 1], "b": {"weights": {"x": 3}}, "c": {"range": [1, 2.5]}}},
        {"stop": {"phrases": "bye", "patterns": ["a+"]}, "thresholds": "error_rate < 1%"},
        {"load": {"duration": "10m", "grace": 30, "think_time": "human", "rate_limit": "50/s"}},
        {"load": {"think_time": {"min": "5s", "max": 40}, "abort_when": "error_rate > 50%"}},
        {"load": {"think_time": "250ms", "stages": [{"duration": "1m", "arrival_rate": 5}]}},
        {"load": {"think_time": 0, "concurrency": 5}},
        {"llm": {"model": "m", "rate_limit": "500/m", "params": {"stop": ["a"], "temperature": 1}}},
        {"target": {"type": "http", "url": "u", "method": "put", "body": ["{{ message }}"], "answer": "a"}},
        {"target": None, "targets": {"v1": BASE["target"], "v2": BASE["target"] | {"timeout": "5s"}}},
    ],
)
def test_what_loads_fits_the_schema(keys):
    load_scenario(BASE | keys)
    Draft202012Validator(SCHEMA).validate(BASE | keys)


@pytest.mark.parametrize(
    "keys",
    [
        {"persona": []},
        {"personas": [{"descripton": "x"}]},
        {"personas": [{"description": "x", "weight": -1}]},
        {"target": BASE["target"] | {"type": "diffy"}},
        {"target": BASE["target"] | {"apikey": "x"}},
        {"load": {"concurency": 5}},
        {"load": {"concurrency": 0}},
        {"load": {"think_time": "humna"}},
        {"load": {"think_time": {"min": 1, "mx": 2}}},
        {"population": {"age": {"rang": [1, 2]}}},
        {"stop": {"max_turns": "many"}},
    ],
)
def test_a_typo_fits_neither(keys):
    assert not Draft202012Validator(SCHEMA).is_valid(BASE | keys)
    with pytest.raises(InputError):
        load_scenario(BASE | keys)
