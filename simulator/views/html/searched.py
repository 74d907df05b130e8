"""Which transcripts of a whole run show a search term. It follows `holds` in assets/transcript-sample.js."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property

import polars as pl

from simulator.analysis.coverage.paths import NODE_FAILED, NodeTraffic
from simulator.analysis.transcripts.folded import folded, has_odd_letters, holding, spellings_of
from simulator.analysis.transcripts.notes import SHOWN_TAGS, behaviour_name
from simulator.core.endings import CAUSES
from simulator.core.language import current_language, tr, translate
from simulator.store.run import Run
from simulator.views.names import ending_name

_TURN_TEXTS = ("user_message", "bot_message", "reasoning", "detail")
# Details that hold an id are all different. Past this many, they are found only as they are stored.
_MOST_WORDED = 2000
_JSON_NAME, _JSON_SEPARATOR = r'[{,] ?"\w+": ?', r'"?, ?"'


def transcript_id(run: Run) -> pl.Expr:
    """One number for `conversation` and `target`."""
    targets = run.manifest.targets
    if len(targets) == 1:
        return pl.col("conversation").alias("id")
    place = pl.col("target").replace_strict(targets, list(range(len(targets))), return_dtype=pl.Int64)
    return (pl.col("conversation") * len(targets) + place).alias("id")


class Searched:
    """Keeps the run's texts in memory from the first search on."""

    def __init__(self, run: Run, nodes: Sequence[NodeTraffic]) -> None:
        self._run, self._nodes, self._id = run, nodes, transcript_id(run)
        self._captions: dict[str, pl.DataFrame] = {}

    def ids(self, terms: Iterable[str]) -> Iterator[pl.Series]:
        """For each term. A later one is looked for only in the texts of those that the earlier ones found."""
        notes = _searchable(self._run.scan("labels").select(self._id, text="note").drop_nulls())
        if current_language() not in self._captions:
            self._captions[current_language()] = _searchable(pl.concat(self._caption_rows()))
        tables, ids = [self._texts, self._captions[current_language()], notes], None
        for term in sorted(set(terms), key=len, reverse=True):
            if ids is not None:
                tables = [rows.filter(pl.col("id").is_in(ids.implode())) for rows in tables]
            found = [
                rows["id"].gather(holding(rows["text"], spelling, rows["has_odd"]))
                for rows in tables
                for spelling in spellings_of(term)
            ]
            others = (rows.select(self._id).collect().to_series() for rows in self._by_value(term))
            yield (ids := pl.concat([*found, *others]).unique())

    @cached_property
    def _texts(self) -> pl.DataFrame:
        """What is the same in every language."""
        scan, value, name = self._run.scan, pl.col("value"), pl.col("name")
        tags = scan("tags").filter(name.is_in([*SHOWN_TAGS, "node_error"]))
        shown_url = pl.when((pl.col("direction") == "received") | pl.col("bytes").is_null()).then("url")
        sources: list[tuple[pl.LazyFrame, Sequence[str | pl.Expr]]] = [
            (scan("turns"), _TURN_TEXTS),
            (scan("conversations"), ("persona", "greeting", "detail", "remote_id")),
            (scan("conversations"), [_as_pairs(pl.col("attributes"), ": ", " · ")]),
            (scan("judgments"), ("criterion", "reason")),
            (scan("files"), ("name", "type", shown_url.str.replace(r"\?.*", ""))),
            (scan("checks"), ("check", "detail")),
            (tags.filter(name == "variables"), [_as_pairs(value, " = ", ", ")]),
            (tags.filter(name != "variables"), [value.str.replace_all(_JSON_NAME, " ")]),
        ]
        parts = (rows.select(self._id, text=text).drop_nulls() for rows, texts in sources for text in texts)
        return _searchable(pl.concat(parts, rechunk=False))

    def _caption_rows(self) -> Iterator[pl.LazyFrame]:
        scan, passed = self._run.scan, pl.col("passed")
        endings = {cause: f"{cause}\n{ending_name(cause)}" for cause in CAUSES}
        unmeasured = tr("warm-up or end of a step") if self._run.manifest.capacity else tr("warm-up")
        resent = scan("turns").filter(pl.col("attempt") > 1)
        attempts = resent.select("attempt").unique().collect().to_series()
        behaviours = scan("tags").filter(pl.col("name") == "behaviour")
        file_kinds = {"sent": tr("File"), "received": tr("File")}
        tag_kinds = {"file_input": tr("Input"), "finish_reason": tr("Ended by"), "tool_call": tr("Tool")}
        tag_kinds |= {"citation": tr("Source"), "trace_id": tr("Trace"), "variables": tr("Variables")}
        tag_kinds |= {"class_name": tr("Class"), "search": tr("Searched for"), "passage": tr("Passage")}
        tag_kinds |= {"behaviour": tr("Behaviour"), "raw_message": tr("The model wrote")}
        targets = self._run.manifest.targets
        judged = {"true": tr("passed"), "false": tr("failed"), "": tr("not judged")}
        checked = {"true": tr("Met"), "false": tr("Not met"), "": tr("Not checked")}
        resends = {str(n): tr("resent, attempt {attempt}", attempt=n) for n in attempts}
        for rows, column, words in (
            (scan("conversations"), pl.col("termination"), endings),
            (scan("turns").drop_nulls("error"), pl.col("error"), endings),
            (scan("conversations"), pl.col("measured"), {"false": unmeasured}),
            (resent, pl.col("attempt"), resends),
            (scan("judgments"), passed, judged),
            (scan("checks"), passed, checked),
            (scan("conversations"), pl.col("target"), {name: name for name in targets if targets[1:]}),
            _worded(behaviours, "value", behaviour_name),
            *(_worded(scan(table), "detail", translate) for table in ("conversations", "turns", "checks")),
            (scan("files"), pl.col("direction"), file_kinds),
            (scan("tags").filter(pl.col("name").is_in(list(tag_kinds))), pl.col("name"), tag_kinds),
        ):
            if words:
                key = column.cast(pl.String).fill_null("")
                text = key.replace_strict(words, default=None, return_dtype=pl.String)
                yield rows.select(self._id, text=text).drop_nulls()

    def _by_value(self, term: str) -> Iterator[pl.LazyFrame]:
        """Rows for what is on screen but is no stored text: numbers, timings and paths."""
        scan = self._run.scan
        if re.fullmatch("#[0-9]{1,18}", term):
            yield scan("conversations").filter(pl.col("conversation") == int(term[1:]))
        if re.fullmatch(r"(0|[1-9][0-9]{0,2}(,[0-9]{3}){0,4}|[1-9]?[0-9]\.[0-9]{0,8}[1-9]) ms", term):
            value = float(term[:-3].replace(",", ""))
            first = _shows(pl.col("ttft_ms"), value) & pl.col("error").is_null()
            yield scan("turns").filter(first | _shows(pl.col("latency_ms"), value))
        ran = [node for node in self._nodes if term in folded(node.title)]
        failed = [
            node
            for node in self._nodes
            if node.failed and node not in ran and term in folded(tr("{name} (failed)", name=node.title))
        ]
        if ran:
            yield scan("nodes").filter(is_one_of(ran))
        if failed:
            yield scan("nodes").filter(is_one_of(failed), NODE_FAILED)


def is_one_of(nodes: Sequence[NodeTraffic]) -> pl.Expr:
    """For rows of `nodes`."""
    return pl.any_horizontal(
        (pl.col("target") == target)
        & pl.col("node_id").is_in([n.node_id for n in nodes if n.target == target])
        for target in {node.target for node in nodes}
    )


def _searchable(rows: pl.LazyFrame) -> pl.DataFrame:
    return rows.with_columns(has_odd=has_odd_letters(pl.col("text"))).collect()


def _worded(
    rows: pl.LazyFrame, column: str, wording: Callable[[str], str]
) -> tuple[pl.LazyFrame, pl.Expr, dict[str, str]]:
    """For a column that the page shows in the reader's language."""
    rows = rows.drop_nulls(column)
    values = rows.select(pl.col(column).unique().head(_MOST_WORDED)).collect().to_series()
    return rows, pl.col(column), {value: wording(value) for value in values}


def _as_pairs(fields: pl.Expr, equals: str, separator: str) -> pl.Expr:
    """A JSON object as the page writes it."""
    inner = fields.str.strip_chars('{}"').str.replace_all(_JSON_SEPARATOR, separator)
    return inner.str.replace_all('": ?"?', equals)


def _shows(time: pl.Expr, value: float) -> pl.Expr:
    """As `milliseconds` in assets/shared.js rounds."""
    sent = time.round(2)
    return pl.when(sent >= 100).then((sent + 0.5).floor()).otherwise(sent.round_sig_figs(3)) == value
