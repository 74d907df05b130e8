"""What the two versions said: a rise in canned replies, and the replies that changed."""

from dataclasses import dataclass

import polars as pl

from simulator.analysis.compare.estimates import Estimator
from simulator.analysis.compare.model import ChangedReplies, ChangedReply
from simulator.analysis.compare.pairs import Pair
from simulator.analysis.compare.parting import partings
from simulator.analysis.compare.sides import Side
from simulator.analysis.figures.canned import commonest_reply
from simulator.analysis.findings.rule import REQUEST
from simulator.core.metrics import metric_named

# A healthy bot may score high on any of these, but then both of its versions do.
_SIGNS = (
    *map(pl.col, ("canned", "stuck", "repeated", "generic", "quick")),
    # Some people get it at a step where a survey asks the others its usual question.
    pl.col("repeated") & (pl.col("same_step") < 0.8 * pl.len().over("turn")),
)
# A rise this large counts even in a run that is too small to rule out chance.
_LARGE_RISE = 0.1
# Forms that became this much more frequent must make up this part of a rise.
_MORE_OFTEN, _EXPLAINED = 1.25, 0.2
_MOST_CHANGED, _LONGEST_TEXT = 20, 2000


@dataclass(frozen=True)
class CannedRise:
    baseline: float
    candidate: float
    example: str


def canned_rise(pair: Pair, estimator: Estimator) -> CannedRise | None:
    """The shares of stuck or canned replies, by the sign that rose most. None if none rose."""
    before, after = (_ungraded(side) for side in pair.sides)
    if before is None or after is None or before.is_empty() or after.is_empty():
        return None
    before, after = _with_step_counts(before), _with_step_counts(after)
    rises = []
    for sign in _SIGNS:
        values = [marks.select("person", value=sign.cast(pl.Float64)) for marks in (before, after)]
        old, new = (rows.select(pl.col("value").mean()).item() for rows in values)
        if new <= old:
            continue
        if (
            new - old <= _LARGE_RISE
            and not estimator.estimate(metric_named("error_rate"), values).excludes_zero
        ):
            continue
        # The share of a fixed answer also rises when conversations only get shorter.
        added = after.filter(sign).join(_more_frequent(before, after), on="form", how="semi")
        if len(added) >= _EXPLAINED * (new - old) * len(after):
            rises.append((old, new, added))
    if not rises:
        return None
    old, new, added = max(rises, key=lambda rise: rise[1] - rise[0])
    return CannedRise(
        old, new, commonest_reply(added.sort(REQUEST), pair.candidate.texts, pair.candidate.target) or ""
    )


def _marks(side: Side) -> pl.DataFrame | None:
    if side.marks is None:
        return None
    return side.marks.join(side.turns.select(*REQUEST, "person"), on=REQUEST)


def _ungraded(side: Side) -> pl.DataFrame | None:
    """A question that is asked again should get the same reply, and its answer is checked."""
    if (marks := _marks(side)) is None or side.askings is None:
        return marks
    return marks.join(side.askings.drop_nulls("answer"), on=["conversation", "turn"], how="anti")


def _with_step_counts(marks: pl.DataFrame) -> pl.DataFrame:
    return marks.join(marks.group_by("form", "turn").len("same_step"), on=["form", "turn"])


def _more_frequent(before: pl.DataFrame, after: pl.DataFrame) -> pl.DataFrame:
    """The forms that the candidate gives more often than the baseline does at the same steps."""
    old, new = (
        marks.group_by("form", "turn")
        .agg(uses=pl.len().cast(pl.Float64))
        .with_columns(replies=pl.col("uses").sum().over("turn"))
        for marks in (before, after)
    )
    expected = (
        old.join(new.select("turn", replies_now="replies").unique(), on="turn")
        .group_by("form")
        .agg(expected=(pl.col("uses") / pl.col("replies") * pl.col("replies_now")).sum())
    )
    # Past the baseline's last step, only a form that it never gave is known to be new.
    counted = pl.col("turn").is_in(old["turn"].unique().implode()) | ~pl.col("form").is_in(
        old["form"].implode()
    )
    return (
        new.filter(counted)
        .group_by("form")
        .agg(pl.col("uses").sum())
        .join(expected, on="form", how="left")
        .filter(pl.col("uses") > _MORE_OFTEN * pl.col("expected").fill_null(0))
    )


def changed_replies(pair: Pair) -> ChangedReplies:
    """Where one person had said the same to both versions so far. Each message is shown once."""
    before, after = (_marks(side) for side in pair.sides)
    if not (pair.paired and pair.is_scripted) or before is None or after is None:
        return ChangedReplies()
    partners = "conversation", "conversation_right"
    both = before.join(after, on=["person", "turn"])
    parted = (
        both.filter(pl.col("message") != pl.col("message_right"))
        .group_by(partners)
        .agg(parted=pl.min("turn"))
    )
    both = both.join(parted, on=partners, how="left").filter(
        (pl.col("turn") < pl.col("parted")).fill_null(True)
    )
    changed = both.filter(pl.col("text") != pl.col("text_right"))
    # A model words each reply anew, so a new reply that many got comes first. A mere new id comes last.
    sample = (
        changed.join(changed.group_by("form_right").len("alike"), on="form_right")
        .join(changed.group_by("message").len("count"), on="message")
        .sort(pl.col("form") == pl.col("form_right"), -pl.col("alike").cast(pl.Int64), *partners, "turn")
        .unique("message", keep="first", maintain_order=True)
        .with_columns(shown=pl.int_range(pl.len()))
        .head(50 * _MOST_CHANGED)
        # Each new reply is shown once before any is shown again.
        .sort(pl.col("shown").rank().over("form_right"), "shown")
        .head(_MOST_CHANGED)
    )
    if sample.is_empty():
        return ChangedReplies(len(both))
    requests = (
        sample.select(REQUEST),
        sample.select(conversation="conversation_right", turn="turn", attempt="attempt_right"),
    )
    old, new = map(texts_of, pair.sides, requests)
    shown = pair.baseline.conversations.filter(pl.col("conversation").is_in(sample["conversation"].implode()))
    personas = dict(shown.select("conversation", "persona").iter_rows())
    pairs = [
        ChangedReply(
            *pair.names,
            ours,
            theirs,
            personas.get(ours, ""),
            turn,
            *old[ours, turn],
            new[theirs, turn][1],
            count,
            parting,
        )
        for (ours, theirs, turn, count), parting in zip(
            sample.select(*partners, "turn", "count").iter_rows(), partings(pair, *requests), strict=True
        )
    ]
    return ChangedReplies(len(both), len(changed), pairs)


def texts_of(side: Side, requests: pl.DataFrame) -> dict[tuple[int, int], tuple[str, str]]:
    """The message and the reply of each request."""
    rows = (
        side.texts.filter(pl.col("conversation").is_in(requests["conversation"].implode()))
        .join(requests.lazy(), on=REQUEST, how="semi")
        .select("conversation", "turn", pl.col("user_message", "bot_message").str.head(_LONGEST_TEXT))
    )
    return {(number, turn): (message, reply) for number, turn, message, reply in rows.collect().iter_rows()}
