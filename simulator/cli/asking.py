"""Asks on the terminal, unless `--yes` has answered."""

import signal
import sys
import unicodedata

from simulator.core.asking import Ask, agree
from simulator.core.timing.eventloop import signal_handler
from simulator.views.text import console, safe


def asker(yes: bool, *, unattended: bool) -> Ask:
    """`unattended` is the answer where nobody can give one, as in CI."""
    if yes:
        return agree
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        return lambda _: unattended
    return _ask


def _ask(question: str) -> bool:
    console(stderr=True).print(safe(f"{question} [y/N] ", "yellow"), soft_wrap=True, end="")
    # A job's own handler of Ctrl-C waits for the event loop, which this call holds.
    try:
        with signal_handler(signal.default_int_handler, signal.SIGINT, signal.SIGTERM):
            answer = sys.stdin.readline()
    except (KeyboardInterrupt, UnicodeError):
        answer = ""
    return unicodedata.normalize("NFKC", answer).strip().lower() in ("y", "yes", "はい")
