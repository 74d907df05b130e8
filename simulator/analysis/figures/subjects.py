"""How many different things people asked, and where their conversations went. No model reads them."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import polars as pl

from simulator.analysis.evidence import routes
from simulator.analysis.model import Spread
from simulator.analysis.terms import asks, terms
from simulator.store.form_answers import typed_turns
from simulator.store.run import Run

_SAMPLE, _MOST_ASKED, _LONGEST = 1000, 5, 200
_SAME_THING = 0.5  # of the terms of both
_SHOWN, _LONGEST_NAME = 5, 60
# Over-represented: in this share of the conversations, of enough of them.
_OFTEN_ASKED, _OFTEN_TAKEN, FEWEST = 0.2, 0.5, 20
_MESSAGE = pl.col("user_message")


def spreads(run: Run, target: str) -> tuple[Spread, Spread]:
    """Of what was asked, and of the courses: the routes that a conversation took, and its ending."""
    ended = run.scan("conversations").filter("measured", pl.col("turns") > 0, target=target)
    # By hash, because every nth conversation could always be the same persona's.
    sample = ended.select("conversation", "termination").bottom_k(_SAMPLE, by=pl.col("conversation").hash(0))
    endings = dict(sample.sort("conversation").collect().iter_rows())
    ours = pl.col("conversation").is_in(list(endings)) & (pl.col("target") == target)
    asked = (
        typed_turns(run)
        .filter(ours, attempt=1)
        .select("conversation", "turn", _MESSAGE.str.head(_LONGEST))
        .filter(asks(_MESSAGE) | (pl.col("turn") == 1))
        .sort("conversation", "turn")
        .filter(pl.int_range(pl.len()).over("conversation") < _MOST_ASKED)
        .collect()
    )
    things = _things(asked["user_message"])
    taken = defaultdict(set)
    for number, route in routes(run, ours).select("conversation", "route").drop_nulls().collect().iter_rows():
        taken[number].add(route[:_LONGEST_NAME])
    found = {(number, things[text]) for number, _, text in asked.iter_rows() if text in things}
    courses = (" + ".join(sorted(taken[number])) + f" → {ending}" for number, ending in endings.items())
    return (
        _spread((thing for _, thing in found), len(endings), _OFTEN_ASKED),
        _spread((course.removeprefix(" → ") for course in courses), len(endings), _OFTEN_TAKEN),
    )


def _things(messages: pl.Series) -> dict[str, str]:
    """For each message that has terms, the commonest message that asks the same thing."""
    counted = messages.value_counts().sort("count", "user_message", descending=[True, False])
    leaders: list[tuple[str, int]] = []
    with_term: defaultdict[str, list[int]] = defaultdict(list)
    things = {}
    for text, own in counted.select(_MESSAGE, own=terms(_MESSAGE)).iter_rows():
        if not own:
            continue
        shared = Counter(place for term in own for place in with_term[term])
        alike = (p for p, n in shared.items() if n >= _SAME_THING * (len(own) + leaders[p][1] - n))
        if (place := min(alike, default=len(leaders))) == len(leaders):
            leaders.append((" ".join(text.split())[:_LONGEST_NAME], len(own)))
            for term in own:
                with_term[term].append(place)
        things[text] = leaders[place][0]
    return things


def _spread(names: Iterable[str], total: int, often: float) -> Spread:
    counts = Counter(names)
    commonest = {
        name: counts[name] / total for name in sorted(counts, key=lambda n: (-counts[n], n))[:_SHOWN]
    }
    over = [name for name, share in commonest.items() if share >= often and total >= FEWEST]
    return Spread(total, len(counts), commonest, over)
