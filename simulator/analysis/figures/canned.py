"""Replies that are stuck or canned, such as an apology inside HTTP 200.

They are found by how they repeat and not by their words, so the language does not matter.
"""

import polars as pl

# An id, a time or a counter. An amount is none: another total is another reply.
_ID = (
    r"(?P<amount>[$€£¥￥] ?[0-9][0-9,.]*|[0-9][0-9,.]*(?:円|%| ?(?:yen|dollars|points|ポイント)))|"
    r"(?P<label>(?:#|番号|コード|(?i-u:id|no\.|ref|code|attempt|ticket|question))[:：は ]*)"
    r"[0-9][0-9A-Za-z_-]*|"
    r"[0-9]+(?::[0-9]{2}){2}[0-9.]*|"
    r"[0-9A-Za-z_-]*(?:[A-Za-z][_-]?[0-9]|[0-9][A-Za-z]+[0-9-]|[0-9]{5})[0-9A-Za-z_-]*"
)
# Longer texts are compared as they are: a canned reply is short, and masking is the slow step.
_LONGEST_MASKED_BYTES = 1000
_FEWEST_CONVERSATIONS = 3
_MOST = 0.8
# A form is quick when its upper quartile is under this part of that of all replies. A queue raises both.
_QUICK = 0.4


def reply_marks(conversations: pl.LazyFrame, turns: pl.LazyFrame, target: str) -> pl.DataFrame:
    """One row for each reply of `target` in `turns`, in order. Filter `turns` first for a part of a run.

    | Column | Meaning |
    |---|---|
    | `conversation`, `turn`, `attempt`, `latency_ms` | As in `turns`. |
    | `message`, `text` | Hashes of the user's message and of the reply. |
    | `form` | A hash of the reply without its ids. |
    | `repeated` | Three or more conversations got this form. A closing reply never counts. |
    | `generic` | It is repeated, and it answered different messages. |
    | `quick` | It is repeated, and it came much sooner than other replies. |
    | `stuck` | It is the bot's previous reply again, though the user said something else. |
    | `canned` | It is stuck; or generic and at no fixed step; or quick where others got another reply. |

    A survey that asks everyone the same question at the same step is neither stuck nor canned. The fixed
    answers of a healthy bot can be `canned`, so only `stuck` is a fault by itself.
    """
    ours = pl.col("target") == target
    closed = conversations.filter(ours, pl.col("termination") == "stop_phrase").select(
        "conversation", turn="turns", closing=True
    )
    replies = (
        turns.filter(ours, pl.col("error").is_null(), pl.col("bot_message").is_not_null())
        .select(
            "conversation",
            "turn",
            "attempt",
            "latency_ms",
            message=pl.col("user_message").hash(),
            message_form=form_of(pl.col("user_message")).hash(),
            gives_id=pl.col("user_message").str.contains("[0-9]{3}"),
            text=pl.col("bot_message").hash(),
            form=form_of(pl.col("bot_message")).hash(),
        )
        .join(closed, on=["conversation", "turn"], how="left", maintain_order="left")
        .collect(engine="streaming")
    )
    return _marked(replies)


def canned_share(marks: pl.DataFrame) -> float | None:
    """The share of the replies that are stuck or canned; None with no reply."""
    share: float | None = marks.select(pl.col("canned").mean()).item()
    return share


def commonest_reply(marks: pl.DataFrame, turns: pl.LazyFrame, target: str) -> str | None:
    """The first reply of the commonest form in `marks`, which the caller has filtered."""
    if marks.is_empty():
        return None
    first = marks.row(marks.select(pl.len().over("form").arg_max()).item(), named=True)
    found = turns.filter(target=target, **{key: first[key] for key in ("conversation", "turn", "attempt")})
    text: str = found.select("bot_message").head(1).collect().item()
    return text


def form_of(text: pl.Expr) -> pl.Expr:
    """The text without its ids."""
    short = text.str.len_bytes() <= _LONGEST_MASKED_BYTES
    masked = pl.when(short).then(text).str.replace_all(_ID, "${amount}${label}").str.strip_chars()
    return pl.coalesce(masked, text)


def _repeats(values: pl.Series) -> pl.Series:
    """As `is_duplicated`, with far less memory."""
    return ~(values.is_first_distinct() & values.is_last_distinct())


def _marked(replies: pl.DataFrame) -> pl.DataFrame:
    # What needs whole columns is worked out first, so that the joins below can stream.
    for name in ("conversation", "text", "message", "form", "message_form"):
        replies = replies.with_columns(pl.col(name).eq_missing(pl.col(name).shift()).alias(f"same_{name}"))
    upper_quartile = pl.lit(replies["latency_ms"].quantile(0.75), pl.Float64)
    by_turn = replies.lazy().group_by("turn").agg(at_this_turn=pl.len())

    def as_before(column: str) -> pl.Expr:
        return pl.col(f"same_{column}")

    def varies(column: str) -> pl.Expr:
        return pl.col(column).min() != pl.col(column).max()

    goes_on = pl.col("closing").is_null()
    # Most replies of a model are unique, and only the others need to be grouped.
    shared = {name: replies.lazy().filter(_repeats(replies[name]), goes_on) for name in ("text", "form")}
    steps = {name: rows.group_by(name, "turn").len() for name, rows in shared.items()}

    def at_one_step(column: str) -> pl.LazyFrame:
        uses = pl.col("len")
        by_value = steps[column].group_by(column)
        return by_value.agg((uses.max() >= _MOST * uses.sum()).alias(f"{column}_at_one_step"))

    texts = shared["text"].group_by("text").agg(uses=pl.len(), any_message=varies("message"))
    forms = (
        shared["form"]
        .group_by("form")
        .agg(
            conversations=pl.col("conversation").n_unique(),
            any_message_form=varies("message_form"),
            usual_ms=pl.col("latency_ms").quantile(0.75),
        )
    )
    # "Question 1" and "Question 2" have one form, but each text keeps to its own step.
    numbered = pl.col("text_at_one_step") & (pl.col("uses") > 1)
    # A unique text has no group and is not numbered. A closing reply stays null, and is not judged by form.
    numbered = numbered.fill_null(pl.when(goes_on).then(False))
    repeated = pl.col("conversations") >= _FEWEST_CONVERSATIONS
    generic = repeated & (pl.col("any_message") | pl.col("any_message_form"))
    quick = repeated & (pl.col("usual_ms") < _QUICK * upper_quartile)
    stuck = as_before("conversation") & (
        (as_before("text") & ~as_before("message"))
        # Where the person gave another id, another id in the reply is an answer.
        | (as_before("form") & ~as_before("message_form") & ~numbered & ~pl.col("gives_id"))
    )
    canned = (
        stuck
        | (generic & ~pl.col("form_at_one_step") & ~numbered)
        | (quick & (pl.col("len") < _MOST * pl.col("at_this_turn")))
    )
    marks = {"repeated": repeated, "generic": generic, "quick": quick, "stuck": stuck, "canned": canned}
    flags = (
        replies.lazy()
        .join(texts.join(at_one_step("text"), on="text"), on="text", how="left", maintain_order="left")
        .join(forms.join(at_one_step("form"), on="form"), on="form", how="left", maintain_order="left")
        .join(steps["form"], on=["form", "turn"], how="left", maintain_order="left")
        .join(by_turn, on="turn", how="left", maintain_order="left")
        .select(**{name: mark.fill_null(False) for name, mark in marks.items()})
        .collect(engine="streaming")
    )
    kept = ("conversation", "turn", "attempt", "latency_ms", "message", "text", "form")
    return replies.select(kept).hstack(flags)
