"""Counts the features of user messages."""

import polars as pl

from simulator.analysis.figures.diversity import distinct_2
from simulator.analysis.realism.model import Profile, Script
from simulator.core.text.letters import JAPANESE, KANA

# More would change no feature by more than a point or so.
MOST_CONVERSATIONS = 5_000
VERY_SHORT = {"words": 2, "characters": 5}
_VARIETY_SIZES, _VARIETY_MESSAGES, _VARIETY_CHARS = (100, 400, 1_600), 2_000, 2_000
_UNSPACED = rf"[{JAPANESE}\p{{Thai}}]"
_ENGLISH = r"\b(?:the|you|my|what|how|is|it|to|and|that|this|can|yes|not|with|thanks|please|hello)\b"
# The share of messages with such a mark from which the language counts as Japanese or English.
_LANGUAGE_SHARE = 0.15
_QUESTION = (
    r"\?|(?:(?:です|ます|ません|でした|ました|でしょう)か|かな|かしら|っけ)(?:[。.!\s]|$)"
    r"|^(?:what|how|why|where|who|which)\b|^(?:can|could|do|does|did|is|are|will|would) (?:you|i|it|there)\b"
)
_POLITE = (
    r"\b(?:please|pls|thanks?|thx|sorry|appreciate|kindly|excuse me|(?:could|would) you|apolog)"
    r"|です|ます|ません|ました|でした|でしょう|ください|下さい|お願い|ありがと|ございま"
)
_TEXT = pl.col("text")


def script_of(texts: pl.Series) -> Script:
    """A bare number belongs to no script."""
    lettered = texts.str.contains(r"\p{L}").sum()
    if texts.str.contains(_UNSPACED).sum() * 2 > lettered:
        return "unspaced"
    return "latin" if texts.str.contains(r"\p{Latin}").sum() * 2 >= lettered else "other"


def is_japanese(texts: pl.Series) -> bool:
    return script_of(texts) == "unspaced" and texts.str.contains(KANA).sum() >= _LANGUAGE_SHARE * len(texts)


def unit_of(script: Script) -> str:
    return "characters" if script == "unspaced" else "words"


def marked(messages: pl.DataFrame) -> tuple[pl.DataFrame, Script]:
    """`messages` has `conversation` and `text`. Adds what is counted in each, and drops empty ones."""
    messages = messages.with_columns(_TEXT.str.normalize("NFKC").str.to_lowercase().str.strip_chars())
    messages = messages.filter(_TEXT != "")
    script = script_of(messages["text"])
    length = _TEXT.str.len_chars() if script == "unspaced" else _TEXT.str.count_matches(r"\S+")
    marks = {
        "very_short": length <= VERY_SHORT[unit_of(script)],
        "questions": _TEXT.str.contains(_QUESTION),
        "politeness": _TEXT.str.contains(_POLITE),
        "end_punctuation": _TEXT.str.contains(r"""[.。!?]["'”’」)]?$"""),
        "exclamations": _TEXT.str.contains("!", literal=True),
    }
    language = messages["text"].str.contains(KANA if script == "unspaced" else _ENGLISH)
    if language.sum() < _LANGUAGE_SHARE * len(messages):
        del marks["politeness"]
    return messages.with_columns(log_length=length.log(), **marks), script


def profile_of(messages: pl.DataFrame, script: Script) -> Profile:
    """`messages` comes from `marked`."""
    conversations = messages["conversation"].n_unique()
    if messages.is_empty():
        return Profile(0, 0, script, {}, {})
    values = messages.select(
        pl.col("log_length").mean().exp().alias("length"),
        pl.col("log_length").std(ddof=0).alias("length_spread"),
        pl.col(pl.Boolean).mean(),
        turns=pl.len() / conversations,
    ).row(0, named=True)
    sample = messages["text"].sample(min(len(messages), _VARIETY_MESSAGES), seed=0)
    texts = sample.str.head(_VARIETY_CHARS).to_list()
    shares = {n: distinct_2(texts, by_character=script == "unspaced", among=n) for n in _VARIETY_SIZES}
    variety = {size: share for size, share in shares.items() if share is not None}
    return Profile(conversations, len(messages), script, values, variety)
