"""Writes the manual's tables of scenario keys and of commands from the code.

A table follows a marker such as `<!-- keys: Scenario budget=BudgetSettings -->`, which lists the keys of
`Scenario`, and those of `BudgetSettings` in the place of `budget`. Run: python -m tests.support.reference
"""

import re
from collections import defaultdict
from pathlib import Path
from typing import Annotated

import typer
from pydantic import TypeAdapter, ValidationError

from simulator.cli.commands import app
from simulator.scenario.forms import docstrings
from simulator.scenario.model import Section

DOCS = Path(__file__).parents[2] / "docs"
TABLE = re.compile(r"^(<!-- (keys|commands|shared options):?(.*?) -->\n)(?:\|.*\n)*", re.M)
COMMANDS = typer.main.get_command(app).commands
# An option that this many commands have, in the same words, is listed once.
SHARED_FROM = 3


def row(*cells):
    return "|" + "".join(f" {text} |" if (text := one_line(cell)) else " |" for cell in cells) + "\n"


def one_line(text):
    """Markdown would take a bar for the end of the cell, and `<name>` for a tag."""
    return re.sub(r"\||<(?=\w+>)", r"\\\g<0>", " ".join(text.split()))


def table(headers, rows):
    return row(*headers) + "|---" * len(headers) + "|\n" + "".join(row(*cells) for cells in rows)


def sections(base=Section):
    found = {}
    for model in base.__subclasses__():
        found |= {model.__name__: model} | sections(model)
    return found


def is_duration(field):
    try:
        return TypeAdapter(Annotated[field.annotation, field]).validate_python("1m") == 60
    except ValidationError:
        return False


def default_of(field):
    if field.is_required():
        return "required"
    value = field.default
    if field.default_factory or value in (None, [], {}):
        return ""
    if isinstance(value, float):
        return f"`{value:g}{'s' * is_duration(field)}`"
    if isinstance(value, bool):
        return f"`{value}`".lower()
    return f"`{', '.join(value) if isinstance(value, list) else value}`"


def key_rows(model, inner, prefix=""):
    """`inner` names the model of each key that is listed by its own keys, or `-` to leave the key out."""
    for key, field in model.model_fields.items():
        if key not in inner:
            if key not in docstrings(model):
                raise ValueError(f"{model.__name__}.{key} needs a docstring")
            yield f"`{prefix}{key}`", default_of(field), docstrings(model)[key]
        elif inner[key] != "-":
            yield from key_rows(sections()[inner[key]], {}, f"{key}.")


def keys(name, *inner):
    rows = key_rows(sections()[name], dict(pair.split("=") for pair in inner))
    return table(("Key", "Default", "Meaning"), rows)


def is_option(parameter):
    return parameter.param_type_name == "option"


def cells_of(option):
    name = ", ".join(option.opts) + ("" if option.is_flag else f" {option.metavar or 'NAME'}")
    default = "" if option.is_flag or option.default is None else f"`{option.default}`"
    return f"`{name}`", "required" if option.required else default, option.help


def shared():
    users = defaultdict(list)
    for name, command in COMMANDS.items():
        for option in filter(is_option, command.params):
            users[cells_of(option)].append(name)
    return {cells: names for cells, names in users.items() if len(names) >= SHARED_FROM}


def shared_options():
    def listed(names):
        others = [name for name in COMMANDS if name not in names]
        return f"All but {', '.join(others)}" if len(others) < len(names) else ", ".join(names)

    rows = [(name, listed(names), meaning) for (name, _, meaning), names in shared().items()]
    return table(("Option", "Commands", "Meaning"), rows)


def commands(*names):
    rows, elsewhere = [], shared()
    for name in names:
        command = COMMANDS[name]
        usage = " ".join([name, *(part.metavar for part in command.params if not is_option(part))])
        rows.append((f"**`{usage}`**", "", command.help.split("\n\n")[0]))
        rows += [
            cells for cells in map(cells_of, filter(is_option, command.params)) if cells not in elsewhere
        ]
    return table(("Command and options", "Default", "Meaning"), rows)


def with_fresh_tables(page):
    writers = {"keys": keys, "commands": commands, "shared options": shared_options}
    return TABLE.sub(lambda found: found[1] + writers[found[2]](*found[3].split()), page)


if __name__ == "__main__":
    for file in DOCS.glob("*.md"):
        if (fresh := with_fresh_tables(text := file.read_text("utf-8"))) != text:
            file.write_text(fresh, "utf-8", newline="\n")
