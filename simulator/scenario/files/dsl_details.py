"""What is needed to aim at an app's branches: its form's limits, what classifiers read, and its counters."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from simulator.scenario.conditions import as_number
from simulator.scenario.files.dsl_secrets import SECRET_NAME, ExportSecrets
from simulator.scenario.files.dsl_values import as_texts
from simulator.scenario.graph import Graph
from simulator.scenario.values import Data, at

_FILE_RULES = ("allowed_file_types", "allowed_file_extensions", "allowed_file_upload_methods")


@dataclass
class InputDetails:
    limit: int | None = None
    default: str = ""  # left out if it may hold a secret
    file_rules: dict[str, list[str]] = field(default_factory=dict)


class Counter(NamedTuple):
    """A conversation variable to which one node adds a constant, and which nothing else changes."""

    node_id: str
    first: float
    step: float


@dataclass
class AppDetails:
    inputs: dict[str, InputDetails] = field(default_factory=dict)
    # By the id of each classifier: the variable that it reads.
    classified: dict[str, list[str]] = field(default_factory=dict)
    counters: dict[str, Counter] = field(default_factory=dict)


def read_details(export: Data, graph: Graph, settings: dict[str, Data], secrets: ExportSecrets) -> AppDetails:
    """`settings` holds each node's `data`. What cannot be read is left out."""
    starts = [settings[node.id] for node in graph.nodes if node.type == "start"]
    form = [item for start in starts for item in _mappings(start.get("variables"))]
    if not graph.nodes:
        entries = _mappings(at(export, "model_config", "user_input_form"))
        form = _mappings([item for entry in entries for item in entry.values()])
    return AppDetails(
        {str(item.get("variable")): _input(item, secrets) for item in form},
        {node.id: _classified(settings[node.id]) for node in graph.nodes if node.is_classifier},
        _counters(_mappings(at(export, "workflow", "conversation_variables")), graph, settings),
    )


def _classified(data: Data) -> list[str]:
    """An agent reads what its task names. The message counts before any other variable."""
    named = re.findall(r"\{\{#([\w.-]+)#\}\}", str(data.get("agent_task")))
    if named and "sys.query" not in named:
        return list(named[0].split("."))
    return as_texts(data.get("query_variable_selector"))


def _input(item: Data, secrets: ExportSecrets) -> InputDetails:
    limit, default = item.get("max_length"), item.get("default")
    text = str(default) if isinstance(default, str | int | float) else ""
    is_secret = SECRET_NAME.search(f"{item.get('variable')} {item.get('label')}") or text in secrets.values
    return InputDetails(
        limit if type(limit) is int and limit > 0 else None,
        "" if is_secret or secrets.mask(text) != text else text,
        {key: list(map(secrets.mask, as_texts(item.get(key)))) for key in _FILE_RULES},
    )


def _counters(variables: list[Data], graph: Graph, settings: dict[str, Data]) -> dict[str, Counter]:
    changes: dict[tuple[str, ...], list[tuple[str, Data]]] = {}
    for node in (node for node in graph.nodes if node.type == "assigner"):
        # The first version of this node held its one change itself.
        for item in _mappings(settings[node.id].get("items")) or [settings[node.id]]:
            selector = as_texts(item.get("variable_selector") or item.get("assigned_variable_selector"))
            changes.setdefault(tuple(selector), []).append((node.id, item))
    found = {}
    for variable in variables:
        name, first = str(variable.get("name")), as_number(variable.get("value"))
        match changes.get(("conversation", name)):
            case [(node_id, {"operation": "+=", "input_type": "constant", "value": value})]:
                if first is not None and (step := as_number(value)):
                    found[name] = Counter(node_id, first, step)
    return found


def _mappings(value: Any) -> list[Data]:
    return [item if isinstance(item, dict) else {} for item in value] if isinstance(value, list) else []
