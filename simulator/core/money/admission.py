"""Begins only what the rest of the budget is likely to finish.

Everything is counted in turns: how many the budget still covers, and how many the live conversations are
likely to need. A judge's call is a conversation of one turn.
"""

import asyncio
from collections import Counter, defaultdict, deque
from collections.abc import AsyncIterator, Hashable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Protocol, Self

from simulator.core.language import english
from simulator.core.money.budget import Budget, Cost
from simulator.core.records import Spend
from simulator.core.timing import clock

# What a turn is taken to use until the first reply says.
_GUESSED_PROMPT, _GUESSED_COMPLETION = 800, 200
# A budget is ample if it covers this many guessed turns of each conversation that starts before a reply.
_AMPLE_TURNS = 2
# The length that is expected until a conversation has finished, with an ample budget and with a small one.
GUESSED_TURNS, _CAUTIOUS_TURNS = 5, 10


class Prices(Protocol):
    def cost(self, prompt_tokens: int, completion_tokens: int) -> float: ...


def guessed_cost(price: Prices | None) -> Cost:
    usd = price.cost(_GUESSED_PROMPT, _GUESSED_COMPLETION) if price else 0.0
    return Cost(_GUESSED_PROMPT + _GUESSED_COMPLETION, usd)


@dataclass(frozen=True)
class Forecast:
    """What is known about the cost before the first request."""

    guess: Cost  # of one turn
    at_once: float  # conversations that start before a reply can be expected
    most_turns: int = 1
    targets: int = 0  # 0 where only a model is called
    # From earlier segments: what they spent, and how many conversations finished after each number of turns.
    bot: Spend = field(default_factory=Spend)
    model: Spend = field(default_factory=Spend)
    lengths: Mapping[int, int] = field(default_factory=dict)


class Admission:
    """Conversations wait here before each turn. The furthest along go first, so that some do finish."""

    def __init__(self, budget: Budget, forecast: Forecast, warm_up: float = 0.0) -> None:
        self._budget, self._forecast, self._model_before = budget, forecast, budget.model
        self._lengths = Counter(forecast.lengths)
        self._first_turns = min(forecast.most_turns, _AMPLE_TURNS)
        self.ample = budget.covers(forecast.guess) >= forecast.at_once * budget.share * self._first_turns
        # Both are by the number of turns taken.
        self._admitted: Counter[int] = Counter()
        self._waiting: defaultdict[int, deque[tuple[asyncio.Future[bool], int]]] = defaultdict(deque)
        self._turns_of: dict[Hashable, int] = {}
        self._ended = 0
        self.waits = 0
        self._measured_from = clock.now() + warm_up
        self._held, self._held_since = 0.0, 0.0

    @classmethod
    def for_calls(cls, budget: Budget, price: Prices | None, at_once: int) -> Self:
        """For a job that only calls a model. What the budget has counted so far is no guide to the cost."""
        return cls(budget, Forecast(guessed_cost(price), at_once))

    @property
    def held_seconds(self) -> float:
        """How long, after the warm-up, at least one conversation has waited here."""
        since = max(self._held_since, self._measured_from)
        return self._held + (max(clock.now() - since, 0.0) if self._waiting else 0.0)

    def short_of(self) -> str | None:
        """The key of the budget that does not cover even one more conversation."""
        cost = self._cost_of_turn()
        is_short = cost and self._lengths and self._budget.covers(cost) <= self._turns_left(0) - 1
        return self._budget.exhausted() or (self._budget.tightest(cost) if cost and is_short else None)

    def refusal(self) -> str | None:
        if (key := self.short_of()) and self._budget.exhausted():
            return english("`{key}` is spent. To go on, raise it with --set {key}=N.", key=key)
        return key and english(
            "Too little of `{key}` is left for a conversation. To go on, raise it with --set {key}=N.",
            key=key,
        )

    def conversations_covered(self) -> float:
        return self._budget.covers(self._cost_of_turn() or self._forecast.guess) / self._turns_left(0)

    async def begin(self, count: int = 1) -> bool:
        """Waits until `count` conversations may begin together. False if they never will: see `refusal`."""
        return await self._wait(0, count)

    def withdraw(self, count: int) -> None:
        """For conversations that were admitted and will not begin."""
        self._admitted[0] -= count
        self._admit()

    async def next_turn(self, conversation: Hashable, turns: int) -> bool:
        """Waits until the conversation may go on after `turns` turns. True if it had to wait."""
        self._admitted[self._turns_of.get(conversation, 0)] -= 1
        self._turns_of[conversation] = -1
        if not self._waiting and self._fits(turns, 1):
            self._admitted[turns] += 1
            self._turns_of[conversation] = turns
            return False
        await self._wait(turns, 1)
        self._turns_of[conversation] = turns
        return True

    def end(self, conversation: Hashable, finished_after: int = 0) -> None:
        """`finished_after` is its number of turns, if it came to an ending of its own."""
        if (turns := self._turns_of.pop(conversation, 0)) >= 0:
            self._admitted[turns] -= 1
        self._ended += 1
        if finished_after:
            self._lengths[finished_after] += 1
        self._admit()

    @asynccontextmanager
    async def call(self) -> AsyncIterator[None]:
        """Around one call of a model. Raises BudgetSpent in its place."""
        if not await self.begin():
            self._budget.check()
        try:
            yield
        finally:
            self.end(None)

    async def _wait(self, turns: int, count: int) -> bool:
        if not self._waiting:
            if self._fits(turns, count):
                self._admitted[turns] += count
                return True
            self._held_since = clock.now()
        self.waits += 1
        answer: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._waiting[turns].append((answer, count))
        self._admit()
        try:
            return await answer
        except asyncio.CancelledError:
            if not answer.cancelled() and answer.result():
                self._admitted[turns] -= count
            self._admit()
            raise

    def _admit(self) -> None:
        held = self.held_seconds
        while self._waiting:
            queue = self._waiting[turns := max(self._waiting)]
            answer, count = queue[0]
            if not answer.cancelled():
                fits = self._fits(turns, count)
                if not fits and self._admitted.total() and not self._budget.exhausted():
                    return
                self._admitted[turns] += count * fits
                answer.set_result(fits)
            queue.popleft()
            if not queue:
                del self._waiting[turns]
        self._held = held

    def _fits(self, turns: int, count: int) -> bool:
        budget, live = self._budget, self._admitted.total()
        if not live or budget.exhausted():
            # One that has begun goes on until a call is refused.
            return bool(turns) or not self.short_of()
        if (cost := self._cost_of_turn()) is None:
            guessed = self.ample and (live + count) * self._first_turns <= budget.covers(self._forecast.guess)
            # Else one goes ahead to learn the cost, and one more for each that ended without telling it.
            return bool(turns) or guessed or live <= self._ended
        covered = budget.covers(cost)
        if covered >= (live + count) * self._forecast.most_turns:
            return True
        needed = sum(self._turns_left(taken) * number for taken, number in self._admitted.items() if number)
        # The last turn needs only something to be left when it starts.
        return needed + count * self._turns_left(turns) - 1 < covered

    def _cost_of_turn(self) -> Cost | None:
        """None until replies have shown it."""
        forecast, before = self._forecast, self._model_before
        bot, model = forecast.bot + self._budget.bot, forecast.model + self._budget.model
        calls = model.calls - before.calls
        # A fixed first answer reports 0 tokens, and says nothing about the answers after it.
        cost_is_known = bot.tokens or bot.usd or bot.unreported_calls or self._lengths
        if not (bot.calls >= forecast.targets and cost_is_known if forecast.targets else calls):
            return None
        return Cost(
            bot.tokens / max(bot.calls, 1) + (model.tokens - before.tokens) / max(calls, 1),
            bot.usd / max(bot.calls, 1) + (model.usd - before.usd) / max(calls, 1),
        )

    def _turns_left(self, taken: int) -> float:
        """The mean of the conversations that went further. If none did, as many again as it has taken."""
        longer = [(length - taken, number) for length, number in self._lengths.items() if length > taken]
        if longer:
            return sum(left * number for left, number in longer) / sum(number for _, number in longer)
        guess = GUESSED_TURNS if self.ample else _CAUTIOUS_TURNS
        return max(min(self._forecast.most_turns, max(guess, 2 * taken)) - taken, 1)
