"""The message that answers a form, and a script's way to it."""

import json
from collections.abc import Sequence

from simulator.core.language import english
from simulator.core.records import Tag
from simulator.errors import ModelError
from simulator.protocols import Attachment, Leaving, Message, Person
from simulator.protocols.form import ANSWER_TAG, Form, FormAnswer
from simulator.scenario.steps import FormStep


def form_message(
    form: Form, answer: FormAnswer, files: Sequence[Attachment] = (), leaving: Leaving | None = None
) -> Message:
    """Its text is for transcripts. The bot gets only the answer and the files."""
    lines = [f"[{form.actions[answer.action]}]", *(f"{name}: {text}" for name, text in answer.inputs.items())]
    stored = json.dumps({"action": answer.action, "inputs": answer.inputs}, ensure_ascii=False)
    tag = Tag(node_id=form.node_id, name=ANSWER_TAG, value=stored)
    return Message("\n".join(lines), leaving, files, [tag], answer)


def scripted_answer(step: FormStep, person: Person, form: Form, files: int) -> FormAnswer | None:
    """None if the form lacks the step's action, which the step's expectation has already found."""
    if not (action := form.action_named(person.fill(step.action))):
        return None
    given = {name: person.fill(text) for name, text in step.inputs.items()}
    known = {item.name: item for item in form.inputs if not item.takes_files}
    for name, text in given.items():
        if name not in known:
            raise ModelError(
                english(
                    "The form “{title}” has no text input `{name}`. Correct the `form` step. It has: {names}",
                    title=form.title,
                    name=name,
                    names=", ".join(known) or "-",
                )
            )
        if (options := known[name].options) and text not in options:
            raise ModelError(
                english(
                    "The form “{title}” has no option “{text}” for `{name}`. Correct the `form` step. "
                    "It has: {options}",
                    title=form.title,
                    text=text,
                    name=name,
                    options=", ".join(options),
                )
            )
    takes_more = any(item.kind == "file-list" for item in form.inputs)
    if files < form.files_needed or (files > form.files_needed and not takes_more):
        raise ModelError(
            english(
                "The `form` step has {files:,} `files`, and the form “{title}” needs {needed:,}.",
                title=form.title,
                files=files,
                needed=form.files_needed,
            )
        )
    return FormAnswer(action, given)
