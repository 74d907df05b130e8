"""Which load a search tries next. Brief steps find where the limit is, and only full ones decide it."""

import math
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import NamedTuple

from simulator.analysis.capacity.deciding import deciding_steps
from simulator.analysis.model import CapacityStep
from simulator.scenario.rules import parse_rule

_PRECISION = 1.05
GROWTH = 4
# A prediction is trusted this far from a load that was tried. Without one, the gap has to be this narrow.
_NEAR, _NARROW = 1.5, 1.2
# Requests are waiting once replies take this many times as long as on an idle bot.
_LOADED, _FEWEST_IDLE = 1.5, 8
_WAITS = ("ttft_ms", "latency_ms", "queue_ms")

Holds = Callable[[CapacityStep], bool]


class Aim(NamedTuple):
    concurrency: int
    brief: bool


def held(step: CapacityStep) -> bool:
    return _goes_on(step, step.passed)


def was_fast(step: CapacityStep) -> bool:
    return _goes_on(step, step.fast)


def _goes_on(step: CapacityStep, result: bool | None) -> bool:
    """A low or brief step often has too few samples to hold. The later ones will have more."""
    if result is None:
        return step.too_few or (step.brief and step.limited_by != "simulator")
    return result


def next_step(tried: Sequence[CapacityStep], lowest: int, highest: int, holds: Holds = held) -> Aim | None:
    """None once the answer is known to within 5%."""
    steps = [step for step in deciding_steps(tried) if step.concurrency <= highest]
    full = [step for step in steps if not step.brief]
    bad = min((step.concurrency for step in full if not holds(step)), default=math.inf)
    good = max((step.concurrency for step in full if step.concurrency < bad), default=0)
    if good == highest or bad <= (_above(good) if good else lowest):
        return None
    high = min((s.concurrency for s in steps if s.concurrency > good and not holds(s)), default=math.inf)
    if not (low := max((step.concurrency for step in steps if step.concurrency < high), default=0)):
        return Aim(lowest, brief=not steps and lowest < highest)
    aim = predicted = _predicted(steps)
    if aim and low / _NARROW <= aim <= min(high * _PRECISION, GROWTH * low):
        is_near = any(aim / _NEAR <= step.concurrency <= aim * _NEAR for step in steps)
        aim = max(aim, low)
    else:
        aim = GROWTH * low if high == math.inf else math.sqrt(low * high)
        is_near = high <= max(low * _NARROW, low + 2)
    if not is_near and low < (level := round(aim)) < min(high, highest):
        return Aim(level, brief=True)
    # While steps keep ending the same way, the strides double. A prediction gets one more try first.
    results = [holds(step) for step in reversed(tried) if not step.brief]
    in_a_row = len(list(takewhile(lambda one: one == results[0], results)))
    stride = _PRECISION**2 ** max(in_a_row - (2 if predicted else 1), 0)
    middle = math.sqrt(max(good, 1) * bad)
    aim = (
        max(aim, min(good * stride, middle))
        if results and results[0]
        else min(aim, max(bad / stride, middle))
    )
    most = highest if bad == math.inf else min(math.ceil(bad / _PRECISION), int(bad) - 1)
    return Aim(min(max(round(aim), _above(good), lowest), most), brief=False)


def baseline_step(tried: Sequence[CapacityStep], lowest: int) -> Aim | None:
    """A full step far under the load at which answers got worse.

    Brief steps there have too few replies to show where the decline begins.
    """
    worse = min((step.concurrency for step in tried if step.worse_in), default=0)
    level = max(worse // GROWTH, lowest)
    has_one = any(not step.brief and level / 2 <= step.concurrency <= max(worse / 2, level) for step in tried)
    return Aim(level, brief=False) if level < worse and not has_one else None


def _above(level: int) -> int:
    return max(int(level * _PRECISION), level + 1)


def _predicted(steps: Sequence[CapacityStep]) -> float | None:
    """Where the first limit on a wait is reached. None while no step has made requests wait."""
    idle = _idle_ms(steps)
    points: dict[str, list[tuple[float, CapacityStep]]] = {}
    for step in reversed(steps):
        for result in step.thresholds:
            rule = parse_rule(result.rule)
            is_wait = rule.figure in _WAITS and rule.is_upper_limit and rule.statistic != "n"
            is_loaded = result.passed is False or (step.latency_ms.mean or 0) > _LOADED * idle
            # A full step under a loaded one was aimed at the limit, and so is near it.
            counts = is_loaded or (rule.text in points and not step.brief and step is not steps[0])
            if is_wait and counts and result.value is not None and step.requests_per_second:
                # A rule can miss although its figure meets it.
                room = min(rule.limit - result.value, 0 if result.passed is False else math.inf)
                points.setdefault(rule.text, []).append((room, step))
    return min((_reaches_limit(own) for own in points.values()), default=None)


def _idle_ms(steps: Sequence[CapacityStep]) -> float:
    """The mean latency at the lowest loads. One person's few requests may all be quick by chance."""
    total, count = 0.0, 0
    for step in sorted(steps, key=lambda step: step.concurrency):
        total, count = total + (step.latency_ms.mean or 0) * step.latency_ms.n, count + step.latency_ms.n
        if count >= _FEWEST_IDLE:
            break
    return total / count if count else math.inf


def _reaches_limit(points: list[tuple[float, CapacityStep]]) -> float:
    """Each point has the milliseconds that a step left to the limit."""
    (room, step), *others = sorted(points, key=lambda point: abs(point[0]) * (1 + point[1].brief))
    # By Little's law, each person more adds one request's time to a full bot's queue.
    people_per_ms = (step.requests_per_second or 0) / 1000
    # A bot that is not full yet slows less. A brief step is too rough to show that.
    for other_room, other in others:
        more, slower = other.concurrency - step.concurrency, room - other_room
        if not (step.brief or other.brief) and abs(more) > 0.1 * step.concurrency and more * slower > 0:
            people_per_ms = min(more / slower, GROWTH * people_per_ms)
            break
    return step.concurrency + room * people_per_ms
