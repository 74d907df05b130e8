"""A server can echo a key in any text that it sends, so each is masked before it is stored."""

from simulator.core.records import Turn
from simulator.core.redaction import Redactor


def mask_keys(turn: Turn, redactor: Redactor) -> None:
    for part, names in (
        (turn, ("bot_message", "reasoning", "message_id", "bot_currency")),
        *((node, ("node_id", "title", "type", "status")) for node in turn.nodes or ()),
        *((tag, ("node_id", "value")) for tag in turn.tags or ()),
        *((file, ("name", "type", "url")) for file in turn.files or ()),
    ):
        for name in names:
            if text := getattr(part, name):
                setattr(part, name, redactor.text(text))
    for tag in turn.tags or ():
        if tag.name == "node_error":
            tag.value = redactor.detail(tag.value)
