"""Everything that a program written against a release may use is still there.

tests/data/released.txt has one fact on each line. Lines are never changed or removed. For a new release,
add its facts with: python -m tests.test_released >> tests/data/released.txt
"""

import importlib
import inspect
import json
import typing
from pathlib import Path

import typer

import simulator
from simulator.cli import app
from simulator.errors import ExitCode
from simulator.scenario.rules import metric_kinds
from simulator.store.schema import SCHEMAS

RELEASED = (Path(__file__).parent / "data" / "released.txt").read_text("utf-8").splitlines()


def parameters(name, function):
    found = inspect.signature(function).parameters.values()
    yield f"{name} is {'async' if inspect.iscoroutinefunction(function) else 'not async'}"
    yield f"{name} requires {[p.name for p in found if p.default is p.empty]}"
    for position, parameter in enumerate(found):
        place = "by name" if parameter.kind == parameter.KEYWORD_ONLY else f"at {position}"
        default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
        yield f"{name} takes {parameter.name} {place}{default}"


def members(name, kind):
    own = [base for base in kind.__mro__ if base.__module__.startswith("simulator")]
    yield from (f"{name} is a {base.__name__}" for base in own[1:] if base.__name__ in simulator.__all__)
    if name == "Message" or ("__init__" in vars(kind) and typing.Protocol not in kind.__bases__):
        yield from parameters(name, kind)
    for member, value in vars(kind).items():
        if not member.startswith(("_", "model_")):
            yield f"{name} has {member}"
            if inspect.isfunction(value):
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
    for line in RELEASED:
        if line.startswith("from "):
            _, module, _, name = line.split()
            if getattr(importlib.import_module(module), name, None) is getattr(simulator, name):
                current.add(line)
    assert len(RELEASED) > 600
    assert [line for line in RELEASED if line not in current] == []


if __name__ == "__main__":
    homes = (
        f"from {getattr(getattr(simulator, name), '__module__', 'simulator.version')} import {name}"
        for name in simulator.__all__
    )
    print(*(line for line in dict.fromkeys([*homes, *facts()]) if line not in RELEASED), sep="\n")
