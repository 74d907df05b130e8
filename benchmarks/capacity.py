"""What a capacity search costs and finds, beside a search that doubles and then halves the gap."""

import asyncio
import math
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from unittest.mock import patch

from benchmarks.tables import aim, table
from simulator.analysis.capacity.aim import Aim, held
from simulator.analysis.capacity.deciding import best_step
from simulator.analysis.model import CapacityResult, Summary
from simulator.core.timing import clock
from simulator.jobs import capacity as job
from simulator.practice.process import background_bot
from simulator.practice.settings import BotSettings
from simulator.runner.executor import RunOptions
from simulator.runner.setup import CustomObjects
from simulator.runner.step_watch import StepWatch
from tests.support.virtual import in_virtual_time

_WORDS = [f"{a}{b}{c}" for a in ("ka", "mo", "ri", "su") for b in "bdfglmnprstv" for c in ("an", "el", "os")]


@dataclass
class ModelBot:
    """Serves `slots` requests at once, and queues the rest. Past `sheds_at`, it gives `shed` at once."""

    slots: int
    seed: int = 0
    seconds: float = 1.0
    rewords: float = 0.0  # the share of a reply's words that are drawn anew each time
    flaky: float = 0.0  # the share of replies that have no answer, at any load
    cache_seconds: float = 0.0
    sheds_at: float = math.inf
    shed: str = "Sorry, we are busy. Please try again later."
    _busy: int = 0
    _cache: dict[str, tuple[float, str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._slots, self._chance = asyncio.Semaphore(self.slots), Random(self.seed)

    def open(self, person: object, user: str) -> "ModelBot":
        return self

    async def send(self, message: str, reply: Any) -> None:
        until, text = self._cache.get(message, (0.0, ""))
        if (cached := until > clock.now()) or self._busy >= self.sheds_at:
            await asyncio.sleep(self.seconds / (20 if cached else 1))
            reply.add(text if cached else self.shed.format(message))
            return
        self._busy += 1
        try:
            async with self._slots:
                await asyncio.sleep(self.seconds * self._chance.lognormvariate(0, 0.2))
        finally:
            self._busy -= 1
        self._cache[message] = clock.now() + self.cache_seconds, (text := self._answer(message))
        reply.add(text)

    def _answer(self, message: str) -> str:
        chance, own = self._chance, Random(zlib.crc32(message.encode()))
        # One message in ten never has an answer.
        if own.random() < 0.1 or chance.random() < self.flaky:
            return "I don't know."
        return " ".join(
            chance.choice(_WORDS) if chance.random() < self.rewords else w for w in own.sample(_WORDS, 12)
        )


class Found(NamedTuple):
    result: CapacityResult
    durations: float
    requests: int
    shed: float  # the share of apologies in the step that is the answer


def _scenario(people: int = 10, seed: int = 0) -> dict[str, Any]:
    scripts = [
        [f"{_WORDS[person % 144]} {_WORDS[turn]} {person}?" for turn in range(5)] for person in range(people)
    ]
    return {
        "personas": [{"script": script} for script in scripts],
        "load": {"think_time": {"min": 1, "max": 3}},
        "thresholds": ["ttft_ms.p95 < 2s", "error_rate < 1%"],
        "seed": seed,
    }


async def _search(scenario: dict[str, Any], highest: int, seconds: float, bot: ModelBot | None) -> Found:
    custom = CustomObjects({"default": bot}) if bot else None
    with TemporaryDirectory() as folder:
        run = await job.find_capacity(
            scenario, (1, highest), seconds, Path(folder, "run"), options=RunOptions(), custom=custom
        )
        result = Summary.of(run).capacity
        assert result
        best = best_step(result)
        replies = run.turns.filter(stage=best.stage if best else 0, measured=True)["bot_message"]
        shed = replies.str.ends_with(bot.shed.rpartition("{}")[2]).sum() if bot else 0
        durations = sum(part.position for part in run.manifest.segments) / seconds
        return Found(result, durations, len(run.turns), shed / max(len(replies), 1))


def search_virtually(bot: ModelBot, highest: int = 10_000, people: int = 10, **stop: int) -> Found:
    found = []

    async def search() -> None:
        found.append(await _search(_scenario(people, bot.seed) | {"stop": stop}, highest, 30, bot))

    in_virtual_time(search)()
    return found[0]


@contextmanager
def _doubling() -> Iterator[None]:
    """Every step in full, with its conversations run to their end."""

    def next_step(steps: Any, lowest: int, highest: int) -> Aim | None:
        good = max((step.concurrency for step in steps if held(step)), default=0)
        bad = min((step.concurrency for step in steps if not held(step)), default=0)
        if good == highest or (bad and bad - good <= max(1, 0.05 * good)):
            return None
        return Aim((good + bad) // 2 if bad else min(2 * good or lowest, highest), brief=False)

    with patch.object(job, "next_step", next_step), patch.object(StepWatch, "is_over", lambda *_: False):
        yield


def _compare(title: str, pairs: dict[str, tuple[Found, Found]]) -> None:
    rows = [
        (
            name,
            f"{old.result.capacity} / {new.result.capacity}",
            f"{old.durations:.1f} / {new.durations:.1f}",
            f"{old.requests:,} / {new.requests:,}",
            f"{1 - new.requests / old.requests:.0%}",
        )
        for name, (old, new) in pairs.items()
    ]
    table(f"{title}: doubling / aimed", ("Slots", "Capacity", "Step durations", "Requests", "Saved"), rows)
    if "16" in pairs:
        aim("Step durations with 16 slots", pairs["16"][1].durations, 8, "")
    gaps = (abs((new.result.capacity or 0) / (old.result.capacity or 1) - 1) for old, new in pairs.values())
    aim("The largest difference in capacity", 100 * max(gaps), 5, "%")


def capacity(quick: bool) -> None:
    """Both searches, from 1 person with steps of 30 s, in virtual time. The bot queues past its slots, and a
    reply takes about 1 s. People send five messages, and think for 1 to 3 s. The limit is 2 s at p95."""
    pairs = {}
    for slots in (4,) if quick else (4, 8, 16, 32, 64, 250, 1000):
        with _doubling():
            old = search_virtually(ModelBot(slots))
        pairs[f"{slots:,}"] = old, search_virtually(ModelBot(slots))
    _compare("Capacity search", pairs)


def capacity_seeds(quick: bool) -> None:
    """As `capacity`, with 16 slots and ten other seeds. Near the limit, a step holds or fails by chance."""
    seeds = range(100, 101 if quick else 110)
    with _doubling():
        old = [search_virtually(ModelBot(16, seed)) for seed in seeds]
    new = [search_virtually(ModelBot(16, seed)) for seed in seeds]

    def spread(values: list[float]) -> str:
        return f"{median(values):.1f} ({min(values):.1f} to {max(values):.1f})"

    rows = [
        (name, spread([one.result.capacity or 0 for one in found]), spread([one.durations for one in found]))
        for name, found in (("Doubling", old), ("Aimed", new))
    ]
    table("Ten searches with 16 slots: median (range)", ("Search", "Capacity", "Step durations"), rows)
    aim("Step durations, at worst", max(one.durations for one in new), 8, "")


def capacity_sockets(quick: bool) -> None:
    """The same over real sockets, with steps of 10 s. The practice bot has 16 slots. A reply takes
    about 0.4 s. People think for 0.4 to 1.2 s, and the limit is 0.8 s at p95."""
    found = []
    for search in (_doubling, nullcontext):
        with ExitStack() as stack:
            url = stack.enter_context(background_bot(BotSettings(slots=16, latency=0.4, chunk_delay=0)))
            stack.enter_context(search())
            scenario = _scenario() | {
                "target": {"url": url, "api_key": "app-practice"},
                "load": {"think_time": {"min": 0.4, "max": 1.2}},
                "stop": {"repeats": 0},
                "thresholds": ["ttft_ms.p95 < 800ms", "error_rate < 1%"],
            }
            found.append(asyncio.run(_search(scenario, 2 if quick else 1000, 1 if quick else 10, None)))
    _compare("Capacity search over sockets", {"16": (found[0], found[1])})


_KINDS: dict[str, dict[str, Any]] = {
    "Fixed replies": {},
    "Rewords a third": {"rewords": 0.3},
    "Rewords everything": {"rewords": 1.0},
    "No answer to 15%, at random": {"rewords": 0.3, "flaky": 0.15},
    "The same, cached for 20 s": {"rewords": 0.3, "flaky": 0.15, "cache_seconds": 20},
}


def capacity_answers(quick: bool) -> None:
    """Searches in virtual time on five kinds of bot, with 10 or 100 scripts. A healthy bot queues past 16
    slots. A shedding one answers at once past 8 requests, in words that no rule knows and that echo the
    question. It is caught if the answers limit the search. Each search has its own seed."""
    rows, seeds = [], range(10, 11 if quick else 20)
    for name, kind in _KINDS.items():
        alarms, steps, shedding = 0, 0, []
        for seed in seeds:
            people = 100 if seed % 2 else 10
            healthy = search_virtually(ModelBot(16, seed, **kind), 200, people).result
            alarms += any(step.worse_in for step in healthy.steps)
            steps += len(healthy.steps)
            bot = ModelBot(10_000, seed, sheds_at=8, shed="„{}“? Bitte haben Sie etwas Geduld.", **kind)
            shedding.append(search_virtually(bot, 200, people))
        caught = sum(one.result.limited_by == "answers" for one in shedding)
        found = [one.result.capacity or 0 for one in shedding]
        rows.append(
            (
                name,
                f"{alarms} of {len(seeds)} ({steps} steps)",
                f"{caught} of {len(seeds)}",
                f"{min(found)} to {max(found)}",
                f"{max(one.shed for one in shedding):.0%}",
            )
        )
    header = ("Bot", "Healthy, with an alarm", "Shedding, caught", "Its capacity", "Apologies there, at most")
    table("Answers under load", header, rows)
