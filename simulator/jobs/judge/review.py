"""`findings --with-model`: the judge's model notes each transcript's first failure, and groups the notes."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec

from simulator.core.language import current_language, english
from simulator.core.timing.eventloop import in_thread
from simulator.errors import InputError
from simulator.jobs.judge.kinds import Grouping
from simulator.jobs.judge.notes import Note, note_on, note_request
from simulator.jobs.judge.runner import JudgeRunner, OnProgress, Question, Tally
from simulator.jobs.judge.settings import judge_model, merged_settings
from simulator.jobs.report import recover_run, write_report
from simulator.jobs.stored_people import stored_people
from simulator.personas.prompt import language_name
from simulator.scenario.loading import load_scenario, scenario_data
from simulator.scenario.model import Scenario
from simulator.scenario.overrides import Overrides, apply_overrides, key_parts
from simulator.store.dialogues import Dialogue, dialogues
from simulator.store.folder import RunFolder
from simulator.store.judgments import Ledger, judgeable, ledger_key, transcript_of
from simulator.store.model_notes import NoteRow, write_model_notes
from simulator.store.run import Run

_OWN_SECTIONS = ("judge", "llm", "budget")


class Reviewed(NamedTuple):
    run: Run
    # Why the model's findings, or the lack of them, cannot be relied on.
    failure: str | None
    read: int  # transcripts that the model has answered for


async def review_folder(
    path: Path,
    overrides: Overrides | None = None,
    scenario_file: Path | None = None,
    on_progress: OnProgress | None = None,
) -> Reviewed:
    """Stores the notes, and writes the summary and the report again. The run's settings stay as they are."""
    for key in overrides or ():
        if key_parts(key)[0] not in _OWN_SECTIONS:
            raise InputError(
                english("--set {key}: `findings` can change only: judge.llm, llm, budget.", key=key)
            )
    folder = RunFolder(path)
    # Before the lock, which would make a folder of a mistyped path.
    folder.read_manifest()
    with folder.locked():
        run = await in_thread(lambda: recover_run(folder))
        stored_source = run.manifest.judge_source or run.manifest.source
        source = scenario_file or (Path(stored_source) if stored_source else None)
        model, budget = judge_model(run, _settings(run, overrides, scenario_file, source), source)
        async with model:
            with Ledger(folder.notes_ledger_file) as ledger:
                review = _Review(run, JudgeRunner(run, ledger, budget, model))
                try:
                    tally = await review.ask(on_progress)
                finally:
                    rows = review.save()
                    run = write_report(run)
    return Reviewed(run, review.failure(tally, rows), len(rows))


def _settings(run: Run, overrides: Overrides | None, file: Path | None, source: Path | None) -> Scenario:
    data = scenario_data(merged_settings(run.manifest, file, _OWN_SECTIONS))
    apply_overrides(data, overrides or {})
    # Criteria and thresholds play no part here, so `judge.llm` needs neither.
    data.pop("thresholds", None)
    judge = data.pop("judge", None)
    if isinstance(judge, dict) and judge.get("llm"):
        data["judge"] = judge | {"criteria": {"unused": "unused"}}
    elif not data.get("llm"):
        raise InputError(
            english(
                "{run}: has no model for --with-model. Add --set llm.model=NAME, or a --scenario file that "
                "has `llm`.",
                run=run.folder,
            )
        )
    return load_scenario(data, None, source)


class _Review:
    def __init__(self, run: Run, runner: JudgeRunner) -> None:
        self._run, self._runner, self._chosen = run, runner, judgeable(run)
        self._language = language_name(current_language())
        self._grouping = Grouping(runner, self._language)
        self._person_of = stored_people(run)

    async def ask(self, on_progress: OnProgress | None) -> Tally:
        tally = await self._runner.answer(self._questions(), len(self._chosen), on_progress)
        await self._grouping.group([row.note for row in self._rows() if row.note])
        return tally

    def save(self) -> list[NoteRow]:
        self._runner.save_spending()
        rows = list(self._rows())
        kinds = self._grouping.kinds_of([row.note for row in rows if row.note])
        rows = [
            row._replace(kind=kind.key, kind_name=kind.name, advice=kind.advice)
            if (kind := kinds.get(row.note or ""))
            else row
            for row in rows
        ]
        write_model_notes(self._run, rows)
        return rows

    def failure(self, tally: Tally, rows: list[NoteRow]) -> str | None:
        results = {row.result for row in rows}
        if self._runner.stopped:
            return english("The model stopped early. The same command goes on from there.") + (
                f" {self._runner.stopped}"
            )
        if not tally.total:
            return english(
                "The model had nothing to read: no conversation has a reply and an ending of its own."
            )
        if self._grouping.failure:
            return english("The notes could not be grouped. The same command tries again.") + (
                f" {self._grouping.failure}"
            )
        if "failure" in results:
            return None
        if tally.failed:
            said = english(
                "The model failed on {failed:,} of {total:,} transcripts. The same command tries them again.",
                failed=tally.failed,
                total=tally.total,
            )
            return f"{said} {tally.last_failure}"
        if "unproven" in results:
            return english(
                "The model noted failures, but none of its quotes is in a transcript. Try a larger model."
            )
        return None

    def _requests(self) -> Iterator[tuple[str, str, Dialogue]]:
        for dialogue in dialogues(self._run, self._chosen):
            person = self._person_of(dialogue.conversation)
            goal, facts = (person.goal, person.facts) if person else ("", {})
            request = note_request(goal, facts, transcript_of(dialogue))
            yield ledger_key(dialogue.conversation, dialogue.target, request), request, dialogue

    def _questions(self) -> Iterator[Question]:
        for key, request, dialogue in self._requests():
            entry = self._runner.ledger.get(key)
            # Another model may find a quote where this one did not.
            was_unproven = entry and entry.passed is False and not entry.reason
            again = bool(entry and was_unproven and entry.model != self._runner.model_name)
            yield Question(
                key, partial(note_on, request=request, dialogue=dialogue, language=self._language), again
            )

    def _rows(self) -> Iterator[NoteRow]:
        for key, _, dialogue in self._requests():
            entry, place = self._runner.ledger.get(key), (dialogue.conversation, dialogue.target)
            if entry is None or entry.passed is None:
                continue
            if entry.reason:
                note = msgspec.json.decode(entry.reason, type=Note)
                yield NoteRow(*place, "failure", note.turn, note.speaker, note.quote, note.text)
            else:
                yield NoteRow(*place, "fine" if entry.passed else "unproven")
