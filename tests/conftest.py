import gc
import os
import signal

import pytest

from simulator.core.language import set_language

# These start processes and browsers. Left to the end, one of them would keep the other workers waiting.
SLOWEST_FIRST = ("tests/web/", "tests/runner/", "tests/test_examples.py", "tests/views/", "tests/jobs/")
# `make test` leaves these out to stay under ten minutes, and so it does a web journey's English twin.
SLOW = (
    "tests/analysis/test_compare_fairness.py",
    "tests/analysis/test_compare_statistics.py",
    "tests/jobs/test_retest.py::test_each_kind",
    "tests/jobs/test_retry.py",
    "tests/runner/test_cluster.py::test_a_lost_worker",
    "tests/runner/test_cluster.py::test_an_interrupt",
    "tests/runner/test_cluster.py::test_events",
    "tests/runner/test_crashes.py::test_a_signal",
    "tests/views/test_layout_browser.py::test_firefox",
)


def pytest_configure():
    # With the default, the many small runs spend much of their time in collections that find little.
    gc.set_threshold(50_000)
    # A background job ignores Ctrl-C, and so would the commands that the tests interrupt.
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        lang = item.callspec.params.get("lang") if hasattr(item, "callspec") else None
        if item.nodeid.startswith(SLOW) or (lang == "en" and "open_page" in item.fixturenames):
            item.add_marker("slow")
    items.sort(key=lambda item: [not item.nodeid.startswith(path) for path in SLOWEST_FIRST])


@pytest.fixture(autouse=True)
def no_outside_settings(monkeypatch):
    """A developer's own keys and proxies must neither be used nor change a result."""
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "DIFY_", "DOPPELSIM_", "OTEL_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    # A command that runs in this process leaves its language behind.
    set_language(None)
