"""Which idle connection to one server is safe to use again.

A server may close an idle connection just as a request leaves on it, and then nobody may be able to tell
whether it read the request. So a connection is reused only where the server is known to keep it: the server
has said so, or another connection has stayed open for longer.
"""

import math
from bisect import bisect_left
from operator import attrgetter
from typing import Generic, Protocol, TypeVar

# A server that closes after a reply without saying so does it within this time.
CLOSE_WINDOW = 0.01
# Routers and load balancers forget idle connections silently, some after a minute.
LONGEST_IDLE = 50.0
# A server that has stopped reading may close only later. Unless it names its limit, no connection is reused
# before one has stayed open for this long.
_FIRST_PROOF = 0.1
# A close within this time is due to the number of replies, not to being idle.
_SHORTEST_LIMIT = 0.02
_USED_SHARE, _MARGIN = 0.95, 0.01
_idle_since = attrgetter("idle_since")


class Pooled(Protocol):
    # The replies that it has carried.
    served: int
    idle_since: float

    def is_reusable(self) -> bool:
        """Still open, with nothing to read."""


Item = TypeVar("Item", bound=Pooled)


class Pool(Generic[Item]):
    def __init__(self, announced: float | None = None) -> None:
        # The idle limit in the server's Keep-Alive header.
        self.announced = announced
        # What ages a connection beyond our own count: the way to the server, and a busy event loop.
        self.round_trip, self.lag = 0.0, 0.0
        self.idle: list[Item] = []  # oldest first
        self._open_for = 0.0
        self._closed_after = math.inf
        self._answered_after = 0.0
        self._dead_after = LONGEST_IDLE
        # A connection has stayed open after this many replies; one was closed after that many.
        self._kept_count, self._closing_count = 0, 0
        # A connection was still answered after this many replies; with that many, it was only ever cut.
        self._answered_count, self._cut_count = 0, math.inf

    @property
    def limit(self) -> float:
        """The longest idle time at which a connection is reused."""
        if self.announced is None and self._open_for < _FIRST_PROOF:
            return -1.0
        known = self._open_for if self.announced is None else self.announced
        limit = min(known, self._closed_after, self._dead_after) * _USED_SHARE
        limit -= _MARGIN + self.round_trip + self.lag
        return max(limit, _SHORTEST_LIMIT) if self._closed_after == math.inf else limit

    def may_reuse_after(self, replies: int) -> bool:
        return replies < self._cut_count

    def put(self, item: Item, now: float) -> None:
        item.served += 1
        item.idle_since = now
        self.idle.append(item)

    def take(self, now: float) -> Item | None:
        if not self.idle:
            return None
        if (item := self._take_within(self.limit, now)) is None and self.observe(now):
            return self._take_within(self.limit, now)
        return item

    def may_still_close(self, now: float) -> bool:
        """The newest connection can be used if it is still open `CLOSE_WINDOW` after its reply."""
        if not self.idle or self.limit <= CLOSE_WINDOW:
            return False
        newest = self.idle[-1]
        is_hopeless = newest.served == self._closing_count or not self.may_reuse_after(newest.served)
        return now - newest.idle_since < CLOSE_WINDOW and not is_hopeless

    def stayed_open(self, item: Item) -> None:
        if item.served > self._kept_count:
            self._kept_count = item.served

    def closed(self, item: Item, now: float) -> None:
        """The server closed it while it was idle."""
        place = bisect_left(self.idle, item.idle_since, key=_idle_since)
        if item in self.idle:
            del self.idle[self.idle.index(item, place)]
        age = now - item.idle_since
        if age < _SHORTEST_LIMIT:
            self._kept_count, self._closing_count = min(self._kept_count, item.served - 1), item.served
        else:
            self._closed_after, self._open_for = min(self._closed_after, age), min(self._open_for, age)

    def answered(self, after_idle: float, served: int) -> None:
        if served > self._answered_count:
            self._answered_count = served
            if served >= self._cut_count:
                self._cut_count = math.inf
        if after_idle > self._answered_after:
            self._answered_after = after_idle

    def dropped(self, after_idle: float, served: int) -> None:
        """A connection that looked open was cut when it was used, as one that a router has forgotten is."""
        if served > self._answered_count:
            self._cut_count = min(self._cut_count, served)
        if after_idle > max(self._answered_after / _USED_SHARE, 10 * _SHORTEST_LIMIT):
            self._dead_after = min(self._dead_after, max(self._answered_after, after_idle / 2))

    def observe(self, now: float) -> bool:
        """The oldest connection shows how long the server keeps one. True if that is news."""
        age = now - self.idle[0].idle_since if self.idle else 0.0
        if age <= self._open_for or not self.idle[0].is_reusable():
            return False
        self._open_for = age
        # The earlier close had another reason, such as a restart.
        if age > 1.5 * self._closed_after + 0.25:
            self._closed_after = math.inf
        return True

    def _take_within(self, limit: float, now: float) -> Item | None:
        idle = self.idle
        # Taking them in turn keeps them all open; those near the limit are the last choice.
        middle = bisect_left(idle, now - limit / 2, key=_idle_since)
        for places in (range(middle, len(idle)), range(middle - 1, -1, -1)):
            for place in places:
                item = idle[place]
                age = now - item.idle_since
                if age > limit:
                    break
                has_settled = age >= CLOSE_WINDOW or item.served <= self._kept_count
                if has_settled and item.served < self._cut_count and item.is_reusable():
                    self.stayed_open(item)
                    return idle.pop(place)
        return None
