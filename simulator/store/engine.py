"""Which of polars' engines runs the queries."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl
from polars.lazyframe.engine_config import get_engine_affinity_override

_lock = threading.Lock()
_ENGINE = pl.InMemoryEngine()
_users = 0


@contextmanager
def in_memory_engine() -> Iterator[None]:
    """For small tables, where the streaming engine takes longer to start than a query takes.

    The setting is the whole process's, so one that the program has made itself stays.
    """
    global _users
    with _lock:
        _users += 1
        if get_engine_affinity_override() is None and "POLARS_ENGINE_AFFINITY" not in os.environ:
            pl.Config.set_engine_affinity(_ENGINE)
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users and get_engine_affinity_override() is _ENGINE:
                pl.Config.set_engine_affinity(None)
