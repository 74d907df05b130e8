import threading

import pytest

from simulator.core.events import ConversationEnded, ConversationStarted, Notice, TurnFinished
from simulator.jobs.run import run_scenario
from simulator.outputs import stream
from simulator.runner.executor import RunOptions
from simulator.runner.worker import WorkerCommand
from tests.support.dify import FakeDify
from tests.support.outputs import Recorder
from tests.support.turns import rows_of

EVERYTHING = (ConversationStarted, TurnFinished, ConversationEnded)


class Failing(Recorder):
    def write(self, events):
        raise OSError("collector down")


class Stuck(Recorder):
    release = threading.Event()
    close_timeout = 0.1

    def write(self, events):
        self.release.wait(60)


async def run_with(tmp_path, *outputs, workers=None, delay=0.0):
    async with FakeDify(delay=delay).running() as bot:
        scenario = bot.scenario({"conversations": 20, "concurrency": 4})
        return await run_scenario(scenario, tmp_path / "run", options=RunOptions(workers, outputs=outputs))


@pytest.mark.parametrize("workers", [1, 2])
async def test_each_output_gets_what_the_tables_hold(tmp_path, workers):
    full, endings = Recorder(*EVERYTHING, contents=True), Recorder(ConversationEnded)
    run = await run_with(tmp_path, full, endings, workers=workers)

    columns = ("turn", "user_message", "bot_message", "latency_ms", "error", "bot_tokens")
    sent = [(e.conversation, *(getattr(e.turn, name) for name in columns)) for e in full.of(TurnFinished)]
    assert sorted(sent) == run.turns.select("conversation", *columns).rows()
    of_seven = [type(e) for e in full.events if getattr(e, "row", e).conversation == 7]
    assert of_seven == [ConversationStarted, *[TurnFinished] * 3, ConversationEnded]
    assert [event.row.termination for event in endings.events] == ["stop_phrase"] * 20
    assert full.closed and endings.closed


async def test_texts_travel_only_when_an_output_wants_them(tmp_path):
    timings = Recorder(TurnFinished)
    await run_with(tmp_path, timings)
    assert {(e.turn.user_message, e.turn.bot_message, e.turn.bot_tokens) for e in timings.events} == {
        ("", None, 60)
    }


async def test_no_event_is_made_without_a_listener():
    updates = []
    async with FakeDify().running() as bot:
        rows = await rows_of(
            bot.scenario(), on_update=lambda update: updates.append(update) or WorkerCommand()
        )
    assert (len(rows), {len(update.events) for update in updates}) == (1, {0})


async def test_a_failing_or_stuck_output_changes_nothing_and_is_named_once(tmp_path):
    good = Recorder(TurnFinished, Notice)
    try:
        run = await run_with(tmp_path, Failing(TurnFinished), Stuck(TurnFinished), good)
    finally:
        Stuck.release.set()
    assert (run.exit_code, len(run.turns), len(good.of(TurnFinished))) == (0, 60, 60)
    notices = " ".join(notice.text for notice in good.of(Notice))
    assert (notices.count("Failing failed"), notices.count("Stuck did not finish")) == (1, 1)


async def test_a_full_buffer_drops_events_and_says_so():
    slow, notices = Recorder(ConversationStarted), Recorder(Notice)
    events = stream.EventStream([slow, notices])
    for number in range(100_050):
        events.publish([ConversationStarted(number, "default", "someone", "{}", None)])
    async with events:
        pass
    assert (len(slow.events), ["too slow" in notice.text for notice in notices.events]) == (100_000, [True])
