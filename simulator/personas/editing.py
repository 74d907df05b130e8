"""Makes a message terse, gives it a typing mistake, or gives it the form of an example, with no model.

Numbers, addresses and the texts in `kept` are never changed, so a bot can still find an order.
"""

import math
import re
from collections.abc import Callable, Collection, Iterator

from simulator.personas.words import KANA, SENTENCE_END, UNSPACED, length_of, letters_of, words_of

Draw = Callable[[str], float]

MOST_TERSE_WORDS = 3
MOST_TERSE_CHARS = 10
_MOST_TIMES_AN_EXAMPLE = 2
_EXACT = re.compile(r"(?<![!-~])(?=[!-~]*[0-9@/_])[!-~]++|[０-９]++")
_NEGATION = re.compile(r"\W*(?:no|not|never|cannot|\w+n['’]t)\W*", re.IGNORECASE)
_CLAUSE = re.compile(r"(?:[^、。！？!?,.\n]|(?<=[!-~])[,.](?=[!-~]))+[？?]?")
# A Japanese phrase is a word with the hiragana that follow it.
_PHRASE = re.compile(r"[ぁ-ゖ]*+[^ぁ-ゖ]++[ぁ-ゖー？?]*+|[ぁ-ゖー]++")
_BESIDE_A_NUMBER = re.compile(r"[ァ-ヺー一-鿿]|(?<=[日週月年])に(?=\d)")
_KEY_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
# Words that sound the same, so that an input method offers both.
_HOMOPHONES = (  # noqa: SIM905 (one line for each pair would fill a page)
    "以上/異常 以外/意外 確認/各人 返金/変金 返品/変品 注文/中門 商品/賞品 配送/敗走 発送/発想 "
    "解約/改訳 請求/性急 料金/両金 変更/偏向 登録/当六 予約/与薬 交換/好感 回答/解凍 対応/大王 "
    "時間/次官 店員/転院 会員/開院 会社/膾炙 利用/理容 使用/仕様 方法/方々 機能/昨日 今日/京 "
    "週/州 回/会 歳/際 円/園 高い/他界 早く/速く 聞き/効き 聞い/効い 買い/飼い "
    "買っ/勝っ 行き/生き 行っ/言っ 来て/着て 来ま/着ま 教え/押し得 思い/重い 良い/酔い 会い/合い "
).split()
_CONVERSIONS = dict(pair.split("/") for pair in _HOMOPHONES)
_CONVERTED = re.compile(f"(?<![一-鿿])(?:{'|'.join(_CONVERSIONS)})(?!(?<=[一-鿿])[一-鿿])")
# What a key beside the right one leaves behind.
_STRAY_KANA = "あいうえおんっ"


def is_terse(text: str) -> bool:
    if UNSPACED.search(text):
        return len(letters_of(text)) <= MOST_TERSE_CHARS
    return len(text.split()) <= MOST_TERSE_WORDS


def shortened(text: str, kept: Collection[str] = ()) -> str:
    """The words that carry most of the meaning, in their order."""
    fixed = _exact_places(text, kept)
    if UNSPACED.search(text):
        return _exact_phrases(text, fixed) if fixed else _last_phrases(text)
    words = list(re.finditer(r"\S+", text))

    def weight(word: re.Match[str]) -> tuple[bool, bool, int, int]:
        # Long words mean more than short ones, and without its "not" a message would say the opposite.
        is_exact = not fixed.isdisjoint(range(*word.span()))
        return is_exact, bool(_NEGATION.fullmatch(word[0])), len(letters_of(word[0])), word.start()

    count = max(MOST_TERSE_WORDS, sum(weight(word)[0] for word in words))
    chosen = sorted(sorted(words, key=weight)[-count:], key=re.Match.start)
    return " ".join(word[0].rstrip(".,!?;:") or word[0] for word in chosen)


def _exact_phrases(text: str, fixed: set[int]) -> str:
    """Each number or fact, with the kanji and katakana beside it: 週に3回, 34歳."""
    marked = "".join(
        char if at in fixed or _BESIDE_A_NUMBER.match(text, at) else "\0" for at, char in enumerate(text)
    )
    runs = re.finditer("[^\0]+", marked)
    return " ".join(run[0] for run in runs if not fixed.isdisjoint(range(*run.span())))


def _last_phrases(text: str) -> str:
    """The end of the clause with the most kanji and katakana: Japanese puts the verb last."""
    clause = max(_CLAUSE.findall(text) or [text], key=lambda part: len(re.sub(r"[ぁ-ゖ\W]", "", part)))
    # A name in katakana is most often the answer, unless the sentence denies it.
    if (names := re.findall("[ァ-ヺ][ァ-ヺー]{3,}", clause)) and not re.search("ない|ません", clause):
        return str(max(names, key=len))
    *earlier, short = _PHRASE.findall(clause.strip()) or [text]
    while earlier and is_terse(earlier[-1] + short):
        short = earlier.pop() + short
    return str(short)


def typed_like(example: str, text: str, kept: Collection[str] = ()) -> str:
    """The text with the example's habits, which a model does not take from being told. No word is changed."""
    example = example.strip()
    # Several lines may be a list or a pasted error.
    if "\n" in text or not (letters_of(example) and letters_of(text)):
        return text
    fixed = _exact_places(text, kept)
    # A question is most often the point of a message.
    needed = [text.rfind("?") - 1, text.rfind("？") - 1, *(at for at in fixed if text[at].isalnum())]
    wanted = length_of(example)
    same_unit = bool(UNSPACED.search(text)) == bool(UNSPACED.search(example))
    if same_unit and length_of(text) > _MOST_TIMES_AN_EXAMPLE * wanted:
        starts = (text[: end.end()] for end in SENTENCE_END.finditer(text, max(needed) + 1))
        choices = [*filter(letters_of, starts), text]
        text = min(choices, key=lambda start: abs(math.log(length_of(start) / wanted)))
    if not re.search("[!！]", example):
        stop = "。" if UNSPACED.search(text) else "."
        text = re.sub(r"(?<=\w)(?:!++(?!\S)|！++)", lambda m: m[0] if m.start() in fixed else stop, text)
    if example[-1].isalnum():
        text = re.sub(r"(?<=\w)[.。]\Z", "", text)
    if example[0].islower() and 0 not in fixed and not text[1:2].isupper():
        text = text[0].lower() + text[1:]
    return text


def mistyped(text: str, draw: Draw, kept: Collection[str] = ()) -> str:
    """The text itself if it has no word to mistype."""
    fixed = _exact_places(text, kept)
    kinds = (_wrong_conversions, _stray_kana) if UNSPACED.search(text) else ()
    options = [
        edits
        for kind in (*kinds, *(() if KANA.search(text) else (_slips,)))
        if (edits := [edit for edit in kind(text, draw) if fixed.isdisjoint(range(edit[0], edit[1]))])
    ]
    if not options:
        return text
    edits = options[int(draw("kind") * len(options))]
    start, end, typed = edits[int(draw("place") * len(edits))]
    return f"{text[:start]}{typed}{text[end:]}"


def _wrong_conversions(text: str, _: Draw) -> Iterator[tuple[int, int, str]]:
    for word in _CONVERTED.finditer(text):
        yield *word.span(), _CONVERSIONS[word[0]]


def _stray_kana(text: str, draw: Draw) -> Iterator[tuple[int, int, str]]:
    stray = _STRAY_KANA[int(draw("kana") * len(_STRAY_KANA))]
    for kana in KANA.finditer(text):
        yield *kana.span(), kana[0] + stray


def _slips(text: str, draw: Draw) -> Iterator[tuple[int, int, str]]:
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


def _exact_spans(text: str, kept: Collection[str]) -> Iterator[tuple[int, int]]:
    yield from (found.span() for found in _EXACT.finditer(text))
    for value in filter(words_of, kept):
        pattern = rf"(?<![a-z]){re.escape(value)}(?![a-z])"
        yield from (found.span() for found in re.finditer(pattern, text, re.IGNORECASE))


def _exact_places(text: str, kept: Collection[str]) -> set[int]:
    return {place for span in _exact_spans(text, kept) for place in range(*span)}
