"""Languages are told apart by their letters, and English also by its common words.

A library that is as accurate takes five times the CPU. docs/benchmarks.md has the comparison.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import polars as pl

from simulator.analysis.findings.kind import Kind
from simulator.analysis.findings.rule import TURN, Fault, TargetRows, is_one_of
from simulator.analysis.findings.texts import COMMON_WORDS, LEAKS, is_english, mostly_english, without_code
from simulator.core.language import english, english_template
from simulator.core.text.letters import HANGUL, KANA
from simulator.store.graphs import read_graphs


class _Language(NamedTuple):
    name: str
    letters: str
    asked_for: str  # how a person may name it


_LANGUAGES = {
    "ja": _Language(english("Japanese"), KANA, "japanese|日本語"),
    "zh": _Language(english("Chinese"), r"\p{Han}", "chinese|中国語|中文"),
    "ko": _Language(english("Korean"), HANGUL, "korean|韓国語|한국어"),
    "cyrillic": _Language(english("a language in Cyrillic letters"), r"\p{Cyrillic}", "russian|ロシア語"),
    "arabic": _Language(english("a language in Arabic letters"), r"\p{Arabic}", "arabic|アラビア語"),
    "thai": _Language(english("Thai"), r"\p{Thai}", "thai|タイ語"),
    "devanagari": _Language(
        english("a language in Devanagari letters"), r"\p{Devanagari}", "hindi|ヒンディー語"
    ),
    # Only words in small letters that follow one another: names and codes are not prose.
    "latin": _Language(
        english("English or another language in Latin letters"),
        r"(?-u:\b)[a-z][a-zà-ÿ']+[ ,.?!]",
        "english|英[語訳文]|英语|영어",
    ),
}
# For people who write in Latin letters. By whether the reply is English.
_AMONG_LATIN = {
    True: _Language(english("English"), "", "english|ingl[eéê]s|anglais|englisch"),
    False: _Language(
        english("a language other than English"), "", "spanish|portuguese|french|italian|german|dutch"
    ),
}
_NOT_PROSE = (
    r'(?:https?://|www\.)[!-~]+|[!-~]+@[!-~]+|「[^」]*」|『[^』]*』|“[^”]*”|"[^"\n]*"|\{[^{}]*\}|<[^<>]*>'
)
_TRANSLATING = "translat|翻訳|訳して|通訳|翻译|번역"
# These are in English whatever the bot speaks, and `leak` reports them.
_LEAKED = "|".join((*LEAKS["traceback"], *LEAKS["reasoning"]))
_READ_CHARS, _SAMPLE = 400, 500
# In letters; a Latin word counts as two.
_FEWEST_IN_REPLY, _FEWEST_IN_MESSAGE = 8, 2
_FEWEST_COMMON_WORDS = 3

_WORDS = (
    english_template(
        "The bot answered in {language} in {count} of {total} conversations, though the person did "
        "not write in it."
    ),
    english("Tell the bot in its prompt which language to answer in. Check for prompts in another language."),
)


def _find(rows: TargetRows) -> Iterator[Fault]:
    """A reply in a language that is neither this person's nor the usual one of the run's people."""
    suspects = rows.suspects("may_be_foreign")
    if len(suspects):
        suspects = suspects.filter(~without_code(pl.col("may_be_foreign")).str.contains(_LEAKED))
    if suspects.is_empty():
        return
    usual = _usual_language(rows)
    replies = suspects.select(*TURN, language=_languages(suspects["may_be_foreign"], _FEWEST_IN_REPLY))
    if usual != "latin" and (replies["language"] == "latin").any() and rows.writes_code:
        # Code that is not marked as code has Latin letters, but few of the common words of a language.
        has_words = suspects["may_be_foreign"].str.contains("|".join(COMMON_WORDS.values()))
        replies = replies.filter((pl.col("language") != "latin") | has_words)
    if usual == "latin":
        yield from _among_latin(rows, suspects.filter(replies["language"] == usual))
    replies = replies.filter(pl.col("language") != usual) if usual else replies.clear()
    for (language,), own in replies.group_by("language", maintain_order=True):
        said = rows.messages.filter(is_one_of(own))
        used_it = said.filter(
            (_languages(said["user_message"], _FEWEST_IN_MESSAGE) == language)
            | said["user_message"].str.contains(f"(?i){_LANGUAGES[language].asked_for}|{_TRANSLATING}")
        )
        wrong = own.filter(~is_one_of(used_it)).select(TURN)
        if len(wrong) and not (len(own) > len(rows.replies) / 2 and _is_by_design(rows, language)):
            yield Fault(
                "wrong_language", (language,), *_WORDS, wrong, {"language": _LANGUAGES[language].name}
            )


def _among_latin(rows: TargetRows, suspects: pl.DataFrame) -> Iterator[Fault]:
    """English for people who write another language in Latin letters, or the other way round."""
    if suspects.is_empty() or (usual := mostly_english(rows.messages["user_message"])) is None:
        return
    other, message = not usual, pl.col("user_message")
    language = _AMONG_LATIN[other]
    own = suspects.filter(is_english(_prose(pl.col("may_be_foreign")), _FEWEST_COMMON_WORDS) == other)
    # A message may be too short to tell, so only those who clearly wrote the usual language count.
    people = rows.messages.filter(is_one_of(own)).group_by("conversation").agg(message.str.join(" "))
    wrote_usual = people.filter(
        is_english(message, 1) == usual, ~message.str.contains(f"(?i){language.asked_for}|{_TRANSLATING}")
    )
    wrong = own.filter(is_one_of(wrote_usual)).select(TURN)
    if len(wrong) and not (len(own) > len(rows.replies) / 2 and _is_by_design(rows, other)):
        yield Fault("wrong_language", ("latin", other), *_WORDS, wrong, {"language": language.name})


def _usual_language(rows: TargetRows) -> str | None:
    some = rows.messages["user_message"].head(_SAMPLE)
    found = _languages(some, _FEWEST_IN_MESSAGE).drop_nulls()
    return str(found.mode().min()) if len(found) else None


def _is_by_design(rows: TargetRows, language: str | bool) -> bool:
    """A workflow may translate, as may a bot that says so. One that greets in a language means to use it.

    `language` is a key of `_LANGUAGES` or of `_AMONG_LATIN`.
    """
    settings = rows.run.scenario.named_targets.get(rows.target)
    greeting = rows.scan("conversations").select("greeting").head(1).collect().to_series()
    graph = read_graphs(rows.run.paths).get(rows.target)
    about = f"{rows.run.scenario.name} {graph and graph.name} {greeting[0]}"
    greets_in_english = pl.select(is_english(pl.lit(greeting), 1)).item()
    return (
        bool(settings and settings.type == "dify-workflow")
        or bool(re.search(_TRANSLATING, about, re.IGNORECASE))
        or language in (_languages(greeting, _FEWEST_IN_MESSAGE)[0], greets_in_english)
    )


@cache
def _only_chinese() -> str:
    """The common characters of the Chinese character set that the Japanese one lacks."""
    codes = (bytes((row, cell)) for row in range(0xB0, 0xD7) for cell in range(0xA1, 0xFF))
    return "".join(one for one in b"".join(codes).decode("gb2312") if not one.encode("cp932", "ignore"))


def _prose(text: pl.Expr) -> pl.Expr:
    return without_code(text.str.head(_READ_CHARS)).str.replace_all(_NOT_PROSE, " ") + " "


def _languages(texts: pl.Series, fewest: int) -> pl.Series:
    """The key in `_LANGUAGES` for each text; null for one that is too short or too mixed to tell."""
    text = pl.col("text")
    distinct = texts.unique().to_frame("text").with_columns(prose=_prose(text))
    counts = distinct.select(
        "text", **{key: pl.col("prose").str.count_matches(item.letters) for key, item in _LANGUAGES.items()}
    )
    kana, han = pl.col("ja"), pl.col("zh")
    counts = counts.with_columns(
        latin=pl.col("latin") * 2,
        ja=pl.when(kana > 0).then(kana + han).otherwise(0),
        # A Japanese name or address has no kana either, but Chinese has its own commas and characters.
        zh=pl.when(kana == 0, text.str.contains(f"[，{_only_chinese()}]")).then(han).otherwise(0),
    )
    most = pl.max_horizontal(list(_LANGUAGES))
    is_clear = (most >= fewest) & (most >= 0.8 * pl.sum_horizontal(list(_LANGUAGES)))
    language = pl.coalesce(pl.when(is_clear, pl.col(key) == most).then(pl.lit(key)) for key in _LANGUAGES)
    known = counts.select("text", language=language)
    return texts.to_frame("text").join(known, on="text", how="left", maintain_order="left")["language"]


KIND = Kind(_find)
