"""How often real, healthy replies raise a finding.

`python -m benchmarks.healthy_replies FOLDER`. FOLDER is that of `benchmarks.no_answer`, which credits the
data. Each set is cut into runs of 20 questions or dialogues, and also read as one run. The runs hold no
passages, so nothing excuses a reply. Where several bots answered a question, they count as one bot.
"""

import argparse
import json
from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from benchmarks.tables import aim, table
from simulator.analysis.findings.find import findings_of
from simulator.analysis.findings.model import Finding
from tests.support.findings import talk
from tests.support.runs import stored_run

Dialogue = list[tuple[str, str]]
_PER_RUN = 20


def _sets(folder: Path) -> dict[str, list[list[Dialogue]]]:
    """For each question: its askings."""
    right = defaultdict(list)
    for name in ("r1", "r2"):
        judged = pl.read_csv(folder / f"rag-ja/results/{name}/judged.csv").filter(ox="O")
        for question, answer in judged.select("question", "answer").iter_rows():
            right[question].append([(question, answer)])
    dialogues: dict[str, Dialogue] = defaultdict(list)
    tasks = map(json.loads, (folder / "mtrag/reference.jsonl").read_bytes().splitlines())
    for task in sorted(tasks, key=lambda task: int(task["turn"])):
        if task["answerability"] != ["UNANSWERABLE"]:
            dialogues[task["conversation_id"]].append((task["input"][-1]["text"], task["targets"][0]["text"]))
    lines = (folder / "jhars/data/sentence_annotation/annotated_data_strict.jsonl").read_bytes().splitlines()
    jhars = [
        [[(row["question"], model["response"])] for model in row.values() if isinstance(model, dict)]
        for row in map(json.loads, lines)
    ]
    return {
        "rag-ja, right answers": list(right.values()),
        "MTRAG, answerable turns": [[dialogue] for dialogue in dialogues.values()],
        "JHARS": jhars,
    }


def _findings(questions: list[list[Dialogue]]) -> list[Finding]:
    dialogues = (dialogue for askings in questions for dialogue in askings)
    rows = [talk(number, *said, termination="script_end") for number, said in enumerate(dialogues)]
    with TemporaryDirectory() as folder:
        return findings_of(stored_run(Path(folder), rows, {"stop": {}}))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    lines, alarms = [], []
    for name, questions in _sets(parser.parse_args().folder).items():
        runs = [bool(_findings(questions[n : n + _PER_RUN])) for n in range(0, len(questions), _PER_RUN)]
        whole = _findings(questions)
        for finding in whole:
            print(finding.title, *(example.quote for example in finding.examples), sep="\n  ")
        alarms += runs
        replies = sum(len(dialogue) for askings in questions for dialogue in askings)
        kinds = ", ".join(f"{n} {kind}" for kind, n in Counter(found.kind for found in whole).items())
        lines.append([name, f"{replies:,}", f"{sum(runs)} of {len(runs)}", kinds or "none"])
    table("Real replies", ("Set", "Replies", "Runs with a finding", "Findings as one run"), lines)
    aim("Healthy runs with a finding", 100 * sum(alarms) / len(alarms), 5, "%")


if __name__ == "__main__":
    main()
