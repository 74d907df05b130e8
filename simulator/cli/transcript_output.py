"""The output that prints conversations turn by turn, for `check`."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import asdict
from rich.console import Console

from simulator.analysis.transcripts.notes import Note, notes_of
from simulator.cli.printing import warn
from simulator.core.events import (
    ConversationEnded,
    ConversationStarted,
    Event,
    Notice,
    Subscription,
    TurnFinished,
)
from simulator.core.language import tr, translate
from simulator.outputs.stream import Output
from simulator.views.transcripts import print_ending, print_opening, print_turn


class TranscriptOutput(Output):
    subscription = Subscription.to(
        ConversationStarted, TurnFinished, ConversationEnded, Notice, contents=True
    )

    def __init__(self, screen: Console) -> None:
        self._screen = screen

    def write(self, events: Sequence[Event]) -> None:
        for event in events:
            match event:
                case ConversationStarted():
                    print_opening(asdict(event), self._screen)
                case TurnFinished():
                    turn = event.turn
                    print_turn(asdict(turn) | _notes(turn.files, turn.tags, turn.checks), self._screen)
                case ConversationEnded():
                    print_ending(asdict(event.row) | _notes(None, event.row.tags, None), self._screen)
                case Notice():
                    warn(tr("Warning: {message}", message=translate(event.text)))


def _notes(*parts: Sequence[Struct] | None) -> dict[str, list[Note]]:
    """Of files, tags and checks."""
    files, tags, checks = ([asdict(item) for item in part or ()] for part in parts)
    return {"notes": notes_of(files, tags, checks)}
