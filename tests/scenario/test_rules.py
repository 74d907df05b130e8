import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simulator.errors import InputError
from simulator.scenario.rules import metric_kinds, parse_rule


@pytest.mark.parametrize(
    ("text", "metric", "comparison", "limit"),
    [
        ("ttft_ms.p95 < 2000", "ttft_ms.p95", "<", 2000),
        ("latency_ms.mean<=1.5s", "latency_ms.mean", "<=", 1500),
        ("latency_ms.max < 250 ms", "latency_ms.max", "<", 250),
        ("error_rate ＜ １％", "error_rate", "<", 0.01),
        ("error_rate == 0", "error_rate", "==", 0),
        ("termination.stop_phrase ≥ 0.9", "termination.stop_phrase", ">=", 0.9),
        ("termination.stop_phrase >= 1", "termination.stop_phrase", ">=", 1),
        ("judge.丁寧 > 80%", "judge.丁寧", ">", 0.8),
        ("turns.mean > 3", "turns.mean", ">", 3),
    ],
)
def test_rules(text, metric, comparison, limit):
    rule = parse_rule(text, ["丁寧"])
    assert (rule.text, rule.metric, rule.comparison, rule.limit) == (text, metric, comparison, limit)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ttft_ms.p95 = 2", "is not a rule"),
        ("ttft_ms.p95 < 2,000", "is not a rule"),
        ("ttft_ms < 2s", "needs a statistic"),
        ("eror_rate < 1%", "Did you mean `error_rate`?"),
        ("error_rate < 5", "Write 5%"),
        ("error_rate < 1", "Write 1%, or 100%"),
        ("error_rate < 2s", "does not fit"),
        ("ttft_ms.p95 < 5%", "does not fit"),
        ("error_rate < 0", "never holds"),
        ("error_rate <= 100%", "always holds"),
        ("ttft_ms.p95 < 1e999", "holds"),
        ("termination.dropped < 1%", "termination_counts.dropped"),
        ("judge.polite > 50%", "no criterion `polite`"),
    ],
)
def test_invalid_rules(text, expected):
    with pytest.raises(InputError) as caught:
        parse_rule(text)
    assert expected in str(caught.value)


def test_a_value_on_the_limit_is_on_it_despite_rounding():
    assert parse_rule("error_rate <= 30%").holds(0.1 + 0.2)
    assert not parse_rule("error_rate > 30%").holds(0.1 + 0.2)


_NEARLY_RULES = st.tuples(
    st.sampled_from(sorted(metric_kinds())),
    st.sampled_from(["<", " <= ", ">", "≥", "==", "=", ""]),
    st.text("0123456789.e-", min_size=1, max_size=5),
    st.sampled_from(["", "%", "s", " ms", "h", "x"]),
).map("".join)


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.text() | _NEARLY_RULES)
def test_any_text_gives_a_rule_or_a_message(text):
    try:
        rule = parse_rule(text)
    except InputError:
        return
    assert rule.metric in metric_kinds() and 0 <= rule.limit < math.inf
