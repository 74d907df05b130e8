"""What a text is about, roughly, with no dictionary: enough to tell whether two texts share a subject."""

import polars as pl

from simulator.core.text.letters import HANGUL, KANJI

# Japanese has no spaces, so a term is any two kanji or three katakana. Other words count by their stem.
_WIDE = rf"[{KANJI}]{{2}}|[ァ-ヺー]{{3}}|{HANGUL}{{2}}"
_FIRST_OF_A_RUN = rf"[{KANJI}]([{KANJI}]*)|[ァ-ヺー]([ァ-ヺー]*)"
_WORD = r"[a-zà-ÿа-я]{4,}"
_STEM = 5
# What any question or answer may hold.
_EMPTY = (
    "about after again also been could does from have hello help here just know like many mean more much "
    "need pleas shoul some sorry tell than thank that their them then there they this want were what "
    "when where which will with would your 質問 確認 案内 方法 場合"
)
_ASKS = (
    r"(?i)[?？]|^\W*(?:what|how|when|where|which|who|why|can|could|do|does|is|are|tell|explain)\b|"
    r"want to know|か[。\s]*$|教え|知りた|いくら|いつ|どこ|何"
)


def normalized(text: pl.Expr) -> pl.Expr:
    """NFKC. It is slow, so ASCII is left out of it."""
    is_wide = text.str.len_bytes() > text.str.len_chars()
    return pl.coalesce(pl.when(is_wide).then(text).str.normalize("NFKC"), text)


def terms(text: pl.Expr) -> pl.Expr:
    """A list with no repeats."""
    plain = text.str.normalize("NFKC").str.to_lowercase()
    shifted = plain.str.replace_all(_FIRST_OF_A_RUN, " ${1}${2}")
    words = plain.str.extract_all(_WORD).list.eval(pl.element().str.head(_STEM))
    found = pl.concat_list(plain.str.extract_all(_WIDE), shifted.str.extract_all(_WIDE), words)
    return found.list.filter(~pl.element().is_in(_EMPTY.split())).list.unique()


def share_a_term(one: pl.Expr, other: pl.Expr) -> pl.Expr:
    return terms(one).list.set_intersection(terms(other)).list.len() > 0


def asks(message: pl.Expr) -> pl.Expr:
    """Whether it asks to be told something."""
    return message.str.contains(_ASKS)
