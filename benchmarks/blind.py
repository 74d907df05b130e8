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
_SAME_MESSAGE, _FEW = 0.5, 40
BOT = {"en": "TKTK", "ja": "IRS"}
DESCRIPTION = {
    "en": "A crowd worker who is paid to make small talk with a chatbot for ten turns.",
    "ja": "実験の参加者。雑談ボットと10往復おしゃべりする。",
}
# The Japanese bots speak first. Ours is sent this to make it do so, and the reader does not see it.
CUE = "/start"
_ANSWER = "Answer A or B: which is real? Then give your reason in one sentence."
_USERS = (
    "Two people each chatted with a weak small-talk bot. One user is a real person, and a language model "
    "played the other."
)
READER = {
    "both": f"{_USERS} The bot is a program in both, so judge the user. {_ANSWER}",
    "user": f"{_USERS} You see only the users' messages. {_ANSWER}",
    "bot": f"These are a bot's lines in two chats. One is the real bot, and the other a stand-in. {_ANSWER}",
}


def retrieving(dialogues: list[Dialogue], known: list[Dialogue]) -> Bot:
    """Replies as the real bot did to a similar message, and never with a turn of a pair.

    The best reply of all would be a stock line, and more apt than the real bot's. So it takes the best of a
    few, unless it knows nearly the same message. Each real reply is given once.
    """
    pool = [
        (turn == 0, _pairs_of(a[1]), b[1])
        for one in dialogues
        for turn, (a, b) in enumerate(pair for pair in pairwise(one) if pair[0][0] == "user")
        if one in known or turn >= TURNS
    ]
    greetings = cycle(one[0][1] for one in known)
    speaks_first, chance = known[0][0][0] == "assistant", Random(0)

    def reply(asked: dict[str, Any]) -> str:
        # The history ends with this message.
        turn, said = len(asked["history"]) // 2 - speaks_first, _pairs_of(asked["message"])
        if turn < 0:
            return next(greetings)
        lines = [line for line in pool if line[0] == (turn == 0)]
        same = [line for line in lines if _overlap(said, line[1]) >= _SAME_MESSAGE]
        few = [chance.choice(same)] if same else chance.choices(lines, k=_FEW)
        pool.remove(best := max(few, key=lambda line: _overlap(said, line[1])))
        return best[2]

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


async def read(real: list[Dialogue], ours: list[Dialogue], options: argparse.Namespace) -> list[bool]:
    """For each pair, whether the reader picked the real one."""
    question, every = READER[options.sides], {"user": "User", "assistant": "Bot"}
    labels = {role: label for role, label in every.items() if options.sides in ("both", label.lower())}

    async def picks_the_real(real: Dialogue, ours: Dialogue, is_first: bool) -> bool:
        turns = min(len(said_by("user", one)) for one in (real, ours))
        a, b = (
            "\n".join(f"{labels[role]}: {text}" for role, text in first_turns(one, turns) if role in labels)
            for one in ((real, ours) if is_first else (ours, real))
        )
        answer = await client.chat.completions.create(
            model=options.model, messages=[{"role": "user", "content": f"{question}\n\nA\n{a}\n\nB\n{b}"}]
        )
        text = (answer.choices[0].message.content or "").strip(" *\n")
        assert text[0] in "AB", text
        return (text[0] == "A") == is_first

    first = Random(str(real)).sample([True, False] * (PAIRS // 2), PAIRS)
    async with AsyncOpenAI(base_url=options.reader, api_key="none", timeout=3 * 3600) as client:
        return await asyncio.gather(*map(picks_the_real, real, ours, first))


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
    parser.add_argument("--sides", choices=READER, default="both", help="`bot` tests the stand-in")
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
