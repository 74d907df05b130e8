"""What a variant of a run adds to its CPU and to its first-token error."""

from collections.abc import Callable
from dataclasses import replace
from statistics import median
from typing import NamedTuple

from benchmarks.measure import Measurement, in_turn
from benchmarks.tables import table, times
from benchmarks.workload import Workload


class Overhead(NamedTuple):
    cpu_ms: float
    p50_ms: float
    p99_ms: float


def overheads(
    variants: list[str], measure: Callable[[str, Workload], Measurement], turns: int, quick: bool
) -> dict[str, Overhead]:
    """The middle figures of five laps. `turns` is for each conversation of the run that measures CPU."""
    busy = Workload(200, 4000, turns=turns)
    paced = Workload(500, 500, turns=6, first_token=0.2, gap=0.02, ramp=2 * (0.2 + 49 * 0.02))
    if quick:
        busy = replace(busy, conversations=200)
        paced = replace(paced, concurrency=20, conversations=20, turns=2)

    def take(variant: str) -> Overhead:
        cost, timed = measure(variant, busy), measure(variant, paced)
        return Overhead(cost.cpu_ms_a_turn, timed.error_p50_ms, timed.error_p99_ms)

    taken = in_turn(variants, 1 if quick else 5, take)
    return {variant: Overhead(*map(median, zip(*laps, strict=True))) for variant, laps in taken.items()}


def overhead_table(title: str, heading: str, middle: dict[str, Overhead], base: Overhead) -> None:
    table(
        title,
        [heading, "CPU ms a turn", "Ratio", "First-token error p50 ms", "p99 ms"],
        [
            [variant, f"{cpu:.3f}", times(cpu, base.cpu_ms), f"{p50:.2f}", f"{p99:.2f}"]
            for variant, (cpu, p50, p99) in middle.items()
        ],
    )
