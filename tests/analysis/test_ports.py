import errno

import pytest

from simulator.analysis.summary import summarise
from simulator.core.net.settings import raise_if_local
from simulator.core.records import Tag
from simulator.errors import LocalShortage
from tests.support.runs import conversation, stored_run, turn


def slow_run(path, tags):
    fields = {"lag_ms": 400.0, "connect_ms": 1500.0, "late_ms": 900.0, "latency_ms": 1200.0, "tags": tags}
    rows = [conversation(number, [turn(at=number, **fields)]) for number in range(30)]
    return summarise(stored_run(path, rows, {"thresholds": ["latency_ms.p50 < 1s"]}))


def test_a_search_for_ports_is_blamed_on_neither_the_cpu_nor_the_bot(tmp_path):
    symptoms = {"generator_saturated", "slow_connections", "load_not_reached"}
    assert symptoms <= {item.code for item in slow_run(tmp_path / "cpu", None).warnings}
    summary = slow_run(tmp_path / "ports", [Tag(name="port_shortage", value="true")])
    assert {item.code for item in summary.warnings} & {*symptoms, "port_shortage"} == {"port_shortage"}
    assert summary.thresholds[0].passed is None
    assert "short of ports" in summary.thresholds[0].reason


def test_running_out_of_ports_has_its_own_advice(tmp_path):
    with pytest.raises(LocalShortage) as raised:
        raise_if_local(OSError(errno.EADDRNOTAVAIL, "Cannot assign requested address"))
    row = conversation(0, [], termination="simulator_error", detail=str(raised.value))
    (found,) = (
        item for item in summarise(stored_run(tmp_path, [row])).warnings if item.code == "port_shortage"
    )
    assert "ip_local_port_range" in found.message
    assert "ulimit" not in row.detail
