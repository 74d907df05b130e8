"""The benchmarks. Each docstring gives its method; `measure` says how any one run is taken."""

from collections.abc import Callable
from dataclasses import replace
from statistics import median
from typing import NamedTuple, TypeVar

from benchmarks.clients import AIPERF, BARE, LOCUST, PRODUCT, TWO_WORKERS
from benchmarks.measure import Measurement, measure
from benchmarks.outputs import outputs
from benchmarks.tables import SERVER_COLUMNS, aim, ratio, server_cells, table, times
from benchmarks.uploads import uploads
from benchmarks.watching import watching
from benchmarks.workload import Workload

Result = TypeVar("Result")


class Cost(NamedTuple):
    total_ms: float
    marginal_ms: float
    fixed_seconds: float
    server_share: float


def cpu(quick: bool) -> None:
    """CPU for a 50-event turn, 200 conversations at once, with replies sent as fast as they are read.

    "Total" divides all the CPU of a large run by its turns, start-up and reporting included. "Marginal" is
    the CPU for each extra turn over a run a tenth the size, so fixed costs drop out. A shared host moves one
    run's CPU by a third, so the clients run five times in turn, and the middle figures are shown.
    AIPerf runs once, on a tenth of the turns; its total is then mostly start-up, so it is compared on the
    marginal cost alone. The two workers share the client's one core.
    """
    clients = [BARE, PRODUCT, TWO_WORKERS, LOCUST, AIPERF]
    taken = _in_turn(clients, 1 if quick else 5, lambda client: _cost(client, quick))
    costs, rows = {}, []
    for client, runs in taken.items():
        cost = costs[client] = Cost(*map(median, zip(*runs, strict=True)))
        totals = [run.total_ms for run in runs]
        rows.append(
            [
                client,
                f"{cost.total_ms:.3f} ({min(totals):.2f} to {max(totals):.2f})",
                times(cost.total_ms, costs[BARE].total_ms),
                f"{cost.marginal_ms:.3f}",
                times(cost.marginal_ms, costs[BARE].marginal_ms),
                f"{cost.fixed_seconds:.1f}",
                f"{cost.server_share:.0%}",
            ]
        )
    header = ["Client", "Total ms a turn", "Ratio", "Marginal ms a turn", "Ratio", "Fixed s", "Server CPU"]
    table("CPU for a 50-event turn, 200 at once", header, rows)
    for index, kind in enumerate(("Total", "Marginal")):
        ours = costs[PRODUCT][index]
        aim(f"{kind} CPU against the bare loop", ratio(ours, costs[BARE][index]), 1.25)
        aim(f"{kind} CPU against Locust", ratio(ours, costs[LOCUST][index]), 1)
        aim(f"{kind} CPU of two workers against one", ratio(costs[TWO_WORKERS][index], ours), 1.15)
    aim("Marginal CPU against AIPerf", ratio(costs[PRODUCT].marginal_ms, costs[AIPERF].marginal_ms), 0.1)


def timing(quick: bool) -> None:
    """Error in the reported first-token time: a true 200 ms, then 50 events 20 ms apart.

    Every client starts its streams evenly over the length of two replies (2.36 s), and each stream takes six
    turns with no pause. No turn is left out, so opening the connections counts. AIPerf shares the same number
    of turns among its streams, and is left out at 1,000, being already saturated at 500.
    A noisy machine moves a p99 a lot, so the others run three times in turn, and the middle p99 is shown.
    """
    for streams, p50_aim, p99_aim, peers in ((500, 3, 15, [LOCUST, AIPERF]), (1000, 5, 15, [LOCUST])):
        workload = Workload(streams, streams, turns=6, first_token=0.2, gap=0.02, ramp=2 * (0.2 + 49 * 0.02))
        if quick:
            few = streams // 20
            workload = replace(workload, concurrency=few, conversations=few, turns=1, ramp=0.5)
        runs = _middle_runs([BARE, PRODUCT, *peers], workload, quick)
        table(
            f"First-token error at {workload.concurrency:,} streams",
            ["Client", "p50 ms", "p99 ms", "p99 against the bare loop", *SERVER_COLUMNS],
            [[client, *_error_cells(run, runs[BARE]), *server_cells(run)] for client, run in runs.items()],
        )
        aim("TTFT error at p50", runs[PRODUCT].error_p50_ms, p50_aim, " ms")
        aim("TTFT error at p99", runs[PRODUCT].error_p99_ms, p99_aim, " ms")


def live(quick: bool) -> None:
    """Memory and timing error with 10,000 live conversations.

    They start evenly over 10 s and take three turns of 10 events, with 10 s of thought between turns, so all
    are live together for 10 s. The bare loop shares a pool of connections; Locust keeps one for each user.
    """
    count, pause = (200, 0.5) if quick else (10_000, 10)
    workload = Workload(count, count, turns=3, events=10, first_token=0.2, gap=0.02, ramp=pause, think=pause)
    runs = {client: measure(client, workload) for client in (BARE, PRODUCT, LOCUST)}
    header = [
        "Client",
        "Peak MiB",
        "Against the bare loop",
        "Error p50 ms",
        "p99 ms",
        "p99 against the bare loop",
    ]
    rows = []
    for client, run in runs.items():
        memory = f"{run.peak_mib:.0f}", times(run.peak_mib, runs[BARE].peak_mib)
        rows.append([client, *memory, *_error_cells(run, runs[BARE]), *server_cells(run)])
    table(f"{count:,} live conversations", [*header, *SERVER_COLUMNS], rows)
    aim("Peak memory", runs[PRODUCT].peak_mib, 300, " MiB")
    aim("TTFT error at p99", runs[PRODUCT].error_p99_ms, 25, " ms")


def scale(quick: bool) -> None:
    """Peak memory and time for 500,000 turns against 50,000: 200 at once, ten unpaced events a turn."""
    conversations = 200 if quick else 5_000
    small, large = (measure(PRODUCT, Workload(200, conversations * n, turns=10, events=10)) for n in (1, 10))
    table(
        "Ten times the turns",
        ["Turns", "Peak MiB", "Seconds", "CPU ms a turn", "Server CPU"],
        [
            [
                f"{r.turns:,}",
                f"{r.peak_mib:.0f}",
                f"{r.seconds:.1f}",
                f"{r.cpu_ms_a_turn:.3f}",
                server_cells(r)[0],
            ]
            for r in (small, large)
        ],
    )
    aim("Peak memory against the smaller run", ratio(large.peak_mib, small.peak_mib), 2)
    aim("Time against the smaller run", ratio(large.seconds, small.seconds), 10)


def _in_turn(clients: list[str], laps: int, take: Callable[[str], Result]) -> dict[str, list[Result]]:
    """Clients take turns, so that a busy spell of the host falls on all. AIPerf is slow, and runs once."""
    taken: dict[str, list[Result]] = {client: [] for client in clients}
    for lap in range(laps):
        for client in clients:
            if lap == 0 or client != AIPERF:
                taken[client].append(take(client))
    return taken


def _cost(client: str, quick: bool) -> Cost:
    conversations = 400 if quick else 4_000
    if client == AIPERF:
        conversations //= 10
    small, large = (measure(client, Workload(200, max(20, conversations // n), turns=10)) for n in (10, 1))
    marginal = (large.cpu_seconds - small.cpu_seconds) * 1000 / (large.turns - small.turns)
    fixed = large.cpu_seconds - marginal * large.turns / 1000
    return Cost(large.cpu_ms_a_turn, marginal, fixed, large.server["cpu_share"])


def _middle_runs(clients: list[str], workload: Workload, quick: bool) -> dict[str, Measurement]:
    taken = _in_turn(clients, 1 if quick else 3, lambda client: measure(client, workload))
    return {
        client: sorted(runs, key=lambda run: run.error_p99_ms)[len(runs) // 2]
        for client, runs in taken.items()
    }


def _error_cells(run: Measurement, bare: Measurement) -> tuple[str, str, str]:
    return f"{run.error_p50_ms:.1f}", f"{run.error_p99_ms:.1f}", times(run.error_p99_ms, bare.error_p99_ms)


BENCHMARKS = {
    benchmark.__name__: benchmark for benchmark in (cpu, timing, live, scale, uploads, watching, outputs)
}
