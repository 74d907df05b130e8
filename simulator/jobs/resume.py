"""Finishes an interrupted run, with the plan that it began with."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from typing import Any

from simulator.core.endings import NATURAL_ENDINGS
from simulator.core.language import english
from simulator.core.timing.eventloop import in_thread
from simulator.errors import bad_input
from simulator.jobs.judging import check_judge, checks_due, finish_judging
from simulator.jobs.report import note_kill, refresh_scores, write_report
from simulator.jobs.retry import (
    add_retry,
    any_ended_in,
    causes_to_retry,
    note_stalled,
    picked_rows,
    remaining_shard,
)
from simulator.jobs.run import run_and_finish
from simulator.jobs.snapshot import Snapshot
from simulator.jobs.stored_people import stored_personas
from simulator.outputs.stream import EventStream
from simulator.runner.attachments import without_files
from simulator.runner.executor import RunOptions
from simulator.runner.segment import SegmentRunner, after_preflight
from simulator.runner.setup import CustomObjects, load_personas, persona_file_of, set_up
from simulator.scenario.loading import load_scenario
from simulator.scenario.model import PersonaSpec, Scenario
from simulator.scenario.overrides import Overrides
from simulator.scenario.secrets import is_withheld, without_secrets
from simulator.store.folder import Manifest, RunFolder
from simulator.store.journal import JournalIndex, read_checkpoints
from simulator.store.real_logs import real_logs_of
from simulator.store.restore import restore_journal
from simulator.store.run import Run

_MAY_CHANGE = (
    *("budget.*", "thresholds*", "judge*", "review*"),
    *(f"load.{key}" for key in ("concurrency", "rate_limit", "outage_wait", "abort_when*")),
    *(f"llm.{key}" for key in ("url", "concurrency", "rate_limit", "tokens_per_minute", "price*")),
    *(
        f"{section}.{key}"
        for section in ("llm", "target", "targets.*")
        for key in ("api_key", "headers*", "ca_file", "timeout", "retries", "connections")
    ),
)
_SHOWN = 5


async def resume_run(
    path: Path,
    overrides: Overrides | None = None,
    options: RunOptions | None = None,
    custom: CustomObjects | None = None,
    retry: Sequence[str] = (),
) -> Run:
    """`retry` names endings, or `failed`, `lost` or `unusable`, whose conversations are also held again."""
    folder, options, causes = RunFolder(path), options or RunOptions(), causes_to_retry(retry)
    # Before the lock, which would make a folder of a mistyped path.
    folder.read_manifest()
    async with options.event_stream() as stream:
        with folder.locked():
            return await _resume(folder, overrides, options, custom or CustomObjects(), causes, stream)


async def _resume(
    folder: RunFolder,
    overrides: Overrides | None,
    options: RunOptions,
    custom: CustomObjects,
    causes: set[str],
    stream: EventStream,
) -> Run:
    manifest = folder.read_manifest()
    source = Path(manifest.source) if manifest.source else None
    stored = Run(folder, manifest).scenario
    scenario = load_scenario(manifest.scenario, overrides)
    _refuse_changed_plan(stored, scenario)
    manifest.scenario = without_secrets(scenario)
    note_kill(folder, manifest)
    only_tables = not folder.journal.exists() and manifest.status == "finished"
    rows = await in_thread(lambda: picked_rows(_as_it_stands(folder, manifest), causes)) if causes else []
    if only_tables and not (rows or any_ended_in(Run(folder, manifest), causes)):
        run = await in_thread(lambda: _rewritten(folder, manifest))
        if causes:
            stream.warn(english("No conversation ended in a cause that --retry names."))
        elif not checks_due(run):
            stream.warn(english("This run is finished: no conversation is left to run."))
        return await finish_judging(run, scenario, stream, overrides, options.ask)
    _refuse_if_not_resumable(folder, manifest)
    setup = set_up(scenario, source, _unchanged_personas(folder, scenario), custom, folder.path)
    if _edited_since(source, manifest):
        stream.warn(
            english(
                "{source} was saved after the run began. A resume keeps to the scenario that the run "
                "stored; change its limits with --set.",
                source=source,
            )
        )
    if scenario.load != stored.load:
        stream.warn(
            english("The load has changed, so the figures mix two loads; `segment` tells them apart.")
        )
    check_judge(setup, real_logs_of(manifest), manifest.logs_allowed_for, options.ask)
    async with after_preflight(setup, options, stream) as (facts, executor):
        if only_tables:
            await in_thread(lambda: restore_journal(Run(folder, manifest)))
        await in_thread(lambda: note_stalled(Run(folder, manifest)))
        read_checkpoints(folder, manifest)
        add_retry(manifest, causes, rows)
        index = JournalIndex(folder.journal, manifest.targets)
        # After a kill the manifest lacks these counts.
        index.count_retries(manifest)
        runner = SegmentRunner(folder, manifest, facts, executor, stream)
        if scenario.budget.tokens or scenario.budget.usd:
            runner.lengths.update(
                head.turns for _, head in index.heads() if head.termination in NATURAL_ENDINGS
            )
        shard = remaining_shard(manifest, scenario.load, index)
        return await run_and_finish(runner, setup, shard, overrides)


def _as_it_stands(folder: RunFolder, manifest: Manifest) -> Run:
    """After a kill, only the journal has every row."""
    return Snapshot(folder) if manifest.status == "running" else Run(folder, manifest)


def _rewritten(folder: RunFolder, manifest: Manifest) -> Run:
    refresh_scores(Run(folder, manifest))
    folder.write_manifest(manifest)
    return write_report(Run(folder, manifest))


def _edited_since(source: Path | None, manifest: Manifest) -> bool:
    if not (source and source.exists() and manifest.segments):
        return False
    return source.stat().st_mtime > manifest.segments[0].started_at.timestamp()


def _refuse_if_not_resumable(folder: RunFolder, manifest: Manifest) -> None:
    if manifest.capacity:
        raise bad_input(
            "{path} is a capacity search, which cannot be resumed. Run `capacity` again.", path=folder.path
        )
    if not folder.journal.exists() and manifest.status != "finished":
        raise bad_input(
            "{journal} is missing, and a resume needs it. Restore it from a copy.", journal=folder.journal
        )


def _refuse_changed_plan(stored: Scenario, wanted: Scenario) -> None:
    changed = [
        key
        for key, was in _differences(stored.model_dump(), wanted.model_dump())
        if not is_withheld(was) and not any(fnmatchcase(key, pattern) for pattern in _MAY_CHANGE)
    ]
    if changed:
        raise bad_input(
            "Changing `{names}` would change the plan. A resume may change only keys and limits "
            "such as `budget`. Start a new run for this.",
            names="`, `".join(changed[:_SHOWN]),
        )


def _unchanged_personas(folder: RunFolder, scenario: Scenario) -> list[PersonaSpec]:
    """The run's own copy serves if the persona file is gone, but an edited file is refused.

    The scripts of the questions follow the personas in that copy. They always come from it.
    """
    file = persona_file_of(scenario)
    if not folder.persona_file.exists():
        if scenario.questions:
            raise bad_input("{file} is missing or damaged. Restore it from a copy.", file=folder.persona_file)
        return load_personas(scenario)
    stored = stored_personas(folder)
    current = load_personas(scenario) if file and file.exists() else stored
    if scenario.population or scenario.topics:
        # The run's copy also has what a model read in each text, and the topics that it planned.
        current[: len(stored)] = (
            now.model_copy(
                update={"population": was.population | now.population, "topics": now.topics or was.topics}
            )
            for now, was in zip(current, stored, strict=False)
        )
    if scenario.questions:
        current = current + stored[len(current) :]
    if current != stored and not (scenario.replay and without_files(current) == stored):
        was, now = ([persona.model_dump() for persona in personas] for personas in (stored, current))
        found = _differences(was, now, "personas")
        what = ", ".join(key for key, _ in islice(found, _SHOWN))
        if len(current) != len(stored):
            what = english(
                "it has {count:,} personas, and had {earlier:,}", count=len(current), earlier=len(stored)
            )
        raise bad_input(
            "{file} has changed since the run began ({what}), and with it the plan. Undo the "
            "change, or move the file away to go on with the run's own copy.",
            file=file,
            what=what,
        )
    return stored


def _differences(was: Any, now: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """The dotted name and the earlier value of everything that differs."""
    if isinstance(was, dict) and isinstance(now, dict):
        for name in {**was, **now}:
            yield from _differences(was.get(name), now.get(name), f"{key}.{name}".lstrip("."))
    elif isinstance(was, list) and isinstance(now, list) and len(was) == len(now):
        for index, pair in enumerate(zip(was, now, strict=True)):
            yield from _differences(*pair, f"{key}[{index}]")
    elif was != now:
        yield key, was
