"""The letters of Japanese and Korean, for the patterns of both `re` and polars."""

# Ranges, to put between square brackets.
HIRAGANA, KATAKANA, KANJI = "ぁ-ゖ", "ァ-ヺｦ-ﾝ", "一-鿿"
JAPANESE = f"{HIRAGANA}{KATAKANA}ー々{KANJI}"
# One letter. Only Japanese has kana, so it tells that language from Chinese.
KANA, HANGUL = f"[{HIRAGANA}{KATAKANA}]", "[가-힣]"
