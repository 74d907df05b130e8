"""One reply that says the same sentence over and over."""

from collections.abc import Iterator

import polars as pl

from simulator.analysis.findings.kind import Kind, all_answered
from simulator.analysis.findings.rule import TURN, Fault, TargetRows, is_one_of
from simulator.analysis.findings.texts import without_code
from simulator.core.language import english, english_template
from simulator.store.run import once

_TITLE = english_template("A reply said the same sentence over and over in {count} of {total} conversations.")
_ADVICE = english(
    "Open the LLM node that wrote it in Dify. In its model's settings, raise Frequency Penalty or "
    "Temperature, or choose a larger model. Also check that its Context does not hold one text many times."
)
_SENTENCE = r"[^.。!！?？,、;\n]+"
_TABLE_ROW_OR_LIST_MARK = r"(?m)^.*(?:\|.*\||\t).*$|^\W*[0-9]+[.)）]"
# By how many sentences come round: how often in a row they must.
_LAPS = {1: 4, 2: 4, 3: 3, 4: 3, 5: 3, 6: 3}
_SHORTEST = 12  # bytes


def _looping(rows: TargetRows) -> pl.DataFrame:
    return once(rows.run, ("repeats_itself", rows.target), lambda: _loops(rows))


def _loops(rows: TargetRows) -> pl.DataFrame:
    """`conversation`, `turn`, and the sentence as `mark`."""
    if (suspects := rows.suspects("may_repeat")).is_empty():
        return suspects
    mark = pl.col("mark")
    prose = without_code(pl.col("may_repeat")).str.replace_all(_TABLE_ROW_OR_LIST_MARK, "")
    sentences = (
        suspects.unique("text")
        .select("text", mark=prose.str.extract_all(_SENTENCE))
        .explode("mark")
        .with_columns(mark.str.strip_chars())
        .filter(mark != "")
        .with_columns(said=pl.struct("text", "mark").hash())
    )

    def goes_round(size: int) -> pl.Expr:
        again = pl.col("said").eq_missing(pl.col("said").shift(size)).cast(pl.Int32)
        needed = size * (_LAPS[size] - 1)
        return again.rolling_sum(needed) == needed

    is_sentence = (mark.str.len_bytes() >= _SHORTEST) & mark.str.contains(r"\p{L}")
    loops = sentences.filter(pl.any_horizontal(map(goes_round, _LAPS)), is_sentence)
    marks = loops.unique("text", keep="first").select("text", "mark")
    if (found := suspects.select(*TURN, "text").join(marks, on="text", maintain_order="left")).is_empty():
        return found
    # The person may have asked for just that.
    found = found.join(rows.messages.filter(is_one_of(found)).unique(TURN), on=TURN, maintain_order="left")
    return found.filter(~pl.col("user_message").str.contains(mark, literal=True))


def _find(rows: TargetRows) -> Iterator[Fault]:
    if len(found := _looping(rows)):
        yield Fault("repeats_itself", (), _TITLE, _ADVICE, found)


KIND = Kind(_find, outcome=all_answered, spoils=_looping)
