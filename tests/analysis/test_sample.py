from simulator.analysis.summary import summarise
from simulator.analysis.transcripts import sample
from simulator.analysis.transcripts.error_links import ErrorLinks
from tests.support.runs import conversation, stored_run, turn


def transcripts(run, numbers, longest):
    return sample.transcripts(run, numbers, longest, ErrorLinks(run, summarise(run)))


def test_a_small_run_is_taken_whole(tmp_path):
    rows = [conversation(n, [turn()]) for n in range(999)] + [conversation(999, [], termination="dropped")]
    run = stored_run(tmp_path, rows)
    assert sorted(sample.chosen_conversations(run)) == list(range(1000))
    assert sample.totals(run) == {"transcripts": 1000, "failures": 1}


def test_a_large_run_favours_failures_and_slow_replies_and_keeps_ordinary_ones(tmp_path):
    rows = [
        conversation(n, [turn(error="timeout") if n % 5 == 0 else turn(latency_ms=n)]) for n in range(6000)
    ]
    rows[1234] = conversation(1234, [turn(error="empty_reply")])
    rows[2346] = conversation(2346, [turn()], termination="loop")
    run = stored_run(tmp_path, rows)
    chosen = list(sample.chosen_conversations(run, cited=[7]))
    assert len(chosen) == sample.MOST_TRANSCRIPTS
    assert chosen[0] == 7
    assert {1234, 2346, 5999, 5998} <= set(chosen[:15])
    assert 400 <= sum(n % 5 == 0 for n in chosen) <= 550
    assert sum(n % 5 != 0 and n < 3000 for n in chosen) >= 150
    assert list(sample.chosen_conversations(run, cited=[7])) == chosen


def test_the_longest_wait_is_sampled_also_if_it_was_cut_off(tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "MOST_TRANSCRIPTS", 2)
    rows = [conversation(n, [turn(latency_ms=100 + n)]) for n in range(50)]
    rows[20] = conversation(20, [turn(error="cancelled", latency_ms=9000)], termination="cancelled")
    assert next(iter(sample.chosen_conversations(stored_run(tmp_path, rows)))) == 20


def test_pairs_stay_whole_and_differing_endings_come_early(tmp_path):
    rows = [conversation(n, [turn()], target=name) for n in range(2000) for name in ("old", "new")]
    for n in (3, 1500, 1999):
        rows[2 * n + 1] = conversation(n, [turn()], target="new", termination="loop")
    run = stored_run(tmp_path, rows)
    chosen = list(sample.chosen_conversations(run))
    assert {3, 1500, 1999} <= set(chosen[:12])
    groups = transcripts(run, chosen, 100)
    assert [group[0]["conversation"] for group in groups] == chosen
    assert [[row["target"] for row in group] for group in groups] == [["old", "new"]] * 500


def test_long_conversations_make_the_sample_smaller(tmp_path):
    run = stored_run(tmp_path, [conversation(n, [turn(t + 1) for t in range(80)]) for n in range(110)])
    assert list(sample.chosen_conversations(run).values()) == [80] * 100


def test_a_transcript_has_its_requests_in_order_and_its_texts_clipped(tmp_path):
    requests = [turn(1, error="rate_limited"), turn(1, attempt=2, bot_message="あいうえおかきく"), turn(2)]
    ((transcript,),) = transcripts(stored_run(tmp_path, [conversation(0, requests)]), [0], 7)
    assert [(row["turn"], row["attempt"], row.get("bot_message")) for row in transcript["requests"]] == [
        (1, 1, None),
        (1, 2, ("あいうえおかき", 1)),
        (2, 1, "reply 2"),
    ]


def test_a_very_long_conversation_keeps_both_ends(tmp_path):
    requests = [*(turn(n) for n in range(1, 301)), turn(301, error="timeout")]
    ((transcript,),) = transcripts(stored_run(tmp_path, [conversation(0, requests)]), [0], 100)
    assert [row["turn"] for row in transcript["requests"]] == [*range(1, 51), *range(251, 302)]
