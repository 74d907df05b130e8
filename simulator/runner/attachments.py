"""Reads the files of every persona before the run, and refuses a target that cannot take them."""

from collections.abc import Iterator
from pathlib import Path

from simulator.core.language import english, english_template
from simulator.errors import InputError
from simulator.plan.variants import Variants
from simulator.scenario.attachments import Attachments, message_files
from simulator.scenario.model import PersonaSpec, Scenario
from simulator.scenario.steps import ScriptStep, texts_of
from simulator.store.copies import copies_in

_NO_FILES = {
    "none": english_template(
        "{key}: `type: {type}` cannot send files, and the persona `{persona}` has some. Remove its "
        "`files`, or write the target in Python."
    ),
    "inputs": english_template(
        "{key}: a workflow takes files as inputs, and the persona `{persona}` sends some with a "
        "message. Put them under `{key}.inputs`."
    ),
    "declared": english_template(
        "{key}: this Python target takes no files, and the persona `{persona}` has some. Give the "
        "target `takes_files = True`, and its sessions `send(message, reply, files=())`."
    ),
}


def attachments_for(scenario: Scenario, source: Path | None, resumed: Path | None = None) -> Attachments:
    """`resumed` is the folder of the run that goes on."""
    here = (source.parent if source else Path()).absolute()
    there = Path(scenario.personas).parent if isinstance(scenario.personas, str) else here
    earlier = resumed
    if scenario.replay:
        replay = Path(scenario.replay)
        there = replay if replay.is_dir() else replay.parent
        earlier = resumed or (replay if replay.is_dir() else None)
    copies = copies_in(earlier) if earlier else {}
    return Attachments(here, there, copies, copies_first=bool(resumed))


def replays_text_only(scenario: Scenario, personas: list[PersonaSpec], opted_in: set[str]) -> bool:
    """A replayed log is not the user's to edit, so a target that takes no files gets its text."""
    targets = scenario.named_targets.items()
    takes_none = any(target.kind.files in _NO_FILES and name not in opted_in for name, target in targets)
    return bool(scenario.replay) and takes_none and any(map(message_files, personas))


def without_files(personas: list[PersonaSpec]) -> list[PersonaSpec]:
    """For replayed personas. A message that was only a file is left out."""
    scripts = ([kept for line in spec.script or () if (kept := _text_only(line))] for spec in personas)
    pairs = zip(personas, scripts, strict=True)
    return [spec.model_copy(update={"script": script}) for spec, script in pairs if script]


def _text_only(line: str | list[str] | ScriptStep) -> str | ScriptStep:
    text = texts_of(line)[0]
    answer = line.answer if isinstance(line, ScriptStep) else None
    return ScriptStep(say=text, answer=answer) if text and answer else text


def attachment_problems(
    scenario: Scenario, personas: list[PersonaSpec], files: Attachments, opted_in: set[str]
) -> Iterator[str]:
    """Reads the files as it goes. `opted_in` names the Python targets that take files."""
    if not any(map(message_files, personas)):
        return
    sender = None
    choosy = [name for name, target in scenario.named_targets.items() if target.kind.files == "images"]
    for person in Variants(scenario, personas).using(message_files, every_mix=True):
        try:
            # Only a form tells which files it takes, so those are just read.
            list(files.in_messages(person, with_forms=True))
            sent = [file for message in files.in_messages(person) for file in message]
        except InputError as error:
            yield english("files of the persona `{name}`: {error}", name=person.name, error=error)
            continue
        sender = sender or (person.name if sent else None)
        for file in sent if choosy else ():
            if file.type != "image" and not (file.url and file.type == "custom"):
                yield english(
                    "{key}: `type: {type}` sends only images, and the persona `{name}` has `{file}`. "
                    "Use a .png, .jpg, .webp or .gif file.",
                    key=scenario.key_of_target(choosy[0]),
                    type=scenario.named_targets[choosy[0]].type,
                    name=person.name,
                    file=file.name,
                )
    for name, target in scenario.named_targets.items():
        if sender and target.kind.files in _NO_FILES and name not in opted_in:
            key = scenario.key_of_target(name)
            yield _NO_FILES[target.kind.files].format(key=key, type=target.type, persona=sender)
