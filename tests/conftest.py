import os
import signal

import pytest

from simulator.core.language import set_language


def pytest_configure():
    # A background job ignores Ctrl-C, and so would the commands that the tests interrupt.
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def no_outside_settings(monkeypatch):
    """A developer's own keys and proxies must neither be used nor change a result."""
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "DIFY_", "DOPPELSIM_", "OTEL_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    # A command that runs in this process leaves its language behind.
    set_language(None)
