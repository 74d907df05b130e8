"""How often a model that reads a real conversation beside a played one picks the real one. 50% is a guess.

Run it as `python -m benchmarks.blind CORPORA LANGUAGE --url URL --reader URL --model NAME --keep FOLDER`.
The people are those of DBDC3 (see corpora.py), who chatted with a bot that retrieves its replies. Ours chat
with a stand-in, which retrieves from that bot's other replies.
"""

import argparse
import asyncio
import json
from itertools import cycle, pairwise
from pathlib import Path
from random import Random
from typing import Any

from openai import AsyncOpenAI

import simulator
from benchmarks.corpora import Dialogue, first_turns, said_by, write_jsonl, zipped
from benchmarks.realism_runs import Bot, doppelsim, personas_from, served
from benchmarks.tables import table

PAIRS, TURNS = 16, 4
_SAME_PLACE, _CHANCE = 0.2, 0.1
BOT = {"en": "TKTK", "ja": "IRS"}
DESCRIPTION = {
    "en": "A crowd worker who is paid to make small talk with a chatbot for ten turns.",
    "ja": "実験の参加者。雑談ボットと10往復おしゃべりする。",
}
# The Japanese bots speak first. Ours is sent this to make it do so, and the reader does not see it.
CUE = "こんにちは"
READER = (
    "Two people each chatted with a weak small-talk bot. One user is a real person, and a language model "
    "played the other. The bot is a program in both, so judge the user. Answer A or B: which user is real? "
    "Then give your reason in one sentence."
)


def retrieving(dialogues: list[Dialogue], known: list[Dialogue]) -> Bot:
    """Replies as the real bot did to a similar message, and never with a turn of a pair.

    It has the real bot's ways to open, and gives each real reply once. Else its side would show which is ours.
    """
    pool = [
        (turn == 0, _pairs_of(a[1]), _pairs_of(b[1]), b[1])
        for one in dialogues
        for turn, (a, b) in enumerate(pair for pair in pairwise(one) if pair[0][0] == "user")
        if one in known or turn >= TURNS
    ]
    greetings = cycle(one[0][1] for one in known)
    speaks_first, chance = known[0][0][0] == "assistant", Random(0)

    def reply(asked: dict[str, Any]) -> str:
        said, earlier = _pairs_of(asked["message"]), {line["content"] for line in asked["history"]}
        if speaks_first and not earlier:
            return next(greetings)

        def fit(line: tuple[bool, set[tuple[str, str]], set[tuple[str, str]], str]) -> float:
            opens, before, own, _ = line
            alike = _overlap(said, before) + _overlap(said, own)
            return alike + _SAME_PLACE * (opens == (not earlier)) + _CHANCE * chance.random()

        pool.remove(best := max((line for line in pool if line[3] not in earlier), key=fit))
        return best[3]

    return reply


def _overlap(one: set[tuple[str, str]], other: set[tuple[str, str]]) -> float:
    return len(one & other) / max(len(one | other), 1)


def _pairs_of(text: str) -> set[tuple[str, str]]:
    return set(pairwise(text.casefold()))


def played(dialogues: list[Dialogue], known: list[Dialogue], options: argparse.Namespace) -> list[Dialogue]:
    """Every second persona is written from the logs of people who are in no pair."""
    cued = known[0][0][0] == "assistant"
    llm = {"url": options.url, "model": options.model, "api_key": "none", "output": "json"}
    run, file, logs, people = (
        options.keep / name for name in ("run", "scenario.json", "known.jsonl", "people.json")
    )
    if not run.exists():
        options.keep.mkdir(parents=True, exist_ok=True)
        with served(retrieving(dialogues, known)) as target:
            scenario = {
                "language": options.language,
                "target": target,
                "llm": llm | {"timeout": "3h", "concurrency": PAIRS},
                "stop": {"max_turns": TURNS + cued},
                "load": {"concurrency": PAIRS, "think_time": 0},
            }
            if not people.exists():
                write_jsonl(known, logs)
                file.write_text(json.dumps(scenario))
                personas_from(logs, options.release, PAIRS // 2, file, people)
            described = {"description": DESCRIPTION[options.language]}
            personas = [
                one | ({"opening": CUE} if cued else {})
                for written in json.loads(people.read_text("utf-8"))
                for one in (described, written)
            ]
            file.write_text(json.dumps(scenario | {"personas": personas}))
            doppelsim(options.release, "run", file, "--out", run)
    held = simulator.load(run)
    if len(held.conversations) - held.conversations["fault"].count() < PAIRS:
        raise SystemExit(f"{run}: some conversations failed. Delete it, and try again.")
    ours: list[Dialogue] = [[] for _ in range(PAIRS)]
    for turn in held.turns.sort("conversation", "turn").iter_rows(named=True):
        ours[turn["conversation"]] += [("user", turn["user_message"]), ("assistant", turn["bot_message"])]
    return [one[cued:] for one in ours]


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
    parser.add_argument("language", choices=BOT)
    parser.add_argument("--url", required=True, help="an OpenAI-compatible server that needs no key")
    parser.add_argument("--reader", required=True, help="another, or the same")
    parser.add_argument("--model", required=True)
    parser.add_argument(
        "--keep", required=True, type=Path, help="a folder for the run; one in it is read again"
    )
    parser.add_argument("--release", type=Path, help="the source tree to run, if it is not this one")
    parser.add_argument("--bot", help="another bot of the corpus, such as IRIS, DCM or DIT")
    parser.add_argument("--part", type=int, default=1, help="which real chats; never tune on the default")
    options = parser.parse_args()
    folders = f"/dbdc3/{options.language}/", f"/{options.bot or BOT[options.language]}"
    dialogues = list(zipped(options.corpora / "dbdc3/docs/data/DBDC3.zip", *folders))
    Random(0).shuffle(dialogues)
    # Two thirds make the parts. The rest are the logs.
    parts = 2 * len(dialogues) // 3 // PAIRS
    if not 0 <= options.part < parts:
        parser.error(f"--part should be from 0 to {parts - 1}")
    ours = played(dialogues, dialogues[parts * PAIRS :], options)
    right = asyncio.run(read(dialogues[options.part * PAIRS :][:PAIRS], ours, options))
    groups = {"Description only": right[::2], "From logs": right[1::2], "All": right}
    rows = [[name, f"{sum(picks)} of {len(picks)}"] for name, picks in groups.items()]
    table("Blind reading", ("Personas", "The real one was picked"), rows)


if __name__ == "__main__":
    main()
