"""Detects that a conversation is over and only pleasantries are left. They would go on until `max_turns`.

No list holds every pleasantry. So the lists only show that someone has begun to sign off, and what decides
is the form of the exchanges since: nobody asks anything, and nobody says anything new.
"""

import re
from collections.abc import Sequence
from itertools import takewhile

from simulator.core.text.farewells import is_polite, says_goodbye
from simulator.personas.words import letters_of, words_of
from simulator.protocols import Exchange

_LONGEST_PLEASANTRY = 200
_MOST_WORDS_OF_A_CHEER = 8
# Exchanges without a question. Fewer are needed once the person has written little but thanks.
_AFTER_THANKS, _OTHERWISE, _MOST_READ = 2, 4, 12
_ASKS = re.compile(
    r"[?？]|\b(?:tell (?:me|us)|please (?:answer|enter)|choose|rate|describe)\b"
    r"|(?:ですか|ますか|ましたか|でしょうか)(?!ら)"
    r"|教えて|お聞かせ|(?:入力|選択|お答え)",
    re.IGNORECASE,
)
_SENTENCE = re.compile(r"[^.!。！\n]+")
_CLAUSE = re.compile(r"[^.!。！\n,、]+")
_EXCLAIMS = re.compile(r"[!！]\W{0,9}\Z")


def only_pleasantries_left(exchanges: Sequence[Exchange]) -> bool:
    if not exchanges:
        return False
    user, bot = exchanges[-1]
    if says_goodbye(user) and says_goodbye(bot) and not (_ASKS.search(bot) or user.endswith(("?", "？"))):
        return True
    calm = list(takewhile(_has_no_business, reversed(exchanges[-_MOST_READ:])))[::-1]
    if len(calm) < _AFTER_THANKS:
        return False
    *others, last_reply = (*_says_nothing_new(calm[:-1]), *_says_nothing_new(calm))
    # A reply that is new may be a survey's next item, written without a question mark.
    if not last_reply or sum(others) < len(others) - 1:
        return False
    if any(_only_signs_off(user) for user, _ in calm):
        return True
    # A bot that is stuck on one reply has not finished, however polite the reply is.
    polite = any(is_polite(user) or is_polite(bot) or _is_cheer(bot) for user, bot in calm)
    return len(calm) >= _OTHERWISE and polite and len({bot for _, bot in calm[-_OTHERWISE:]}) > 1


def _has_no_business(exchange: Exchange) -> bool:
    """Both messages are short, and have no question and no number."""
    return not any(
        len(text) > _LONGEST_PLEASANTRY or _ASKS.search(text) or re.search(r"\d", text) for text in exchange
    )


def _says_nothing_new(exchanges: Sequence[Exchange]) -> tuple[bool, bool]:
    """For the person and for the bot, in the last exchange."""
    *earlier, (user, bot) = exchanges
    said = {word for exchange in earlier for text in exchange for word in words_of(text)}
    # After an answer, "Thank you" only leads to the bot's last sentence.
    has_answered = not all(_only_signs_off(exchange.user) for exchange in exchanges[-2:])
    closing = "".join(_parts(_SENTENCE, bot)[-1:]) if has_answered else bot
    return (
        is_polite(user) or _is_cheer(user) or said.issuperset(words_of(user)),
        is_polite(closing) or _is_cheer(bot) or said.issuperset(words_of(bot)),
    )


def _only_signs_off(text: str) -> bool:
    """At least two thirds of it is in clauses that thank or say goodbye."""
    polite = "".join(filter(is_polite, _parts(_CLAUSE, text)))
    return bool(polite) and 3 * len(letters_of(polite)) >= 2 * len(letters_of(text))


def _is_cheer(text: str) -> bool:
    """One short exclamation, in any language."""
    is_short = len(_parts(_SENTENCE, text)) == 1 and len(words_of(text)) <= _MOST_WORDS_OF_A_CHEER
    return is_short and _EXCLAIMS.search(text) is not None


def _parts(pattern: re.Pattern[str], text: str) -> list[str]:
    return [part for part in pattern.findall(text) if letters_of(part)]
