"""Whether everyone in a scenario fits a Dify app. Dify ignores some wrong values without an error."""

from collections.abc import Callable, Iterator
from typing import Any

from simulator.core.language import about, english
from simulator.errors import InputError
from simulator.plan.variants import Variants
from simulator.protocols import Person
from simulator.scenario.attachments import Attachments, message_files
from simulator.scenario.model import PersonaSpec, TargetSettings
from simulator.scenario.steps import form_step_of, texts_of
from simulator.targets.base import as_messages, encode_json
from simulator.targets.dify.app import FILE_KINDS, TEXT_KINDS, App
from simulator.targets.dify.files import file_problem
from simulator.targets.dify.inputs import input_problem, input_value, missing


class AppChecks:
    """`key` is where the target's settings stand in the scenario."""

    def __init__(
        self, key: str, settings: TargetSettings, app: App, everyone: Variants, files: Attachments
    ) -> None:
        self._key, self._settings, self._app = key, settings, app
        self._everyone, self._files = everyone, files

    def problems(self, max_turns: int) -> Iterator[str]:
        """Reads the files of inputs as it goes."""
        yield from self._of_inputs()
        if self._settings.type == "dify-workflow":
            yield from self._of_script_lines(1 if self._settings.single_turn else max_turns)
        else:
            yield from self._of_message_files()

    def _of_inputs(self) -> Iterator[str]:
        settings, app = self._settings, self._app
        by_turn = (settings.query_input, settings.history_input) if settings.type == "dify-workflow" else ()
        for field in app.form:
            key, template = f"{self._key}.inputs.{field.variable}", settings.inputs.get(field.variable)
            if field.variable in by_turn:
                continue
            if template is None:
                if field.required:
                    yield about(key, missing(field, app, settings.inputs))
                continue
            for person in self._everyone.using(_same(template), every_mix=field.kind in FILE_KINDS):
                try:
                    problem = input_problem(
                        app, field, input_value(person, template, field.kind, self._files)
                    )
                except InputError as error:
                    problem = str(error)
                if problem:
                    yield about(
                        key, english("for the persona `{name}`: {problem}", name=person.name, problem=problem)
                    )

    def _of_message_files(self) -> Iterator[str]:
        rules = self._app.file_upload
        for person in self._everyone.using(message_files, every_mix=True):
            who = english("{key}, for the persona `{name}`", key=self._key, name=person.name)
            for files in self._files.in_messages(person):
                if not rules.enabled:
                    yield english(
                        "{who}: the app takes no files with a message, and would ignore "
                        "`{name}`. Switch on File Upload under the app's Features, or remove "
                        "`files`.",
                        who=who,
                        name=files[0].name,
                    )
                elif rules.number_limits and len(files) > rules.number_limits:
                    yield english(
                        "{who}: a message has {count} files, and the app takes at most "
                        "{number_limits}. Send them in several steps.",
                        who=who,
                        count=len(files),
                        number_limits=rules.number_limits,
                    )
                problems = (file_problem(file, rules, self._app) for file in files)
                yield from (about(who, problem) for problem in problems if problem)
        for person in self._everyone.using(_step_without_text):
            yield english(
                "{key}, for the persona `{name}`: Dify takes no message without a text. Add "
                "`say` to the step that has only files.",
                key=self._key,
                name=person.name,
            )

    def _of_script_lines(self, turns: int) -> Iterator[str]:
        """A workflow takes the message, and the earlier turns, as inputs with a limit of their own."""
        settings = self._settings
        query, history = map(self._app.field, (settings.query_input, settings.history_input))

        def lines(spec: PersonaSpec) -> list[list[str]] | None:
            opening = [[spec.opening]] if spec.opening else []
            return [*opening, *_messages_of(spec)][:turns] or None

        for person in self._everyone.using(lines) if query else ():
            said = [[person.fill(text) for text in line] for line in lines(person.spec) or ()]
            for text in (text for line in said for text in line):
                if query and (problem := input_problem(self._app, query, text)):
                    yield english(
                        "{key}.query_input, for a line of the persona `{name}`: {problem}",
                        key=self._key,
                        name=person.name,
                        problem=problem,
                    )
            if (
                history
                and history.kind in TEXT_KINDS
                and history.limit
                and _goes_on(person, len(said), turns)
            ):
                shortest = len(encode_json(as_messages([(max(said[0], key=len), "")])).decode())
                if shortest > history.limit:
                    yield english(
                        "{key}.history_input, for the persona `{name}`: the app's limit of "
                        "{limit} characters cannot hold even one turn. Raise it in Dify.",
                        key=self._key,
                        name=person.name,
                        limit=history.limit,
                    )


def _same(template: Any) -> Callable[[PersonaSpec], Any]:
    return lambda spec: template


def _goes_on(person: Person, lines: int, turns: int) -> bool:
    return lines > 1 or (turns > 1 and not person.spec.script)


def _step_without_text(spec: PersonaSpec) -> str | None:
    return "" if [""] in _messages_of(spec) else None


def _messages_of(spec: PersonaSpec) -> list[list[str]]:
    return [texts_of(line) for line in spec.script or () if not form_step_of(line)]
