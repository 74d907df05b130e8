"""Reads the OTEL_* variables. The SDK would log a bad value and go on with another; here it is an error.

No error quotes a value, since an endpoint or a header can hold a key.
"""

import math
import os
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import sampling
from opentelemetry.util.re import parse_env_headers

from simulator.errors import InputError, bad_input
from simulator.version import __version__

_DEFAULT_ENDPOINT = "http://localhost:4318"
_SAMPLERS = ("always_on", "always_off", "traceidratio")


@dataclass(frozen=True)
class Settings:
    # The host and port that each signal goes to. None if it is switched off.
    metrics_to: str | None
    traces_to: str | None
    resource: Resource
    sampler: sampling.Sampler
    delta: bool
    metric_seconds: float
    span_seconds: float
    span_batch: int
    span_queue: int


def read_settings() -> Settings:
    """The exporters read the endpoints, headers and certificates themselves. Those are only checked here."""
    off = _choice("OTEL_SDK_DISABLED", ("false", "true")) == "true"
    temporality = _choice(
        "OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", ("cumulative", "delta", "lowmemory")
    )
    return Settings(
        metrics_to=None if off else _destination("METRICS"),
        traces_to=None if off else _destination("TRACES"),
        resource=_resource(),
        sampler=_sampler(),
        delta=temporality != "cumulative",
        metric_seconds=_positive("OTEL_METRIC_EXPORT_INTERVAL", 5000) / 1000,
        span_seconds=_positive("OTEL_BSP_SCHEDULE_DELAY", 1000) / 1000,
        # The exporter ends by copying the whole batch. For the usual 512 that stops the event loop for 10 ms.
        span_batch=math.ceil(_positive("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", 128)),
        span_queue=math.ceil(_positive("OTEL_BSP_MAX_QUEUE_SIZE", 50_000)),
    )


def _destination(signal: str) -> str | None:
    def variable(setting: str) -> str:
        own = f"OTEL_EXPORTER_OTLP_{signal}_{setting}"
        return own if _value(own) else f"OTEL_EXPORTER_OTLP_{setting}"

    if _choice(f"OTEL_{signal}_EXPORTER", ("otlp", "none")) == "none":
        return None
    if _value(name := variable("PROTOCOL")).lower() not in ("", "http/protobuf"):
        raise bad_input(
            "{name}: should be http/protobuf; gRPC and JSON are not supported. "
            "Use the collector's HTTP port, usually 4318.",
            name=name,
        )
    _choice(variable("COMPRESSION"), ("none", "gzip", "deflate"))
    _positive(variable("TIMEOUT"), 10)
    _check_headers(variable("HEADERS"))
    for name in map(variable, ("CERTIFICATE", "CLIENT_CERTIFICATE", "CLIENT_KEY")):
        if _value(name) and not os.access(Path(_value(name)), os.R_OK):
            raise bad_input("{name}: should be the path of a file that can be read.", name=name)
    return _host_and_port(variable("ENDPOINT"))


def _host_and_port(name: str) -> str:
    try:
        url = urlsplit(_value(name) or _DEFAULT_ENDPOINT)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0:
            return url.netloc.rpartition("@")[2]
    except ValueError:
        pass
    raise bad_input("{name}: should be a URL such as {url}.", name=name, url=_DEFAULT_ENDPOINT)


def _check_headers(name: str) -> None:
    for pair in _pairs(name):
        text = "".join(f"{key}{value}" for key, value in parse_env_headers(pair, liberal=True).items())
        if not (text and text.isascii() and text.isprintable()):
            raise _not_pairs(name)


def _resource() -> Resource:
    """Not `Resource.create`: its detectors can add the command line, which may hold a key."""
    if not all("=" in pair for pair in _pairs("OTEL_RESOURCE_ATTRIBUTES")):
        raise _not_pairs("OTEL_RESOURCE_ATTRIBUTES")
    own = {
        "service.name": "doppelsim",
        "service.version": __version__,
        "service.instance.id": str(uuid.uuid4()),
    }
    return Resource(own).merge(OTELResourceDetector().detect())


def _sampler() -> sampling.Sampler:
    """A conversation has no parent span, so a parent-based sampler is the same as its plain form."""
    known = (*_SAMPLERS, *(f"parentbased_{name}" for name in _SAMPLERS))
    kind = _choice("OTEL_TRACES_SAMPLER", known).removeprefix("parentbased_")
    if kind != "traceidratio":
        return sampling.ALWAYS_ON if kind == "always_on" else sampling.ALWAYS_OFF
    if not 0 <= (share := _number("OTEL_TRACES_SAMPLER_ARG", 1)) <= 1:
        raise bad_input("OTEL_TRACES_SAMPLER_ARG: should be a number from 0 to 1, such as 0.01.")
    return sampling.TraceIdRatioBased(share)


def _value(name: str) -> str:
    return os.environ.get(name, "").strip()


def _choice(name: str, choices: Sequence[str]) -> str:
    """The first choice is the default."""
    if (value := _value(name).lower() or choices[0]) not in choices:
        raise bad_input("{name}: should be one of {choices}.", name=name, choices=", ".join(choices))
    return value


def _number(name: str, default: float) -> float:
    try:
        return float(_value(name) or default)
    except ValueError:
        return math.nan


def _positive(name: str, default: float) -> float:
    if not 0 < (number := _number(name, default)) < 2**31:
        raise bad_input("{name}: should be a number above 0, with no unit.", name=name)
    return number


def _pairs(name: str) -> list[str]:
    return [pair for pair in _value(name).split(",") if pair.strip()]


def _not_pairs(name: str) -> InputError:
    return bad_input("{name}: should be pairs such as name=value,other=value.", name=name)
