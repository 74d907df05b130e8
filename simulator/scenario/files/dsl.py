"""Reads a Dify app's DSL export. Only the keys that are named here are taken from it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from simulator.core.language import english
from simulator.core.redaction import MASK
from simulator.errors import InputError
from simulator.scenario.conditions import CaseChecker
from simulator.scenario.files.documents import read_document
from simulator.scenario.files.dsl_details import AppDetails, read_details
from simulator.scenario.files.dsl_secrets import MAX_SECRETS, SECRET_NAME, ExportSecrets
from simulator.scenario.files.text import MIB
from simulator.scenario.graph import (
    ELSE,
    FLOW_MODES,
    ON_FAILURE,
    PLAIN,
    Branch,
    Condition,
    Edge,
    Graph,
    GraphNode,
    Input,
)

MAX_BYTES = 2 * MIB
MAX_NODES, MAX_EDGES, MAX_ITEMS, MAX_NESTING = 1000, 5000, 1000, 10
_MODES = (*FLOW_MODES, "chat", "agent-chat", "agent", "completion")
_CLASS_CHARS, _LABEL_CHARS, _TEXT_CHARS, _FARTHEST = 40, 200, 20_000, 1e6
_EXPORT_AGAIN = english("In Dify, open the app's menu and choose Export DSL.")

Data = dict[str, Any]


@dataclass
class AppTexts:
    """What the app says and is told, for writing personas. Secrets are masked. A run never stores it."""

    description: str = ""
    opening_statement: str = ""
    suggested_questions: list[str] = field(default_factory=list)
    # By node id; "" for an app without a graph. An answer node's is the text that it sends.
    prompts: dict[str, str] = field(default_factory=dict)
    # The whole description of each class, by node id and branch.
    classes: dict[tuple[str, str], str] = field(default_factory=dict)


@dataclass(frozen=True, repr=False)
class Dsl:
    graph: Graph
    texts: AppTexts
    keys: list[str]  # the export's credentials, to mask in what the bot sends
    details: AppDetails


def read_dsl(path: Path) -> Dsl:
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise InputError(
            english(
                "{path}: is larger than the limit of {value} MiB for a DSL export.",
                path=path,
                value=MAX_BYTES // MIB,
            )
        )
    return parse_dsl(read_document(path), str(path))


def parse_dsl(export: Any, where: str) -> Dsl:
    try:
        return _read(export)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def _read(export: Any) -> Dsl:
    mode = _text(_at(export, "app", "mode"))
    if not mode:
        raise InputError(
            english(
                "is not the DSL export of a Dify app: it has no `app.mode`. {export_again}",
                export_again=_EXPORT_AGAIN,
            )
        )
    if mode not in _MODES:
        raise InputError(
            english(
                "`app.mode` is none of {modes}. Export an app of one of these kinds.", modes=", ".join(_MODES)
            )
        )
    graph, settings = Graph(_text(_at(export, "app", "name")), mode), {}
    if mode in FLOW_MODES:
        settings = _read_flow(graph, _at(export, "workflow", "graph"))
    else:
        form = _items(_at(export, "model_config", "user_input_form"), "model_config.user_input_form")
        graph.inputs = [_input(data, kind) for item in form for kind, data in item.items()]
        graph.inputs = [item for item in graph.inputs if item.type != "external_data_tool"]
    secrets = ExportSecrets(export, [option for item in graph.inputs for option in item.options])
    if len(secrets.values) > MAX_SECRETS:
        raise InputError(
            english(
                "has more than {max_secrets:,} values that may be secrets. Export a smaller app.",
                max_secrets=MAX_SECRETS,
            )
        )
    texts = _texts(export, graph, settings, secrets)
    _mask_and_label(graph, secrets)
    return Dsl(graph, texts, secrets.keys, read_details(export, graph, settings, secrets))


def _read_flow(graph: Graph, data: Any) -> dict[str, Data]:
    """Fills in the nodes, edges and inputs, and returns each node's settings."""
    settings: dict[str, Data] = {}
    for index, item in enumerate(_items(_at(data, "nodes"), "workflow.graph.nodes", MAX_NODES)):
        if item.get("type") != "custom-note":
            node = _node(item, f"workflow.graph.nodes[{index}]")
            if node.id in settings:
                raise InputError(
                    english(
                        "`workflow.graph.nodes[{index}]` has another node's id. {export_again}",
                        index=index,
                        export_again=_EXPORT_AGAIN,
                    )
                )
            graph.nodes.append(node)
            settings[node.id] = item["data"]
    if not any(node.is_start for node in graph.nodes):
        raise InputError(
            english("`workflow.graph.nodes` has no start node. {export_again}", export_again=_EXPORT_AGAIN)
        )
    _check_nesting(graph)
    graph.edges = list(
        dict.fromkeys(_edges(graph, _items(_at(data, "edges"), "workflow.graph.edges", MAX_EDGES)))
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
    node_id, kind, data = _text(item.get("id")), _text(_at(item, "data", "type")), item.get("data")
    if not (node_id and kind and isinstance(data, dict)):
        raise InputError(
            english(
                "`{key}` has no `id` or no `data.type`. {export_again}", key=key, export_again=_EXPORT_AGAIN
            )
        )
    branches = list(_branches(kind, data, f"{key}.data"))
    if len({branch.id for branch in branches} - {""}) < len(branches):
        raise InputError(
            english(
                "`{key}` has a case or class with no id of its own. {export_again}",
                key=key,
                export_again=_EXPORT_AGAIN,
            )
        )
    return GraphNode(
        id=node_id,
        title=_text(data.get("title")),
        type=kind,
        x=_length(_at(item, "position", "x")) or 0.0,
        y=_length(_at(item, "position", "y")) or 0.0,
        width=_length(item.get("width")),
        height=_length(item.get("height")),
        parent=_text(item.get("parentId")) or None,
        first_child=_text(data.get("start_node_id")) or None,
        branches=branches,
    )


def _branches(kind: str, data: Data, key: str) -> Iterator[Branch]:
    if kind == "if-else":
        # Before Dify had cases, the node itself held the conditions of its one case.
        for case in _items(data.get("cases"), f"{key}.cases") or [data | {"case_id": "true"}]:
            conditions = list(map(_condition, _items(case.get("conditions"), f"{key}.conditions")))
            case_id = _text(case.get("case_id", case.get("id")))
            yield Branch(case_id, "", conditions, any_of=case.get("logical_operator") == "or")
        yield Branch(ELSE, "")
    elif kind == "question-classifier":
        for item in _items(data.get("classes"), f"{key}.classes"):
            label = re.sub(r"^CLASS \d+$", "", _text(item.get("label")))
            yield Branch(_text(item.get("id")), label or _text(item.get("name")))
    elif kind == "human-input":
        for action in _items(data.get("user_actions"), f"{key}.user_actions"):
            yield Branch(_text(action.get("id")), _text(action.get("title")))
        yield Branch("__timeout", "timeout")
    if data.get("error_strategy") == ON_FAILURE:
        yield Branch(ON_FAILURE, "on failure")


def _condition(item: Data) -> Condition:
    selector, value = item.get("variable_selector"), item.get("value")
    return Condition(
        selector=_texts_in(selector),
        operator=_text(item.get("comparison_operator")),
        value=_texts_in(value) if isinstance(value, list) else None if value is None else _text(value),
        type=_text(item.get("varType")) or None,
    )


def _input(data: Any, kind: Any) -> Input:
    name, options = _text(_at(data, "variable")), _texts_in(_at(data, "options")) if kind == "select" else []
    return Input(name, _text(_at(data, "label")) or name, _text(kind), _at(data, "required") is True, options)


def _edges(graph: Graph, items: list[Data]) -> Iterator[Edge]:
    """An edge whose node or branch was deleted is left out, because Dify never follows it."""
    for item in items:
        edge = Edge(
            _text(item.get("source")), _text(item.get("sourceHandle")) or PLAIN, _text(item.get("target"))
        )
        if edge.source in graph.by_id and edge.target in graph.by_id:
            source = graph.by_id[edge.source]
            if edge.branch == PLAIN or graph.branch(edge.source, edge.branch):
                yield edge
            elif edge.branch != ON_FAILURE and source.type not in ("if-else", "question-classifier"):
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
            raise InputError(
                english(
                    "has a node inside itself, or inside over {max_nesting} others. {export_again}",
                    max_nesting=MAX_NESTING,
                    export_again=_EXPORT_AGAIN,
                )
            )


def _texts(export: Data, graph: Graph, settings: dict[str, Data], secrets: ExportSecrets) -> AppTexts:
    def masked(*values: Any) -> str:
        return secrets.mask("\n".join(filter(None, map(_text, values))))[:_TEXT_CHARS]

    features = _at(export, "workflow", "features") or export.get("model_config")
    texts = AppTexts(
        masked(_at(export, "app", "description")),
        masked(_at(features, "opening_statement")),
        list(map(masked, _texts_in(_at(features, "suggested_questions")))),
    )
    agent = _at(export, "agent_packages", _text(_at(export, "agent", "package_ref")), "soul", "prompt")
    prompts = {"": masked(_at(export, "model_config", "pre_prompt"), _at(agent, "system_prompt"))}
    for node in graph.nodes:
        data = settings[node.id]
        template = data.get("prompt_template")
        prompts[node.id] = masked(
            *(_at(part, "text") for part in (template if isinstance(template, list) else [template])),
            data.get("instruction") or data.get("instructions"),
            _at(data, "agent_parameters", "instruction", "value"),
            data.get("answer"),
        )
        if node.type == "question-classifier":
            for item in data.get("classes") or ():
                texts.classes[node.id, _text(item.get("id"))] = masked(item.get("name"))
    texts.prompts = {node_id: prompt for node_id, prompt in prompts.items() if prompt}
    return texts


def _mask_and_label(graph: Graph, secrets: ExportSecrets) -> None:
    def line(text: str, limit: int = _LABEL_CHARS) -> str:
        return _cut(" ".join(secrets.mask(text).split()), limit)

    graph.name = line(graph.name)
    options = {option for item in graph.inputs for option in item.options}
    for item in graph.inputs:
        item.label = line(item.label)
    for node in graph.nodes:
        node.title = line(node.title)
    for node, branch in graph.branches:
        for condition in branch.conditions:
            is_secret = condition.selector[:1] == ["env"] or SECRET_NAME.search(
                " ".join(condition.selector[1:])
            )
            values = [
                value
                if value in options
                else MASK
                if value and (is_secret or value.strip() in secrets.values)
                else _cut(secrets.mask(value), _LABEL_CHARS)
                for value in _texts_in(
                    condition.value if isinstance(condition.value, list) else [condition.value]
                )
            ]
            if condition.value is not None:
                condition.value = values if isinstance(condition.value, list) else values[0]
        if node.type != "if-else":
            branch.label = line(branch.label, _CLASS_CHARS)
        elif branch.id == ELSE:
            cases = (f"not ({case.label})" for case in node.branches if case.conditions)
            branch.label = _cut(" and ".join(cases), _LABEL_CHARS)
        else:
            joined = (" or " if branch.any_of else " and ").join(map(graph.describe, branch.conditions))
            branch.label = _cut(joined, _LABEL_CHARS)


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def _at(data: Any, *keys: str) -> Any:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def _items(value: Any, key: str, limit: int = MAX_ITEMS) -> list[Data]:
    if value is None:
        return []
    if not (isinstance(value, list) and all(isinstance(item, dict) for item in value)):
        raise InputError(
            english("`{key}` is not a list of mappings. {export_again}", key=key, export_again=_EXPORT_AGAIN)
        )
    if len(value) > limit:
        raise InputError(
            english(
                "`{key}` has {count:,} entries, and the limit is {limit:,}. Export a smaller app.",
                key=key,
                count=len(value),
                limit=limit,
            )
        )
    return value


def _text(value: Any) -> str:
    """YAML reads an id such as 17 or true as a number or a flag, where it has no quotes."""
    if value is None or isinstance(value, dict | list):
        return ""
    return str(value).lower() if isinstance(value, bool) else str(value)


def _texts_in(value: Any) -> list[str]:
    return list(map(_text, value)) if isinstance(value, list) else []


def _length(value: Any) -> float | None:
    try:
        number = float(_text(value))
    except ValueError:
        return None
    return round(number, 1) if abs(number) <= _FARTHEST else None
