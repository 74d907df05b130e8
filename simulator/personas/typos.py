"""The mistakes that a keyboard makes: a slip of a finger, and those of romaji and flick input.

Numbers, addresses and the texts in `kept` are never changed, so a bot can still find an order.
"""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterator

from simulator.core.text.lazy import lazy_regex
from simulator.personas.editing import exact_places
from simulator.personas.words import KANA, UNSPACED

Draw = Callable[[str], float]
# Where a mistake could be, and what would stand there.
Edits = Iterator[tuple[int, int, str]]

_KEY_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_FLICK_KEYS = (
    "あいうえお",
    "かきくけこ",
    "さしすせそ",
    "たちつてと",
    "なにぬねの",
    "まみむめも",
    "らりるれろ",
)
_AS_HIRAGANA = {code: code - 0x60 for code in range(ord("ァ"), ord("ン") + 1)}
_AS_FULL_WIDTH = 0xFEE0
# A word, its reading, and another conversion of it. A dictionary of readings would add 90 MB or more.
_WORDS = (  # noqa: SIM905 (one line for each word would fill two pages)
    "以上/いじょう/異常 以外/いがい/意外 意外/いがい/以外 確認/かくにん 返金/へんきん 返品/へんぴん "
    "注文/ちゅうもん 商品/しょうひん/賞品 配送/はいそう/敗走 発送/はっそう/発想 解約/かいやく/改訳 "
    "請求/せいきゅう/性急 料金/りょうきん 変更/へんこう/偏向 登録/とうろく 予約/よやく 交換/こうかん/好感 "
    "回答/かいとう/解答 対応/たいおう 時間/じかん/次官 店員/てんいん/転院 会員/かいいん/開院 "
    "利用/りよう/理容 使用/しよう/仕様 方法/ほうほう 機能/きのう/昨日 昨日/きのう/機能 今日/きょう/京 "
    "明日/あした 申請/しんせい/新生 精算/せいさん/清算 規定/きてい/規程 休暇/きゅうか/旧家 "
    "期間/きかん/機関 期限/きげん/機嫌 保証/ほしょう/保障 対象/たいしょう/対照 移動/いどう/異動 "
    "担当/たんとう 送料/そうりょう/総量 返信/へんしん/変身 解除/かいじょ/介助 住所/じゅうしょ "
    "電話/でんわ 連絡/れんらく 質問/しつもん 必要/ひつよう 最近/さいきん/細菌 仕事/しごと 映画/えいが "
    "高い/たかい/他界 早く/はやく/速く 聞き/きき/効き 聞い/きい/効い 買い/かい/飼い 買っ/かっ/勝っ "
    "行き/いき/生き 行っ/いっ/言っ 言っ/いっ/行っ 来て/きて/着て 来ま/きま/着ま 教え/おしえ 思い/おもい/重い "
    "良い/よい/酔い 会い/あい/合い 合わ/あわ/会わ 届い/とどい 届か/とどか 着く/つく/付く 変え/かえ/買え "
    "返し/かえし/帰し 暑い/あつい/熱い 初め/はじめ/始め 好き/すき/隙 分か/わか 使え/つかえ/仕え"
).split()
_TYPED_AS = {word: others for word, *others in (entry.split("/") for entry in _WORDS)}
_WORD = lazy_regex(f"(?<![一-鿿])(?:{'|'.join(_TYPED_AS)})(?!(?<=[一-鿿])[一-鿿])")


def mistyped(text: str, draw: Draw, kept: Collection[str] = ()) -> str:
    """The text itself if it has no word to mistype."""
    fixed = exact_places(text, kept)
    japanese = (_wrong_conversions, _unconverted, _romaji_slips, _flick_slips, _ime_off)
    options = [
        edits
        for kind in (japanese if KANA.search(text) else (_wrong_conversions, _slips))
        if (edits := [edit for edit in kind(text, draw) if fixed.isdisjoint(range(edit[0], edit[1]))])
    ]
    if not options:
        return text
    edits = options[int(draw("kind") * len(options))]
    start, end, typed = edits[int(draw("place") * len(edits))]
    return f"{text[:start]}{typed}{text[end:]}"


def _wrong_conversions(text: str, _: Draw) -> Edits:
    for word in _WORD.finditer(text):
        yield from ((*word.span(), other) for other in _TYPED_AS[word[0]][1:])


def _unconverted(text: str, _: Draw) -> Edits:
    for word in _WORD.finditer(text):
        yield *word.span(), _TYPED_AS[word[0]][0]
    for word in re.finditer("[ァ-ン][ァ-ンー]+", text):
        yield *word.span(), word[0].translate(_AS_HIRAGANA)


def _keys(kana: str) -> str:
    """What is typed for it. Unicode names a kana by its romaji."""
    return unicodedata.name(kana).removeprefix("HIRAGANA LETTER ").lower()


def _romaji_slips(text: str, _: Draw) -> Edits:
    """A key is dropped or doubled: ました becomes まいた, まｓた or まっした."""
    for kana in re.finditer("(?<=[ぁ-ぢつ-を])[か-ぢつ-もら-ろ](?=[か-ぢつ-もら-ろ])", text):
        consonant, letter = list(_keys(kana[0]))
        vowel = "あいうえお"["aiueo".index(letter)]
        if consonant == "n":
            slips = (vowel, "ん", f"ん{vowel}")
        else:
            doubles = consonant == _keys(text[kana.end()])[0]
            slips = (vowel, "っ" if doubles else chr(ord(consonant) + _AS_FULL_WIDTH), f"っ{kana[0]}")
        yield from ((*kana.span(), slip) for slip in slips)


def _flick_slips(text: str, _: Draw) -> Edits:
    """A flick goes the wrong way (ません becomes ましん), or the key for voiced and small kana is missed.

    It must not give another form of a verb, as 代わる for 代われ or 代わった for 代わって. So it spares the
    last kana, and lands in the i column, which ends no verb.
    """
    for found in re.finditer("(?<=[ぁ-ん])[ぁ-ん](?=[ぁ-ん])", text):
        kana = found[0]
        plain = chr(ord(kana) + 1) if kana in "っゃゅょ" else unicodedata.normalize("NFD", kana)[0]
        if plain != kana:
            yield *found.span(), plain
        elif key := next((key for key in _FLICK_KEYS if kana in key[1:]), None):
            yield *found.span(), key[0] if kana == key[1] else key[1]


def _ime_off(text: str, _: Draw) -> Edits:
    """The input method is still off at the start, or after a word in Latin letters."""
    for run in re.finditer("(?:^|(?<=[!-~]))[あいうえおか-ぢつ-もやゆよ-ろわをん]{2,8}+(?![ぁ-んー])", text):
        # Letters that touch an order number would become part of it.
        yield *run.span(), " " * bool(run.start()) + "".join(map(_keys, run[0]))


def _slips(text: str, draw: Draw) -> Edits:
    """A letter is swapped with the next, dropped, doubled or replaced by the key beside it."""
    where, how = draw("letter"), draw("slip")
    for word in re.finditer(r"[^\W\d_]{2,}", text):
        if UNSPACED.search(word[0]):
            continue
        at = int(where * (len(word[0]) - 2)) + 1
        head, letter, tail = word[0][:at], word[0][at], word[0][at + 1 :]
        row = next((row for row in _KEY_ROWS if letter in row), letter)
        beside = row[row.index(letter) - 1 if row.index(letter) else 1 % len(row)]
        slips = (
            head + tail[:1] + letter + tail[1:],
            head + tail,
            head + letter * 2 + tail,
            head + beside + tail,
        )
        wrong = [slip for slip in slips if slip != word[0]]
        yield *word.span(), wrong[int(how * len(wrong))]
