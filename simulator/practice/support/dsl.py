"""The support chatflow as Dify exports an app. The bot runs this same graph."""

import io
from collections.abc import Container
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from simulator.errors import InputError
from simulator.practice.support.bugs import PLANS
from simulator.practice.support.wording import WORDING, Wording

Json = dict[str, Any]

DESCRIPTION = "doppelsim's practice bot"
# Each node: its type, its column and row on the canvas, and the node and handle that lead to it.
_NODES: dict[str, tuple[str, int, float, str, str]] = {
    "start": ("start", -1, 3.4, "", ""),
    "count": ("assigner", 0, 3.4, "start", "source"),
    "classify": ("question-classifier", 1, 3.4, "count", "source"),
    "business_search": ("knowledge-retrieval", 2, 0, "classify", "business"),
    "business": ("llm", 3, 0, "business_search", "source"),
    "business_answer": ("answer", 4, 0, "business", "source"),
    "retention_check": ("if-else", 2, 1.2, "classify", "cancel"),
    "offer": ("answer", 3, 1, "retention_check", "true"),
    "cancel": ("llm", 3, 2, "retention_check", "false"),
    "cancel_answer": ("answer", 4, 2, "cancel", "source"),
    "premium_check": ("if-else", 2, 3.2, "classify", "returns"),
    "priority_returns": ("llm", 3, 3, "premium_check", "true"),
    "priority_returns_answer": ("answer", 4, 3, "priority_returns", "source"),
    "returns": ("llm", 3, 4, "premium_check", "false"),
    "returns_answer": ("answer", 4, 4, "returns", "source"),
    "billing_api": ("http-request", 2, 5, "classify", "billing"),
    "billing_answer": ("answer", 3, 5, "billing_api", "source"),
    "delivery": ("llm", 2, 6, "classify", "delivery"),
    "delivery_answer": ("answer", 3, 6, "delivery", "source"),
    "goodbye": ("llm", 2, 7, "classify", "goodbye"),
    "goodbye_answer": ("answer", 3, 7, "goodbye", "source"),
    "count_check": ("if-else", 2, 8.2, "classify", "other"),
    "operator": ("answer", 3, 8, "count_check", "true"),
    "ask_again": ("llm", 3, 9, "count_check", "false"),
    "ask_again_answer": ("answer", 4, 9, "ask_again", "source"),
}
_COLUMN, _ROW = 320, 100
_HEIGHTS = {"question-classifier": 280, "if-else": 126}


def support_dsl(lang: str, bugs: Container[str] = ()) -> Json:
    wording = WORDING[lang]
    nodes, edges, answers = [], [], 0
    for node_id, (kind, column, row, source, handle) in _NODES.items():
        answers += node_id not in wording.titles
        title = wording.titles.get(node_id, f"{wording.answer_title} {answers}")
        nodes.append(
            {
                "id": node_id,
                "type": "custom",
                "position": {"x": column * _COLUMN, "y": round(row * _ROW)},
                "width": 244,
                "height": _HEIGHTS.get(kind, 84),
                "data": {"type": kind, "title": title, "desc": "", **_settings(node_id, lang, bugs)},
            }
        )
        if source:
            edges.append(
                {
                    "id": f"{source}-{handle}-{node_id}-target",
                    "type": "custom",
                    "source": source,
                    "sourceHandle": handle,
                    "target": node_id,
                    "targetHandle": "target",
                    "data": {"sourceType": _NODES[source][0], "targetType": kind, "isInIteration": False},
                }
            )
    counter = {"id": "5d0c7a52-1f6b-4c0e-9a55-0d0bbe151a01", "name": "turn_count", "description": ""}
    return {
        "app": {"name": wording.app_name, "description": DESCRIPTION, "mode": "advanced-chat", "icon": "📦"},
        "kind": "app",
        "version": "0.1.5",
        "workflow": {
            "conversation_variables": [counter | {"value": 0, "value_type": "number"}],
            "environment_variables": [],
            "features": {
                "file_upload": {"enabled": False},
                "opening_statement": wording.opening_statement,
                "suggested_questions": list(wording.suggested_questions),
            },
            "graph": {"nodes": nodes, "edges": edges, "viewport": {"x": 0, "y": 0, "zoom": 0.7}},
        },
    }


def form_fields(lang: str) -> list[Json]:
    plan, number = WORDING[lang].input_labels
    common = {"max_length": 48, "required": False}
    return [
        {"variable": "plan", "label": plan, "type": "select", "options": list(PLANS[lang]), **common},
        {"variable": "customer", "label": number, "type": "text-input", "options": [], **common},
    ]


def save_dsl(path: Path, lang: str, bugs: Container[str] = ()) -> None:
    """Replaces only a file that it wrote itself."""
    text, writer = io.StringIO(), YAML(typ="safe", pure=True)
    writer.default_flow_style = False
    writer.dump(support_dsl(lang, bugs), text)
    try:
        if path.exists() and DESCRIPTION.encode() not in path.read_bytes():
            raise InputError(f"{path}: exists, and is not the practice bot's DSL. Choose another name.")
        path.write_text(text.getvalue(), "utf-8")
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror}). Choose another place.") from None


def _settings(node_id: str, lang: str, bugs: Container[str]) -> Json:
    wording, premium = WORDING[lang], PLANS[lang][-1]
    kind, _, _, source, _ = _NODES[node_id]
    plan, counter = ["start", "plan"], ["conversation", "turn_count"]
    match node_id if kind == "if-else" else kind:
        case "start":
            return {"variables": form_fields(lang)}
        case "assigner":
            item = {"input_type": "constant", "operation": "+=", "value": 1, "variable_selector": counter}
            return {"version": "2", "items": [item]}
        case "question-classifier":
            classes = [{"id": key, "name": name} for key, (name, _) in wording.classes.items()]
            return {"classes": classes, "model": _model(), "query_variable_selector": ["sys", "query"]}
        case "premium_check":
            return _if(plan, "is", premium)
        case "retention_check":
            return _if(plan, "is", wording.not_an_option if "dead_branch" in bugs else premium)
        case "count_check":
            return _if(counter, "≥", "3")
        case "knowledge-retrieval":
            return {
                "dataset_ids": [],
                "query_variable_selector": ["sys", "query"],
                "retrieval_mode": "multiple",
            }
        case "http-request":
            return _billing_request(wording)
        case "llm":
            return {
                "model": _model(),
                "prompt_template": [{"role": "system", "text": wording.prompts[node_id]}],
                "memory": {
                    "query_prompt_template": "{{#sys.query#}}",
                    "window": {"enabled": False, "size": 10},
                },
                "context": {"enabled": False, "variable_selector": []},
                "vision": {"enabled": False},
            }
    return {"answer": wording.answers.get(node_id, "{{#" + source + ".text#}}"), "variables": []}


def _model() -> Json:
    return {"provider": "openai_api_compatible", "name": "practice", "mode": "chat", "completion_params": {}}


def _if(selector: list[str], operator: str, value: str) -> Json:
    condition = {
        "id": "1",
        "variable_selector": selector,
        "comparison_operator": operator,
        "value": value,
        "varType": "string" if operator == "is" else "number",
    }
    return {
        "cases": [{"id": "true", "case_id": "true", "logical_operator": "and", "conditions": [condition]}]
    }


def _billing_request(wording: Wording) -> Json:
    return {
        "method": "get",
        "url": "https://billing.example/customers/{{#start.customer#}}",
        "authorization": {"type": "no-auth", "config": None},
        "headers": "",
        "params": "",
        "body": {"type": "none", "data": []},
        "error_strategy": "default-value",
        "default_value": [{"key": "body", "type": "string", "value": wording.unknown_amount}],
    }
