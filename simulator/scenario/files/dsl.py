"""Reads a Dify app's DSL export. Only the keys that are named here are taken from it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simulator.core.language import about, english
from simulator.errors import InputError, bad_input
from simulator.scenario.conditions import CaseChecker
from simulator.scenario.files.documents import parse_yaml, read_document
from simulator.scenario.files.dsl_details import AppDetails, read_details
from simulator.scenario.files.dsl_package import is_wrapped, too_large, unwrapped
from simulator.scenario.files.dsl_secrets import MAX_SECRETS, ExportSecrets
from simulator.scenario.files.dsl_texts import AppTexts, mask_and_label, read_texts
from simulator.scenario.files.dsl_values import as_text, as_texts
from simulator.scenario.files.text import MAX_YAML_BYTES, read_bytes
from simulator.scenario.graph import (
    ELSE,
    FLOW_MODES,
    ON_FAILURE,
    ON_TIMEOUT,
    PLAIN,
    Branch,
    Condition,
    Edge,
    Graph,
    GraphNode,
    Input,
)
from simulator.scenario.values import Data, at

MAX_NODES, MAX_EDGES, MAX_ITEMS, MAX_NESTING = 1000, 5000, 1000, 10
_MODES = (*FLOW_MODES, "chat", "agent-chat", "agent", "completion")
_BRANCHING = ("if-else", "question-classifier", "human-input", "agent")
_FARTHEST = 1e6


@dataclass(frozen=True, repr=False)
class Dsl:
    graph: Graph
    texts: AppTexts
    keys: list[str]  # the export's credentials, to mask in what the bot sends
    details: AppDetails


def read_dsl(path: Path) -> Dsl:
    # A pipe can be read only once.
    content = read_bytes(path) if path.is_file() else b""
    if is_wrapped(content):
        return parse_dsl(parse_yaml(unwrapped(content, str(path)), str(path)), str(path))
    if len(content) > MAX_YAML_BYTES:
        raise too_large(path)
    return parse_dsl(read_document(path), str(path))


def parse_dsl(export: Any, where: str) -> Dsl:
    try:
        return _read(export)
    except InputError as error:
        raise InputError(about(where, error)) from None


def _spoiled(problem: str) -> InputError:
    return InputError(problem + " " + english("In Dify, open the app's menu and choose Export DSL."))


def _read(export: Any) -> Dsl:
    mode = as_text(at(export, "app", "mode"))
    if not mode:
        raise _spoiled(english("is not the DSL export of a Dify app: it has no `app.mode`."))
    if mode not in _MODES:
        raise bad_input(
            "`app.mode` is none of {modes}. Export an app of one of these kinds.", modes=", ".join(_MODES)
        )
    graph, settings = Graph(as_text(at(export, "app", "name")), mode), {}
    if mode in FLOW_MODES:
        settings = _read_flow(graph, at(export, "workflow", "graph"))
    else:
        form = _items(at(export, "model_config", "user_input_form"), "model_config.user_input_form")
        graph.inputs = [_input(data, kind) for item in form for kind, data in item.items()]
        graph.inputs = [item for item in graph.inputs if item.type != "external_data_tool"]
    secrets = ExportSecrets(export, graph)
    if len(secrets.values) > MAX_SECRETS:
        raise bad_input(
            "has more than {max_secrets:,} values that may be secrets. Export a smaller app.",
            max_secrets=MAX_SECRETS,
        )
    texts = read_texts(export, graph, settings, secrets)
    mask_and_label(graph, secrets, texts)
    return Dsl(graph, texts, secrets.keys, read_details(export, graph, settings, secrets))


def _read_flow(graph: Graph, data: Any) -> dict[str, Data]:
    """Fills in the nodes, edges and inputs, and returns each node's settings."""
    settings: dict[str, Data] = {}
    for index, item in enumerate(_items(at(data, "nodes"), "workflow.graph.nodes", MAX_NODES)):
        if item.get("type") != "custom-note":
            node = _node(item, f"workflow.graph.nodes[{index}]")
            if node.id in settings:
                raise _spoiled(english("`workflow.graph.nodes[{index}]` has another node's id.", index=index))
            graph.nodes.append(node)
            settings[node.id] = item["data"]
    if not any(node.is_start for node in graph.nodes):
        raise _spoiled(english("`workflow.graph.nodes` has no start node."))
    _check_nesting(graph)
    graph.edges = list(
        dict.fromkeys(_edges(graph, _items(at(data, "edges"), "workflow.graph.edges", MAX_EDGES)))
    )
    selects: dict[tuple[str, ...], Input] = {}
    for start in (node for node in graph.nodes if node.type == "start"):
        inputs = [
            _input(item, item.get("type"))
            for item in _items(settings[start.id].get("variables"), "variables")
        ]
        selects |= {(start.id, item.name): item for item in inputs if item.type == "select" and item.options}
        graph.inputs += inputs
    checker = CaseChecker(selects)
    for node in (node for node in graph.nodes if node.type == "if-else"):
        checker.flag(node.branches)
        # Dify gives every if-else an else. One that is not needed, and leads nowhere, is no part of the app.
        wired = {edge.branch for edge in graph.edges_from[node.id]}
        node.branches = [b for b in node.branches if b.never != "no_case_left" or b.id in wired]
    return settings


def _node(item: Data, key: str) -> GraphNode:
    node_id, kind, data = as_text(item.get("id")), as_text(at(item, "data", "type")), item.get("data")
    if not (node_id and kind and isinstance(data, dict)):
        raise _spoiled(english("`{key}` has no `id` or no `data.type`.", key=key))
    branches = list(_branches(kind, data, f"{key}.data"))
    if len({branch.id for branch in branches} - {""}) < len(branches):
        raise _spoiled(english("`{key}` has a case or class with no id of its own.", key=key))
    return GraphNode(
        id=node_id,
        title=as_text(data.get("title")),
        type=kind,
        x=_length(at(item, "position", "x")) or 0.0,
        y=_length(at(item, "position", "y")) or 0.0,
        width=_length(item.get("width")),
        height=_length(item.get("height")),
        parent=as_text(item.get("parentId")) or None,
        first_child=as_text(data.get("start_node_id")) or None,
        branches=branches,
    )


def _branches(kind: str, data: Data, key: str) -> Iterator[Branch]:
    if kind == "if-else":
        # Before Dify had cases, the node itself held the conditions of its one case.
        for case in _items(data.get("cases"), f"{key}.cases") or [data | {"case_id": "true"}]:
            conditions = list(map(_condition, _items(case.get("conditions"), f"{key}.conditions")))
            case_id = as_text(case.get("case_id", case.get("id")))
            yield Branch(case_id, "", conditions, any_of=case.get("logical_operator") == "or")
        yield Branch(ELSE, "")
    elif kind == "question-classifier":
        for item in _items(data.get("classes"), f"{key}.classes"):
            label = re.sub(r"^CLASS \d+$", "", as_text(item.get("label")))
            yield Branch(as_text(item.get("id")), label or as_text(item.get("name")))
    elif kind == "human-input":
        for action in _items(data.get("user_actions"), f"{key}.user_actions"):
            yield Branch(as_text(action.get("id")), as_text(action.get("title")))
        yield Branch(ON_TIMEOUT, "timeout")
    elif kind == "agent" and at(data, "agent_output_routes", "enabled") is True:
        for route in _items(at(data, "agent_output_routes", "routes"), f"{key}.agent_output_routes.routes"):
            yield Branch(as_text(route.get("id")), as_text(route.get("label")) or as_text(route.get("name")))
    if data.get("error_strategy") == ON_FAILURE:
        yield Branch(ON_FAILURE, "on failure")


def _condition(item: Data) -> Condition:
    selector, value = item.get("variable_selector"), item.get("value")
    return Condition(
        selector=as_texts(selector),
        operator=as_text(item.get("comparison_operator")),
        value=as_texts(value) if isinstance(value, list) else None if value is None else as_text(value),
        type=as_text(item.get("varType")) or None,
    )


def _input(data: Any, kind: Any) -> Input:
    name, options = as_text(at(data, "variable")), as_texts(at(data, "options")) if kind == "select" else []
    return Input(
        name, as_text(at(data, "label")) or name, as_text(kind), at(data, "required") is True, options
    )


def _edges(graph: Graph, items: list[Data]) -> Iterator[Edge]:
    """An edge whose node or branch was deleted is left out, because Dify never follows it."""
    for item in items:
        edge = Edge(
            as_text(item.get("source")),
            as_text(item.get("sourceHandle")) or PLAIN,
            as_text(item.get("target")),
        )
        if edge.source in graph.by_id and edge.target in graph.by_id:
            source = graph.by_id[edge.source]
            if edge.branch == PLAIN or graph.branch(edge.source, edge.branch):
                yield edge
            elif edge.branch != ON_FAILURE and source.type not in _BRANCHING:
                # A kind of node that is newer than this reader.
                source.branches.append(Branch(edge.branch, edge.branch))
                yield edge


def _check_nesting(graph: Graph) -> None:
    for node in graph.nodes:
        node.parent = node.parent if node.parent in graph.by_id else None
        node.first_child = node.first_child if node.first_child in graph.by_id else None
    for node in graph.nodes:
        for _ in range(MAX_NESTING):
            node = graph.by_id[node.parent] if node.parent else node
        if node.parent:
            raise _spoiled(
                english(
                    "has a node inside itself, or inside over {max_nesting} others.", max_nesting=MAX_NESTING
                )
            )


def _items(value: Any, key: str, limit: int = MAX_ITEMS) -> list[Data]:
    if value is None:
        return []
    if not (isinstance(value, list) and all(isinstance(item, dict) for item in value)):
        raise _spoiled(english("`{key}` is not a list of mappings.", key=key))
    if len(value) > limit:
        raise bad_input(
            "`{key}` has {count:,} entries, and the limit is {limit:,}. Export a smaller app.",
            key=key,
            count=len(value),
            limit=limit,
        )
    return value


def _length(value: Any) -> float | None:
    try:
        number = float(as_text(value))
    except ValueError:
        return None
    return round(number, 1) if abs(number) <= _FARTHEST else None
