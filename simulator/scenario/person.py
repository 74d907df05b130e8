"""A persona with one value for each attribute."""

from dataclasses import dataclass
from typing import Any

from simulator.core.seeded import draw
from simulator.scenario.model import PersonaSpec
from simulator.scenario.template import fill_text, fold
from simulator.scenario.values import as_text


@dataclass(frozen=True, slots=True)
class Person:
    """One conversation's user. The same number is the same person for every target."""

    number: int
    name: str
    spec: PersonaSpec
    attributes: dict[str, Any]
    seed: int = 0
    # A replayed message is never a template.
    verbatim: bool = False
    # What this conversation is about, of the persona's `topics`.
    topic: str = ""

    @property
    def description(self) -> str:
        return self.fill(self.spec.description or "")

    @property
    def goal(self) -> str:
        return "\n".join(filter(None, (self.fill(self.spec.goal or ""), self.topic)))

    @property
    def facts(self) -> dict[str, str]:
        own = self._attribute_values()
        return {name: fill_text(as_text(value), own) for name, value in self.spec.facts.items()}

    @property
    def values(self) -> dict[str, Any]:
        """The value of each `{{ x }}`. An attribute wins over a fact of the same name."""
        if not self.spec.facts:
            return self._attribute_values()
        return {fold(name): value for name, value in self.facts.items()} | self._attribute_values()

    def _attribute_values(self) -> dict[str, Any]:
        return {"name": self.name, **{fold(name): value for name, value in self.attributes.items()}}

    def fill(self, template: str) -> str:
        return template if self.verbatim or "{{" not in template else fill_text(template, self.values)

    def draw(self, *labels: object) -> float:
        """A number in [0, 1), fixed by the seed, the conversation number and the labels."""
        return draw(self.seed, self.number, *labels)
