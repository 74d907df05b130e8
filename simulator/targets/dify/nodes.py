"""What the event of a finished node says: its row, its branch or failure, and a model's usage and ending."""

from contextlib import suppress
from typing import Annotated, Any

import msgspec

from simulator.core.language import english
from simulator.core.records import Node
from simulator.errors import BotError
from simulator.llm.completions import unusual_ending
from simulator.llm.usage import Usage, usage_in
from simulator.protocols.reply import Reply, milliseconds
from simulator.targets.dify.details import shortened
from simulator.targets.wire.frames import decode

# With the output that names the branch.
_BRANCHING_NODES = {
    "if-else": "selected_case_id",
    "question-classifier": "class_id",
    "human-input": "action_id",
    "agent": "switch",
}
_MODEL_NODES = ("llm", "agent", "question-classifier", "parameter-extractor")
# `exception` is a failure that a default value or a fail branch took over.
_FAILED_STATUSES = ("failed", "exception")
# The engine masks keys and then cuts to a line. This only keeps a huge error from counting as a huge reply.
_ERROR_CHARS = 20_000


class _ProcessData(msgspec.Struct, gc=False):
    usage: Any = None


class _Outputs(_ProcessData, gc=False):
    selected_case_id: Any = None
    class_id: Any = None
    class_name: Any = None
    action_id: Any = msgspec.field(default=None, name="__action_id")
    switch: Any = None
    answer: Any = None
    result: Any = None
    finish_reason: Any = None
    # Of an HTTP node, and of a tool node.
    status_code: Any = None
    body: Any = None
    text: Any = None
    json: Any = None


class _Inputs(msgspec.Struct, gc=False):
    query: Any = None


class _Metadata(msgspec.Struct, gc=False):
    error_strategy: Any = None
    iteration_id: Any = None
    loop_id: Any = None


class NodeData(msgspec.Struct, gc=False):
    node_id: str | None = None
    title: str | None = None
    node_type: str | None = None
    status: str | None = None
    elapsed_time: Annotated[float, msgspec.Meta(ge=0, le=1e9)] | None = None
    error: Any = None
    inputs: _Inputs | str | list[Any] | None = None
    outputs: _Outputs | None = None
    process_data: _ProcessData | None = None
    execution_metadata: _Metadata | str | list[Any] | None = None


class _NodeEvent(msgspec.Struct, gc=False):
    data: NodeData


def node_in(event: bytes) -> NodeData | None:
    """An odd node event costs its row, not the reply."""
    with suppress(BotError):
        return decode(event, _NodeEvent).data
    return None


def add_node(reply: Reply, node: NodeData) -> None:
    if (node_id := node.node_id) is None:
        return
    elapsed = None if node.elapsed_time is None else milliseconds(node.elapsed_time)
    reply.add_node(Node(node_id, node.title, node.node_type, node.status, elapsed))
    if has_failed := node.status in _FAILED_STATUSES:
        reply.add_tag("node_error", _whole(str(node.error or english("No message."))[:_ERROR_CHARS]), node_id)
    if (has_failed or node.node_type in _BRANCHING_NODES) and (branch := _branch(node)):
        reply.add_tag("branch", _whole(branch), node_id)
        if node.outputs and isinstance(name := node.outputs.class_name, str):
            reply.add_tag("class_name", _whole(shortened(name)), node_id)
    if node.node_type == "llm" and node.outputs and (ending := unusual_ending(node.outputs.finish_reason)):
        reply.add_tag("finish_reason", _whole(ending), node_id)


def result_of(node: NodeData) -> Any:
    """What a tool or HTTP node returned. Its request and the headers are left, as they hold keys."""
    if not (outputs := node.outputs):
        return None
    if node.node_type == "http-request":
        has_failed = type(outputs.status_code) is int and outputs.status_code >= 300
        return f"HTTP {outputs.status_code}: {outputs.body or ''}" if has_failed else outputs.body
    return (outputs.text or outputs.json) if node.node_type == "tool" else None


def usage_of(node: NodeData) -> Usage | None:
    if node.node_type not in _MODEL_NODES:
        return None
    return usage_in((node.outputs and node.outputs.usage) or (node.process_data and node.process_data.usage))


def is_repeated(node: NodeData) -> bool:
    """Whether it ran inside an iteration or a loop."""
    metadata = node.execution_metadata
    return isinstance(metadata, _Metadata) and bool(metadata.iteration_id or metadata.loop_id)


def _branch(node: NodeData) -> str | None:
    """The `sourceHandle` of the edges that the run followed, as the DSL names it."""
    if node.status == "exception":
        strategy = getattr(node.execution_metadata, "error_strategy", None)
        return "fail-branch" if strategy == "fail-branch" else None
    if node.status != "succeeded" or not (outputs := node.outputs):
        return None
    chosen = getattr(outputs, _BRANCHING_NODES[node.node_type or ""])
    if type(chosen) in (str, int) and chosen != "":
        return str(chosen)
    # An else has no case id, and neither has an if-else from before Dify had cases.
    if node.node_type == "if-else" and type(outputs.result) is bool:
        return "true" if outputs.result else "false"
    return None


def _whole(text: str) -> str:
    """Half an emoji cannot be stored."""
    return text.encode(errors="replace").decode()
