from simulator.scenario.template import fill_structure, fill_text, placeholders


def test_names_match_whatever_their_case_spacing_and_composition():
    assert list(placeholders({"a": ["{{Home  Town}} {{ か\u3099 }}"], "b": 3})) == ["home town", "が"]


def test_a_filled_value_is_not_filled_again():
    assert fill_text("{{ a }} {{ b }}", {"a": "{{ b }} \\1", "b": True}) == "{{ b }} \\1 true"


def test_a_lone_placeholder_can_keep_its_type():
    template = {"age": "{{ age }}", "said": ["I am {{ age }}"]}
    assert fill_structure(template, {"age": 34}) == {"age": "34", "said": ["I am 34"]}
    assert fill_structure(template, {"age": 34}, keep_types=True) == {"age": 34, "said": ["I am 34"]}
