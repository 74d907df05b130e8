"""How well a model's grades and reviews agree with the labels of public data.

`python -m benchmarks.agreement FOLDER --url URL --model NAME`. It pays for one call for each case. None of
the data is part of this project. FOLDER holds:

- rag-ja/results/r1 and r2: judged.csv of github.com/saka-cons/rag-eval-ja-pipeline (MIT). Its labels are a
  model's.
- mtrag/reference_subset_with_human_evaluations.json of MTRAG (IBM, Apache-2.0;
  github.com/IBM/mt-rag-benchmark). A model's reply to an answerable question is wrong if people's median for
  completeness is under 3 of 4, and right if completeness and faithfulness are both 3 or more.
- dbdc3/docs/data/DBDC3.zip of github.com/dbd-challenge/dbdc3 (MIT). A reply's label is the commonest of 30
  people's: sound, possibly broken or broken. `--dialogues dev` is for tuning.

The prompts were tuned on the cases of the first score. Those are left out, unless `--first` is given.
"""

import argparse
import asyncio
import json
import random
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from statistics import median
from typing import NamedTuple

import polars as pl

from benchmarks.tables import table
from simulator.analysis.answers import rule
from simulator.analysis.no_answer import is_no_answer
from simulator.core.money.budget import Budget
from simulator.errors import ModelError
from simulator.jobs.judge.grading import grade
from simulator.jobs.judge.review import notes_in, review
from simulator.llm.client import ChatModel
from simulator.llm.structured import StructuredModel
from simulator.scenario.model import BudgetSettings, LlmSettings
from simulator.scenario.secrets import Secrets
from simulator.store.dialogues import Dialogue

_BOTS = ("CIC", "IRIS", "TKTK", "YI")
# How many cases the first score took: of each label in grading, and of each bot in the review.
_FIRST = {"Japanese": 32, "English": 24, "dialogues": 8}


class Case(NamedTuple):
    ask: str
    key: str
    reply: str
    is_right: bool


def japanese(folder: Path) -> Iterator[Case]:
    for run in ("r1", "r2"):
        rows = pl.read_csv(folder / f"rag-ja/results/{run}/judged.csv")
        yield from map(
            Case._make, rows.select("question", "target_answer", "answer", pl.col("ox") == "O").rows()
        )


def english(folder: Path) -> Iterator[Case]:
    data = json.loads((folder / "mtrag/reference_subset_with_human_evaluations.json").read_bytes())
    tasks = {task["task_id"]: task for task in data["tasks"]}
    for rated in data["evaluations"]:
        task = tasks[rated["task_id"]]
        complete, faithful = (
            median(int(vote["value"]) for vote in rated["annotations"][name].values())
            for name in ("completeness", "faithfulness")
        )
        is_answerable = task["Answerability"][0] in ("ANSWERABLE", "PARTIAL")
        # A complete reply that adds to its passages cannot be told by the expected answer.
        if is_answerable and rated["model_id"] != "reference" and (complete < 3 or faithful >= 3):
            ask, key = task["input"][-1]["text"], task["targets"][0]["text"]
            yield Case(ask, key, rated["model_response"], complete >= 3)


def labelled_dialogues(
    folder: Path, part: str, count: int, skip: int = 0
) -> Iterator[tuple[Dialogue, dict[int, str]]]:
    """Equally many of each bot, with the label of each reply by its turn."""
    with zipfile.ZipFile(folder / "dbdc3/docs/data/DBDC3.zip") as archive:
        for bot in _BOTS:
            names = sorted(n for n in archive.namelist() if f"/en/{part}/{bot}" in n and n.endswith(".json"))
            random.Random(0).shuffle(names)
            for name in names[skip:][: count // len(_BOTS)]:
                turns = json.loads(archive.read(name))["turns"]
                greeting = turns.pop(0)["utterance"] if turns[0]["speaker"] == "S" else None
                pairs = list(enumerate(zip(turns[::2], turns[1::2], strict=False), 1))
                exchanges = [(n, user["utterance"], reply["utterance"]) for n, (user, reply) in pairs]
                votes = {n: Counter(a["breakdown"] for a in reply["annotations"]) for n, (_, reply) in pairs}
                labels = {n: max("OTX", key=each.__getitem__) for n, each in votes.items() if each}
                yield Dialogue(0, bot, "", "", greeting, "", name, datetime.min, exchanges), labels


async def _graded(model: StructuredModel, case: Case, language: str) -> bool | None:
    """As a run does: the rule first. None if the model gave no clear answer."""
    declines = pl.select(is_no_answer(pl.lit(case.reply))).item()
    ruled = rule.grade(case.ask, case.key, case.reply, declines)
    if ruled.result != "unchecked" and ruled != rule.OTHER_NAME:
        return ruled.result == "right"
    try:
        return (await grade(model, case.ask, case.key, case.reply, language))[0]
    except ModelError:
        return None


async def grading_row(
    model: StructuredModel, language: str, cases: list[Case], count: int, skip: int
) -> Sequence[str]:
    """Wrong replies are rare, so they make up to half of the sample; the agreement is weighted back."""
    random.Random(0).shuffle(cases)
    halves = [[case for case in cases if case.is_right == label] for label in (True, False)]
    samples = [half[skip:][: count // 2] for half in halves]
    results = await asyncio.gather(
        *(asyncio.gather(*(_graded(model, case, language) for case in sample)) for sample in samples)
    )
    agreed = [found.count(label) for found, label in zip(results, (True, False), strict=True)]
    weighted = sum(n / len(found) * len(half) for n, found, half in zip(agreed, results, halves, strict=True))
    return (
        language,
        *map(_share, agreed, map(len, results)),
        f"{weighted / len(cases):.1%} of {len(cases)}, {len(halves[1])} wrong",
        str(sum(found.count(None) for found in results)),
    )


async def review_rows(
    model: StructuredModel, talks: list[tuple[Dialogue, dict[int, str]]]
) -> list[Sequence[str]]:
    async def marked(dialogue: Dialogue) -> dict[int, str] | None:
        try:
            passed, notes = await review(model, dialogue, {}, {}, "English")
        except ModelError:
            return None
        return {note.turn: note.severity for note in notes_in(notes)} if passed or notes else None

    marks = await asyncio.gather(*(marked(dialogue) for dialogue, _ in talks))
    pairs = [
        (label, (found or {}).get(turn))
        for (_, labels), found in zip(talks, marks, strict=True)
        for turn, label in labels.items()
    ]
    rows: list[Sequence[str]] = []
    for name, broken, flags in (
        ("Broken, by a major mark", "X", ["major"]),
        ("Broken, by any mark", "X", ["major", "minor"]),
        ("Broken or possibly so, by any mark", "XT", ["major", "minor"]),
    ):
        flagged = [label in broken for label, mark in pairs if mark in flags]
        present = sum(label in broken for label, _ in pairs)
        shares = (
            _share(sum(flagged), present),
            _share(sum(flagged), len(flagged)),
            _share(present, len(pairs)),
        )
        rows.append((name, *shares, str(marks.count(None))))
    return rows


def _share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / max(whole, 1):.0%})"


async def measure(given: argparse.Namespace) -> None:
    secrets = Secrets(None)
    settings = LlmSettings(model=given.model, url=given.url, timeout=given.timeout, concurrency=given.at_once)
    async with ChatModel(secrets.resolve_llm(settings), Budget(BudgetSettings()), secrets.redactor) as client:
        model = StructuredModel(client)
        sets = (("Japanese", japanese, given.japanese), ("English", english, given.english))
        skip = dict.fromkeys(_FIRST, 0) if given.first else _FIRST
        rows = (grading_row(model, name, [*read(given.folder)], n, skip[name]) for name, read, n in sets if n)
        talks = [*labelled_dialogues(given.folder, given.dialogues, given.reviews, skip["dialogues"])]
        grades, reviews = await asyncio.gather(asyncio.gather(*rows), review_rows(model, talks))
    if grades:
        table("Grading", ("Language", "Right, so called", "Wrong, so called", "Agreement", "Unclear"), grades)
    if given.reviews:
        table("Review", ("Replies", "Recall", "Precision", "Precision if all are marked", "Unclear"), reviews)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--url", required=True)
    parser.add_argument("--model", required=True)
    parser.add_argument("--dialogues", choices=("dev", "eval"), default="eval")
    parser.add_argument("--first", action="store_true", help="take the cases of the first score")
    for name, default in (
        ("japanese", 64),
        ("english", 48),
        ("reviews", 32),
        ("at-once", 8),
        ("timeout", 120),
    ):
        parser.add_argument(f"--{name}", type=int, default=default)
    asyncio.run(measure(parser.parse_args()))


if __name__ == "__main__":
    main()
