"""Which target is compared with which, and what each is called."""

from dataclasses import dataclass

from simulator.errors import bad_input
from simulator.store.run import Run


@dataclass(frozen=True)
class Version:
    run: Run
    target: str
    name: str


def versions_to_compare(baseline: Run, candidate: Run | None) -> list[tuple[Version, Version]]:
    ours = baseline.manifest.targets
    if candidate is None:
        if len(ours) < 2:
            raise bad_input(
                "{folder} has one target, so there is nothing to compare it with. Name a second "
                "run, or run a scenario with `targets`.",
                folder=baseline.folder,
            )
        first, *later = (Version(baseline, target, target) for target in ours)
        return [(first, version) for version in later]
    theirs = candidate.manifest.targets
    single = len(ours) == len(theirs) == 1
    targets = [(ours[0], theirs[0])] if single else [(name, name) for name in ours if name in theirs]
    if not targets and candidate.scenario.replay and len(theirs) == 1:
        # A replay repeats the conversations of its source's first target.
        targets = [(ours[0], theirs[0])]
    if not targets:
        raise bad_input(
            "It is not clear what to compare: {folder} has {ours} and {other} has {theirs}. "
            "Give two runs with one target each or with targets of the same name, or one run to "
            "compare its own targets.",
            folder=baseline.folder,
            ours=", ".join(ours),
            other=candidate.folder,
            theirs=", ".join(theirs),
        )
    before, after = _run_names(baseline, candidate)
    return [(_version(baseline, old, before), _version(candidate, new, after)) for old, new in targets]


def _run_names(baseline: Run, candidate: Run) -> tuple[str, str]:
    before, after = (run.folder.resolve().name for run in (baseline, candidate))
    return (before, after) if before != after else ("baseline", "candidate")


def _version(run: Run, target: str, run_name: str) -> Version:
    return Version(run, target, run_name if target == "default" else f"{run_name}/{target}")
