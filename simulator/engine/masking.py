"""A server can show a key in any text that it sends, so each is masked before it is stored."""

from simulator.core.masking.redaction import Redactor
from simulator.core.masking.scanning import in_data, without
from simulator.core.records import Tag, Turn

_PROGRAM_DATA = ("tool_call", "variables")


def mask_keys(turn: Turn, redactor: Redactor) -> list[str]:
    """Returns the keys that the reply showed."""
    name, shown = redactor.name, []
    if reply := turn.bot_message:
        shown = redactor.keys_in(reply)
        for tag in turn.tags or ():
            if tag.name == "node_error":
                # A fail branch may pass the error on to the person.
                shown += (key for key in in_data(tag.value) if len(key) >= 8 and key in reply)
        if shown:
            turn.bot_message = without(reply, shown)
    turn.reasoning = turn.reasoning and redactor.text(turn.reasoning)
    turn.message_id = turn.message_id and name(turn.message_id)
    turn.bot_currency = turn.bot_currency and name(turn.bot_currency)
    for node in turn.nodes or ():
        # One search for each node instead of four, since a chatflow's turn has many nodes.
        if name(whole := f"{node.node_id} {node.title} {node.type} {node.status}") != whole:
            node.node_id, node.title = node.node_id and name(node.node_id), node.title and name(node.title)
            node.type, node.status = node.type and name(node.type), node.status and name(node.status)
    for tag in turn.tags or ():
        mask_tag(tag, redactor)
    for file in turn.files or ():
        file.name, file.type = file.name and name(file.name), file.type and name(file.type)
        file.url = file.url and redactor.text(file.url)
    # The key of a local server is often a word, such as `anything`.
    return shown and [key for key in shown if not (key.isalpha() and key.islower())]


def mask_tag(tag: Tag, redactor: Redactor) -> Tag:
    tag.node_id = tag.node_id and redactor.name(tag.node_id)
    if tag.name == "node_error":
        tag.value = redactor.detail(tag.value)
    elif tag.name == "branch":
        tag.value = redactor.name(tag.value)
    else:
        tag.value = redactor.data(tag.value) if tag.name in _PROGRAM_DATA else redactor.prose(tag.value)
    return tag
