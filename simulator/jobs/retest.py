"""`retest`: holds the conversations behind a run's findings again, as a new run."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from simulator.analysis.findings.kinds import kind_of
from simulator.analysis.retest.baseline import (
    MOST_CASES,
    known_faults,
    node_times,
    subjects_of,
    write_baseline,
)
from simulator.analysis.retest.model import Baseline, Subject
from simulator.core.language import english
from simulator.core.timing.eventloop import in_thread
from simulator.errors import InputError, bad_input
from simulator.jobs.report import open_run
from simulator.jobs.run import run_and_finish
from simulator.jobs.scripts import any_conversation, keep_targets, keys_of, scenario_around, scripts_of
from simulator.plan.schedule import Shard
from simulator.runner.executor import RunOptions
from simulator.runner.segment import new_run
from simulator.runner.setup import CustomObjects, load_personas, set_up
from simulator.scenario.loading import load_scenario
from simulator.scenario.overrides import Overrides, apply_overrides, key_parts
from simulator.scenario.secrets import endpoints_in
from simulator.store.copies import copies_in
from simulator.store.real_logs import real_logs_of
from simulator.store.run import Run

_FIXED_KEYS = ("personas", "replay", "population")


class NothingToRetest(InputError):
    """The run has no findings."""


async def retest_run(
    path: Path,
    ids: Sequence[str] = (),
    out: Path | None = None,
    overrides: Overrides | None = None,
    options: RunOptions | None = None,
) -> Run:
    """With no `ids`, for every finding. The result is in the new run's summary, under `retest`."""
    if changed := next((key for key in overrides or () if key_parts(key)[0] in _FIXED_KEYS), None):
        raise bad_input(
            "--set {changed}: a retest sends the same people. Start a new run to change them.",
            changed=changed,
        )
    old = await in_thread(lambda: open_run(path))
    baseline, data = await in_thread(lambda: baseline_and_scenario(old, ids))
    involved = {subject.finding.target for subject in baseline.subjects}
    apply_overrides(data, overrides or {})
    keep_targets(data, involved)
    scenario = load_scenario(data)
    if missing := involved - scenario.named_targets.keys():
        raise bad_input(
            "--set: the findings are of the target `{missing}`. Keep its name.", missing=min(missing)
        )
    source = Path(old.manifest.source) if old.manifest.source else None
    setup = set_up(
        scenario, source, load_personas(scenario), CustomObjects(), made_from=old.manifest.scenario
    )
    # The files of inputs are read in the preflight. They are those that the old run sent.
    setup = replace(
        setup, attachments=replace(setup.attachments, copies=copies_in(old.folder), copies_first=True)
    )
    async with new_run(setup, out, options or RunOptions()) as runner:
        runner.manifest.real_logs = real_logs_of(old.manifest)
        write_baseline(runner.folder.path, baseline)
        return await run_and_finish(runner, setup, Shard())


def baseline_and_scenario(old: Run, ids: Sequence[str]) -> tuple[Baseline, dict[str, Any]]:
    subjects = subjects_of(old, ids)
    if not subjects:
        raise NothingToRetest(
            english("{folder} has no findings, so there is nothing to retest.", folder=old.folder)
        )
    scripts, places = scripts_of(old, set(keys_of(subjects)) or any_conversation(old, subjects))
    if not scripts:
        raise bad_input(
            "{folder}: these conversations sent no words. Run the scenario again.", folder=old.folder
        )
    for subject in subjects:
        for case in subject.cases:
            case.person = places.get((case.conversation, subject.finding.target), -1)
    data = scenario_around(old, subjects, scripts)
    data["name"] = f"{(old.scenario.name or old.manifest.run).removesuffix('-retest')}-retest"
    repeated = _repeats(subjects)
    data["personas"] = [scripts[place].as_persona() for place in (*range(len(scripts)), *repeated)]
    if data["load"].get("conversations", 0) < len(data["personas"]):
        data["load"].pop("conversations", None)
    for _, endpoint in endpoints_in(data):
        # A retest needs no DSL, so one that has moved does not stop it.
        if endpoint.get("dsl") and not Path(endpoint["dsl"]).is_file():
            del endpoint["dsl"]
    known = known_faults(old, [number for number, _ in places])
    return Baseline(
        run=str(old.folder),
        people=len(data["personas"]),
        repeated=repeated,
        subjects=subjects,
        known=known,
        node_ms=node_times(old),
    ), data


def _repeats(subjects: Sequence[Subject]) -> list[int]:
    """The places of the scripts to send again, so that luck cannot pass for a fix."""
    extra: Counter[int] = Counter()
    for subject in subjects:
        if subject.cases and subject.needed <= MOST_CASES and not kind_of(subject.finding).undecided:
            rounds = math.ceil(subject.needed / len(subject.cases))
            extra |= Counter({case.person: rounds - 1 for case in subject.cases if case.person >= 0})
    return list(extra.elements())
