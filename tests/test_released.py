"""Everything that the docs of a release show to a program is still there.

tests/data/released.txt has one fact on each line. A line goes only with an upgrade step in the changelog.
For a new release, add its facts with: python -m tests.test_released >> tests/data/released.txt
"""

import inspect
import json
from pathlib import Path

import typer

import simulator
from simulator.cli.commands import app
from simulator.errors import ExitCode
from simulator.scenario.rules import metric_kinds
from simulator.store.schema import SCHEMAS

RELEASED = (Path(__file__).parent / "data" / "released.txt").read_text("utf-8").splitlines()
# The classes and members that the docs and the examples use. `()` stands for making one.
SHOWN = {
    "Attachment": "name type media_type data url",
    "BotError": "()",
    "Message": "()",
    "Person": "name attributes",
    "Persona": "speak",
    "Reply": "add add_file prompt_tokens completion_tokens cost currency remote_id streamed",
    "Run": "conversations turns nodes judgments tags files checks labels summary status exit_code",
    "Session": "send",
    "Target": "open",
    "Transcript": "exchanges files",
}
NOT_SHOWN = {"at", "tags", "type", "size", "untaken", "retry_after"}


def parameters(name, function):
    found = inspect.signature(function).parameters.values()
    yield f"{name} is {'async' if inspect.iscoroutinefunction(function) else 'not async'}"
    yield f"{name} requires {[p.name for p in found if p.default is p.empty]}"
    for position, parameter in enumerate(found):
        if parameter.name in NOT_SHOWN:
            continue
        place = "by name" if parameter.kind == parameter.KEYWORD_ONLY else f"at {position}"
        default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
        yield f"{name} takes {parameter.name} {place}{default}"


def members(name, kind):
    for member in SHOWN.get(name, "").split():
        if member == "()":
            yield from parameters(name, kind)
        elif hasattr(kind, member) or member in kind.__annotations__:
            yield f"{name} has {member}"
            if inspect.isfunction(value := getattr(kind, member, None)):
                yield from parameters(f"{name}.{member}", value)


def exported():
    for name in simulator.__all__:
        value = getattr(simulator, name)
        yield f"simulator exports {name}"
        if inspect.isfunction(value):
            yield from parameters(name, value)
        elif inspect.isclass(value):
            yield from members(name, value)


def commands():
    for name, command in typer.main.get_command(app).commands.items():
        yield f"doppelsim {name}"
        arguments = [p for p in command.params if p.param_type_name == "argument"]
        yield from (f"doppelsim {name} takes argument {n}" for n in range(len(arguments)))
        for option in (p for p in command.params if p.param_type_name == "option"):
            kind = "alone" if option.is_flag else "repeatedly" if option.multiple else "with a value"
            default = "" if option.default is None else f", by default {option.default}"
            for flag in option.opts:
                yield f"doppelsim {name} takes {flag} {kind}"
                yield f"doppelsim {name} {flag} is {'required' if option.required else 'optional'}{default}"


def scenario_keys():
    schema = simulator.Scenario.model_json_schema()

    def under(node, path):
        node = schema["$defs"][node["$ref"].rpartition("/")[2]] if "$ref" in node else node
        for option in (*node.get("anyOf", ()), *node.get("oneOf", ())):
            yield from under(option, path)
        yield from (f"key {path} may be {value}" for value in node.get("enum", ()))
        for part in ("items", "additionalProperties"):
            if isinstance(node.get(part), dict):
                yield from under(node[part], f"{path}.*")
        for name, child in node.get("properties", {}).items():
            key = f"{path}.{name}".lstrip(".")
            default = f" = {json.dumps(child['default'])}" if "default" in child else ""
            yield f"key {key}{' (required)' * (name in node.get('required', ()))}{default}"
            yield from under(child, key)

    return under(schema, "")


def facts():
    yield from exported()
    yield from commands()
    yield from scenario_keys()
    yield from (f"threshold {name} is {kind}" for name, kind in metric_kinds().items())
    yield from (f"exit code {code.name} is {code.value}" for code in ExitCode)
    for table, schema in SCHEMAS.items():
        yield f"table {table} has {len(schema)} columns"
        yield from (f"table {table} column {n} is {c} {t}" for n, (c, t) in enumerate(schema.items()))


def test_nothing_released_is_gone():
    current = set(facts())
    assert len(RELEASED) > 600
    assert [line for line in RELEASED if line not in current] == []


if __name__ == "__main__":
    print(*(line for line in dict.fromkeys(facts()) if line not in RELEASED), sep="\n")
