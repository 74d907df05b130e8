"""A stored run, opened for reading."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from simulator.errors import ExitCode, InputError
from simulator.scenario.model import Scenario
from simulator.scenario.validation import validate
from simulator.store.folder import Manifest, RunFolder
from simulator.store.schema import SCHEMAS


class Run:
    """Tables are read when first asked for; `scan` reads only what a query needs."""

    def __init__(self, files: RunFolder, manifest: Manifest) -> None:
        self.files = files
        self.manifest = manifest

    def __repr__(self) -> str:
        return f"<Run {self.folder} ({self.status})>"

    @property
    def folder(self) -> Path:
        return self.files.path

    @property
    def status(self) -> str:
        return self.manifest.status

    def scan(self, table: str) -> pl.LazyFrame:
        """`conversations`, `turns`, `nodes` or `judgments`, which is empty until the run is judged."""
        file = self.files.table_file(table)
        if table == "judgments" and not file.exists():
            return pl.LazyFrame(schema=SCHEMAS[table])
        try:
            rows = pl.scan_parquet(file, glob=False, hive_partitioning=False)
            rows.collect_schema()
        except (OSError, pl.exceptions.PolarsError):
            raise InputError(f"{file} is missing or damaged. Restore it from a copy.") from None
        return rows

    @cached_property
    def conversations(self) -> pl.DataFrame:
        return self.scan("conversations").collect()

    @cached_property
    def turns(self) -> pl.DataFrame:
        return self.scan("turns").collect()

    @cached_property
    def nodes(self) -> pl.DataFrame:
        return self.scan("nodes").collect()

    @cached_property
    def judgments(self) -> pl.DataFrame:
        return self.scan("judgments").collect()

    @cached_property
    def summary(self) -> dict[str, Any]:
        summary: dict[str, Any] = json.loads(self.files.summary_file.read_bytes())
        return summary

    @cached_property
    def scenario(self) -> Scenario:
        """As stored: `${VAR}` references are unresolved, and keys that were written out are absent."""
        return validate(Scenario, self.manifest.scenario, str(self.files.manifest_file))

    @property
    def exit_code(self) -> ExitCode:
        """What `doppelsim run` exits with for this result."""
        if self.status == "interrupted":
            return ExitCode.INTERRUPTED
        if self.status != "finished":
            return ExitCode.COULD_NOT_RUN
        return ExitCode.of_verdicts(threshold["passed"] for threshold in self.summary["thresholds"])
