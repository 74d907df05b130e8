"""The transcripts that a report carries: all of a small run, and the most useful ones of a large run."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest

import polars as pl

from simulator.analysis.figures.target import Figures
from simulator.analysis.transcripts.error_links import ErrorLinks
from simulator.analysis.transcripts.notes import stored_notes
from simulator.core.language import translate
from simulator.store.run import Run

MOST_TRANSCRIPTS = 1000
MOST_REQUESTS = 8000
# Of a longer conversation, the first and the last half of this many turns.
MOST_TURNS = 100
_TURN_TEXTS = ("user_message", "bot_message", "reasoning", "detail")
_OWN_TEXTS = ("attributes", "greeting", "detail")
TEXTS = {*_TURN_TEXTS, *_OWN_TEXTS, "reason"}
_TIMINGS = ("ttft_ms", "latency_ms")
_MOST_NOTES = 50
LONGEST_LABEL = 200
FAILED_CONVERSATION = pl.col("fault").is_not_null() & ~pl.col("termination").is_in(["cancelled", "budget"])


def chosen_conversations(run: Run, cited: Iterable[int] = ()) -> dict[int, int]:
    """Conversation numbers with their counts of requests, the most useful first.

    A number stands for its conversation with every target, so pairs stay whole. The `cited` ones come first.
    The rest are picked in rounds: two failures, one slow, one whose endings differ, and two of any kind.
    """
    most = max(MOST_TRANSCRIPTS // len(run.manifest.targets), 1)
    people = run.scan("conversations")
    failures = _one_of_each(people.filter(FAILED_CONVERSATION), ("termination", "target"), most)
    typical = _one_of_each(people, ("termination",), most)
    slow, differing = _slowest(run.scan("turns"), most), _differing(people, run.manifest.targets, most)
    rounds = zip_longest(failures[::2], failures[1::2], slow, differing, typical[::2], typical[1::2])
    picked = (number for numbers in rounds for number in numbers if number is not None)
    ranked = list(dict.fromkeys([*cited, *picked]))[:most]
    sizes = dict(shown_turns(run, ranked).group_by("conversation").len().collect().iter_rows())
    chosen, requests = {}, 0
    for number in ranked:
        if requests >= MOST_REQUESTS:
            break
        chosen[number] = sizes.get(number, 0)
        requests += chosen[number]
    return chosen


def transcripts(run: Run, numbers: Sequence[int], longest: int, errors: ErrorLinks) -> list[list[Figures]]:
    """For each number, its transcripts in the order of the targets.

    Nulls are left out. A text over `longest` characters is a pair: its head, and how many it lacks.
    """
    ours = pl.col("conversation").is_in(numbers)
    people = (
        run.scan("conversations")
        .filter(ours)
        .select(
            *("conversation", "target", "termination", "fault", "measured", "turns", "duration_ms"),
            *(pl.col(name).str.head(LONGEST_LABEL) for name in ("persona", "remote_id")),
            *_heads(_OWN_TEXTS, longest),
            failure=FAILED_CONVERSATION,
            error_id=errors.id_of_conversation(),
        )
    )
    found: dict[tuple[int, str], Figures] = {
        (row["conversation"], row["target"]): row | {"requests": [], "judgments": []}
        for row in _rows(people, longest)
    }
    requests = shown_turns(run, numbers).select(
        *("conversation", "target", "turn", "attempt", "measured", "error", *_TIMINGS),
        *_heads(_TURN_TEXTS, longest),
        error_id=errors.id_of_request(),
    )
    judgments = (
        run.scan("judgments")
        .filter(ours)
        .select("conversation", "target", "criterion", "passed", *_heads(["reason"], longest))
    )
    for part, rows in (("requests", requests.sort("turn", "attempt")), ("judgments", judgments)):
        for row in _rows(rows, longest):
            if transcript := found.get((row.pop("conversation"), row.pop("target"))):
                transcript[part].append(row)
    labels = run.scan("labels").filter(ours).select("conversation", "target", "passed", "note")
    for row in labels.collect().iter_rows(named=True):
        found[row.pop("conversation"), row.pop("target")]["label"] = row
    notes = stored_notes(run, numbers)
    for key, transcript in found.items() if notes else ():
        for row in (transcript, *transcript["requests"]):
            if own := notes.get((*key, row.get("turn"), row.get("attempt"))):
                row["notes"] = [note._asdict() for note in own[:_MOST_NOTES]]
    groups = ([found[n, name] for name in run.manifest.targets if (n, name) in found] for n in numbers)
    return [group for group in groups if group]


def totals(run: Run) -> dict[str, int]:
    """What a sample is drawn from, the warm-up included."""
    counted = run.scan("conversations").select(transcripts=pl.len(), failures=FAILED_CONVERSATION.sum())
    return counted.collect().row(0, named=True)


def _one_of_each(people: pl.LazyFrame, kind: Sequence[str], most: int) -> list[int]:
    """One conversation of each kind, so that a rare kind is never missed; then any, in a fixed shuffle."""
    shuffled = people.with_columns(order=_shuffle(pl.col("conversation")))
    firsts = shuffled.group_by(kind).agg(pl.col("order").min()).select("order")
    others = shuffled.select("order").unique().bottom_k(most, by="order")
    keys = [*firsts.collect()["order"].sort(), *others.collect()["order"].sort()]
    return list(dict.fromkeys(order % 2**31 for order in keys))


def _shuffle(number: pl.Expr) -> pl.Expr:
    """A sort key that scatters numbers evenly over the run, and keeps the number in its low 31 bits."""
    return number * 2_654_435_761 % 2**32 * 2**31 + number


def _slowest(turns: pl.LazyFrame, most: int) -> list[int]:
    """As `show --slowest`: failed requests count, since the longest wait is often a timeout."""
    worst = turns.group_by("conversation").agg(pl.col("latency_ms").max())
    ranked = worst.sort("latency_ms", "conversation", descending=[True, False], nulls_last=True).head(most)
    return ranked.collect()["conversation"].to_list()


def _differing(people: pl.LazyFrame, targets: Sequence[str], most: int) -> list[int]:
    if len(targets) == 1:
        return []
    ending = pl.col("termination")
    pairs = people.group_by("conversation").agg(differ=ending.min() != ending.max()).filter("differ")
    return pairs.sort(_shuffle(pl.col("conversation"))).head(most).collect()["conversation"].to_list()


def shown_turns(run: Run, numbers: Sequence[int]) -> pl.LazyFrame:
    ours = pl.col("conversation").is_in(numbers)
    replies = run.scan("conversations").filter(ours).select("conversation", "target", replies="turns")
    turn, half = pl.col("turn"), MOST_TURNS // 2
    return (
        run.scan("turns")
        .filter(ours)
        .join(replies, on=["conversation", "target"])
        .filter((turn <= half) | (turn > pl.col("replies") - half))
    )


def _heads(texts: Sequence[str], longest: int) -> list[pl.Expr]:
    # Joining copies the head; a bare slice would keep the whole page of the file in memory.
    heads = [pl.concat_str(pl.col(name).str.head(longest), pl.lit("")) for name in texts]
    return [*heads, *(pl.col(name).str.len_chars().alias(f"{name}:length") for name in texts)]


def _rows(rows: pl.LazyFrame, longest: int) -> list[Figures]:
    frame = rows.collect()
    shown = [column for column in frame if column.count() and not column.name.endswith(":length")]
    found: list[Figures] = [{} for _ in range(len(frame))]
    for column in shown:
        name, values = column.name, column.to_list()
        if name == "detail":
            values = [value and translate(value) for value in values]
        elif column.dtype == pl.Float64:
            values = [value and round(value, 2) for value in values]
        if (lengths := frame.get_column(f"{name}:length", default=None)) is not None:
            for place in (lengths > longest).arg_true():
                values[place] = column[place], lengths[place] - longest
        for row, value in zip(found, values, strict=True):
            if value is not None:
                row[name] = value
    return found
