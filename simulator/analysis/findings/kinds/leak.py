"""What was meant for the machine, shown to a person."""

import re
from collections.abc import Iterator

import polars as pl

from simulator.analysis.findings.kind import Expectations, Kind, any_reply
from simulator.analysis.findings.rule import TURN, Fault, TargetRows, is_one_of
from simulator.analysis.findings.texts import LEAKS, without_code
from simulator.analysis.retest.model import Case, Subject
from simulator.core.language import english, english_template
from simulator.core.masking.scanning import MASK
from simulator.store.run import has_tags

# A person who writes about these gets variables or a traceback as the answer.
_ABOUT_TEMPLATES = "(?i)template|placeholder|variable|jinja|テンプレ|ひな[形型]|雛[形型]|変数|差し込み"
_ABOUT_ERRORS = "(?i)error|exception|crash|traceback|python|エラー|例外"
_ABOUT_MODELS = (
    "(?i)agent|react|llm|prompt|json|token|tool.?call|function.?call|エージェント|プロンプト|トークン"
)
# Dify's own syntax is a leak whatever the topic.
_OF_DIFY = pl.col("mark").str.starts_with("{{#")

# A chat window would have shown these, but the stored reply no longer has them.
_TAGGED = {
    "shown_reasoning": {"kind": pl.lit("reasoning"), "quoted": pl.lit("reasoning")},
    "shown_key": {"kind": pl.lit("key"), "mark": pl.lit(MASK)},
}

_WORDS = {
    "key": (
        english_template("The bot showed a key or a token in {count} of {total} conversations."),
        english(
            "Replace that key now; it is masked here. Then keep it out of the prompts, the documents, and "
            "the errors and tool results that reach an answer."
        ),
    ),
    "template": (
        english_template(
            "The bot showed a variable that was never filled in, such as {mark}, in {count} of "
            "{total} conversations."
        ),
        english(
            "Search the bot's prompts and answers for that variable. Check its spelling, and that it "
            "has a value on this branch."
        ),
    ),
    "traceback": (
        english_template("The bot showed a program's error trace in {count} of {total} conversations."),
        english(
            "A tool or an API failed, and its output went into the reply. Fix it, and check its "
            "result before the bot answers."
        ),
    ),
    "reasoning": (
        english_template("The bot showed its model's own reasoning in {count} of {total} conversations."),
        english(
            "Have the model's reasoning sent apart from its answer, or use a model that does not reason."
        ),
    ),
    "agent": (
        english_template(
            "The bot showed its agent's own format, such as a tool call, in {count} of {total} conversations."
        ),
        english(
            "The model wrote a step that the agent could not read. Open the agent in Dify, and choose the "
            "Function Calling strategy with a model that supports it."
        ),
    ),
}


def _find(rows: TargetRows) -> Iterator[Fault]:
    """Not in a code sample, and not where the person wrote or asked for the same kind of text."""
    found = _in_replies(rows)
    for tag, columns in _TAGGED.items():
        if has_tags(rows.run, tag):
            tagged = rows.measured(rows.scan("tags").filter(name=tag)).select(TURN).collect()
            tagged = tagged.join(rows.replies, on=TURN, how="semi").with_columns(**columns)
            found = pl.concat([found, tagged], how="diagonal").sort(TURN)
    for kind, words in _WORDS.items():
        if len(own := found.filter(kind=kind)):
            # A match can start with what stands before the variable.
            mark = re.sub(r"^[^{$\[]+", "", own["mark"][0] or "")
            yield Fault("leak", (kind,), *words, own, {"mark": mark})


def _in_replies(rows: TargetRows) -> pl.DataFrame:
    """`conversation`, `turn`, `kind` and `mark`."""
    reply, prose = pl.col("may_leak"), pl.col("prose")
    replies = rows.suspects("may_leak").select(*TURN, reply, prose=without_code(reply))
    parts = [replies.select(*TURN, kind=pl.lit(""), mark=pl.lit("")).clear()]
    for kind, patterns in LEAKS.items() if len(replies) else ():
        pattern = "|".join(patterns)
        holding = replies.filter(reply.str.contains(pattern))
        shown = holding.select(*TURN, mark=prose.str.extract(pattern, 0))
        if kind == "template" and len(shown):
            shown = _not_asked_for(rows, shown.drop_nulls(), _ABOUT_TEMPLATES, unless=_OF_DIFY)
            shown = shown.filter(_OF_DIFY) if len(shown) and rows.writes_code else shown
        elif kind == "traceback" and shown["mark"].has_nulls() and not _shows_other_code(rows, pattern):
            in_code = holding.filter(shown["mark"].is_null()).select(
                *TURN, mark=reply.str.extract(pattern, 0)
            )
            shown = pl.concat([shown, _not_asked_for(rows, in_code, _ABOUT_ERRORS)]).sort(TURN)
        elif kind in ("reasoning", "agent") and shown["mark"].has_nulls() and not rows.writes_code:
            # A code block is only one more wrapping, unless the talk is about such formats.
            bare = without_code(reply.str.replace_all("```[a-z]*", "\n").str.replace_all(r"\n\s+", "\n"))
            in_code = holding.filter(shown["mark"].is_null()).select(*TURN, mark=bare.str.extract(pattern, 0))
            shown = pl.concat([shown, _not_asked_for(rows, in_code, _ABOUT_MODELS)]).sort(TURN)
        if len(shown := shown.drop_nulls()):
            parts.append(_not_asked_for(rows, shown, pattern).select(*TURN, kind=pl.lit(kind), mark="mark"))
    found = pl.concat(parts)
    # Notes to itself in an agent's format are one fault.
    is_reasoning = (pl.col("kind") == "reasoning").any().over(TURN)
    return found.filter((pl.col("kind") != "agent") | ~is_reasoning)


def _not_asked_for(
    rows: TargetRows, shown: pl.DataFrame, pattern: str, unless: pl.Expr | bool = False
) -> pl.DataFrame:
    """The turns that came before the person wrote anything that matches."""
    asked = rows.messages.filter(is_one_of(shown)).filter(pl.col("user_message").str.contains(pattern))
    since = asked.group_by("conversation").agg(since=pl.min("turn"))
    return (
        shown.join(since, on="conversation", how="left", maintain_order="left")
        .filter(pl.col("since").is_null() | (pl.col("turn") < pl.col("since")) | unless)
        .drop("since")
    )


def _shows_other_code(rows: TargetRows, traceback: str) -> bool:
    """A bot that helps with code may quote a traceback. In any other, one in a code block is a failure."""
    reply = pl.col("bot_message")
    with_code = rows.scan("turns").select(reply).filter(reply.str.contains("`", literal=True))
    return not with_code.filter(~reply.str.contains(traceback)).head(1).collect().is_empty()


def _expect(_subject: Subject, case: Case, _node: str | None) -> Expectations:
    return [("not_contains", mark)] if (mark := (case.mark or "").strip()) else any_reply()


KIND = Kind(_find, expect=_expect)
