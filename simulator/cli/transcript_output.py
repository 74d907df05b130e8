"""The output that prints conversations turn by turn, for `check`."""

from collections.abc import Sequence

from msgspec.structs import asdict
from rich.console import Console

from simulator.analysis.transcripts.notes import Note, notes_of
from simulator.core.events import (
    ConversationEnded,
    ConversationStarted,
    Event,
    Notice,
    Subscription,
    TurnFinished,
)
from simulator.core.language import tr, translate
from simulator.core.records import Check, File, Tag
from simulator.outputs.stream import Output
from simulator.views.text import console, safe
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
                    print_turn(
                        asdict(event.turn) | _notes(event.turn.files, event.turn.tags, event.turn.checks),
                        self._screen,
                    )
                case ConversationEnded():
                    print_ending(asdict(event.row) | _notes(None, event.row.tags), self._screen)
                case Notice():
                    said = tr("Warning: {message}", message=translate(event.text))
                    console(stderr=True).print(safe(said, "yellow"), soft_wrap=True)


def _notes(
    files: list[File] | None, tags: list[Tag] | None, checks: list[Check] | None = None
) -> dict[str, list[Note]]:
    return {
        "notes": notes_of(
            map(asdict, files or ()), [asdict(tag) for tag in tags or ()], map(asdict, checks or ())
        )
    }
