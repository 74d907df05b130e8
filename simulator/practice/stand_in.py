"""A stand-in for a language model, at /stand-in/v1. It fills each answer from fixed lines."""

import json
import re
from collections.abc import Iterator
from itertools import pairwise
from random import Random
from typing import Any

import msgspec
from aiohttp import web

from simulator.practice.history import Message
from simulator.practice.stand_in_questions import other_answer, questions_on
from simulator.practice.stand_in_topics import errands_for, line_on_errand, subjects_for
from simulator.practice.support.customers import support_scenario
from simulator.practice.wire import json_response

PATH = "/stand-in/v1"
_VERDICT = {
    "en": "The stand-in model read nothing. This verdict is drawn by chance.",
    "ja": "代役モデルは会話を読んでいません。この判定はくじ引きです。",
}
_GRADE = {
    "en": "The stand-in model only compared letters and numbers with the expected answer.",
    "ja": "代役モデルは、文字と数字を想定回答と比べただけです。",
}
_NOTES = {
    "unsupported": {
        "en": "The stand-in model saw a number in a reply whose search found nothing.",
        "ja": "代役モデルの判定です。検索結果がないのに、応答に数字があります。",
    },
    "repeats": {
        "en": "The stand-in model saw the same reply earlier in the conversation.",
        "ja": "代役モデルの判定です。この会話で前にも同じ応答がありました。",
    },
}
_NAMES = {
    "en": ("Ada", "Ben", "Chloe", "Dev", "Elena", "Femi", "Grace", "Hugo", "Ines", "Jon", "Kim", "Luis"),
    "ja": ("佐藤", "鈴木", "高橋", "田中", "伊藤", "渡辺", "山本", "中村", "小林", "加藤", "吉田", "山田"),
}
_TRAITS = {
    "en": (
        ("A night nurse.", "A student.", "A retired teacher.", "A bakery owner.", "A parent of twins."),
        ("Types on a crowded train.", "Orders every week.", "Is new to the shop.", "Bought a gift."),
        ("Writes very little.", "Is always polite.", "Loses patience quickly.", "Asks twice to be sure."),
    ),
    "ja": (
        ("夜勤の看護師。", "一人暮らしの大学生。", "退職した元教師。", "パン屋の店主。", "双子を育てる親。"),
        ("満員電車から入力する。", "毎週注文している。", "この店は初めて。", "贈り物を買った。"),
        ("返事はとても短い。", "いつも丁寧に話す。", "すぐにいらいらする。", "念のため二度確かめる。"),
    ),
}
_AXES = {
    "en": {"age": ["20s", "40s", "60s"], "device": ["phone", "computer"]},
    "ja": {"年代": ["20代", "40代", "60代"], "端末": ["スマホ", "パソコン"]},
}
_REWORDED = {
    "en": ("Quick one: {}", "Hello, I am new here. {}", "{} Thank you."),
    "ja": ("急ぎです。{}", "初めてなので教えてください。{}", "{} よろしくお願いします。"),
}
_PASSING_SHARE = 0.8


class _Request(msgspec.Struct):
    messages: list[Message]
    response_format: dict[str, Any] | None = None


class StandInModel:
    def __init__(self, lang: str) -> None:
        self._lang = lang
        self._people = support_scenario(lang)["personas"]
        self._calls = 0

    def routes(self) -> list[web.RouteDef]:
        return [web.post(f"{PATH}/chat/completions", self._complete)]

    async def _complete(self, request: web.Request) -> web.Response:
        try:
            asked = msgspec.json.decode(await request.read(), type=_Request)
            text = self._answer(asked)
        except (ValueError, LookupError, TypeError, AttributeError):
            return json_response({"error": {"message": "The request is not a chat completion."}}, 400)
        prompt = sum(len(message.text) for message in asked.messages)
        choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        usage = {"prompt_tokens": prompt // 3, "completion_tokens": len(text) // 3 + 1}
        return json_response({"model": "stand-in", "choices": [choice], "usage": usage})

    def _answer(self, asked: _Request) -> str:
        self._calls += 1
        schema = (asked.response_format or {}).get("json_schema", {}).get("schema")
        if not schema:
            return self._next_line(asked)
        properties = schema["properties"]
        if "axes" in properties:
            answer: Any = {"axes": [{"name": k, "values": v} for k, v in _AXES[self._lang].items()]}
        elif "personas" in properties:
            lines = re.findall(r"(?m)^(\d+)\. ", asked.messages[-1].text)
            answer = {"personas": [self._persona(int(number)) for number in lines]}
        elif "subjects" in properties:
            answer = {"subjects": subjects_for(json.loads(asked.messages[-1].text), self._lang)}
        elif "errands" in properties:
            answer = {"errands": errands_for(json.loads(asked.messages[-1].text), self._lang)}
        elif "description" in properties:
            persona = self._persona(1)
            answer = {name: persona.get(name, empty) for name, empty in _filled(schema, "").items()}
        elif "reworded" in properties:
            answer = self._wording(json.loads(asked.messages[-1].text)["question"])
        elif "unanswered" in properties:
            answer = questions_on(**json.loads(asked.messages[-1].text))
        elif "other_answer" in properties:
            answer = {"other_answer": other_answer(**json.loads(asked.messages[-1].text))}
        elif "failures" in properties:
            answer = {"failures": list(self._failures(json.loads(asked.messages[-1].text)["transcript"]))}
        elif "result" in properties:
            answer = {"reason": _GRADE[self._lang], "result": _result(**json.loads(asked.messages[-1].text))}
        elif "passed" in properties:
            passed = Random(asked.messages[-1].text).random() < _PASSING_SHARE
            answer = _filled(schema, _VERDICT[self._lang]) | {"passed": passed}
        else:
            line = self._next_line(asked)
            answer = _filled(schema, re.sub("</?done>", "", line))
            answer |= {"status": "done"} if "<done>" in line else {}
        return json.dumps(answer, ensure_ascii=False)

    def _failures(self, transcript: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
        said = set()
        for line in (line for line in transcript if "turn" in line):
            reply, searches = line["bot"], line.get("searches", ())
            invents = searches and not any(search["found"] for search in searches) and re.search(r"\d", reply)
            if invents or reply in said:
                kind = "unsupported" if invents else "repeats"
                note = {"turn": line["turn"], "reason": _NOTES[kind][self._lang], "quote": reply[:40]}
                yield note | {"kind": kind, "severity": "major" if invents else "minor"}
            said.add(reply)

    def _next_line(self, asked: _Request) -> str:
        """From the script of the customer whom the prompt names, or whose first line was sent."""
        said = [message.text for message in asked.messages if message.role == "assistant"]
        prompt, chance = asked.messages[0].text, Random(self._calls)
        if line := line_on_errand(prompt, len(said), self._lang):
            return line
        named = [person for person in self._people if person["name"] in prompt]
        begun = [p for p in self._people if said and any(line in said[0] for line in p["script"][0])]
        script = (named or begun or [chance.choice(self._people)])[0]["script"]
        return str(chance.choice(script[min(len(said), len(script) - 1)]))

    def _wording(self, question: str) -> dict[str, Any]:
        """One part of the question stands for its subject: the start in Japanese, and the end in English."""
        middle = len(question) // 2 if self._lang == "ja" else question.rfind(" ", 0, len(question) * 2 // 3)
        start, end = question[:middle], question[middle:].strip()
        lines = _REWORDED[self._lang]
        opening, follow_up = (start, end) if self._lang == "ja" else (end, start)
        return {
            "reworded": [line.format(question) for line in lines],
            "opening": opening,
            "follow_up": follow_up,
        }

    def _persona(self, number: int) -> dict[str, Any]:
        chance = Random(f"{self._calls}/{number}")
        return {
            "number": number,
            "name": chance.choice(_NAMES[self._lang]),
            "description": " ".join(map(chance.choice, _TRAITS[self._lang])),
            "goal": chance.choice(chance.choice(self._people[:-1])["script"][0]),
        }


def _result(question: str, expected_answer: str | None, reply: str) -> str:
    """By the letter pairs of the expected answer, and its numbers."""
    if expected_answer is None:
        return "wrong" if re.search(r"\d", reply) else "no_answer"
    wanted, given = (set(pairwise(text.casefold())) for text in (expected_answer, reply))
    has_numbers = set(re.findall(r"\d+", expected_answer)) <= set(re.findall(r"\d+", reply))
    return "right" if has_numbers and 2 * len(wanted & given) >= len(wanted) else "wrong"


def _filled(schema: dict[str, Any], text: str) -> Any:
    """The plainest value that fits the schema."""
    kind = schema.get("type")
    if choices := schema.get("enum"):
        return choices[0]
    if kind == "object":
        return {name: _filled(inner, text) for name, inner in schema.get("properties", {}).items()}
    return {"string": text, "boolean": False, "array": [], "integer": 0, "number": 0}.get(str(kind))
