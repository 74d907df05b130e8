"""Where the rule is not sure of an answer, a model's grade stands. A person's label stands above both."""

import polars as pl

from simulator.analysis.answers.rows import TURN
from simulator.analysis.answers.rule import INVENTED, OTHER_NAME
from simulator.core.language import english, plain
from simulator.store.run import Run
from simulator.store.schema import KEY
from simulator.store.scores import ANSWER, LABEL, read_scores

_HAS_KEY_AND_REPLY = pl.col("answer").is_not_null() & pl.col("bot_message").is_not_null()
# Another name may be a synonym, and a bot may decline in words that the rule does not know.
NEEDS_READER = _HAS_KEY_AND_REPLY & (
    (pl.col("result") == "unchecked")
    | pl.col("reason").is_in([plain(OTHER_NAME.reason), plain(INVENTED.reason)])
)


def with_scores(rows: pl.DataFrame, run: Run) -> pl.DataFrame:
    """`rows` are askings as the rule graded them."""
    scores = read_scores(run).drop_nulls("passed")
    grades = scores.filter(check=ANSWER).select(*TURN, graded="kind", why="reason")
    labels = scores.filter(check=LABEL).select(*KEY, label="passed", note="reason")
    label, graded = pl.col("label"), pl.col("graded")
    # A label is on a whole conversation, so a bad one tells which answer was bad only where it has one.
    is_alone = pl.len().over(KEY) == 1
    by_person = (NEEDS_READER & label) | (_HAS_KEY_AND_REPLY & is_alone & label.is_not_null())
    by_model = NEEDS_READER & graded.is_not_null()
    gave_none = pl.coalesce(graded, "result") == "no_answer"
    missing = pl.when(gave_none).then(pl.lit("no_answer")).otherwise(pl.lit("wrong"))
    choices = {
        "result": (pl.when(label).then(pl.lit("right")).otherwise(missing), graded),
        "by": (pl.lit("person"), pl.lit("model")),
        "reason": (
            pl.col("note").fill_null(plain(english("A person labelled this conversation."))),
            pl.col("why"),
        ),
    }
    return (
        rows.lazy()
        .join(grades, on=TURN, how="left", maintain_order="left")
        .join(labels, on=KEY, how="left", maintain_order="left")
        .with_columns(
            pl.when(by_person).then(person).when(by_model).then(model).otherwise(name).alias(name)
            for name, (person, model) in choices.items()
        )
        .select(rows.columns)
        .collect()
    )
