"""The `behaviours` key: in what share of their messages people are difficult."""

import re
from typing import Annotated

from pydantic import BeforeValidator

from simulator.core.language import english
from simulator.scenario.forms import Section
from simulator.scenario.values import NUMBER, plain, written_like

_SHARE = re.compile(rf"({NUMBER}) ?(%?)")


def _parse_share(value: object) -> float:
    match = _SHARE.fullmatch(plain(value))
    share = float(f"{float(match[1]) / (100 if match[2] else 1):.12g}") if match else None
    if share is None or share > 1:
        raise ValueError(english("should be a share of messages, from 0% to 100%. Write it like 20% or 0.2"))
    return share


Share = Annotated[float, BeforeValidator(_parse_share), written_like("20%")]


class Behaviours(Section):
    """The share of messages that show each behaviour. The seed decides which ones."""

    terse: Share = 0.0
    """About three words, or ten Japanese characters. In a script, code shortens the message."""
    typo: Share = 0.0
    """One typing mistake, which code adds."""
    digress: Share = 0.0
    """Talks about something else in the person's life, from turn 2. It needs a model."""
    ask_back: Share = 0.0
    """Asks the bot a question. In a script, code adds one."""
    change_mind: Share = 0.0
    """Takes back a wish or an answer, from turn 2. It needs a model."""
    impatient: Share = 0.0
    """Presses the bot to be quick; a model does so from turn 2. In a script, code adds a sentence."""
    unsupported: Share = 0.0
    """Asks for what no bot can do. It needs a model."""
