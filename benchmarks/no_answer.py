"""Precision and recall of three ways to tell a reply that gives no answer, on public data.

`python -m benchmarks.no_answer FOLDER`. None of the data is part of this project. FOLDER holds:

- mtrag/: reference.jsonl and reference_subset_with_human_evaluations.json of MTRAG (IBM, Apache-2.0;
  github.com/IBM/mt-rag-benchmark). Only the replies that people wrote are read. One to a question that
  they marked unanswerable counts as no answer, and every other as an answer, a partial one too.
- rag-ja/results/r1 and r2: judged.csv of github.com/saka-cons/rag-eval-ja-pipeline (MIT), from two Dify bots.
- jhars/: the data of JHARS (Tohoku University, Apache-2.0; github.com/cl-tohoku/JHARS). All count as answers.

A hash of the conversation or question holds out half of each. The rule was written on the other half.
"""

import argparse
import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks.tables import table
from simulator.analysis.no_answer import is_no_answer

# Model-labelled, by `idx`: of the replies that the data set judges wrong, those that say they have no answer.
_NO_ANSWER_JA = {
    "r1": "2 28 39 50 51 52 76 94 111 147 149 150 151 152 154 208 213 220 258 265 268 296",
    "r2": "0 5 28 38 76 111 123 166",
}
_REPLY = pl.col("reply")
_WAYS = {
    "A list of phrases": _REPLY.str.contains(
        "(?i)sorry|apolog|don't know|do not know|unable to|"
        "申し訳|すみません|[分わ]かりません|お答えできません"
    ),
    "Short, with a negation": (_REPLY.str.len_bytes() < 400) & _REPLY.str.contains("n['’]t|not | no |ません"),
    "Clauses (doppelsim)": is_no_answer(_REPLY),
}


def replies_in(folder: Path) -> Iterator[tuple[str, str, str, bool]]:
    """The language, what it is split by, the reply, and whether it is no answer."""
    for task in _lines(folder / "mtrag/reference.jsonl"):
        is_none = task["answerability"] == ["UNANSWERABLE"]
        yield "English", task["conversation_id"], task["targets"][0]["text"], is_none
    for task in json.loads((folder / "mtrag/reference_subset_with_human_evaluations.json").read_bytes())[
        "tasks"
    ]:
        is_none = task["Answerability"] == ["UNANSWERABLE"]
        yield "English", task["task_id"].partition("<")[0], task["targets"][0]["text"], is_none
    for run, marked in _NO_ANSWER_JA.items():
        for row in pl.read_csv(folder / f"rag-ja/results/{run}/judged.csv").iter_rows(named=True):
            yield "Japanese", row["question"], row["answer"], str(row["idx"]) in marked.split()
    for row in _lines(folder / "jhars/data/sentence_annotation/annotated_data_strict.jsonl"):
        for model in (value for value in row.values() if isinstance(value, dict)):
            yield "Japanese", row["question"], model["response"], False


def _lines(file: Path) -> list[Any]:
    return [json.loads(line) for line in file.read_bytes().splitlines()]


def _share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / max(whole, 1):.0%})"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    replies = pl.DataFrame(
        [
            (language, "held out" if zlib.crc32(key.encode()) % 2 else "tuned on", reply, is_none)
            for language, key, reply, is_none in replies_in(parser.parse_args().folder)
        ],
        ["language", "half", "reply", "is_none"],
        orient="row",
    )
    rows = []
    for (half, language), own in replies.sort("half", "language").group_by(
        "half", "language", maintain_order=True
    ):
        for name, way in _WAYS.items():
            flagged = own.filter(way)
            right = len(flagged.filter("is_none"))
            shares = _share(right, len(flagged)), _share(right, len(own.filter("is_none")))
            rows.append((half, language, f"{len(own):,}", name, *shares))
    table("Replies with no answer", ("Half", "Language", "Replies", "Way", "Precision", "Recall"), rows)


if __name__ == "__main__":
    main()
