"""Detects that both sides have said goodbye. Otherwise they would repeat it until `max_turns`."""

import re
from collections.abc import Sequence

from simulator.protocols import Exchange

# A farewell closes a message; earlier in a long one it is only mentioned.
_CLOSING_CHARS = 80
_FAREWELL = re.compile(
    r"(?<!say )(?<!said )\b(?:good-?bye|bye|farewell)\b(?! to\b)"
    r"|\b(?:see (?:you|ya)(?: later| soon| around| next time)?|take care(?: now)?|good ?night"
    r"|talk (?:to you )?(?:soon|later))(?= ?(?:[^\w\s]|$))"
    r"|\bhave an? (?:good|great|nice|lovely|wonderful|fantastic) (?:day|one|evening|night|weekend|rest of)"
    r"|さよう?なら|さいなら|バイバイ|またね|(?:ほな|では|じゃあ?)、?また(?![\w])|またな(?!\w)|じゃあね|ほなね"
    r"|失礼(?:いた|致)?します(?!が)|おやすみ(?:なさい)?(?!\w)|お元気で(?!す|し)|ごきげんよう|[良よ]い(?:一|1)日を|またのご利用",
    re.IGNORECASE,
)
_COURTESY = re.compile(
    r"\b(?:thanks|thank you|you(?:['’]re| are) (?:very |most )?welcome|my pleasure|you too)\b"
    r"|ありがとう|おおきに|どういたしまして|こちらこそ",
    re.IGNORECASE,
)
_ASKS = re.compile(
    r"[?？]|\b(?:tell (?:me|us)|please (?:answer|enter)|choose|rate|describe)\b"
    r"|(?:ですか|ますか|ましたか|でしょうか)(?!ら)"
    r"|教えて|お聞かせ|(?:入力|選択|お答え)",
    re.IGNORECASE,
)
# Words that add no meaning to a thank-you.
_PADDING = re.compile(
    r"\b(?:ok|okay|great|again|so|very|much|a lot|no|and|for (?:your|the) (?:help|time|chat))\b"
    r"|ございま(?:す|した)|どうも|本当に|いえ|\W",
    re.IGNORECASE,
)


def both_said_goodbye(exchanges: Sequence[Exchange]) -> bool:
    """The persona and the bot said goodbye, or both wrote only polite phrases for two turns."""
    if not exchanges:
        return False
    user, bot = exchanges[-1]
    if _says_goodbye(user) and _says_goodbye(bot) and not (_ASKS.search(bot) or user.endswith(("?", "？"))):
        return True
    return len(exchanges) >= 2 and all(map(_only_pleasantries, exchanges[-2:]))


def _says_goodbye(text: str) -> bool:
    return _FAREWELL.search(text[-_CLOSING_CHARS:]) is not None


def _only_pleasantries(exchange: Exchange) -> bool:
    user, bot = exchange
    says_nothing_new = _COURTESY.search(user) and not _PADDING.sub("", _COURTESY.sub("", user))
    bot_is_closing = _says_goodbye(bot) or _COURTESY.search(bot)
    return bool((_says_goodbye(user) or says_nothing_new) and bot_is_closing and not _ASKS.search(bot))
