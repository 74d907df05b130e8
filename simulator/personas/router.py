"""Picks who writes each message: the fixed opening, the script, or the model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from simulator.core.records import MAY_REFUSE
from simulator.personas.behaviours import acted_out, chosen
from simulator.personas.exploring import explored
from simulator.personas.forms import form_message, scripted_answer
from simulator.protocols import Leaving, Message, Person, Persona, Transcript
from simulator.protocols.form import Form
from simulator.scenario.attachments import Attachments
from simulator.scenario.behaviours import Behaviours
from simulator.scenario.steps import (
    ScriptStep,
    expectations_of,
    files_of,
    form_step_of,
    questions_of,
    texts_of,
)

if TYPE_CHECKING:
    from simulator.personas.form_choice import FormChooser


@dataclass(frozen=True)
class PersonaRouter:
    # Plays every persona that has no script.
    unscripted: Persona | None = None
    attachments: Attachments = field(default_factory=Attachments)
    # The scenario's keys, for scripts.
    behaviours: Behaviours | None = None
    language: str | None = None
    # Answers forms for the personas that a model plays.
    chooser: "FormChooser | None" = None

    async def speak(self, person: Person, transcript: Transcript) -> Message | str:
        said = await self._speak(person, transcript)
        spec = person.spec
        # The script of someone who explores is only a way in, such as a greeting.
        if not (spec.off_topic or (spec.explore and len(transcript.exchanges) < len(spec.script or ()))):
            return said
        message = Message(said) if isinstance(said, str) else said
        return replace(message, tags=[*message.tags, MAY_REFUSE])

    async def _speak(self, person: Person, transcript: Transcript) -> Message | str:
        spec, said = person.spec, len(transcript.exchanges)
        if spec.opening and not said:
            return person.fill(spec.opening)
        if spec.files and not transcript.files:
            transcript.files = self.attachments.of_persona(person, spec.files)
        if form := transcript.open_form:
            return await self._at_form(person, transcript, form) or Message("", "script_end")
        if not spec.script:
            assert self.unscripted, "checked before the run"
            return await self.unscripted.speak(person, transcript)
        if spec.explore and said >= (start := len(spec.script) + bool(spec.opening)):
            return explored(person, transcript, start, self.language)
        message = self._line(person, spec.script, said - bool(spec.opening))
        if (spec.behaviours or self.behaviours) and message.text and not person.verbatim:
            return self._with_behaviours(message, person, transcript)
        return message

    async def _at_form(self, person: Person, transcript: Transcript, form: Form) -> Message | None:
        """None if this person has no answer to it."""
        if not (script := person.spec.script):
            return await self.chooser.answer(person, transcript, form) if self.chooser else None
        place = len(transcript.exchanges) - bool(person.spec.opening)
        if not (place < len(script) and (step := form_step_of(script[place]))):
            return None
        files = self.attachments.of_persona(person, files_of(script[place]))
        answer = scripted_answer(step, person, form, len(files))
        if answer is None:
            return None
        return form_message(form, answer, files, _leaving(person, place))

    def _with_behaviours(self, message: Message, person: Person, transcript: Transcript) -> Message:
        spec, turn = person.spec, len(transcript.exchanges) + 1
        shares = spec.behaviours
        # An expectation was written for these very words, and for those that led up to them.
        checked = [*expectations_of(spec.script, spec.opening), *questions_of(spec.script, spec.opening)]
        if shares is None and turn > max(checked, default=0):
            shares = self.behaviours
        if not (shares and (names := chosen(shares, person, turn))):
            return message
        return acted_out(message, names, person, turn, self.language, transcript.longest_message)

    def _line(self, person: Person, script: Sequence[str | list[str] | ScriptStep], place: int) -> Message:
        line, leaving = script[place], _leaving(person, place)
        if isinstance(line, str):
            return Message(person.fill(line), leaving)
        if form_step_of(line):
            # No form came, which the step's expectation has found. The later lines were written for one.
            return Message("", "script_end")
        texts = texts_of(line)
        text = texts[int(person.draw("script", place) * len(texts))]
        return Message(person.fill(text), leaving, self.attachments.of_persona(person, files_of(line)))


def _leaving(person: Person, place: int) -> Leaving | None:
    return "script_end" if place + 1 == person.spec.most_messages else None
