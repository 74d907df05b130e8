"""How often `compare --fail-on-regression` is wrong about the answers of two noisy bots.

python -m benchmarks.question_calibration [--trials N]
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.calibration import TARGETS, Case, simulate, stored_run
from simulator.analysis.compare.result import compare_runs
from simulator.analysis.model import Comparison
from simulator.store.schema import SCHEMAS

_STEADY = 0.6  # of the questions. Each other one has its own chance, from 0 to 1, of a right answer.
_DECLINED = 0.25  # of the failures
_REPLIES = {"right": "It is 5 days.", "wrong": "It is 7 days.", "no_answer": "Sorry, I do not know."}


class Sheet(NamedTuple):
    questions: int
    times: int
    broken: int = 0  # steady questions that the second version always fails
    steady: float = _STEADY


SHEETS = (
    *(Sheet(30, 1), Sheet(30, 5), Sheet(300, 1), Sheet(100, 3)),
    *(Sheet(300, 1, 30), Sheet(100, 3, 10), Sheet(30, 5, 1), Sheet(30, 5, 1, steady=1)),
)


def trial(sheet: Sheet, seed: int, path: Path) -> Comparison:
    rng, count = np.random.default_rng(seed), sheet.questions * sheet.times
    numbers = np.arange(sheet.questions)
    chances = np.where(numbers < sheet.steady * sheet.questions, 1.0, rng.random(sheet.questions))
    asked = pl.DataFrame({"conversation": np.arange(count), "question": np.tile(numbers, sheet.times)})
    versions, answers = dict(zip(TARGETS, simulate(Case("", count), seed), strict=True)), []
    for target, tables in versions.items():
        tables["turns"] = tables["turns"].filter(turn=1)
        tables["conversations"] = tables["conversations"].with_columns(turns=1)
        right = rng.random(count) < np.tile(chances, sheet.times)
        result = np.where(right, "right", np.where(rng.random(count) < _DECLINED, "no_answer", "wrong"))
        answers.append(
            asked.with_columns(target=pl.lit(target), turn=1, result=result, form=pl.lit("as_written"))
        )
        chances[: sheet.broken] = 0
    run, graded = stored_run(path, versions), pl.concat(answers)
    questions = pl.DataFrame({"question": numbers, "ask": numbers, "answer": "5 days"})
    turns = run.scan("turns").collect().join(graded, on=["conversation", "target", "turn"])
    turns = turns.with_columns(user_message="question", bot_message=pl.col("result").replace(_REPLIES))
    for name, rows in {"answers": graded, "questions": questions, "turns": turns}.items():
        columns = ((pl.col(key) if key in rows else pl.lit(None).alias(key)) for key in SCHEMAS[name])
        rows.select(columns).cast(SCHEMAS[name]).write_parquet(run.paths.table_file(name))
    return compare_runs(run)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    trials = parser.parse_args().trials
    print("questions  times  steady  broken  gate fails  for answers  in doubt")
    for sheet in SHEETS:
        failed = for_answers = in_doubt = 0
        for seed in range(trials):
            with TemporaryDirectory() as folder:
                result = trial(sheet, seed, Path(folder))
            failed += result.regressed
            in_doubt += bool(result.doubt) and not result.regressed
            is_worse = any(row.by_question and row.verdict == "worse" for row in result.comparisons)
            for_answers += is_worse or bool(result.questions[0].regressions)
        print(
            f"{sheet.questions:9}{sheet.times:7}{sheet.steady:8.0%}{sheet.broken:8}"
            f"{failed / trials:12.1%}{for_answers / trials:13.1%}{in_doubt / trials:10.1%}",
            flush=True,
        )


if __name__ == "__main__":
    main()
