import asyncio
from collections import Counter
from itertools import groupby, pairwise
from statistics import fmean, pstdev

import pytest

from simulator import BotError
from simulator.plan.schedule import Shard
from tests.support.simulation import SleepingBot, live_at, simulate, spans
from tests.support.virtual import stall


def stalling(at, seconds):
    async def block():
        await asyncio.sleep(at)
        stall(seconds)

    return block


def busiest_second(times):
    return max(sum(start <= time < start + 1 for time in times) for start in times)


def test_the_semaphore_is_filled_and_never_passed():
    rows = simulate(
        SleepingBot(), {"conversations": 100, "concurrency": 30, "think_time": {"min": 0, "max": 3}}, 4
    )
    assert [row.conversation for row in rows] == list(range(100))
    assert max(live_at(rows, start + 1e-5) for start, _ in spans(rows)) == 30


def test_the_rate_limit_is_even_from_the_first_request_and_fully_used():
    bot = SleepingBot(latency=0.2)
    rows = simulate(
        bot, {"conversations": 100, "concurrency": 100, "think_time": 0, "rate_limit": "100/s"}, 5
    )
    assert [later - earlier for earlier, later in pairwise(bot.times)] == pytest.approx(
        [0.01] * 499, abs=1e-3
    )
    turn = rows[50].requests[2]
    assert (turn.latency_ms, turn.throttled_ms, turn.late_ms) == pytest.approx((200, 800, 800), abs=1)


def test_a_stall_is_not_followed_by_a_burst():
    bot = SleepingBot(latency=0.1)
    load = {"conversations": 400, "concurrency": 200, "rate_limit": "100/s"}
    simulate(bot, load, meanwhile=stalling(1, 1.4))
    assert busiest_second(bot.times) <= 105


def test_a_rate_above_the_timers_resolution_is_reached():
    bot = SleepingBot(latency=0.01)
    simulate(bot, {"duration": 1, "concurrency": 200, "rate_limit": "3000/s", "think_time": 0})
    assert sum(0.2 <= time < 0.7 for time in bot.times) == pytest.approx(1500, abs=5)


def test_a_ramp_rises_in_a_line_and_a_finished_count_does_not_wait_for_it():
    rows = simulate(SleepingBot(0.97), {"duration": 30, "concurrency": 20, "ramp_up": 20})
    assert [live_at(rows, time) for time in (0.5, 4.5, 9.5, 25.5)] == [1, 5, 10, 20]
    assert 29 <= max(start for start, _ in spans(rows)) < 30
    rows = simulate(SleepingBot(), {"conversations": 3, "concurrency": 20, "ramp_up": "10h"})
    assert spans(rows)[-1][1] == pytest.approx(3)


def test_stages_rise_hold_fall_and_rise_again():
    levels = [(10, 10), (10, 10), (10, 0), (5, 0), (0, 4), (5, 4)]
    stages = [{"duration": duration, "concurrency": level} for duration, level in levels]
    rows = simulate(SleepingBot(latency=0.097), {"stages": stages})
    assert [live_at(rows, time) for time in (4.55, 15.55, 25.55, 33, 37.55)] == [5, 10, 5, 0, 4]
    assert [stage for stage, _ in groupby(row.requests[0].stage for row in rows)] == [1, 2, 3, 6]


@pytest.mark.parametrize("load", [{"concurrency": 2}, {"arrival_rate": "2/s"}])
def test_live_conversations_finish_unless_the_grace_runs_out(load):
    load = load | {"duration": 5, "think_time": 0}
    assert {row.termination for row in simulate(SleepingBot(latency=4), load, turns=5)} == {"script_end"}
    bot = SleepingBot(latency=4)
    rows = simulate(bot, load | {"grace": 6}, turns=5)
    assert {(row.termination, row.fault, row.requests[-1].error) for row in rows} == {
        ("cancelled", "simulator", "cancelled")
    }
    assert [bot.times[0] + end for _, end in spans(rows)] == pytest.approx([11] * len(rows), abs=0.01)


def test_the_warm_up_is_recorded_but_not_measured():
    rows = simulate(
        SleepingBot(), {"duration": 5, "warm_up": 1.5, "concurrency": 1, "think_time": 0}, turns=3
    )
    assert [row.measured for row in rows] == [False, True]
    assert [turn.measured for turn in rows[0].requests] == [False, False, True]


def test_instant_failures_do_not_multiply_in_a_timed_run():
    def refuse(person, turn, reply):
        raise BotError("down", "connection_error")

    assert len(simulate(SleepingBot(0, refuse), {"duration": 9.5, "concurrency": 3})) == 30


def test_arrivals_are_poisson_and_ignore_how_slow_the_bot_is():
    quick, slow = SleepingBot(latency=0.1), SleepingBot(latency=60)
    for bot in (quick, slow):
        simulate(bot, {"arrival_rate": "50/s", "duration": 40})
    gaps = [later - earlier for earlier, later in pairwise(quick.times)]
    assert (fmean(gaps), pstdev(gaps)) == pytest.approx((0.02, 0.02), rel=0.07)
    assert slow.times == pytest.approx(quick.times, abs=2e-3)


def test_an_arrival_rate_follows_its_stages():
    bot = SleepingBot()
    simulate(
        bot, {"stages": [{"duration": 20, "arrival_rate": "200/s"}, {"duration": 20, "arrival_rate": 0}]}
    )
    counts = Counter(int(time // 10) for time in bot.times)
    assert [counts[shard] for shard in range(4)] == pytest.approx([500, 1500, 1500, 500], rel=0.12)


def test_arrivals_keep_their_schedule_through_a_stall_and_record_the_delay():
    load = {"arrival_rate": "100/s", "duration": 5}
    calm, stalled = SleepingBot(0.005), SleepingBot(0.005)
    simulate(calm, load)
    turns = [row.requests[0] for row in simulate(stalled, load, meanwhile=stalling(2, 1.4))]
    assert stalled.times[-100:] == pytest.approx(calm.times[-100:], abs=2e-3)
    assert [
        sent - turn.late_ms / 1000 for sent, turn in zip(stalled.times, turns, strict=True)
    ] == pytest.approx(calm.times, abs=2e-3)
    assert max(turn.late_ms for turn in turns) == pytest.approx(1400, abs=60)
    assert sorted(turn.latency_ms for turn in turns)[int(0.99 * len(turns))] == pytest.approx(5, abs=0.1)


def test_a_reply_timed_during_a_stall_says_so():
    (row,) = simulate(SleepingBot(latency=1), {"conversations": 1}, turns=2, meanwhile=stalling(0.9, 0.5))
    assert [turn.lag_ms for turn in row.requests] == pytest.approx([500, 0], abs=11)


def test_arrivals_above_the_concurrency_limit_are_dropped():
    rows = simulate(
        SleepingBot(latency=100), {"arrival_rate": "10/s", "conversations": 30, "concurrency": 12}
    )
    assert [row.termination for row in rows] == ["script_end"] * 12 + ["dropped"] * 18
    assert (rows[-1].fault, rows[-1].requests, rows[-1].duration_ms) == ("simulator", [], None)


def test_targets_meet_the_same_person_at_the_same_time_within_one_semaphore():
    targets = {"v1": SleepingBot(1), "v2": SleepingBot(3)}
    rows = simulate(targets, {"conversations": 40, "concurrency": 6}, population={"age": {"range": [1, 99]}})
    assert sorted(targets["v1"].sent) == sorted(targets["v2"].sent)
    assert all(
        a.attributes == b.attributes and a.remote_user != b.remote_user
        for a, b in zip(rows[::2], rows[1::2], strict=True)
    )
    assert max(live_at(rows, start + 1e-5) for start, _ in spans(rows)) == 6


def test_a_pair_waits_until_the_stage_has_room_for_both():
    stages = [
        {"duration": 0, "concurrency": 3},
        {"duration": 5, "concurrency": 3},
        {"duration": 0, "concurrency": 4},
    ]
    rows = simulate({"v1": SleepingBot(), "v2": SleepingBot()}, {"stages": stages})
    assert live_at(rows, 2.5) == 2


def test_each_target_has_its_own_ramp_and_warm_up_when_they_alternate():
    targets = {"A": SleepingBot(3), "B": SleepingBot(3)}
    load = {"conversations": 4, "concurrency": 4, "order": "alternate", "ramp_up": 2, "warm_up": 0.7}
    rows = simulate(targets, load)
    for bot in targets.values():
        assert [time - bot.times[0] for time in bot.times] == pytest.approx([0, 0.5, 1, 1.5], abs=0.01)
    assert [row.measured for row in rows] == [False] * 4 + [True] * 4


def test_workers_keep_the_mix_of_personas_in_a_timed_run():
    personas = [{"name": "short", "script": ["a"]}, {"name": "long", "script": list("abcdef")}]
    load = {"duration": 200, "concurrency": 10}
    rows = [
        row for n in (0, 1) for row in simulate(SleepingBot(), load, shard=Shard(n, 2), personas=personas)
    ]
    assert fmean(row.persona == "short" for row in rows) == pytest.approx(0.5, abs=0.03)


def test_alternating_blocks_go_abba_and_never_overlap():
    targets = {"A": SleepingBot(1), "B": SleepingBot(1)}
    simulate(targets, {"conversations": 11, "concurrency": 3, "order": "alternate", "block": 4})
    sent = sorted((time, name) for name, bot in targets.items() for time in bot.times)
    assert "".join(name for _, name in sent) == "AAAABBBBBBBBAAAAAAABBB"
    assert all(
        later - earlier >= 1 - 1e-6 for (earlier, one), (later, other) in pairwise(sent) if one != other
    )


@pytest.mark.parametrize("load", [{"concurrency": 7}, {"arrival_rate": "5/s"}])
def test_shards_add_up_to_the_whole_plan(load):
    def facts(rows):
        return sorted(
            (row.conversation, row.persona, row.attributes, row.requests[0].user_message) for row in rows
        )

    load = load | {"conversations": 50}
    keys = {
        "personas": [{"script": [list("abc")]}, {"script": ["x"], "weight": 2}],
        "population": {"n": [1, 2, 3]},
    }
    slices = [simulate(SleepingBot(), load, shard=Shard(worker, 3), **keys) for worker in range(3)]
    assert facts(row for rows in slices for row in rows) == facts(simulate(SleepingBot(), load, **keys))
    assert min(map(len, slices)) >= 14


@pytest.mark.parametrize("position", [9.5, 60])
def test_a_resumed_timed_run_runs_the_unfinished_conversations_even_when_its_time_is_up(position):
    shard = Shard(segment=1, completed=bytes([1, 0, 1, 0, 0, 1]), position=position)
    rows = simulate(SleepingBot(), {"duration": 10, "grace": 5, "concurrency": 2}, shard=shard)
    assert [(row.conversation, row.termination) for row in rows] == [(n, "script_end") for n in (1, 3, 4)]


def test_a_resumed_open_loop_skips_the_time_of_completed_conversations():
    load, whole, rest = {"arrival_rate": "2/s", "duration": 100}, SleepingBot(), SleepingBot()
    total = len(simulate(whole, load))
    rows = simulate(rest, load, shard=Shard(completed=bytes([1, 0] + [1] * 148)))
    assert [row.conversation for row in rows] == [1, *range(150, total)]
    assert rest.times[-1] - rest.times[1] == pytest.approx(whole.times[-1] - whole.times[150], abs=0.01)
    assert rest.times[1] < 5
