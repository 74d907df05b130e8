"""How often a model that reads a real conversation beside a played one picks the real one. 50% is a guess.

Run it as `python -m benchmarks.blind CORPORA LANGUAGE --url URL --reader URL --model NAME --keep FOLDER`.
The people are those of DBDC3 (see corpora.py), who chatted with a bot that retrieves its replies. Ours chat
with a stand-in, which retrieves from that bot's other replies.
"""

import argparse
import asyncio
import json
from itertools import pairwise
from pathlib import Path
from random import Random
from typing import Any

from openai import AsyncOpenAI

import simulator
from benchmarks.corpora import Dialogue, first_turns, said_by, zipped
from benchmarks.realism_runs import Bot, doppelsim, served
from benchmarks.tables import table

PAIRS, TURNS, EXAMPLES = 16, 4, 4
_SAME_PLACE = 0.2
CORPUS = {"en": ("/dbdc3/en/", "/TKTK_"), "ja": ("/dbdc3/ja/", "/IRS/")}
DESCRIPTION = {
    "en": "A crowd worker who is paid to make small talk with a chatbot for ten turns.",
    "ja": "実験の参加者。雑談ボットと10往復おしゃべりする。ボットは最初に「{greeting}」と言った。",
}
READER = (
    "Two people each chatted with a weak small-talk bot. One user is a real person, and a language model "
    "played the other. The bot is a program in both, so judge the user. Answer A or B: which user is real? "
    "Then give your reason in one sentence."
)


def retrieving(dialogues: list[Dialogue], known: list[Dialogue]) -> Bot:
    """Replies as the real bot did to the most similar message, and never with a turn of a pair.

    Like the real bot, it has its own way to open, and says the same to many people. Else the bot's side would
    show which chat is ours.
    """
    pool = [
        (turn == 0, _pairs_of(a[1]), _pairs_of(b[1]), b[1])
        for one in dialogues
        for turn, (a, b) in enumerate(pair for pair in pairwise(one) if pair[0][0] == "user")
        if one in known or turn >= TURNS
    ]

    def reply(asked: dict[str, Any]) -> str:
        said, earlier = _pairs_of(asked["message"]), {line["content"] for line in asked["history"]}
        return max(
            (_overlap(said, before) + _overlap(said, own) + _SAME_PLACE * (opens == (not earlier)), text)
            for opens, before, own, text in pool
            if text not in earlier
        )[1]

    return reply


def _overlap(one: set[tuple[str, str]], other: set[tuple[str, str]]) -> float:
    return len(one & other) / max(len(one | other), 1)


def _pairs_of(text: str) -> set[tuple[str, str]]:
    return set(pairwise(text.casefold()))


def played(dialogues: list[Dialogue], known: list[Dialogue], options: argparse.Namespace) -> list[Dialogue]:
    """Every second persona has `examples`: messages of one real person, who is in no pair."""
    greetings = [one[:1] if one[0][0] == "assistant" else [] for one in known]
    personas = [
        {"description": DESCRIPTION[options.language].format(greeting=one[0][1])}
        | ({"examples": said_by("user", one)[1 : EXAMPLES + 1]} if number % 2 else {})
        for number, one in enumerate(known[:PAIRS])
    ]
    llm = {"url": options.url, "model": options.model, "api_key": "none", "output": "json"}
    if not (run := options.keep / "run").exists():
        options.keep.mkdir(parents=True, exist_ok=True)
        with served(retrieving(dialogues, known)) as target:
            scenario = {
                "language": options.language,
                "target": target,
                "llm": llm | {"timeout": "3h", "concurrency": PAIRS},
                "personas": personas,
                "population": {"age": {"range": [20, 59]}},
                "stop": {"max_turns": TURNS},
                "load": {"concurrency": PAIRS, "think_time": 0},
            }
            (file := options.keep / "scenario.json").write_text(json.dumps(scenario))
            doppelsim(options.release, "run", file, "--out", run)
    ours = [list(greeting) for greeting in greetings[:PAIRS]]
    held = simulator.load(run)
    if len(held.conversations) - held.conversations["fault"].count() < PAIRS:
        raise SystemExit(f"{run}: some conversations failed. Delete it, and try again.")
    for turn in held.turns.sort("conversation", "turn").iter_rows(named=True):
        ours[turn["conversation"]] += [("user", turn["user_message"]), ("assistant", turn["bot_message"])]
    return ours


async def picks_the_real(
    client: AsyncOpenAI, model: str, real: Dialogue, ours: Dialogue, first: bool
) -> bool:
    turns = min(len(said_by("user", one)) for one in (real, ours))
    shown = [
        "\n".join(f"{'User' if role == 'user' else 'Bot'}: {text}" for role, text in first_turns(one, turns))
        for one in ((real, ours) if first else (ours, real))
    ]
    request = f"{READER}\n\nA\n{shown[0]}\n\nB\n{shown[1]}"
    answer = await client.chat.completions.create(
        model=model, messages=[{"role": "user", "content": request}]
    )
    text = (answer.choices[0].message.content or "").strip(" *\n")
    assert text[0] in "AB", text
    return (text[0] == "A") == first


async def read(real: list[Dialogue], ours: list[Dialogue], options: argparse.Namespace) -> list[bool]:
    first = Random(str(real)).sample([True, False] * (PAIRS // 2), PAIRS)
    async with AsyncOpenAI(base_url=options.reader, api_key="none", timeout=3 * 3600) as client:
        pairs = zip(real, ours, first, strict=True)
        return await asyncio.gather(*(picks_the_real(client, options.model, *pair) for pair in pairs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("language", choices=CORPUS)
    parser.add_argument("--url", required=True, help="an OpenAI-compatible server that needs no key")
    parser.add_argument("--reader", required=True, help="another, or the same")
    parser.add_argument("--model", required=True)
    parser.add_argument(
        "--keep", required=True, type=Path, help="a folder for the run; one in it is read again"
    )
    parser.add_argument("--release", type=Path, help="the source tree to run, if it is not this one")
    options = parser.parse_args()
    dialogues = list(zipped(options.corpora / "dbdc3/docs/data/DBDC3.zip", *CORPUS[options.language]))
    Random(0).shuffle(dialogues)
    ours = played(dialogues, dialogues[PAIRS:], options)
    right = asyncio.run(read(dialogues[:PAIRS], ours, options))
    groups = {"Description only": right[::2], "With examples": right[1::2], "All": right}
    rows = [[name, f"{sum(picks)} of {len(picks)}"] for name, picks in groups.items()]
    table("Blind reading", ("Personas", "The real one was picked"), rows)


if __name__ == "__main__":
    main()
