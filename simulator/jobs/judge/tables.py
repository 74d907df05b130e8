"""The checks, and the tables that are made from their answers in the ledger."""

from collections.abc import Callable, Iterable

import polars as pl

from simulator.jobs.judge.criteria import criteria_check
from simulator.jobs.judge.grading import grading_check
from simulator.jobs.judge.review import review_check
from simulator.jobs.judge.runner import NOT_REACHED, Check
from simulator.scenario.model import Scenario
from simulator.store.files import atomic_path
from simulator.store.judgments import Ledger, catch_up_spending, checks_begun
from simulator.store.run import Run
from simulator.store.schema import KEY
from simulator.store.scores import ANSWER, JUDGE, REVIEW, TABLE_OF, write_scores

CHECKS: dict[str, Callable[[Run, Scenario], Check]] = {
    JUDGE: criteria_check,
    ANSWER: grading_check,
    REVIEW: review_check,
}


def write_score_tables(run: Run, scenario: Scenario, checks: Iterable[str] = CHECKS) -> None:
    """Only scores of today's transcripts stay. A question that was not reached has a score that says so."""
    catch_up_spending(run.paths, run.manifest)
    begun = checks_begun(run.paths)
    for table in dict.fromkeys(map(TABLE_OF.__getitem__, checks)):
        if names := [name for name in CHECKS if name in begun and TABLE_OF[name] == table]:
            with Ledger(run.paths) as ledger:
                scores = (
                    score
                    for name in names
                    for question in CHECKS[name](run, scenario).questions()
                    if (entry := ledger.get(question.key)) or question.is_due
                    for score in question.scores(entry or NOT_REACHED)
                )
                write_scores(run, table, scores)
        elif (file := run.paths.table_file(table)).exists():
            # Without the ledger, nothing says which transcript a score was on.
            retries = [number for number, segment in enumerate(run.manifest.segments) if segment.retried]
            replaced = (
                run.scan("conversations").filter(pl.col("segment").is_in(retries)).select(KEY).collect()
            )
            kept = pl.read_parquet(file, glob=False).join(replaced, on=KEY, how="anti", maintain_order="left")
            with atomic_path(file) as scratch:
                kept.write_parquet(scratch)
