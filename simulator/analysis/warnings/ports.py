"""Names a shortage of ports, which would otherwise look like a busy CPU or a slow bot."""

import polars as pl

from simulator.analysis.model import RunWarning
from simulator.core.language import english
from simulator.core.net.settings import OUT_OF_PORTS, PORT_ADVICE, PORT_SHORTAGE
from simulator.store.run import Run

# The search for a free port blocks the event loop, and is a part of `connect_ms`.
_SYMPTOMS = ("generator_saturated", "slow_connections")


def with_port_shortage(warnings: list[RunWarning], run: Run, target: str) -> list[RunWarning]:
    """The target's warnings, with the cause in place of its symptoms."""
    searched = run.scan("tags").filter(target=target, name=PORT_SHORTAGE).select(pl.len()).collect().item()
    ended = run.scan("conversations").filter(target=target, termination="simulator_error")
    failed = ended.select(pl.col("detail").str.starts_with(OUT_OF_PORTS).sum()).collect().item()
    if failed:
        message = english(
            "This machine ran out of ports, which ended conversations ({failed:,}). {port_advice}",
            failed=failed,
            port_advice=PORT_ADVICE,
        )
    elif searched:
        message = english(
            "This machine was short of ports: connections ({searched:,}) had to search for a free one. That "
            "delays the simulator, so the bot may be faster than shown. {port_advice}",
            searched=searched,
            port_advice=PORT_ADVICE,
        )
    else:
        return warnings
    return [RunWarning(PORT_SHORTAGE, message), *(item for item in warnings if not _is_symptom(item))]


def _is_symptom(warning: RunWarning) -> bool:
    return warning.code in _SYMPTOMS or (warning.code, warning.cause) == ("load_not_reached", "simulator")
