"""A form at which a bot waits, and a person's answer to it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from simulator.core.language import english
from simulator.scenario.values import plain

# The tags of the request that showed a form, and of the one that answered it.
FORM_TAG, ANSWER_TAG = "form", "form_answer"


class FormInput(NamedTuple):
    name: str
    kind: str  # paragraph, select, file or file-list
    default: str = ""
    options: tuple[str, ...] = ()

    @property
    def takes_files(self) -> bool:
        return self.kind in ("file", "file-list")


@dataclass(frozen=True, slots=True)
class Form:
    """Its text is the end of the reply that shows it."""

    node_id: str
    title: str
    inputs: tuple[FormInput, ...]
    actions: dict[str, str]  # the title of each button, by its id

    def action_named(self, name: str) -> str | None:
        """The id of the action with this id, or else with this title."""
        if name in self.actions:
            return name
        return next((key for key, title in self.actions.items() if plain(title) == plain(name)), None)

    @property
    def files_needed(self) -> int:
        return sum(item.kind == "file" for item in self.inputs)

    @property
    def unanswered(self) -> str:
        return english(
            "The bot waits at the form “{title}”. A script's `form` step answers it, with one of: {actions}",
            title=self.title,
            actions=", ".join(self.actions),
        )


@dataclass(frozen=True, slots=True)
class FormAnswer:
    """An input that it leaves out keeps its default."""

    action: str  # an id
    inputs: dict[str, str] = field(default_factory=dict)
