"""Which steps of a search decide its answer."""

from collections.abc import Sequence

from simulator.analysis.model import CapacityResult, CapacityStep


def deciding_steps(steps: Sequence[CapacityStep]) -> list[CapacityStep]:
    """One for each load, the lowest first: its last full step, or else its last brief one."""
    last = {step.concurrency: step for step in sorted(steps, key=lambda step: not step.brief)}
    return sorted(last.values(), key=lambda step: step.concurrency)


def held_step(steps: Sequence[CapacityStep], *, brief_too: bool = False) -> CapacityStep | None:
    """The highest that held, under the lowest that failed."""
    best = None
    for step in deciding_steps(steps):
        if brief_too or not step.brief:
            if step.passed is False:
                break
            best = step if step.passed else best
    return best


def limiting_step(steps: Sequence[CapacityStep]) -> CapacityStep | None:
    """The lowest one above the one that held. A brief one only where the search got no further."""
    held = best.concurrency if (best := held_step(steps)) else 0
    above = (step for step in deciding_steps(steps) if step.concurrency > held and not step.passed)
    return min(above, key=lambda step: (step.brief, step.passed is None and step.too_few), default=None)


def best_step(result: CapacityResult) -> CapacityStep | None:
    return next((step for step in deciding_steps(result.steps) if step.concurrency == result.capacity), None)
