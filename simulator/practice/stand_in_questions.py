"""How the stand-in model writes questions: it takes the figure out of a sentence."""

import re
from collections.abc import Iterator
from typing import Any

_SENTENCE = re.compile(r"[^。\n:【】]+?(?:。|\.(?=\s|$))")
_FIGURE = re.compile(r"\$?[0-9]+(?:[,.][0-9]+)*(?:%|円|日|か月|時間|st|nd|rd|th| days| months| hours)?")
_UNANSWERED = {
    "en": ("What is the fee for the car park?", "Who founded the company?", "When does the canteen open?"),
    "ja": ("駐車場の料金はいくらですか？", "創業者は誰ですか？", "社員食堂は何時に開きますか？"),
}


def questions_on(
    document: str, passage: str, answered: int, unanswered: int, already_asked: list[str]
) -> dict[str, Any]:
    new = [fact for fact in _facts(passage) if fact["ask"] not in already_asked]
    fixed = _UNANSWERED["ja" if "。" in passage else "en"]
    start = len(passage) + len(already_asked)
    others = [{"ask": fixed[(start + n) % len(fixed)], "topic": ""} for n in range(unanswered)]
    return {"questions": new[:answered], "unanswered": others}


def other_answer(question: str, expected: str | None, passages: list[str]) -> str:
    facts = _facts("\n".join(passages))
    return next(
        (fact["quote"] for fact in facts if fact["ask"] == question and fact["answer"] != expected), ""
    )


def _facts(passage: str) -> Iterator[dict[str, str]]:
    for sentence in map(str.strip, _SENTENCE.findall(passage)):
        if len(figures := _FIGURE.findall(sentence)) == 1:
            word, mark = ("何", "か？") if sentence.endswith("。") else ("what", "?")
            ask = _FIGURE.sub(word, sentence)[:-1] + mark
            yield {"ask": ask, "quote": sentence, "answer": figures[0], "topic": ""}
