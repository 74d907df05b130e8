"""Peak memory, with many live conversations and with many turns. The report is included."""

from benchmarks.clients import BARE, LOCUST, PRODUCT, RELEASE
from benchmarks.measure import PLAN, measure
from benchmarks.tables import (
    ERROR_COLUMNS,
    SERVER_COLUMNS,
    aim,
    error_cells,
    ratio,
    server_cells,
    table,
    times,
)
from benchmarks.workload import Workload


def live(quick: bool) -> None:
    """Memory and timing error with 10,000 live conversations.

    They start evenly over 10 s and take three turns of 10 events, with 10 s of thought between turns, so all
    are live together for 10 s. The bare loop shares a pool of connections; Locust keeps one for each user.
    """
    _live([BARE, PRODUCT, LOCUST], *((200, 0.5) if quick else (10_000, 10)), most_mib=250)


def hundred_thousand(quick: bool) -> None:
    """As `live`, with 100,000 conversations that start over 60 s and think for 60 s, in one process."""
    _live([BARE, PRODUCT, RELEASE], *((400, 0.5) if quick else (100_000, 60)), most_mib=1024)


def _live(clients: list[str], count: int, pause: float, most_mib: int) -> None:
    workload = Workload(count, count, turns=3, events=10, first_token=0.2, gap=0.02, ramp=pause, think=pause)
    runs = {
        client: measure(client, workload) for client in ([PRODUCT, RELEASE] if PLAN.is_short else clients)
    }
    bare = runs.get(BARE)
    table(
        f"{count:,} live conversations",
        ["Client", "Peak MiB", "Against the bare loop", "CPU s", "Load s", *ERROR_COLUMNS, *SERVER_COLUMNS],
        [
            [
                client,
                f"{run.peak_mib:.0f}",
                times(run.peak_mib, bare.peak_mib if bare else 0),
                f"{run.cpu_seconds:.0f}",
                f"{run.server['seconds']:.1f}",
                *error_cells(run, bare),
                *server_cells(run),
            ]
            for client, run in runs.items()
        ],
    )
    on_time = workload.ramp + 2 * workload.think + 3 * (workload.first_token + 9 * workload.gap)
    aim("Peak memory", runs[PRODUCT].peak_mib, most_mib, " MiB")
    aim("TTFT error at p99", runs[PRODUCT].error_p99_ms, 25, " ms")
    aim("The last reply behind its schedule", runs[PRODUCT].server["seconds"] - on_time, 1, " s")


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
    aim("Peak memory against the smaller run", ratio(large.peak_mib, small.peak_mib), 1.5)
    aim("Time against the smaller run", ratio(large.seconds, small.seconds), 10)
