"""Printing results as Markdown."""

from collections.abc import Iterable

from benchmarks.measure import Measurement

ERROR_COLUMNS = ("Error p50 ms", "p99 ms", "p99 against the bare loop")
SERVER_COLUMNS = ("Server CPU", "Server late, p50 / p99 ms", "Most streams", "Connections")


def table(title: str, header: Iterable[str], rows: Iterable[Iterable[str]]) -> None:
    columns = list(header)
    print(f"\n## {title}\n")
    for cells in (columns, ["---"] * len(columns), *rows):
        print(f"| {' | '.join(cells)} |")
    print(flush=True)


def error_cells(run: Measurement, bare: Measurement | None) -> tuple[str, str, str]:
    against = times(run.error_p99_ms, bare.error_p99_ms if bare else 0)
    return f"{run.error_p50_ms:.1f}", f"{run.error_p99_ms:.1f}", against


def server_cells(run: Measurement) -> tuple[str, str, str, str]:
    server = run.server
    late = f"{server['late_p50_ms']:.2f} / {server['late_p99_ms']:.2f}"
    return f"{server['cpu_share']:.0%}", late, f"{server['most_streams']:,}", f"{server['connections']:,}"


def ratio(value: float, reference: float) -> float | None:
    """None where noise has made a difference of two runs zero or negative."""
    return value / reference if value > 0 and reference > 0 else None


def times(value: float, reference: float) -> str:
    factor = ratio(value, reference)
    return "n/a" if factor is None else f"{factor:.2f}×"


def aim(what: str, value: float | None, limit: float, unit: str = "×") -> None:
    if value is None:
        verdict = "not measured"
    elif value <= limit:
        verdict = f"{value:.2f}{unit}, met"
    else:
        verdict = f"{value:.2f}{unit}, **missed** by {value - limit:.2f}{unit} ({value / limit - 1:.0%})"
    print(f"- {what}, at most {limit:g}{unit}: {verdict}", flush=True)
