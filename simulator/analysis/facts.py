"""The facts of a reply that a rule can see: numbers with their units."""

import polars as pl

from simulator.core.text.letters import KANJI

_NUMBER = r"[0-9]+(?:\.[0-9]+)?"
_QUANTITY = rf"[$€£¥]{_NUMBER}|[A-Za-z#-]*{_NUMBER}(?:%|[かヶカ]月|[{KANJI}]|[ァ-ヺー]+| ?[a-z]{{2,}})"
_LIST_MARK = r"(?m)^\W*[0-9]{1,2}[.)] |\([0-9]{1,2}\)|\[[0-9]+\]|https?://\S+"


def quantities(text: pl.Expr) -> pl.Expr:
    """A list such as `3000円`, `$30` and `5 days`. Ids and the numbers of a list are none."""
    return _plain(text).str.extract_all(_QUANTITY).list.filter(~pl.element().str.contains("^[A-Za-z#]"))


def numbers(text: pl.Expr) -> pl.Expr:
    return _plain(text).str.extract_all(_NUMBER)


def _plain(text: pl.Expr) -> pl.Expr:
    plain = text.str.normalize("NFKC").str.replace_all(_LIST_MARK, " ")
    return plain.str.replace_all(r"([0-9]),([0-9]{3})(?:,([0-9]{3}))?", "${1}${2}${3}")
