import pytest

from simulator.errors import InputError
from simulator.scenario.loading import load_scenario
from simulator.scenario.overrides import parse_changes

_SECTIONS = {
    "target": "target: {url: 'http://127.0.0.1:9/v1', api_key: '${DIFY_API_KEY}'}",
    "personas": "personas: [{script: [hello]}]",
}


@pytest.fixture
def load(tmp_path):
    """Loads YAML from a file, after adding a target and personas where it has none."""

    def load(text="", *changes):
        missing = [section for key, section in _SECTIONS.items() if f"\n{key}" not in f"\n{text}"]
        path = tmp_path / "survey.yaml"
        path.write_text("\n".join([text, *missing]), encoding="utf-8")
        return load_scenario(path, parse_changes(changes))

    return load


@pytest.fixture
def refusal(load):
    def refusal(text="", *changes):
        with pytest.raises(InputError) as caught:
            load(text, *changes)
        return str(caught.value)

    return refusal
