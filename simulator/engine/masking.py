"""A server can echo a key in any text that it sends, so each is masked before it is stored."""

from simulator.core.masking.redaction import Redactor
from simulator.core.records import Turn


def mask_keys(turn: Turn, redactor: Redactor) -> None:
    text = redactor.text
    turn.bot_message = turn.bot_message and text(turn.bot_message)
    turn.reasoning = turn.reasoning and text(turn.reasoning)
    turn.message_id = turn.message_id and text(turn.message_id)
    turn.bot_currency = turn.bot_currency and text(turn.bot_currency)
    for node in turn.nodes or ():
        # One search for each node instead of four, since a chatflow's turn has many nodes.
        if text(whole := f"{node.node_id} {node.title} {node.type} {node.status}") != whole:
            node.node_id, node.title = node.node_id and text(node.node_id), node.title and text(node.title)
            node.type, node.status = node.type and text(node.type), node.status and text(node.status)
    for tag in turn.tags or ():
        tag.node_id = tag.node_id and text(tag.node_id)
        tag.value = redactor.detail(tag.value) if tag.name == "node_error" else text(tag.value)
    for file in turn.files or ():
        file.name, file.type = file.name and text(file.name), file.type and text(file.type)
        file.url = file.url and text(file.url)
