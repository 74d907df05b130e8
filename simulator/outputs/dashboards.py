"""The outputs behind `--prometheus` and `--otel`. Their libraries are an extra, imported on demand."""

from simulator.errors import bad_input
from simulator.outputs.stream import Output


def dashboard_outputs(prometheus: int | None, otel: bool) -> list[Output]:
    if prometheus is not None and not (type(prometheus) is int and 1 <= prometheus <= 65535):
        raise bad_input("--prometheus: should be a port from 1 to 65535, such as 9464.")
    outputs: list[Output] = []
    try:
        if prometheus:
            flag = "--prometheus"
            from simulator.outputs.prometheus import PrometheusOutput

            outputs.append(PrometheusOutput(prometheus))
        if otel:
            flag = "--otel"
            from simulator.outputs.otel.output import OtelOutput

            outputs.append(OtelOutput())
    except ImportError:
        raise bad_input(
            '{flag} needs the extra `dashboards`: in the checkout, run pip install ".[dashboards]".',
            flag=flag,
        ) from None
    return outputs
