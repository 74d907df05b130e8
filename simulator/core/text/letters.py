"""The letters of Japanese and Korean, for both `re` and polars, and plainer forms of a text."""

import unicodedata

# Ranges, to put between square brackets.
HIRAGANA, KATAKANA, KANJI = "ぁ-ゖ", "ァ-ヺｦ-ﾝ", "一-鿿"
JAPANESE = f"{HIRAGANA}{KATAKANA}ー々{KANJI}"
# One letter. Only Japanese has kana, so it tells that language from Chinese.
KANA, HANGUL = f"[{HIRAGANA}{KATAKANA}]", "[가-힣]"


def one_line(text: str, longest: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= longest else f"{line[:longest]}…"


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
