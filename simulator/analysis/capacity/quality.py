"""Whether answers get worse under load: a step's replies, held against those at lower loads.

Nothing here knows what an apology looks like. Like is compared with like, so a question that the bot always
gets wrong, a fixed answer and a bot that rewords every reply all count as they did at the lowest load.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from simulator.analysis.chance import stratified_p
from simulator.core.metrics import FAULTS

# Many signs are tested at many steps, so each has to be far beyond chance.
_CHANCE, _SMALLEST_RISE = 0.0005, 0.02
# Once a higher load has proven a sign, the question is only where it begins.
_CHANCE_IF_PROVEN = 0.02
_MOST_REPLIES, _LONGEST_TEXT = 3000, 400
# A reply came from a cache if it was given before, and now takes less than this part of that time.
_CACHED = 0.4
# A reply has changed if it keeps less than half as many of the usual words as 95% of the others did. Where
# the lower loads had changed replies too, it is held against the best quarter.
_KEPT, _QUANTILES = 0.5, (0.05, 0.75)
# So many of the commonest replies are tried as a stock reply. One that has this part of its words is alike.
_STOCK_REPLIES, _FEWEST_ASKED, _ALIKE = 3, 3, 0.8
# It comes and goes if this part of the repeated messages that got it also got another reply.
_VARIED = 0.2
_WORD = re.compile(r"[a-z]{3,}|(?=([^\W\d_a-z]{2}))")
CHANGED = "changed"


class Reply(NamedTuple):
    person: tuple[str, int]  # the persona and the turn
    message: str
    text: str
    words: frozenset[str]  # without those of the message, which an apology may echo
    faults: frozenset[str]
    is_apology: bool
    is_right: bool
    measured: bool


@dataclass(frozen=True)
class Sample:
    """Of one step, without what a cache answered: that is one reply, however often it is sent."""

    replies: list[Reply]
    cached_rate: float | None
    crossed: Reply | None  # the first with cross-talk, which sampling must not lose


class Rise(NamedTuple):
    sign: str  # one of FAULTS, or CHANGED
    share: float
    before: float  # at the lower loads, for the same mix of messages
    example: str
    stock: frozenset[str] | None = None  # the words of a stock reply, if that is what rose


# The signs and the stock replies that have risen at some load.
Proven = Collection[str | frozenset[str]]


class Sampler:
    """Remembers how long each reply took when it was first given."""

    def __init__(self) -> None:
        self._first = pl.DataFrame(schema={"pair": pl.UInt64, "served": pl.Float64})
        self._idle_ms: float | None = None

    def sample(self, replies: pl.DataFrame) -> Sample:
        """A step's replies with their texts, `persona`, `is_right` and the flags of `with_faults`."""
        served = pl.col("served")
        replies = replies.sort("sent_at").with_columns(
            pair=pl.struct("user_message", "bot_message").hash(),
            served=pl.col("latency_ms") - pl.col("queue_ms").fill_null(0),
        )
        self._first = pl.concat([self._first, replies.select("pair", "served")]).unique("pair", keep="first")
        self._idle_ms = self._idle_ms or self._first.select(served.median()).item()
        # The first one may have waited in a queue.
        usual = self._first.select("pair", usual=served.clip(upper_bound=self._idle_ms))
        fresh = replies.join(usual, on="pair", maintain_order="left").filter(
            served >= _CACHED * pl.col("usual")
        )
        return Sample(
            list(_replies(fresh.sample(min(len(fresh), _MOST_REPLIES), seed=0).sort("sent_at"))),
            1 - len(fresh) / len(replies) if len(replies) else None,
            next(_replies(replies.filter("is_cross_talk")), None),
        )


def _replies(rows: pl.DataFrame) -> Iterator[Reply]:
    for row in rows.iter_rows(named=True):
        message, text = row["user_message"], row["bot_message"][:_LONGEST_TEXT]
        yield Reply(
            (row["persona"], row["turn"]),
            message,
            text,
            _words(text) - _words(message),
            frozenset(name for name in FAULTS if row[f"is_{name}"]),
            row["no_answer"] == "error",
            row["is_right"],
            row["measured"],
        )


def _words(text: str) -> frozenset[str]:
    """In a script with no spaces, each pair of letters."""
    return frozenset(found[0] or found[1] for found in _WORD.finditer(text.lower()))


class _Group(NamedTuple):
    before: list[Reply]
    now: list[Reply]


def compared_replies(step: Sample, lower: Sequence[Sample]) -> int:
    """How many replies have their like on the other side, on the side that has fewer."""
    before, now = [old.person for sample in lower for old in sample.replies], [r.person for r in step.replies]
    shared = set(before) & set(now)
    return min(sum(person in shared for person in side) for side in (before, now))


def rise(step: Sample, lower: Sequence[Sample], proven: Proven = ()) -> Rise | None:
    """The first sign that rose by more than chance. `lower` begins with the lowest load."""
    before = [reply for sample in lower for reply in sample.replies]
    now = [reply for reply in step.replies if reply.measured]
    if step.crossed and not any(sample.crossed for sample in lower):
        share = sum("cross_talk" in reply.faults for reply in step.replies) / max(len(step.replies), 1)
        return Rise("cross_talk", max(share, 1 / _MOST_REPLIES), 0, step.crossed.text)
    groups = _like_with_like(before, now)
    tests = [(name, [_marked(group, name) for group in groups]) for name in FAULTS]
    # No message deserves these, so they count among messages that are new, too.
    apologies = [reply.is_apology for reply in before], [(reply, reply.is_apology) for reply in now]
    for sign, marks in (*tests, ("no_answer", [apologies])):
        if found := _risen(sign, marks, proven):
            return found
    for words, marks in _stock_replies(before, now, proven):
        if found := _risen(CHANGED, marks, proven if words in proven else ()):
            return found._replace(stock=words)
    return next(filter(None, (_risen(CHANGED, marks, proven) for marks in _changed(groups))), None)


def _like_with_like(before: list[Reply], now: list[Reply]) -> list[_Group]:
    """By message. Messages that a model wrote seldom repeat, and go by their persona and turn."""
    shared = {reply[:2] for reply in before} & {reply[:2] for reply in now}
    groups: defaultdict[Hashable, _Group] = defaultdict(lambda: _Group([], []))
    for side, replies in enumerate((before, now)):
        for reply in replies:
            groups[reply[:2] if reply[:2] in shared else reply.person][side].append(reply)
    return [group for group in groups.values() if all(group)]


_Marks = tuple[list[bool], list[tuple[Reply, bool]]]


def _marked(group: _Group, fault: str) -> _Marks:
    return [fault in old.faults for old in group.before], [(new, fault in new.faults) for new in group.now]


def _changed(groups: list[_Group]) -> Iterator[list[_Marks]]:
    """Each reply is held against the first of its group. The other early ones show how much that varies."""

    def kept(reply: Reply, first: Reply) -> float:
        return 1.0 if reply.is_right else len(reply.words & first.words) / len(first.words)

    scored = [
        ([kept(old, first) for old in others], [(new, kept(new, first)) for new in now])
        for (first, *others), now in groups
        if first.words and others
    ]
    usual = sorted(score for before, _ in scored for score in before)
    for least in (_KEPT * usual[int(quantile * len(usual))] for quantile in _QUANTILES if usual):
        yield [
            ([old < least for old in before], [(r, new < least) for r, new in now]) for before, now in scored
        ]


def _stock_replies(
    before: list[Reply], now: list[Reply], proven: Proven
) -> Iterator[tuple[frozenset[str], list[_Marks]]]:
    """One reply to different messages. This needs no message to have come twice at the lower loads.

    The groups are turns, as a brief step has few of the later ones.
    """
    by_turn: defaultdict[int, _Group] = defaultdict(lambda: _Group([], []))
    for side, replies in enumerate((before, now)):
        for reply in replies:
            by_turn[reply.person[1]][side].append(reply)
    asked = Counter(words for words, _ in dict.fromkeys((r.words, r.message) for r in now if r.words))
    common = (words for words, count in asked.most_common(_STOCK_REPLIES) if count >= _FEWEST_ASKED)
    for words in dict.fromkeys([*(words for words in asked if words in proven), *common]):
        alike = {r for r in before + now if not r.is_right and len(r.words & words) >= _ALIKE * len(words)}
        stock = alike if words in proven else _unless_fixed(alike, before + now)
        marks = [([r in stock for r in old], [(r, r in stock) for r in new]) for old, new in by_turn.values()]
        yield words, marks


def _unless_fixed(stock: set[Reply], replies: list[Reply]) -> set[Reply]:
    """A later part of a sheet may rightly get one answer throughout. An apology comes and goes."""
    times, got_it = Counter(reply.person for reply in replies), {reply.person for reply in stock}
    varied = got_it & {reply.person for reply in replies if reply not in stock}
    if len(varied) >= max(_VARIED * sum(times[person] > 1 for person in got_it), _FEWEST_ASKED):
        return stock
    return {reply for reply in stock if reply.person in varied}


def _risen(sign: str, groups: list[_Marks], proven: Proven) -> Rise | None:
    groups = [group for group in groups if all(group)]
    counts = [((sum(bad for _, bad in now), len(now)), (sum(old), len(old))) for old, now in groups]
    if not (total := sum(size for (_, size), _ in counts)):
        return None
    share = sum(bad for (bad, _), _ in counts) / total
    before = sum(size * bad / of for (_, size), (bad, of) in counts) / total
    chance = _CHANCE_IF_PROVEN if sign in proven else _CHANCE
    if share - before < _SMALLEST_RISE or stratified_p(counts) > chance:
        return None
    # From the message for which it rose most.
    _, worst = max(groups, key=lambda g: sum(bad for _, bad in g[1]) - len(g[1]) * sum(g[0]) / len(g[0]))
    return Rise(sign, share, before, next(reply.text for reply, bad in worst if bad))
