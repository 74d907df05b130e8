import time
from email.utils import formatdate

import pytest

from simulator.core.net.retry_hints import retry_after

SPENT = {"x-ratelimit-remaining-tokens": "0", "x-ratelimit-reset-tokens": "1m3.5s"}


@pytest.mark.parametrize(
    ("headers", "body", "seconds"),
    [
        ({"retry-after": "1.5"}, "try again in 9s", 1.5),
        ({"retry-after": "2", "retry-after-ms": "1250"}, "", 1.25),
        ({"retry-after": "2", "retry-after-ms": "nan"}, "", 2),
        ({"x-ms-retry-after-ms": "40"}, "", 0.04),
        ({"retry-after": "86400"}, "", 300),
        ({}, '[{"error": {"details": [{"retryDelay": "17s"}]}}]', 17),
        ({}, r'{"raw": "{\"retryDelay\": \"17s\"} Please retry in 17.8s."}', 17.8),
        ({}, "Please try again in 1m2.5s. Visit", 62.5),
        ({}, "Please try again in 20ms.", 0.02),
        ({}, "Please retry after 6 seconds.", 6),
        ({}, '{"error": {"metadata": {"retry_after_seconds": 4}}}', 4),
        (SPENT, "", 63.5),
        (SPENT | {"x-ratelimit-remaining-tokens": "900"}, "", None),
        ({"retry-after": "-1"}, "try again in a moment", None),
        ({"retry-after": "Mon, 01 Jan 99999999999 00:00:00 GMT"}, "", None),
    ],
)
def test_each_form(headers, body, seconds):
    assert retry_after(headers, body) == pytest.approx(seconds)


def test_a_time_of_day():
    later = time.time() + 100
    reset = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(int(later * 1000))}
    for headers in ({"retry-after": formatdate(later, usegmt=True)}, reset):
        assert 80 < retry_after(headers) <= 100
