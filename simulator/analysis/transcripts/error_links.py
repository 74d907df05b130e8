"""Joins the errors that a summary lists to the conversations that met them."""

from typing import NamedTuple

import polars as pl

from simulator.analysis.figures.errors import ERROR_KIND, failed_rows
from simulator.analysis.model import ErrorGroup, Summary
from simulator.store.run import Run

_EXAMPLES = 3


class ListedError(NamedTuple):
    id: str  # such as `timeout-1`; targets that have the same error share it
    target: str
    error: ErrorGroup
    conversations: int  # measured ones, as in `error.count`
    examples: list[int]


class ErrorLinks:
    def __init__(self, run: Run, summary: Summary) -> None:
        self.listed: list[ListedError] = []
        self._ids: dict[str, str] = {}
        key, number = _key(pl.col("cause"), pl.col("http_status")), pl.col("conversation")
        for target, figures in summary.targets.items():
            if not figures.errors:
                continue
            met = (
                failed_rows(run.scan("conversations"), run.scan("turns"), target)
                .group_by(key=key)
                .agg(number.n_unique(), examples=number.unique().sort().head(_EXAMPLES))
                .collect()
                .rows_by_key("key", unique=True)
            )
            rows = [(error.cause, error.http_status, error.detail) for error in figures.errors]
            schema = {"cause": pl.String, "http_status": pl.Int64, "detail": pl.String}
            keys = pl.DataFrame(rows, schema, orient="row").select(key).to_series()
            for error, own in zip(figures.errors, keys, strict=True):
                same_cause = sum(name.startswith(error.cause) for name in self._ids.values())
                name = self._ids.setdefault(own, f"{error.cause}-{same_cause + 1}")
                self.listed.append(ListedError(name, target, error, *met.get(own, (0, []))))

    @property
    def distinct(self) -> dict[str, ErrorGroup]:
        return {row.id: row.error for row in self.listed}

    def examples(self) -> list[int]:
        return [number for row in self.listed for number in row.examples]

    def id_of_request(self) -> pl.Expr:
        """For rows of `turns`. Null unless the row's error is listed."""
        return self._id(_key(pl.col("error"), pl.col("http_status")))

    def id_of_conversation(self) -> pl.Expr:
        """For rows of `conversations`, which hold the failures that are not the bot's."""
        return self._id(_key(pl.col("termination"), pl.lit(None, pl.Int64)))

    def _id(self, key: pl.Expr) -> pl.Expr:
        if not self._ids:
            return pl.lit(None, pl.String)
        return key.replace_strict(self._ids, default=None, return_dtype=pl.String)


def _key(cause: pl.Expr, status: pl.Expr) -> pl.Expr:
    return pl.concat_str(cause, status.fill_null(0), ERROR_KIND.fill_null("\0"), separator=" ")
