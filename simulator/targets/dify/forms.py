"""A Human Input form as Dify describes it."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from simulator.core.records import Node
from simulator.protocols.form import FORM_TAG, Form, FormInput
from simulator.protocols.reply import Reply
from simulator.targets.dify.app import FileRules
from simulator.targets.dify.details import as_json

_PLACE_OF_INPUT = re.compile(r"\{\{#\$output\.(\w+)#\}\}")


class _Source(msgspec.Struct):
    value: Any = None


class _Input(FileRules):
    output_variable_name: str = ""
    type: str = "paragraph"
    default: _Source | None = None
    option_source: _Source | None = None


class _Action(msgspec.Struct):
    id: str
    title: str | None = None


class _Described(msgspec.Struct):
    node_id: str
    node_title: str | None = None
    form_content: str | None = None
    form_token: str | None = None
    inputs: list[_Input] = []
    actions: list[_Action] = []
    resolved_default_values: dict[str, Any] | None = None


class OpenForm(NamedTuple):
    form: Form
    text: str
    # Whoever has it can answer, so it is never stored. None if the form goes only by e-mail.
    token: str | None
    file_rules: dict[str, FileRules]


class Pause(NamedTuple):
    """A run that waits at a form. When it goes on, Dify reports its answer and its tokens from the start."""

    run_id: str
    shown: OpenForm
    answer: str
    tokens: int


def read_form(data: Any) -> OpenForm | None:
    """From a `human_input_required` event, or a reason of a pause. An odd one is no form."""
    with suppress(msgspec.ValidationError):
        found = msgspec.convert(data, _Described)
        inputs = tuple(_input(item, found.resolved_default_values or {}) for item in found.inputs)
        actions = {action.id: action.title or action.id for action in found.actions}
        form = Form(found.node_id, found.node_title or found.node_id, inputs, actions)
        boxes = {item.name: " / ".join(item.options) or item.default or " " for item in inputs}
        text = _PLACE_OF_INPUT.sub(lambda place: f"[{boxes.get(place[1], ' ')}]", found.form_content or "")
        rules: dict[str, FileRules] = {item.output_variable_name: item for item in found.inputs}
        return OpenForm(form, text.strip() or form.title, found.form_token, rules)
    return None


def show_forms(reply: Reply, forms: list[OpenForm], at: float | None) -> OpenForm | None:
    """Returns the one to answer. Dify shows the others again when it goes on."""
    first = next((one for one in forms if one.token and one.form.actions), None)
    for form in (one.form for one in forms if reply.streamed):
        # The node reports nothing until it has an answer.
        reply.add_node(Node(form.node_id, form.title, "human-input", "paused", None))
    for one in [first] if first else forms:
        form = one.form
        facts = {"title": form.title, "inputs": [item.name for item in form.inputs], "actions": form.actions}
        reply.add_tag(FORM_TAG, as_json(facts | {"by_email": not one.token}), form.node_id)
    if first:
        reply.form, said = first.form, reply.text
        gap = "\n" * (2 - said[-2:].count("\n")) if said.strip() else ""
        reply.add(gap + first.text, at)
    return first


def _input(item: _Input, resolved: dict[str, Any]) -> FormInput:
    name, listed = item.output_variable_name, item.option_source and item.option_source.value
    options = tuple(map(str, listed)) if isinstance(listed, list) else ()
    default = resolved.get(name, item.default and item.default.value)
    if default is None or (options and default not in options):
        default = next(iter(options), "")
    return FormInput(name, item.type, str(default), options)
