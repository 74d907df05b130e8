"""CPU for a turn.

"Total" divides all the CPU of a large run by its turns, start-up and reporting included. "Marginal" is the
CPU for each extra turn over a run a tenth the size, so fixed costs drop out. A shared host moves one run's
CPU by a third, so the clients run several times in turn, and the middle figures are shown.
"""

from dataclasses import replace
from statistics import median
from typing import NamedTuple

from benchmarks.clients import AIPERF, BARE, BARE_OPENAI, LOCUST, PRODUCT, RELEASE, TWO_WORKERS
from benchmarks.measure import PLAN, in_turn, measure
from benchmarks.tables import aim, ratio, table, times
from benchmarks.workload import Workload


class Cost(NamedTuple):
    total_ms: float
    marginal_ms: float
    fixed_seconds: float
    server_share: float


def cpu(quick: bool) -> None:
    """CPU for a scripted 50-event turn, 200 conversations at once, with each reply sent in one piece.

    AIPerf runs once, on a tenth of the turns; its total is then mostly start-up, so it is compared on the
    marginal cost alone. The two workers share the client's one core.
    """
    clients = [BARE, PRODUCT, RELEASE, TWO_WORKERS, LOCUST, AIPERF]
    costs = _costs("CPU for a 50-event turn", clients, Workload(200, 4000, turns=10), quick)
    _aims(costs, PRODUCT, {BARE: 1.25, RELEASE: 1, LOCUST: 1})
    _aims(costs, TWO_WORKERS, {PRODUCT: 1.15})
    if AIPERF in costs:
        aim("Marginal CPU against AIPerf", ratio(costs[PRODUCT].marginal_ms, costs[AIPERF].marginal_ms), 0.1)


def chatflow(quick: bool) -> None:
    """As `cpu`, but 14 of the 50 events are a workflow's, and the run has the app's DSL for its coverage."""
    workload = Workload(200, 4000, turns=10, chatflow=True)
    costs = _costs("CPU for a chatflow's turn", [BARE, PRODUCT, RELEASE], workload, quick)
    _aims(costs, PRODUCT, {BARE: 1.25, RELEASE: 1})


def main_job(quick: bool) -> None:
    """CPU for a 50-event turn that a model wrote, over TLS, with 0.5 s of think time and 150 at once."""
    workload = Workload(150, 1500, turns=10, ramp=0.5, think=0.5, tls=True, played=True)
    costs = _costs("CPU for the main job's turn", [BARE, BARE_OPENAI, PRODUCT, RELEASE], workload, quick)
    _aims(costs, PRODUCT, {BARE_OPENAI: 1.25, BARE: 1.5, RELEASE: 1})


def _costs(title: str, clients: list[str], workload: Workload, quick: bool) -> dict[str, Cost]:
    if quick:
        workload = replace(workload, turns=2, conversations=workload.conversations // 2)
    elif PLAN.is_short:
        workload = replace(workload, conversations=workload.conversations * 3 // 10)
    taken = in_turn(clients, 1 if quick else PLAN.laps, lambda client: _cost(client, workload))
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
    table(title, header, rows)
    return costs


def _cost(client: str, workload: Workload) -> Cost:
    conversations = workload.conversations // (10 if client == AIPERF else 1)
    small, large = (measure(client, replace(workload, conversations=conversations // n)) for n in (10, 1))
    marginal = (large.cpu_seconds - small.cpu_seconds) * 1000 / (large.turns - small.turns)
    fixed = large.cpu_seconds - marginal * large.turns / 1000
    return Cost(large.cpu_ms_a_turn, marginal, fixed, large.server["cpu_share"])


def _aims(costs: dict[str, Cost], client: str, limits: dict[str, float]) -> None:
    for peer, limit in limits.items():
        if not {client, peer} <= costs.keys():
            continue
        for index, kind in enumerate(("Total", "Marginal")):
            aim(
                f"{kind} CPU of {client} against {peer}",
                ratio(costs[client][index], costs[peer][index]),
                limit,
            )
