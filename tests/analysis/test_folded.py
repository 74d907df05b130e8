import random

import polars as pl

from simulator.analysis.transcripts.folded import folded, has_odd_letters, holding, search_terms

LETTERS = "aAａ𝐀eé\u0301Éカガｶﾞ\u3099㈱(株)….．ﬁfiİΣσς가\u1100\u1161ㅏ①1 　]^\\-"


def test_it_finds_exactly_what_folding_every_text_would():
    draw = random.Random(0)
    texts = ["".join(draw.choices(LETTERS, k=draw.choice([3, 8, 40]))) for _ in range(400)]
    has_odd = pl.select(has_odd_letters(pl.lit(pl.Series(texts)))).to_series()
    for text in texts[:200]:
        start = draw.randrange(2)
        term = folded(text)[start : start + draw.choice([1, 2, 3, 30])] or "a"
        expected = [place for place, other in enumerate(texts) if term in folded(other)]
        assert sorted(holding(pl.Series(texts), term, has_odd)) == expected, term


def test_terms():
    assert search_terms("Ａ　“b c” age: 34 1,200 ms") == ["a", "b c", "age: 34", "1,200 ms"]
