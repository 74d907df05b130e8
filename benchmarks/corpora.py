"""Public corpora of people talking to bots. All three have the MIT licence, and none is part of this project.

- Dialogue Breakdown Detection Challenge 3 (2017): github.com/dbd-challenge/dbdc3
- Dialogue System Live Competition 3 (2020): github.com/dialog-system-live-competition/dslc3
- SimulatorArena (Microsoft, 2025): github.com/microsoft/SimulatorArena
"""

import json
import random
import zipfile
from collections.abc import Iterator
from pathlib import Path

# (role, text), where the role is "user" or "assistant".
Dialogue = list[tuple[str, str]]


def read_corpora(folder: Path) -> dict[str, list[Dialogue]]:
    """`folder` holds a clone of each repository."""
    dbdc, dslc = folder / "dbdc3/docs/data/DBDC3.zip", folder / "dslc3/livecompetition3.zip"
    arena = folder / "SimulatorArena/data"
    return {
        # The archive holds each dialogue a second time, under dbdc3_revised.
        "DBDC3, English": list(zipped(dbdc, "/dbdc3/en/")),
        "DBDC3, English, TickTock bot": list(zipped(dbdc, "/dbdc3/en/", "/TKTK_")),
        "SimulatorArena, maths": _arena(arena / "math_tutoring_annotations_redacted_for_benchmarking.json"),
        "SimulatorArena, writing": _arena(arena / "document_creation_annotations_for_benchmarking.json"),
        "DBDC3, Japanese": list(zipped(dbdc, "/dbdc3/ja/")),
        "DSLC3, Japanese": list(zipped(dslc)),
    }


def halves(dialogues: list[Dialogue], seed: int = 0) -> tuple[list[Dialogue], list[Dialogue]]:
    shuffled = random.Random(seed).sample(dialogues, len(dialogues))
    return shuffled[::2], shuffled[1::2]


def first_turns(dialogue: Dialogue, turns: int) -> Dialogue:
    places = [place for place, (role, _) in enumerate(dialogue) if role == "user"]
    return dialogue[: places[turns]] if len(places) > turns else dialogue


def said_by(role: str, dialogue: Dialogue) -> list[str]:
    return [text for speaker, text in dialogue if speaker == role and text.strip()]


def write_jsonl(dialogues: list[Dialogue], path: Path) -> None:
    records = ({"messages": [{"role": role, "content": text} for role, text in one]} for one in dialogues)
    path.write_text("".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records), "utf-8")


def zipped(path: Path, *parts: str) -> Iterator[Dialogue]:
    with zipfile.ZipFile(path) as archive:
        for name in sorted(archive.namelist()):
            if name.endswith(".json") and all(part in name for part in parts):
                turns = json.loads(archive.read(name))["turns"]
                yield [
                    ("user" if t["speaker"] == "U" else "assistant", t["utterance"].strip()) for t in turns
                ]


def _arena(path: Path) -> list[Dialogue]:
    return [
        [
            message
            for query, answer in zip(one["user_queries"], one["ai_responses"], strict=False)
            # The others are images.
            if isinstance(query, str) and isinstance(answer, str)
            for message in (("user", query.strip()), ("assistant", answer.strip()))
        ]
        for one in json.loads(path.read_bytes())
    ]
