"""What a capacity search says. Its other steps overload the bot on purpose."""

from collections.abc import Iterator

from simulator.analysis.capacity.deciding import best_step, deciding_steps, limiting_step
from simulator.analysis.model import CapacityResult
from simulator.analysis.verdict.case import part_of_metric
from simulator.analysis.verdict.model import LEVEL_OF, PartName, Reason
from simulator.core.language import english
from simulator.core.metrics import DEFAULT_WAIT_MS


def capacity_reasons(result: CapacityResult) -> Iterator[tuple[PartName, Reason]]:
    """Of the highest step that held, or else of the lowest."""
    steps = deciding_steps(result.steps)
    if (step := best_step(result) or next(iter(steps), None)) is None:
        nothing = Reason("unclear", english("No step of the search ended."), is_gate=True)
        yield from (("errors", nothing), ("speed", nothing))
        return
    people = step.concurrency
    if (limit := limiting_step(steps)) and limit.worse_in:
        text = english("They got worse at {people:,} at once.", people=limit.concurrency)
        yield "answers", Reason("problems", text)
    if not step.passed:
        missed = next((item for item in step.thresholds if item.rule == step.limited_by), None)
        text = (
            english("The lowest step, {people:,} at once, did not hold.", people=people)
            if step.passed is False
            else english("The lowest step, {people:,} at once, could not be judged.", people=people)
        )
        part = "answers" if step.right is False else part_of_metric(missed.metric) if missed else "errors"
        yield part, Reason(LEVEL_OF[step.passed], text, True)
    if step.error_rate is not None:
        text = english(
            "At {people:,} at once, {percent:.3g}% of the requests failed.",
            people=people,
            percent=100 * step.error_rate,
        )
        yield "errors", Reason("problems" if step.error_rate else "good", text)
    if (p95 := step.ttft_ms.p95 or step.latency_ms.p95) is not None:
        text = english(
            "At {people:,} at once, 95% of the replies began within {seconds:,.2f} s.",
            people=people,
            seconds=max(p95 / 1000, 0.01),
        )
        is_limited = any(part_of_metric(item.metric) == "speed" for item in step.thresholds)
        holds = False if p95 > DEFAULT_WAIT_MS and not is_limited else step.passed or step.fast or None
        yield "speed", Reason(LEVEL_OF[holds], text)
