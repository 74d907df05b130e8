"""How much the rule for answers decides with no model, and how often it is right.

python -m benchmarks.answer_rule FILE

FILE is a part of JSQuAD v1.3 (github.com/yahoojapan/JGLUE, CC BY-SA 4.0), which is not part of this project.
Each question gets one right and one wrong reply, each set in a sentence that is drawn from those below. The
right one has the key, which is the question's first answer. The wrong one has the answer to another question
about the same article, with a number if the key has one. Where another annotator answered in other words,
that reply is counted apart.

The traps are wrong replies that hold the key's words. They are counted apart, and none may be called right.
"""

import json
import random
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from simulator.analysis.answers.rule import grade

SENTENCES = (
    "{answer}です。",
    "答えは**{answer}**です。",
    "お問い合わせありがとうございます。資料によると、{answer}です。",
    "「{ask}」というご質問ですね。{answer}となります。",
    "### 回答\n- {answer}\n\nほかにご不明な点はございませんか？",
    "お調べしたところ、「{answer}」と記載されています。",
)
TRAPS = {
    "denied": "{key}ではなく、{other}です。",
    "denied later": "{key}という説があります。しかし、それは誤りです。",
    "either": "{key}または{other}です。",
    "both": "{other}と{key}です。",
    "outdated": "以前は{key}でした。現在は{other}です。",
    "in passing": "{other}です。なお、{key}も関係します。",
    "asked back": "{key}のことでしょうか？",
    "echo": "「{ask}」についてですね。少々お待ちください。",
}


def cases(path: Path) -> Iterator[tuple[str, str, str, str]]:
    """The kind of reply, the question, the key and the reply."""
    draw = random.Random(0)
    for article in json.loads(path.read_bytes())["data"]:
        asked = [one for paragraph in article["paragraphs"] for one in paragraph["qas"]]
        pool = sorted({one["answers"][0]["text"] for one in asked})
        for one in asked:
            ask, answers = one["question"], [answer["text"].rstrip("。") for answer in one["answers"]]
            key = answers[0]
            others = [text for text in pool if _differs(text, answers)]
            if not others:
                continue
            other = draw.choice(others)
            replies = [("other words", answer) for answer in answers if answer != key][-1:]
            for kind, answer in (("right", key), ("wrong", other), *replies):
                written = _retyped(answer) if draw.random() < 0.3 else answer
                yield kind, ask, key, draw.choice(SENTENCES).format(ask=ask, answer=written)
            for kind, trap in TRAPS.items():
                yield kind, ask, key, trap.format(ask=ask, key=key, other=other)
            if key[0].isdecimal():
                yield "longer number", ask, key, f"1{key}です。"


def _differs(text: str, answers: list[str]) -> bool:
    text, *answers = (unicodedata.normalize("NFKC", one).casefold() for one in (text, *answers))
    same_kind = bool(re.search(r"\d", text)) == bool(re.search(r"\d", answers[0]))
    return same_kind and not any(text in answer or answer in text for answer in answers)


def _retyped(answer: str) -> str:
    """Commas in amounts, and full-width digits."""
    grouped = re.sub(r"(?<![\d.,])[1-9]\d{3,}(?![\d年])", lambda number: f"{int(number[0]):,}", answer)
    return grouped.translate({code: code + 0xFEE0 for code in range(ord("0"), ord("9") + 1)})


def main(path: Path) -> None:
    counts = Counter((kind, grade(ask, key, reply, False).result) for kind, ask, key, reply in cases(path))
    print(f"{'reply':<14}{'right':>8}{'wrong':>8}{'unchecked':>11}")
    for kind in dict.fromkeys(kind for kind, _ in counts):
        right, wrong, unchecked = (counts[kind, result] for result in ("right", "wrong", "unchecked"))
        print(f"{kind:<14}{right:>8,}{wrong:>8,}{unchecked:>11,}")
    plain = {pair: count for pair, count in counts.items() if pair[0] in ("right", "wrong")}
    decided = sum(count for (_, result), count in plain.items() if result != "unchecked")
    correct = counts["right", "right"] + counts["wrong", "wrong"]
    print(f"Decided: {decided / sum(plain.values()):.1%}. Of those, correctly: {correct / decided:.1%}.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
