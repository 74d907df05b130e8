"""How often `compare` is wrong, by seeded simulation, and how long it takes.

python -m benchmarks.calibration [--trials N] [--only WORD] [--conversations N]
"""

import argparse
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from simulator.analysis.compare.metrics import RELATIVE_MARGIN
from simulator.analysis.compare.model import ComparedMetric
from simulator.analysis.compare.pairs import Pair
from simulator.analysis.compare.result import compare_pairs, compare_runs
from simulator.analysis.compare.sides import Side
from simulator.analysis.figures.target import Rows
from simulator.core.records import CHANGE_VERDICTS
from simulator.store.folder import Manifest, RunFolder
from simulator.store.run import Run
from simulator.store.schema import SCHEMAS

TARGETS = ("v1", "v2")
TURNS, BLOCK = 4, 50
# Log-normal sigmas. A conversation's speed is drawn afresh for each version, so pairing gains nothing there.
CONVERSATION_SIGMA, TURN_SIGMA = 0.25, 0.15
# Over one run the backend slows by a steady 20%, and wanders by a further 10% or so.
TREND, WANDER = 0.2, 0.1


@dataclass(frozen=True)
class Case:
    name: str
    conversations: int = 300
    order: str = "together"  # or "alternate", or "apart": one run after the other
    paired: bool = True
    slowdown: float = 0.0
    failures: tuple[float, float] = (0.0, 0.0)  # of each version's requests
    stalls: float = 0.0  # the share of replies that take five times as long
    tick_ms: float = 0.0  # timings are multiples of this
    drifts: bool = True
    nodes: int = 0  # that run in each turn; one more runs in every 25th conversation
    node_slowdown: float = 0.0  # of that rare node
    node_failures: tuple[float, float] = (0.0, 0.0)  # of each version's node runs

    @property
    def expected(self) -> str | None:
        """The metrics of which one should be `worse`, by their prefix."""
        if self.node_slowdown:
            return "elapsed_ms"
        if self.node_failures[1] > self.node_failures[0]:
            return "node_error_rate"
        if self.slowdown:
            return "latency_ms"
        return "error_rate" if self.failures[1] > self.failures[0] else None


CASES = (
    Case("identical"),
    Case("identical, alternating blocks", order="alternate"),
    Case("identical, unpaired", paired=False),
    Case("identical, 10 conversations", 10),
    Case("identical, 30 conversations, unpaired", 30, paired=False),
    Case("identical, 3,000 conversations", 3000),
    Case("identical, 0.3% failures", failures=(0.003, 0.003)),
    Case("identical, 10% failures", failures=(0.1, 0.1)),
    Case("identical, 5% of replies stall", stalls=0.05),
    Case("identical, 5% stall, 30 conversations", 30, stalls=0.05),
    Case("identical, timings in 500 ms steps", tick_ms=500),
    Case("identical, 9 nodes, 2% fail", nodes=8, node_failures=(0.02, 0.02)),
    *(Case(f"identical, apart, {n:,} conversations", n, "apart") for n in (30, 100, 300, 3000)),
    Case("identical, apart, 9 nodes, 2% fail", order="apart", nodes=8, node_failures=(0.02, 0.02)),
    *(
        Case(f"50% slower, apart, {n:,} conversations", n, "apart", slowdown=0.5)
        for n in (30, 100, 300, 3000)
    ),
    Case("15% slower, apart, steady backend", order="apart", slowdown=0.15, drifts=False),
    Case("25% slower, apart, steady backend", order="apart", slowdown=0.25, drifts=False),
    Case("15% failed requests, apart", order="apart", failures=(0.0, 0.15)),
    Case("a rare node 3 times as slow", nodes=8, node_slowdown=2.0),
    Case("10% failed node runs", nodes=2, node_failures=(0.0, 0.1)),
    Case("15% slower", slowdown=0.15),
    Case("15% slower, alternating blocks", order="alternate", slowdown=0.15),
    Case("15% slower, unpaired", paired=False, slowdown=0.15),
    Case("15% failed requests", failures=(0.0, 0.15)),
    Case("15% failed requests, alternating blocks", order="alternate", failures=(0.0, 0.15)),
)


def moments(case: Case, version: int) -> np.ndarray:
    """When each conversation of a version is held, from 0 to 1."""
    number = np.arange(case.conversations)
    if case.order == "together":
        return number / case.conversations
    if case.order == "apart":
        return (version + number / case.conversations) / 2
    block = number // BLOCK
    return ((2 * block + (block + version) % 2) * BLOCK + number % BLOCK) / (2 * case.conversations)


def simulate(case: Case, seed: int) -> Iterator[dict[str, pl.DataFrame]]:
    """The tables of each version, with the columns that are compared."""
    rng = np.random.default_rng(seed)
    clock = np.linspace(0, 1, 200)
    drift = TREND * clock + rng.normal(0, WANDER / np.sqrt(len(clock)), len(clock)).cumsum()
    drift *= case.drifts
    shape = case.conversations, TURNS
    number, turn = np.indices(shape)
    for version in range(2):
        speed = np.interp(moments(case, version), clock, drift) + rng.normal(0, CONVERSATION_SIGMA, shape[0])
        scale = np.exp(speed)[:, None] * (1 + version * case.slowdown)
        scale = scale * np.where(rng.random(shape) < case.stalls, 5, 1)
        ttft = 400 * scale * rng.lognormal(0, TURN_SIGMA, shape)
        latency = ttft + 1100 * scale * rng.lognormal(0, TURN_SIGMA, shape)
        if case.tick_ms:
            ttft, latency = (np.ceil(timing / case.tick_ms) * case.tick_ms for timing in (ttft, latency))
        fails = rng.random(shape) < case.failures[version]
        sent, broken = fails.cumsum(axis=1) - fails == 0, fails.any(axis=1)
        length = (80 * rng.lognormal(0, 0.3, (shape[0], 1)) * rng.lognormal(0, 0.4, shape)).astype(int) + 1
        tokens, failed = 200 * (turn + 1) + length, pl.col("failed")
        columns = {"conversation": number, "turn": turn + 1, "failed": fails, "ttft_ms": ttft}
        columns |= {
            "sent_at": (moments(case, version)[:, None] * 3.6e9 + turn * 1e6).astype(np.int64),
            "latency_ms": latency,
            "reply_chars": length,
            "bot_tokens": tokens,
            "bot_cost": tokens / 1e6,
        }
        turns = pl.DataFrame({name: values[sent] for name, values in columns.items()}).with_columns(
            pl.when(~failed).then(pl.col("bot_tokens", "bot_cost")),
            pl.col("sent_at").cast(pl.Datetime("us", "UTC")),
            pl.lit(None, pl.String).alias("no_answer"),
            attempt=1,
            connect_ms=0.0,
            error=pl.when(failed).then(pl.lit("http_error")),
            bot_currency=pl.lit("USD"),
        )
        endings = rng.choice(["stop_phrase", "max_turns", "persona_gave_up"], shape[0], p=[0.85, 0.14, 0.01])
        conversations = pl.DataFrame(
            {
                "conversation": number[:, 0],
                "persona": (number[:, 0] % 20).astype(str),
                "termination": np.where(broken, "http_error", endings),
                "turns": (sent & ~fails).sum(axis=1),
            }
        ).with_columns(fault=pl.when(pl.Series(broken)).then(pl.lit("bot")))
        judgments = conversations.select(
            "conversation", criterion=pl.lit("polite"), passed=pl.Series(rng.random(shape[0]) < 0.9)
        )
        nodes = node_runs(case, version, turns, rng)
        yield {"conversations": conversations, "turns": turns, "judgments": judgments, "nodes": nodes}


def node_runs(case: Case, version: int, turns: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """The nodes share each reply's time, so they drift as it does."""
    rare = turns.filter(pl.col("conversation") % 25 == 0, pl.col("turn") == 1, case.nodes > 0)
    parts = [turns.with_columns(node_id=pl.lit(str(n)), part=1 / case.nodes) for n in range(case.nodes)]
    parts.append(rare.with_columns(node_id=pl.lit("rare"), part=0.4 * (1 + version * case.node_slowdown)))
    runs = pl.concat(parts)
    fails = rng.random(len(runs)) < case.node_failures[version]
    return runs.select(
        *("conversation", "turn", "attempt", "node_id"),
        title="node_id",
        type=pl.lit("llm"),
        status=pl.when(pl.Series(fails)).then(pl.lit("exception")).otherwise(pl.lit("succeeded")),
        elapsed_ms=pl.col("latency_ms") * pl.col("part") * pl.Series(rng.lognormal(0, TURN_SIGMA, len(runs))),
    )


def trial(case: Case, seed: int) -> list[ComparedMetric]:
    """The default metrics and the nodes, through the code that `compare` runs once it has read the tables."""
    baseline, candidate = (
        replace(
            Side.of(name, Rows(t["conversations"], t["turns"]), t["judgments"], set()),
            nodes=t["nodes"].lazy(),
        )
        for name, t in zip(TARGETS, simulate(case, seed), strict=True)
    )
    pair = Pair.of(
        baseline, candidate, paired=case.paired, block=BLOCK if case.order == "alternate" else None
    )
    pair = replace(pair, apart="steady load" if case.order == "apart" else None)
    result = compare_pairs([pair], [], RELATIVE_MARGIN)
    return [*result.comparisons, *result.nodes]


def rates(case: Case, trials: int) -> tuple[float, float]:
    """The share of trials with a false alarm on any metric, or else with the change found; and, for
    identical bots, the share of intervals that hold 0 in the metric where that is lowest."""
    hits, holds_zero = 0, {}
    for seed in range(trials):
        rows = trial(case, seed)
        if case.expected:
            hits += any(row.verdict == "worse" and row.metric.startswith(case.expected) for row in rows)
        else:
            hits += any(row.verdict in CHANGE_VERDICTS for row in rows)
        for row in rows:
            holds_zero.setdefault((row.metric, getattr(row, "node_id", None)), []).append(
                row.low is None or row.low <= 0 <= row.high
            )
    return hits / trials, min(1 - held.count(False) / trials for held in holds_zero.values())


def stored_run(path: Path, versions: dict[str, dict[str, pl.DataFrame]]) -> Run:
    """A run folder with these targets, each with its tables from `simulate`."""
    path.mkdir(exist_ok=True)
    folder = RunFolder(path)
    for name in ("conversations", "turns", "nodes", "judgments"):
        parts = [_with_all_columns(name, target, tables[name]) for target, tables in versions.items()]
        pl.concat(parts).write_parquet(folder.table_file(name), row_group_size=16_384)
    bot = {"url": "http://127.0.0.1:9/v1", "api_key": "${DIFY_API_KEY}"}
    scenario = {"targets": dict.fromkeys(versions, bot), "personas": [{"script": ["hello"]}]}
    manifest = Manifest(
        tool_version="0",
        run=path.name,
        status="finished",
        targets=list(versions),
        planned=None,
        plan_id="",
        scenario=scenario,
    )
    folder.write_manifest(manifest)
    return Run(folder, manifest)


def _with_all_columns(name: str, target: str, table: pl.DataFrame) -> pl.DataFrame:
    if name == "turns":
        # Two characters make each reply one of 400 million, as a model's are seldom the same.
        letters = pl.Series([chr(code) for code in range(0x4E00, 0x9C20)])
        start = [pl.lit(letters).gather(pl.col("latency_ms").hash(seed) % len(letters)) for seed in (0, 1)]
        text = pl.concat_str(*start, pl.lit("あ" * 2000).str.head(pl.col("reply_chars")))
        table = table.with_columns(bot_message=text, user_message=pl.lit("hello"))
    known = {"target": target, "measured": True, "segment": 0, "late_ms": 0, "throttled_ms": 0}
    return table.select(
        (pl.col(column) if column in table else pl.lit(known.get(column))).cast(kind).alias(column)
        for column, kind in SCHEMAS[name].items()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=80)
    parser.add_argument("--only", default="", help="run the cases whose name holds this")
    parser.add_argument("--conversations", type=int, default=10_000, help="for each target of the timed run")
    options = parser.parse_args()
    print(f"{'case':42}{'trials':>7}{'false alarms':>14}{'found':>8}{'lowest coverage':>17}")
    for case in (case for case in CASES if options.only in case.name):
        # Large cases are slow. False alarms between two runs are the commonest, so they get more trials.
        more = 3 if case.order == "apart" and not case.expected else 1
        trials = max(1, more * options.trials // (2 if case.conversations > 1000 else 1))
        rate, coverage = rates(case, trials)
        cells = ("", f"{rate:.1%}", "") if case.expected else (f"{rate:.1%}", "", f"{coverage:.1%}")
        print(f"{case.name:42}{trials:7}{cells[0]:>14}{cells[1]:>8}{cells[2]:>17}", flush=True)
    with TemporaryDirectory() as folder:
        tables = simulate(Case("", options.conversations, slowdown=0.15, nodes=5), 0)
        run = stored_run(Path(folder), dict(zip(TARGETS, tables, strict=True)))
        start, cpu = time.perf_counter(), time.process_time()
        compare_runs(run)
        print(
            f"Two targets of {options.conversations:,} conversations: {time.perf_counter() - start:.1f} s "
            f"({time.process_time() - cpu:.1f} s of CPU)"
        )


if __name__ == "__main__":
    main()
