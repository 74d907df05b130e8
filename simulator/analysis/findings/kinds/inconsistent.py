"""One question that gets different facts, though the inputs and the history are the same."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, product

import polars as pl

from simulator.analysis.answers.spelling import spelled
from simulator.analysis.evidence import searches, tool_calls
from simulator.analysis.findings.kind import Kind, all_answered
from simulator.analysis.findings.rule import TURN, Fault, TargetRows, is_one_of, shortened
from simulator.analysis.retest.model import Subject
from simulator.analysis.supplied import personal_values
from simulator.analysis.terms import asks
from simulator.core.language import english, english_template
from simulator.core.text.lazy import lazy_regex
from simulator.core.text.letters import KANJI

_TITLE = english_template(
    "“{ask}” got different facts in {count} of {total} conversations: {one} and {other}."
)
_ADVICE = english(
    "Compare the sources in the transcripts. If two documents disagree, disable the outdated one in Dify's "
    "Knowledge. If the sources are the same, open the LLM node and lower its Temperature."
)
_YES_OR_NO = r"^\W*(?:(?:yes|no)[,.!]|はい[、。]|いいえ)"
_WEEKDAY = "[月火水木金土日]曜|(?:mon|tues|wednes|thurs|fri|satur|sun)day"
# What two replies with the same facts have in common, whatever their words.
_FIGURES = rf"(?i){_YES_OR_NO}|{_WEEKDAY}|[0-9０-９]+|[一二三四五六七八九十百千]+[円日年月時分週回人]"
# In a spelled text: the word before a fact, and the fact. A time of day is one fact, with its minutes.
_LABEL = rf"(?P<label>[{KANJI}ァ-ヺー]{{2}}|[a-z]{{4,}})?(?:[ぁ-ん:、 ]|\b[a-z]{{1,3}}\b){{0,8}}"
_QUANTITY = lazy_regex(
    rf"{_LABEL}(?<![\d.a-z#-])(?P<fact>(?P<value>\d+(?:\.\d+)?)"
    rf"(?P<unit>%|ヶ月|時間|[{KANJI}]|[ァ-ヺー]+| [a-z]{{3,}})(?:(?<=時)\d+分)?)"
)
_DAYS = lazy_regex(rf"{_LABEL}(?P<fact>(?:{_WEEKDAY})(?:(?:[日sと、,・ ]|and|or)*(?:{_WEEKDAY}))*)")
# A large run is judged on its first askings, and then counted whole.
_FIRST_ASKINGS, _MOST_ASKINGS, _MOST_VERSIONS = 40, 3000, 8
_OPENING_BYTES = 400
_KEY = pl.col("key")

Facts = dict[str, dict[str, str | None]]  # by unit and fact: the word before it


def _find(rows: TargetRows) -> Iterator[Fault]:
    if (asked := _asked_alike(rows)).is_empty():
        return
    first = asked.filter(pl.int_range(pl.len()).over("key") < _FIRST_ASKINGS).head(_MOST_ASKINGS)
    if (askings := _with_figures(rows, first)).is_empty() or (clashes := _clashes(askings)).is_empty():
        return
    if len(first) < len(asked):
        askings = _with_figures(rows, asked.filter(_KEY.is_in(clashes["key"].implode())))
    found = askings.join(clashes, on=["key", "given", "figures"], maintain_order="left")
    for (message,), own in found.group_by("user_message", maintain_order=True):
        values = {"ask": shortened(message), "one": own["one"][0], "other": own["other"][0]}
        # Each version comes once at the top, so that the examples show both.
        turns = own.sort(~pl.col("figures").is_first_distinct(), maintain_order=True)
        yield Fault("inconsistent", (message,), _TITLE, _ADVICE, turns, values, has_traits=False)


def _asked_alike(rows: TargetRows) -> pl.DataFrame:
    """The turns whose message and history, hashed as `key`, got more than one reply."""
    step = pl.struct("turn", "message", "text").hash() // 2**32
    before = step.cum_sum() - step
    starts = pl.col("conversation").ne_missing(pl.col("conversation").shift())
    history = before - pl.when(starts).then(before).forward_fill()
    keyed = rows.replies.select(*TURN, "text", key=pl.struct("turn", "message", history=history).hash())
    keyed = keyed.filter(~(_KEY.is_first_distinct() & _KEY.is_last_distinct()))
    return keyed.filter((pl.min("text") != pl.max("text")).over("key")).drop("text")


def _with_figures(rows: TargetRows, some: pl.DataFrame) -> pl.DataFrame:
    """Adds the texts, their `figures`, and `given`: a hash of the inputs and of what tools returned."""
    ours = (pl.col("conversation") <= some["conversation"].max()) & is_one_of(some)
    replies = (
        rows.scan("turns")
        .filter(ours, pl.col("error").is_null())
        .select(*TURN, "user_message", "bot_message")
        .join(some.lazy(), on=TURN, maintain_order="left")
        .with_columns(figures=pl.col("bot_message").str.extract_all(_FIGURES).list.join(" "))
        .filter(pl.col("figures") != "", asks(pl.col("user_message")))
        .filter(pl.n_unique("figures").over("key") > 1)
        .collect()
    )
    if replies.is_empty():
        return replies
    # A person's own number changes nothing in an answer from the documents.
    is_id, value = pl.col("value").str.contains("[0-9]{5}"), pl.col("value").hash() // 2**16
    sent = personal_values(rows.run, rows.target, only_sent=True, where=ours).lazy()
    inputs = sent.group_by("conversation").agg(ids=value.filter(is_id).sum(), rest=value.filter(~is_id).sum())
    calls = tool_calls(rows.run, ours).filter(target=rows.target)
    tools = calls.group_by(TURN).agg(tools=pl.col("output").str.join(""))
    # An older run did not keep what such a node returned.
    unseen = rows.scan("nodes").filter(ours, pl.col("type").is_in(["http-request", "tool"]))
    unseen = unseen.join(calls, on=[*TURN, "node_id"], how="anti")
    sourced = searches(rows.run, ours).filter(target=rows.target).select(*TURN, sourced=True).unique()
    # A question of a sheet that got a wrong answer is a finding already.
    wrong = rows.scan("answers").filter(result="wrong").join(replies.lazy(), on=TURN).select("key")
    ids = pl.when(pl.col("sourced").is_null()).then("ids")
    return (
        replies.lazy()
        .join(wrong, on="key", how="anti")
        .join(unseen, on=TURN, how="anti")
        .join(rows.scan("files").filter(ours, direction="sent"), on="conversation", how="anti")
        .join(inputs, on="conversation", how="left")
        .join(tools, on=TURN, how="left")
        .join(sourced, on=TURN, how="left")
        .select(*replies.columns, given=pl.struct(ids, "rest", "tools").hash())
        .sort(TURN)
        .collect()
    )


def _clashes(askings: pl.DataFrame) -> pl.DataFrame:
    """The versions that contradict another: `key`, `given`, `figures`, and the facts `one` and `other`."""
    groups = (
        askings.group_by("key", "given", "figures", maintain_order=True)
        .agg(pl.first("bot_message"), pl.len())
        .sort("len", descending=True, maintain_order=True)
        .group_by("key", "given", maintain_order=True)
        .agg(pl.col("figures", "bot_message").head(_MOST_VERSIONS), asked=pl.sum("len"), versions=pl.len())
        # What is new at nearly every asking is live, as the time is, or a place in a queue.
        .filter(pl.col("versions").is_between(2, pl.max_horizontal(3, 0.7 * pl.col("asked"))))
    )
    found: dict[tuple[int, int, str], tuple[str, str]] = {}
    for key, given, figures, texts, *_ in groups.iter_rows():
        for (a, one), (b, other) in combinations(zip(figures, map(_facts, texts), strict=True), 2):
            if clash := _clash(one, other):
                found |= {(key, given, each): clash for each in (a, b)}
    names = ("key", "given", "figures", "one", "other")
    schema = dict(zip(names, (pl.UInt64, pl.UInt64, pl.String, pl.String, pl.String), strict=True))
    return pl.DataFrame([(*version, *clash) for version, clash in found.items()], schema, orient="row")


def _facts(reply: str) -> Facts:
    text = spelled(reply)
    facts: Facts = defaultdict(dict)
    items = len(re.findall(r"(?m)^\d+[.)] ", reply))
    for match in _QUANTITY.finditer(text):
        # "These 4 steps" counts the reply's own list, and the later figures of a long one are examples.
        if match["value"] != str(items):
            facts[match["unit"]].setdefault(match["fact"], _label(match))
    for match in _DAYS.finditer(text):
        for day in re.findall(_WEEKDAY, match["fact"]):
            facts[_WEEKDAY].setdefault(day.capitalize(), _label(match))
    if verdict := re.search(_YES_OR_NO, text):
        facts[""][re.sub(r"\W", "", verdict[0])] = "verdict"
    return facts


def _label(match: re.Match[str]) -> str | None:
    return match["label"] if len(match.string[: match.start()].encode()) < _OPENING_BYTES else None


def _clash(one: Facts, other: Facts) -> tuple[str, str] | None:
    """Each has a value that the other lacks, for the same thing. More detail is no clash."""
    # A weekday alone may be when it opens, or when it is closed.
    counts = {sum(len(facts[unit]) for unit in facts.keys() - {_WEEKDAY}) for facts in (one, other)}
    for unit in sorted(one.keys() & other.keys()):
        ours, theirs = one[unit], other[unit]
        for a, b in product(sorted(ours.keys() - theirs), sorted(theirs.keys() - ours)):
            if (counts == {1} and unit != _WEEKDAY) or (ours[a] and ours[a] == theirs[b]):
                return (f"${a[:-2]}", f"${b[:-2]}") if unit == "ドル" else (a, b)
    return None


def _prepare(subject: Subject, _rows: TargetRows, turns: pl.DataFrame) -> pl.DataFrame:
    """The rarer version has to get its chance to come again."""
    subject.rate = 1 - turns.select(pl.len().over("figures").max() / pl.len()).item()
    return turns


KIND = Kind(_find, of_one_question=True, prepare=_prepare, outcome=all_answered)
