import json

import polars as pl
import pytest

from simulator.analysis.summary import summarise
from simulator.core.language.stored import encode_apart
from simulator.store.run import reopened, unchanging
from tests.support.runs import conversation, stored_run, turn
from tests.support.support_runs import support_rows


def test_a_summary_is_the_same_in_memory_and_streamed(tmp_path):
    bugs = ("node_fails=30%", "failed_requests=20%", "stuck=30%", "unhelpful=30%", "template=30%")
    run = stored_run(tmp_path, support_rows(*bugs, conversations=60)[0])
    with unchanging(run):
        held = summarise(run)
    assert len(held.findings) >= 4
    first, second = (
        json.loads(encode_apart(summary)[0], parse_float=lambda text: f"{float(text):.6g}")
        for summary in (held, summarise(reopened(run)))
    )
    assert first == second


@pytest.mark.parametrize("engine", [None, "streaming"])
def test_the_engine_that_a_program_chose_stays(tmp_path, engine):
    run = stored_run(tmp_path, [conversation(0, [turn()])])
    with pl.Config(engine_affinity=engine):
        before = pl.Config.state()
        with unchanging(run), unchanging(reopened(run)):
            assert len(run.turns) == 1
        assert pl.Config.state() == before
