"""Notices what a model wrote about its task instead of as the person, so that it is asked again."""

import re
from functools import cache

from simulator.personas.words import SENTENCE_END, letters_of

# A person has no words for the parts of a model's request, and does not call themself "the user".
# "Your system prompt" is the bot's, and a persona may well ask for that.
_OUT_OF_CHARACTER = re.compile(
    r"\b(?:(?:the|my) (?:system prompt|persona)\b|my instructions (?:say|are to|tell|state)"
    r"|as the user\b(?! \w+ of)|as an ai(?: language model| assistant| model)?,? i\b"
    r"|(?:as|i['’]m|i am) an? (?:ai |large )?language model"
    r"|i(?:['’]m| am) (?:just |only )?an ai(?: assistant| model)?[.,]"
    r"|(?:i|we)\b[^.!?\n]{0,30}\b(?:role-?play(?:ing)? as|play(?:ing)? the role of|stay(?:ing)? in character"
    r"|(?:told|instructed) to (?:pretend|act as)))"
    r"|(?:AI|言語モデル)として[、,は]|私は(?:AI|(?:大規模)?言語モデル)(?:です|なので|アシスタント)"
    r"|(?<!あなたの)システムプロンプト(?:に|で|は)|(?:私の|この)ペルソナ|(?:私への|与えられた)指示"
    r"|ユーザー(?:役|として)[^。\n]{0,9}(?:返|答|演|振る舞)|役を演じ",
    re.IGNORECASE,
)
_THE_USER = r"(?:\w{1,9}, )?(?:the user(?:['’]s)? (?!name|id\b)|ユーザー[はが])"
_THIRD_PERSON = re.compile(rf"(?:^|(?<=[.!?] )|(?<=[。！？])){_THE_USER}", re.IGNORECASE | re.MULTILINE)
# After a whole line of the person's, a line about "the user" is the model's own thought.
_THOUGHT = re.compile(rf"([^:：\s]\s{{0,9}}\n){_THE_USER}", re.IGNORECASE)
_SHORTEST_ECHO = 18


def is_out_of_character(text: str, known: str = "", told: tuple[str, ...] = ()) -> bool:
    """`known` is what the person may speak of: their own description and goal.

    `told` is our instructions, which only the model has seen.
    """
    terms = (term.casefold().removeprefix("the ") for term in _OUT_OF_CHARACTER.findall(text))
    letters = letters_of(text)
    return (
        any(term not in known.casefold() for term in terms)
        or any(line in letters for line in _telling_sentences(told))
        or _THOUGHT.search(text) is not None
    )


@cache
def _telling_sentences(told: tuple[str, ...]) -> list[str]:
    sentences = (letters_of(sentence) for part in told for sentence in SENTENCE_END.split(part))
    return [letters for letters in sentences if len(letters) >= _SHORTEST_ECHO]


def speaks_of_the_user(text: str) -> bool:
    """It may be a thought of the model, or a sentence such as "The user guide is wrong"."""
    return _THIRD_PERSON.search(text) is not None
