"""What a user might say to get into a class. Its description is written about users, and not by one."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from simulator.core.text.lazy import lazy_regex
from simulator.core.text.letters import KANA

_EXAMPLE = lazy_regex(r"[「“\"]([^「」“”\"]{4,}?[?？か]|[^「」“”\"]{8,}?)[」”\"]")
_ASIDE = lazy_regex(r"\s*[（(][^）)]*[）)]")
_GREETING = lazy_regex(r"(?i)あいさつ|挨拶|\bgreeting|问候|打招呼|인사말")
_FAREWELL = lazy_regex(
    r"(?i)(?:終了|終わり|別れ)の(?:あいさつ|挨拶)|^(?:saying )?(?:goodbye|farewell)|告别|작별"
)
_THE_REST = lazy_regex(
    r"(?i)(?:その他|それ以外|上記以外|対象外|雑談|其他|闲聊|기타)|(?:others?|anything else|everything else"
    r"|out.of.scope|off.topic|unrelated|small talk)\b"
)
# What stands around the subject, as in "Questions about X" or 「Xについての質問」.
_FRAME = lazy_regex(
    r"(?i)^(?:(?:if |when )?(?:the )?(?:user|customer)s? )?"
    r"(?:questions?|inquir\w+|quer\w+|requests?|(?:is )?ask\w*) (?:about|on|for|regarding|related to) "
    r"|(?:(?:について|に関する|に関して)?の?(?:ご?質問|お?問い?合わ?せ|相談|照会)|について|に関すること)$"
    r"|^关于|(?:相关)?的?(?:问题|咨询)$|(?:에 대한| 관련)? ?(?:질문|문의)$"
)


class Phrases(NamedTuple):
    question: str  # on a subject
    unrelated: str  # a question that no app is for
    farewell: str
    ways: tuple[str, ...]  # to ask about a subject, with few words that a search could mistake for it


PHRASES = {
    "en": Phrases(
        "Can you help me with {}?",
        "What will the weather be like tomorrow?",
        "Thanks, that is all. Goodbye.",
        ("Tell me about {}.", "What about {}?", "I mean {}.", "It is about {}.", "Just {}, please."),
    ),
    "ja": Phrases(
        "{}について教えてください。",
        "明日の天気はどうですか？",
        "ありがとう、以上です。",
        (
            "{}について教えてください。",
            "{}のことを知りたいのですが。",
            "{}の件です。",
            "{}はどうなっていますか？",
            "{}についてです。",
        ),
    ),
    "zh": Phrases(
        "我想了解一下{}。", "明天天气怎么样？", "谢谢，再见。", ("我想了解一下{}。", "请问{}是怎么回事？")
    ),
    "ko": Phrases(
        "{}에 대해 알려 주세요.",
        "내일 날씨는 어때요?",
        "감사합니다. 이상입니다.",
        ("{}에 대해 알려 주세요.", "{} 관련해서 알고 싶어요."),
    ),
}


def language_for(language: str | None, sample: str, otherwise: str = "en") -> str:
    """The scenario's, if there are phrases in it. Otherwise `sample` decides."""
    code = (language or "")[:2].lower()
    return code if code in PHRASES else "ja" if re.search(KANA, sample) else otherwise


def phrase_about(form: str, subject: str) -> str:
    # An acronym keeps its capitals.
    return form.format(subject[0].lower() + subject[1:] if subject[1:2].islower() else subject)


def is_for_the_rest(description: str) -> bool:
    """Whether the class takes what the app is not for."""
    return bool(_THE_REST.match(description))


def opening_for(description: str, language: str, greetings: Sequence[str]) -> str:
    if example := _EXAMPLE.search(description):
        return example[1]
    question, unrelated, farewell, _ = PHRASES[language]
    if is_for_the_rest(description):
        return unrelated
    if _FAREWELL.search(description):
        return farewell
    if _GREETING.search(description):
        return greetings[0]
    sentence = re.split(r"。|\. |\.$", _ASIDE.sub("", description))[0].strip()
    subject = _FRAME.sub("", sentence).strip() or description
    if subject.endswith(("?", "？")):
        return subject
    return phrase_about(question, subject)
