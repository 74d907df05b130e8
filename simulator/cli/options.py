"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from simulator.core.language import about
from simulator.errors import InputError

ScenarioArgument = Annotated[Path, typer.Argument(metavar="SCENARIO", help="A scenario file.")]
RunArgument = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The run folder. Default: reports/<name>-<time>.")
]
Changes = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a scenario key, such as load.concurrency=50."),
]
Workers = Annotated[
    Any,
    typer.Option(
        metavar="N|auto",
        parser=lambda text: int(text) if text.isdecimal() else text,
        help="Spread the run over N processes, or over as many as its load needs.",
    ),
]
Dask = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Spread the run over a Dask cluster.")]
Prometheus = Annotated[
    int | None, typer.Option(metavar="PORT", help="Serve live figures at http://127.0.0.1:PORT/metrics.")
]
Otel = Annotated[
    bool, typer.Option("--otel", help="Send metrics and spans to OTEL_EXPORTER_OTLP_ENDPOINT, over HTTP.")
]
Writer = Annotated[str | None, typer.Option(metavar="NAME", help="The model that writes them.")]
Calls = Annotated[int | None, typer.Option(metavar="N", min=1, help="Model calls at once. Default: 8.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Answer yes to every question.")]
Force = Annotated[bool, typer.Option("--force", help="Replace an input or a scenario that --out names.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print nothing but JSON.")]
Lang = Annotated[
    str | None,
    typer.Option(
        "--lang",
        metavar="en|ja",
        help="The language of what is printed and written. Default: DOPPELSIM_LANG, then the scenario's.",
    ),
]


def parse_flag_duration(flag: str, text: str) -> float:
    from simulator.scenario.values import parse_duration

    try:
        return parse_duration(text)
    except ValueError as error:
        raise InputError(about(flag, error) + ".") from None
