"""What spans and metrics share of OpenTelemetry's GenAI conventions, in their version 1.41."""

from opentelemetry.sdk.util.instrumentation import InstrumentationScope

from simulator.core.events import TargetInfo
from simulator.core.records import Turn
from simulator.version import __version__

Attributes = dict[str, str | int | float | bool]

SCOPE = InstrumentationScope("doppelsim", __version__, "https://opentelemetry.io/schemas/1.41.0")


def attributes_of(target: TargetInfo) -> Attributes:
    attributes: Attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": target.type.removesuffix("-workflow"),
        "doppelsim.target": target.name,
    }
    return attributes | {"gen_ai.request.model": target.model} if target.model else attributes


def seconds_to(turn: Turn, ms_after_sending: float | None) -> float:
    """An operation begins when the client starts on it, so connecting is part of it."""
    return ((turn.connect_ms or 0) + (ms_after_sending or 0)) / 1000
