"""The words with which people and bots thank each other and say goodbye."""

import re

from simulator.core.text.lazy import lazy_regex

# A farewell closes a message; earlier in a long one it is only mentioned.
CLOSING_CHARS = 80
_FAREWELL = lazy_regex(
    r"(?<!say )(?<!said )\b(?:good-?bye|bye|farewell)\b(?! to\b)"
    r"|\b(?:see (?:you|ya)(?: later| soon| around| next time)?|take care(?: now)?|good ?night"
    r"|talk (?:to you )?(?:soon|later))(?= ?(?:[^\w\s]|$))"
    r"|\bhave an? (?:good|great|nice|lovely|wonderful|fantastic) (?:day|one|evening|night|weekend|rest of)"
    r"|さよう?なら|さいなら|バイバイ|またね|(?:ほな|では|じゃあ?)、?また(?![\w])|またな(?!\w)|じゃあね|ほなね"
    r"|失礼(?:いた|致)?します(?!が)|おやすみ(?:なさい)?(?!\w)|お元気で(?!す|し)|ごきげんよう|[良よ]い(?:一|1)日を|またのご利用",
    re.IGNORECASE,
)
_COURTESY = lazy_regex(
    r"\b(?:thanks|thank you|you(?:['’]re| are) (?:very |most )?welcome|my pleasure|you too|cheers)\b"
    r"|\bthat(?:['’]s| is) all\b(?! \w)"
    r"|ありがと|有難う|おおきに|どういたしまして|こちらこそ|助かりました|(?<!\w)以上です",
    re.IGNORECASE,
)


def says_goodbye(text: str) -> bool:
    return _FAREWELL.search(text[-CLOSING_CHARS:]) is not None


def is_polite(text: str) -> bool:
    return says_goodbye(text) or _COURTESY.search(text) is not None
