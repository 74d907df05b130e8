import pytest

from simulator.core.endings import CAUSES
from simulator.core.metrics import ENDINGS, HIGHER, LOWER, Use, metric_named, metrics_for


def test_every_ending_has_a_plain_name():
    assert tuple(ENDINGS) == CAUSES


@pytest.mark.parametrize(
    ("name", "kind", "good", "label"),
    [
        ("ttft_ms.p95", "ms", LOWER, "First token, p95"),
        ("termination.persona_gave_up", "share", LOWER, "The person gave up"),
        ("judge.a.b", "share", HIGHER, "a.b (model-judged)"),
        ("diversity.distinct_2", "share", HIGHER, "Distinct-2"),
    ],
)
def test_a_metric_is_found_by_its_dotted_name(name, kind, good, label):
    metric = metric_named(name)
    assert (metric.kind, metric.good, metric.label) == (kind, good, label)


def test_each_use_has_its_own_metrics():
    def uses(name):
        return {use for use in Use if name in metrics_for(use, ["polite"])}

    assert uses("latency_ms.p95") == set(Use)
    assert uses("latency_ms.max") == set(Use) - {Use.COMPARE}
    assert uses("latency_ms.n") == {Use.THRESHOLDS, Use.CAPACITY}
    assert uses("judge.polite") == {Use.THRESHOLDS, Use.COMPARE}
    assert uses("bot_cost_per_conversation") == {Use.COMPARE}
