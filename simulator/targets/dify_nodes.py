"""Tags for a node that chose a branch or failed. Only those nodes' events are decoded a second time."""

from contextlib import suppress
from typing import Any

import msgspec

from simulator.core.language import english
from simulator.errors import BotError
from simulator.protocols.reply import Reply
from simulator.targets.frames import decode

BRANCHING_NODES = ("if-else", "question-classifier")
# `exception` is a failure that a default value or a fail branch took over.
FAILED_STATUSES = ("failed", "exception")
# The engine masks keys and then cuts to a line. This only keeps a huge error from counting as a huge reply.
_ERROR_CHARS = 20_000


class _Outputs(msgspec.Struct, gc=False):
    selected_case_id: Any = None
    class_id: Any = None
    result: Any = None


class _Metadata(msgspec.Struct, gc=False):
    error_strategy: Any = None


class _Outcome(msgspec.Struct, gc=False):
    error: Any = None
    outputs: _Outputs | None = None
    execution_metadata: _Metadata | None = None


class _Event(msgspec.Struct, gc=False):
    data: _Outcome


def tag_node(reply: Reply, node_id: str, node_type: str | None, status: str | None, event: bytes) -> None:
    outcome = _Outcome()
    # An odd event costs its tags' details, not the reply.
    with suppress(BotError):
        outcome = decode(event, _Event).data
    if status in FAILED_STATUSES:
        reply.add_tag(
            "node_error", _whole(str(outcome.error or english("No message."))[:_ERROR_CHARS]), node_id
        )
    if branch := _branch(node_type, status, outcome):
        reply.add_tag("branch", _whole(branch), node_id)


def _branch(node_type: str | None, status: str | None, outcome: _Outcome) -> str | None:
    """The `sourceHandle` of the edges that the run followed, as the DSL names it."""
    if status == "exception":
        strategy = outcome.execution_metadata and outcome.execution_metadata.error_strategy
        return "fail-branch" if strategy == "fail-branch" else None
    if status != "succeeded" or not (outputs := outcome.outputs):
        return None
    chosen = outputs.selected_case_id if node_type == "if-else" else outputs.class_id
    if type(chosen) in (str, int) and chosen != "":
        return str(chosen)
    # An else has no case id, and neither has an if-else from before Dify had cases.
    if node_type == "if-else" and type(outputs.result) is bool:
        return "true" if outputs.result else "false"
    return None


def _whole(text: str) -> str:
    """Half an emoji cannot be stored."""
    return text.encode(errors="replace").decode()
