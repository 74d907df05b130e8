"""Error in the reported first-token time: a true 200 ms, then 50 events 20 ms apart.

Every client starts its clock as it writes the request, and no turn is left out. A noisy machine moves a p99 a
lot, so the clients run three times in turn, and the run with the middle p99 is shown.
"""

from dataclasses import replace

from benchmarks.clients import BARE, BARE_OPENAI, LOCUST, PRODUCT, RELEASE
from benchmarks.measure import PLAN, in_turn, measure
from benchmarks.tables import ERROR_COLUMNS, SERVER_COLUMNS, aim, error_cells, server_cells, table
from benchmarks.workload import Workload

_FIRST_TOKEN, _GAP = 0.2, 0.02
_REPLY = _FIRST_TOKEN + 49 * _GAP


def timing(quick: bool) -> None:
    """First-token error of 500 and 1,000 scripted streams.

    They start evenly over the length of two replies, and each takes six turns with no pause.
    """
    for streams, p50_aim in (500, 3), (1000, 5):
        workload = Workload(streams, streams, turns=6, first_token=_FIRST_TOKEN, gap=_GAP, ramp=2 * _REPLY)
        _errors(f"{streams:,} streams", [BARE, PRODUCT, RELEASE, LOCUST], workload, p50_aim, quick)


def main_timing(quick: bool) -> None:
    """First-token error of the main job: a model writes each message, over TLS, with 0.5 s of think time.

    As many conversations are live as keep 200 or 500 streams open. They start over 10 s, and take twelve
    turns. The smaller load shows the handshakes alone, on a core that the larger one fills.
    """
    think = 0.5
    for streams in 200, 500:
        live = round(streams * (_REPLY + think) / _REPLY)
        workload = Workload(
            live, live, 12, 50, _FIRST_TOKEN, _GAP, 6 * (_REPLY + think), think, tls=True, played=True
        )
        _errors(
            f"{streams} streams of the main job", [BARE, BARE_OPENAI, PRODUCT, RELEASE], workload, 3, quick
        )


def _errors(load: str, clients: list[str], workload: Workload, p50_aim: float, quick: bool) -> None:
    if quick:
        few = workload.concurrency // 20
        workload = replace(workload, concurrency=few, conversations=few, turns=1, ramp=0.5)
    taken = in_turn(clients, 1 if quick else PLAN.laps, lambda client: measure(client, workload))
    runs = {client: sorted(laps, key=lambda run: run.error_p99_ms) for client, laps in taken.items()}
    middle = {client: laps[len(laps) // 2] for client, laps in runs.items()}
    table(
        f"First-token error at {load}",
        ["Client", *ERROR_COLUMNS, "Each run's p99", *SERVER_COLUMNS],
        [
            [
                client,
                *error_cells(run, middle[BARE]),
                ", ".join(f"{lap.error_p99_ms:.1f}" for lap in runs[client]),
                *server_cells(run),
            ]
            for client, run in middle.items()
        ],
    )
    aim("TTFT error at p50", middle[PRODUCT].error_p50_ms, p50_aim, " ms")
    aim("TTFT error at p99", middle[PRODUCT].error_p99_ms, 15, " ms")
