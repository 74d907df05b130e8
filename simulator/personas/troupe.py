"""Gives each conversation its words: a fixed opening, then a script or whoever improvises."""

from dataclasses import dataclass

from simulator.protocols import Message, Person, Persona, Transcript


@dataclass(frozen=True)
class Troupe:
    # Plays every persona that has no script.
    improviser: Persona | None = None

    async def speak(self, person: Person, transcript: Transcript) -> Message | str:
        spec, said = person.spec, len(transcript.exchanges)
        if spec.opening and not said:
            return person.fill(spec.opening)
        if not spec.script:
            assert self.improviser, "checked before the run"
            return await self.improviser.speak(person, transcript)
        place = said - bool(spec.opening)
        line = spec.script[place]
        text = line if isinstance(line, str) else line[int(person.draw("script", place) * len(line))]
        return Message(person.fill(text), "script_end" if place == len(spec.script) - 1 else None)
