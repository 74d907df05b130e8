"""A practice chatflow as Dify exports an app."""

import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from simulator.errors import InputError

Json = dict[str, Any]
# Each node: its type, its column and row on the canvas, and the node and handle that lead to it.
Layout = dict[str, tuple[str, int, float, str, str]]

DESCRIPTION = "doppelsim's practice bot"
_COLUMN, _ROW = 320, 100
_HEIGHTS = {"question-classifier": 280, "if-else": 126}


def chatflow_dsl(
    name: str, opening: str, suggested: Iterable[str], layout: Layout, data: dict[str, Json]
) -> Json:
    """`data` has each node's title and settings."""
    nodes = [
        {
            "id": node_id,
            "type": "custom",
            "position": {"x": column * _COLUMN, "y": round(row * _ROW)},
            "width": 244,
            "height": _HEIGHTS.get(kind, 84),
            "data": {"type": kind, "desc": "", **data[node_id]},
        }
        for node_id, (kind, column, row, _, _) in layout.items()
    ]
    edges = [
        {
            "id": f"{source}-{handle}-{node_id}-target",
            "type": "custom",
            "source": source,
            "sourceHandle": handle,
            "target": node_id,
            "targetHandle": "target",
            "data": {"sourceType": layout[source][0], "targetType": kind, "isInIteration": False},
        }
        for node_id, (kind, _, _, source, handle) in layout.items()
        if source
    ]
    return {
        "app": {"name": name, "description": DESCRIPTION, "mode": "advanced-chat", "icon": "📦"},
        "kind": "app",
        "version": "0.1.5",
        "workflow": {
            "conversation_variables": [],
            "environment_variables": [],
            "features": {
                "file_upload": {"enabled": False},
                "opening_statement": opening,
                "suggested_questions": list(suggested),
            },
            "graph": {"nodes": nodes, "edges": edges, "viewport": {"x": 0, "y": 0, "zoom": 0.7}},
        },
    }


def graph_of(dsl: Json) -> tuple[dict[str, Json], dict[tuple[str, str], str]]:
    """Each node's settings, and the node that follows each node and handle."""
    graph = dsl["workflow"]["graph"]
    edges = {(edge["source"], edge["sourceHandle"]): edge["target"] for edge in graph["edges"]}
    return {node["id"]: node["data"] for node in graph["nodes"]}, edges


def classifier(names: dict[str, str]) -> Json:
    classes = [{"id": key, "name": name} for key, name in names.items()]
    return {"classes": classes, "model": _model(), "query_variable_selector": ["sys", "query"]}


def llm(prompt: str, context: str | None = None, **parameters: int) -> Json:
    """`context` is the id of a search node."""
    return {
        "model": _model(**parameters),
        "prompt_template": [{"role": "system", "text": prompt}],
        "memory": {"query_prompt_template": "{{#sys.query#}}", "window": {"enabled": False, "size": 10}},
        "context": {"enabled": bool(context), "variable_selector": [context, "result"] if context else []},
        "vision": {"enabled": False},
    }


def http_get(url: str) -> Json:
    return {
        "method": "get",
        "url": url,
        "authorization": {"type": "no-auth", "config": None},
        "headers": "",
        "params": "",
        "body": {"type": "none", "data": []},
    }


def write_dsl(path: Path, dsl: Json) -> None:
    """Replaces only a file that it wrote itself."""
    text, writer = io.StringIO(), YAML(typ="safe", pure=True)
    writer.default_flow_style = False
    writer.dump(dsl, text)
    try:
        if path.exists() and DESCRIPTION.encode() not in path.read_bytes():
            raise InputError(f"{path}: exists, and is not the practice bot's DSL. Choose another name.")
        path.write_text(text.getvalue(), "utf-8")
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror}). Choose another place.") from None


def _model(**parameters: int) -> Json:
    return {
        "provider": "openai_api_compatible",
        "name": "practice",
        "mode": "chat",
        "completion_params": parameters,
    }
