"""One spelling for texts that say the same: width, case, Markdown, numbers, money, dates and times."""

import re
import unicodedata
from decimal import Decimal

from simulator.core.text.lazy import lazy_regex
from simulator.core.text.letters import JAPANESE

_MARKUP = lazy_regex(
    r"\]\([^()\s]*\)|\[\^?\d+\]|<[a-z/][^<>]{0,80}>|[*`「」『』“”\"《》〈〉【】\[\]]|(?<!\w)_+|_+(?!\w)"
    r"|^[ \t]*(?:#+|>|[-•・]|\d{1,2}[.)])[ \t]+",
    re.MULTILINE,
)
# What is struck out, and the head of a table.
_UNSAID = lazy_regex(r"~~[^~\n]+~~|^\|.*\n\|[-:| ]+$", re.MULTILINE)
_SPACE_BESIDE_WIDE = lazy_regex(rf" (?=[{JAPANESE}])|(?<=[{JAPANESE}]) |(?<=[ァ-ー])[・=](?=[ァ-ヺ])")
_DIGITS = {char: value for value, char in enumerate("〇一二三四五六七八九")}
_SCALES = {"十": 10, "百": 100, "千": 1000, "万": 10**4, "億": 10**8, "兆": 10**12}
_COUNTERS = "円日年月時分秒週回人名件個歳割倍枚冊台階つヶかカ"
_NUMBER = r"\d+(?:\.\d+)?"
# Kanji alone are a number only before a counter: 三日, but not 三重 or 一般.
_SCALED = (
    rf"(?<![\d.])(?:{_NUMBER}[十百千万億兆]+)+(?:{_NUMBER})?"
    rf"|(?<![数何唯同統\d])[〇一二三四五六七八九十百千][〇一二三四五六七八九十百千万億兆]*+(?=[{_COUNTERS}])"
)
_WORDS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()  # noqa: SIM905
_ENGLISH_SCALES = {"hundred": "百", "thousand": "千", "million": "百万"}
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH = (
    r"\b(jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b"
)
_DAY, _YEAR = r"(\d{1,2})(?:st|nd|rd|th)?\b", r"(?:,? (\d{4})\b)?"
_ERAS = {"令和": 2018, "平成": 1988, "昭和": 1925, "大正": 1911, "明治": 1867}
_LONGEST_NUMBER = 40


def _value(written: str) -> str:
    if len(written) > _LONGEST_NUMBER:
        return written
    total = group = digits = Decimal(0)
    for part in re.findall(rf"{_NUMBER}|.", written):
        if (scale := _SCALES.get(part)) is None:
            digits = digits * 10 + Decimal(_DIGITS.get(part, part))
        elif scale <= _SCALES["千"]:
            group, digits = group + (digits or 1) * scale, Decimal(0)
        else:
            total, group, digits = total + (group + digits or 1) * scale, Decimal(0), Decimal(0)
    return f"{(total + group + digits).normalize():f}"


def _date(year: str | None, month: str, day: str) -> str:
    number = month if month.isdecimal() else _MONTHS.index(month[:3]) + 1
    return f"{year + '年' if year else ''}{int(number)}月{int(day)}日"


def _time(hour: str, minute: str | None, half: str | None) -> str:
    hours = int(hour) % 12 + 12 * (half in ("p", "後")) if half else int(hour)
    return f"{hours}時{f'{int(minute)}分' if minute and int(minute) else ''}"


# In order. Dates, times and yen take their Japanese form, in which each number has its unit.
_RESPELLINGS = [
    (lazy_regex(pattern), spelling)
    for pattern, spelling in (
        (r"(?<=\d),(?=\d{3}(?!\d))", ""),
        (rf"\b({_WORDS.replace(' ', '|')})\b(?= [a-z])(?! of)", lambda m: str(_WORDS.split().index(m[1]))),
        (rf"\b({'|'.join(_TENS)})(?:[ -](\d))?\b", lambda m: f"{_TENS.index(m[1]) + 2}{m[2] or 0}"),
        (r"(?<=\d) (hundred|thousand|million)\b", lambda m: _ENGLISH_SCALES[m[1]]),
        (_SCALED, lambda m: _value(m[0])),
        (r"(?<![\d.])\d+\.\d*0(?![\d.])", lambda m: _value(m[0])),
        (rf"({'|'.join(_ERAS)})(\d\d?|元)年", lambda m: f"{_ERAS[m[1]] + int(m[2].replace('元', '1'))}年"),
        (r"(?<!\d)(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?!\d)", lambda m: _date(m[1], m[2], m[3])),
        # The day may come first or second, so this stays unread.
        (r"(?<![\d.])(\d\d?)\.(\d\d?)\.(\d{4})(?!\d)", r"\1/\2/\3"),
        (rf"{_MONTH}\.? {_DAY}{_YEAR}", lambda m: _date(m[3], m[1], m[2])),
        (rf"\b{_DAY} (?:of )?{_MONTH}{_YEAR}", lambda m: _date(m[3], m[2], m[1])),
        (r"(?<![\d:])(\d\d?)(?::(\d\d))? ?([ap])\.?m\b", lambda m: _time(m[1], m[2], m[3])),
        (r"午([前後])(\d\d?)(?:時|:(\d\d))", lambda m: _time(m[2], m[3], m[1])),
        (r"(?<![\d:])(\d\d?):(\d\d)(?::00)?(?![\d:])", lambda m: _time(m[1], m[2], None)),
        (r"(?<=\d時)半", "30分"),
        (r"(?<![\d.])0+(?=\d+[年月日時分])", ""),
        (rf"(?:¥|\bjpy) ?({_NUMBER})円?|(?<![\d.])({_NUMBER}) ?(?:yen|jpy)\b", lambda m: f"{m[1] or m[2]}円"),
        (rf"\$ ?({_NUMBER})|(?<![\d.])({_NUMBER}) ?(?:dollars?|usd)\b", lambda m: f"{m[1] or m[2]}ドル"),
        (r"(?<=\d) ?(?:percent\b|パーセント|%)", "%"),
        (r"(?<=\d)[ヶヵケカか箇]月", "ヶ月"),
        (r"(?<=\d[日年分])間", ""),
        (r"(?<=\d)名(?![前称])", "人"),
        (r"(?<=\d)[ -]([a-z]{3,}?)s?\b", r" \1"),
    )
]


def spelled(text: str) -> str:
    text = _UNSAID.sub("", unicodedata.normalize("NFKC", text).casefold().replace("’", "'"))
    text = _SPACE_BESIDE_WIDE.sub("", re.sub(r"[^\S\n]+", " ", _MARKUP.sub("", text)))
    for pattern, spelling in _RESPELLINGS:
        text = pattern.sub(spelling, text)
    return _SPACE_BESIDE_WIDE.sub("", text).strip()
