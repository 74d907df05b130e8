"""Picks who writes each message: the fixed opening, the script, or the model."""

from dataclasses import dataclass

from simulator.protocols import Message, Person, Persona, Transcript


@dataclass(frozen=True)
class PersonaRouter:
    # Plays every persona that has no script.
    unscripted: Persona | None = None

    async def speak(self, person: Person, transcript: Transcript) -> Message | str:
        spec, said = person.spec, len(transcript.exchanges)
        if spec.opening and not said:
            return person.fill(spec.opening)
        if not spec.script:
            assert self.unscripted, "checked before the run"
            return await self.unscripted.speak(person, transcript)
        place = said - bool(spec.opening)
        line = spec.script[place]
        text = line if isinstance(line, str) else line[int(person.draw("script", place) * len(line))]
        return Message(person.fill(text), "script_end" if place == len(spec.script) - 1 else None)
