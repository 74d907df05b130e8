"""A run's conversations as a scenario of scripts: the same people, the same words, the same files."""

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
import polars as pl

from simulator.analysis.findings.kinds import kind_of
from simulator.analysis.retest.model import Subject
from simulator.jobs.stored_people import stored_people
from simulator.scenario.person import Person
from simulator.scenario.steps import expectations_of, files_of, form_step_of, questions_of, texts_of
from simulator.scenario.template import as_template, fill_text
from simulator.store.attached import Attached, attached_files
from simulator.store.copies import copies_in
from simulator.store.form_answers import form_answers
from simulator.store.judgments import checks_begun
from simulator.store.run import Run, row_count
from simulator.store.schema import KEY
from simulator.store.scores import ANSWER

Key = tuple[int, str]  # a conversation's number and its target
_KEPT = ("name", "seed", "language", "target", "targets", "stop", "budget")


@dataclass
class Step:
    say: str
    # Each is a URL, or the absolute path of the run's copy.
    files: list[str]
    expect: dict[str, list[str]]
    # The step's `answer` or `question`.
    graded: dict[str, Any] = field(default_factory=dict)
    # The answer to a form, which is sent in place of `say`.
    form: dict[str, Any] | None = None


@dataclass
class Script:
    name: str
    attributes: dict[str, Any]
    steps: list[Step]
    inputs: list[Attached]
    closed: bool = field(compare=False, repr=False)  # the bot said a closing phrase

    def as_persona(self, path_of: Callable[[str], str] = str) -> dict[str, Any]:
        lines: list[Any] = []
        for step in self.steps:
            keys = {
                "say": as_template(step.say) if step.say.strip() and not step.form else None,
                "form": step.form and _as_written(step.form),
                "files": [as_template(path_of(file)) for file in step.files],
                "expect": {
                    kind: each[0] if len(each) == 1 else each for kind, each in step.expect.items() if each
                },
            }
            line = {key: value for key, value in (keys | step.graded).items() if value}
            lines.append(line["say"] if line.keys() == {"say"} else line)
        attributes = {"attributes": self.attributes} if self.attributes else {}
        return {"name": self.name, **attributes, "script": lines}


def _as_written(form: dict[str, Any]) -> dict[str, Any]:
    inputs = {name: as_template(text) for name, text in form["inputs"].items()}
    return {"action": as_template(form["action"]), **({"inputs": inputs} if inputs else {})}


def keys_of(subjects: Sequence[Subject]) -> list[Key]:
    return sorted({(case.conversation, one.finding.target) for one in subjects for case in one.cases})


def any_conversation(run: Run, subjects: Sequence[Subject]) -> set[Key]:
    """For findings that have none, since a run needs one."""
    theirs = pl.col("target").is_in([subject.finding.target for subject in subjects])
    firsts = run.scan("turns").filter(theirs).group_by("target").agg(pl.min("conversation"))
    return set(firsts.select(KEY).collect().iter_rows())


def scripts_of(run: Run, keys: Collection[Key]) -> tuple[list[Script], dict[Key, int]]:
    """The scripts, and the place of each conversation's. Targets that heard the same words share one."""
    ours = pl.col("conversation").is_in([number for number, _ in keys])
    people = (
        run.scan("conversations").filter(ours).select(*KEY, "persona", "attributes", "termination").collect()
    )
    turns = run.scan("turns").filter(ours, attempt=1).sort("turn").select(*KEY, "user_message").collect()
    said, attached, person_of = turns.rows_by_key(KEY), attached_files(run, ours), stored_people(run)
    expects = row_count(run, "checks") or row_count(run, "answers")
    forms = form_answers(run, ours)
    scripts: list[Script] = []
    places: dict[Key, int] = {}
    seen: dict[str, int] = {}
    for number, target, name, attributes, ending in people.iter_rows():
        if (key := (number, target)) not in keys or key not in said:
            continue
        sent = [file for file in attached.get(key, ()) if file.direction == "sent"]
        steps = [
            Step(
                text,
                [address_of(file) for file in sent if file.turn == turn and not file.input],
                {},
                form=forms.get((*key, turn)),
            )
            for turn, (text,) in enumerate(said[key], 1)
        ]
        if expects and (person := person_of(number)):
            _add_expectations(steps, person, run)
        # Only the files were to be sent, and their upload failed.
        if not all(step.say.strip() or step.files or step.form for step in steps):
            continue
        inputs = [file for file in sent if file.input and file.turn == 1]
        script = Script(name, json.loads(attributes), steps, inputs, ending == "stop_phrase")
        places[key] = seen.setdefault(repr((number, script)), len(scripts))
        if places[key] == len(scripts):
            scripts.append(script)
    return scripts, places


def address_of(file: Attached) -> str:
    return str(file.copy.absolute()) if file.copy else file.url


def scenario_around(run: Run, subjects: Sequence[Subject], scripts: Sequence[Script]) -> dict[str, Any]:
    """The run's bot and stop rules, and the model if it graded answers. No personas and no thresholds."""
    stored = msgspec.json.decode(msgspec.json.encode(run.manifest.scenario))
    load = {
        key: value for key, value in stored.get("load", {}).items() if key in ("think_time", "rate_limit")
    }
    level = None if run.manifest.capacity else run.scenario.load.peak_concurrency
    if level is None:
        level = run.scan("turns").select(pl.max("in_flight")).collect().item() or 1
    needed = max((subject.in_flight for subject in subjects), default=0)
    load["concurrency"] = level = max(level, needed)
    # A fault that load causes needs that load again, however few people met it.
    if needed > 1 and len(scripts) < 2 * level:
        load["conversations"] = 2 * level
    if not (any(script.closed for script in scripts) or any(kind_of(s.finding).must_close for s in subjects)):
        # These scripts end before any goodbye, which is no fault of the bot.
        stop = {
            key: value for key, value in stored.pop("stop", {}).items() if key not in ("phrases", "patterns")
        }
        stored |= {"stop": stop} if stop else {}
    data = {key: stored[key] for key in _KEPT if key in stored} | {"load": load}
    llm = (stored.get("judge") or {}).get("llm") or stored.get("llm")
    if llm and ANSWER in checks_begun(run.paths) and any(kind_of(s.finding).is_graded for s in subjects):
        # What only a model could call wrong, only a model can call fixed.
        data["llm"] = llm
    return data


def keep_targets(data: dict[str, Any], names: Collection[str]) -> None:
    if data.get("targets"):
        data["targets"] = {name: target for name, target in data["targets"].items() if name in names}


def _add_expectations(steps: list[Step], person: Person, run: Run) -> None:
    """Where the conversation ended early, the script goes on as far as its last expectation."""
    spec = person.spec
    expected = expectations_of(spec.script, spec.opening, implied=False)
    lines = enumerate(spec.script or (), 2 if spec.opening else 1)
    forms = {turn: form for turn, line in lines if (form := form_step_of(line))}
    graded = questions_of(spec.script, spec.opening)
    for turn in range(len(steps) + 1, max([*expected, *graded, *forms], default=0) + 1):
        place = turn - 1 - bool(spec.opening)
        line = (spec.script or [])[place]
        texts, paths = texts_of(line), (fill_text(path, person.values) for path in files_of(line))
        text = person.fill(texts[int(person.draw("script", place) * len(texts))])
        steps.append(Step(text, [_kept(run, path) for path in paths if path.strip()], {}))
    for turn, form in forms.items():
        # As the script names it, so that its expectation keeps its name.
        inputs = {name: person.fill(text) for name, text in form.inputs.items()}
        steps[turn - 1].form = {"action": person.fill(form.action), "inputs": inputs}
    for turn, expect in expected.items():
        steps[turn - 1].expect = expect.model_dump(exclude_defaults=True)
    for turn, step in graded.items():
        steps[turn - 1].graded = step.model_dump(include={"question"}, exclude_defaults=True)
        steps[turn - 1].graded["answer"] = step.answer and as_template(person.fill(step.answer))


def _kept(run: Run, path: str) -> str:
    copies = copies_in(run.folder)
    copy = copies.get(f"personas:{path}") or copies.get(f"scenario:{path}")
    return str(copy.absolute()) if copy else path
