"""Picks who writes each message: the fixed opening, the script, or the model."""

from dataclasses import dataclass, field

from simulator.protocols import Leaving, Message, Person, Persona, Transcript
from simulator.scenario.attachments import Attachments
from simulator.scenario.steps import files_of, texts_of


@dataclass(frozen=True)
class PersonaRouter:
    # Plays every persona that has no script.
    unscripted: Persona | None = None
    attachments: Attachments = field(default_factory=Attachments)

    async def speak(self, person: Person, transcript: Transcript) -> Message | str:
        spec, said = person.spec, len(transcript.exchanges)
        if spec.opening and not said:
            return person.fill(spec.opening)
        if not spec.script:
            assert self.unscripted, "checked before the run"
            if spec.files and not transcript.files:
                transcript.files = self.attachments.of_persona(person, spec.files)
            return await self.unscripted.speak(person, transcript)
        place = said - bool(spec.opening)
        line = spec.script[place]
        leaving: Leaving | None = "script_end" if place == len(spec.script) - 1 else None
        if isinstance(line, str):
            return Message(person.fill(line), leaving)
        texts = texts_of(line)
        text = texts[int(person.draw("script", place) * len(texts))]
        return Message(person.fill(text), leaving, self.attachments.of_persona(person, files_of(line)))
