import msgspec

from simulator.core.events import (
    ConversationEnded,
    ConversationStarted,
    LoadSampled,
    SegmentStarted,
    TurnFinished,
)
from simulator.core.masking.redaction import Redactor
from simulator.core.records import Spend
from simulator.outputs.live import MOST_POINTS, SAMPLE_SIZE, LiveOutput, LiveState
from tests.support.runs import conversation, turn


def state_after(tmp_path, events):
    output = LiveOutput(tmp_path / "live.json", Redactor(["app-secret-key"]))
    output.write(events)
    output.close()
    return msgspec.json.decode((tmp_path / "live.json").read_bytes(), type=LiveState)


def test_thousands_of_conversations_leave_a_small_file_with_whole_counts(tmp_path):
    count = 3000
    events = [SegmentStarted(tmp_path, count + 5, 5, None)]
    events += [ConversationStarted(number, "default", "p", "{}", None) for number in range(count)]
    for number in range(count):
        request = turn(bot_message="app-secret-key" + "長" * 9000) if number % 10 else turn(error="timeout")
        events += [
            TurnFinished(number, "default", request),
            ConversationEnded(conversation(number, [request])),
        ]
        events.append(LoadSampled(number + 1, count - number, 0, Spend(number)))
    state = state_after(tmp_path, events)
    assert (state.done, state.requests, state.errors) == (count + 5, count, 300)
    assert state.endings == {"stop_phrase": 2700, "timeout": 300}
    assert [sum(point.requests for point in state.points), sum(point.errors for point in state.points)] == [
        count,
        300,
    ]
    assert len(state.conversations) == SAMPLE_SIZE and len(state.points) < MOST_POINTS
    assert state.conversations[1].turns[0].bot.startswith("[redacted]長")
    assert (tmp_path / "live.json").stat().st_size < 50_000


def test_steps_of_a_search_add_up_and_a_busy_second_keeps_its_quantiles(tmp_path):
    replies = [TurnFinished(0, "default", turn(latency_ms=float(ms * 7 % 5000))) for ms in range(5000)]
    step = [SegmentStarted(tmp_path, None, 0, 2.0), *replies, LoadSampled(2.0, 4, 0, Spend(10))]
    state = state_after(tmp_path, step * 2)
    assert (state.elapsed, state.segment_elapsed, state.spent.tokens) == (4.0, 2.0, 20)
    assert [(round(point.median_ms, -2), round(point.p95_ms / 250)) for point in state.points] == [
        (2500, 19)
    ] * 2
