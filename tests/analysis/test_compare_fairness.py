"""No verdict flatters a bad bot, and none blames a bot for how it was tested."""

import random

import pytest

from benchmarks import calibration
from simulator.personas.replay import read_replay
from simulator.plan.people import Plan
from simulator.store.folder import write_json
from tests.analysis.test_canned import SORRY, talks, words
from tests.analysis.test_compare import by_metric, codes, compared, judge, verdicts, version
from tests.support.runs import conversation, stored_run, turn

TIMINGS = ("ttft_ms.p50", "ttft_ms.p95", "latency_ms.p50", "latency_ms.p95")
PLAYED = {"personas": [{"description": "A customer", "goal": "A refund"}], "llm": {"model": "m"}}


def fresh(number, step):
    return None


def survey(number, step):
    return ["お名前は？", "ご年齢は？", "ご職業は？"][step - 1]


def faq(number, step):
    return random.Random(number * 7 + step).choice(["9時からです。", "送料は無料です。", None])


def sorry_when(fails, otherwise=fresh, text=SORRY):
    return lambda n, step: text.format(n * 31 + step) if fails(n, step) else otherwise(n, step)


def sometimes(number, step):
    return random.Random(number * 5 + step).random() < 0.3


@pytest.mark.parametrize("message", [words, lambda number, step: f"line {step}"])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        (fresh, sorry_when(sometimes)),
        (fresh, sorry_when(sometimes, text="Sorry, an error occurred (ref a{}f)")),
        (fresh, sorry_when(lambda n, step: step == 2)),
        (fresh, sorry_when(lambda n, step: step == n % 3 + 1, text=SORRY + "ID: {}")),
        (fresh, sorry_when(lambda n, step: True)),
        (survey, sorry_when(lambda n, step: step == 2, survey)),
        (survey, sorry_when(lambda n, step: step == 2 and n % 3 == 0, survey, "Sorry.")),
        (faq, sorry_when(sometimes, faq)),
        (sorry_when(lambda n, step: n % 20 == 0), sorry_when(sometimes)),
    ],
)
def test_a_rise_in_canned_replies_bars_better(tmp_path, old, new, message):
    rows = talks(old, "v1", 60, message) + talks(new, "v2", 60, message, slow=0.7)
    result = compared(stored_run(tmp_path, rows), metrics=["latency_ms.p50"])
    assert verdicts(result) == {"latency_ms.p50": "inconclusive"}
    assert result["comparisons"][0]["note"].startswith("Stuck or canned replies rose")
    assert result["headline"] == "v2 gives more stuck or canned replies than v1."
    said = next(item["message"] for item in result["warnings"] if item["code"] == "canned_replies")
    assert SORRY in said or "Sorry" in said


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (fresh, fresh),
        (survey, survey),
        (survey, lambda n, step: "次に、" + survey(n, step)),
        (faq, lambda n, step: faq(n + 1000, step)),
        (sorry_when(sometimes), fresh),
    ],
)
def test_fixed_answers_that_both_give_do_not_bar_better(tmp_path, old, new):
    result = compared(stored_run(tmp_path, talks(old, "v1", 60) + talks(new, "v2", 60, slow=0.6)))
    assert verdicts(result)["latency_ms.p95"] == "better"
    assert "canned_replies" not in codes(result)


def changed(rows, applies=lambda number: True, **fields):
    for row in filter(lambda row: applies(row.conversation), rows):
        for name, value in fields.items():
            setattr(row.requests[-1], name, value)
    return rows


def test_a_slow_handshake_is_worse(tmp_path):
    slow = version("v2", slow=0.8)
    for request in (request for row in slow for request in row.requests):
        request.connect_ms = 2500.0
    rows = by_metric(compared(stored_run(tmp_path, changed(version("v1"), connect_ms=1.0) + slow)))
    assert {(rows[name]["verdict"], rows[name]["waited"]) for name in TIMINGS} == {("worse", True)}
    assert rows["ttft_ms.p50"]["candidate_value"] == 2550


def test_a_slow_handshake_is_worse_when_few_requests_meet_it(tmp_path):
    old, new = (changed(version(name, 200), connect_ms=0.1) for name in ("v1", "v2"))
    found = verdicts(compared(stored_run(tmp_path, old + changed(new, lambda n: n < 10, connect_ms=2500.0))))
    assert found["connect_ms.mean"] == "worse"
    assert not {found[name] for name in TIMINGS} & {"same", "better"}


@pytest.mark.parametrize(("every", "p95"), [(1, "worse"), (3, "worse"), (200, "inconclusive")])
def test_timeouts_are_never_the_same_or_better(tmp_path, every, p95):
    lost = {"error": "timeout", "latency_ms": 3000.0, "ttft_ms": None, "bot_message": None}
    rows = version("v1", 200) + changed(version("v2", 200, slow=0.5), lambda n: n % every == 0, **lost)
    found = verdicts(compared(stored_run(tmp_path, rows)))
    assert not {found[name] for name in TIMINGS} & {"same", "better"}
    assert found["ttft_ms.p95"] == found["latency_ms.p95"] == p95


def test_a_version_that_only_times_out_is_worse_in_timings(tmp_path):
    hung = [conversation(n, [turn(error="timeout", latency_ms=3000.0)], target="v2") for n in range(60)]
    found = verdicts(compared(stored_run(tmp_path, version("v1") + hung)))
    assert {found[name] for name in TIMINGS} == {"worse"}


def test_a_longer_timeout_is_not_fewer_errors(tmp_path):
    bot = {"url": "http://127.0.0.1:9/v1", "api_key": "${KEY}"}
    old = changed(version("v1"), lambda n: n % 2, error="timeout", latency_ms=3000.0)
    new = changed(version("v2"), lambda n: n % 2, latency_ms=4000.0)
    run = stored_run(tmp_path, old + new, {"targets": {"v1": bot | {"timeout": 3}, "v2": bot}})
    assert "`timeout`" in by_metric(compared(run))["error_rate"]["note"]


def played(number, dice, *, most=6, leaves=True, script=None, slow=1.0, closes=0.25):
    """The bot closes by chance, and takes longer with each turn. A model-played person may leave first."""
    requests, ending = [], "script_end" if script else "max_turns"
    for step, text in enumerate(script or [words(number, step) for step in range(most)], 1):
        latency = slow * step * dice.uniform(290, 310)
        said = {"user_message": text, "bot_message": words(dice.random()), "bot_tokens": 100 * step}
        requests.append(turn(step, number, latency_ms=latency, **said))
        if dice.random() < closes:
            ending = "stop_phrase"
            break
        if leaves and not script and dice.random() < 0.3:
            ending = dice.choice(["persona_gave_up", "persona_done"])
            break
    return conversation(number, requests, termination=ending, persona=f"p{number % 7}")


def source_and_replay(path, count, **bot):
    """The source's every tenth conversation is one that a replay skips."""
    dice = random.Random(0)
    rows = [played(number, dice) for number in range(200)]
    for row in rows[::10]:
        row.termination, row.fault = "persona_error", "persona"
    source = stored_run(path / "source", rows, PLAYED)
    personas = read_replay(source.folder)
    plan = Plan(source.scenario, personas)
    again = [played(n, dice, script=plan.person(n).spec.script, **bot) for n in range(count)]
    replay = stored_run(path / "again", again, {"personas": None, "replay": "moved/away"}, plan_id="replay")
    write_json(replay.paths.persona_file, [persona.model_dump(exclude_defaults=True) for persona in personas])
    return source, replay


@pytest.mark.parametrize("count", [120, 180, 450])
def test_a_replay_of_the_same_bot_is_paired_and_no_different(tmp_path, count):
    source, replay = source_and_replay(tmp_path, count)
    forwards = compared(source, replay)
    for result in (forwards, compared(replay, source)):
        assert set(verdicts(result).values()) <= {"same", "inconclusive"}
        assert not {"turns.mean", "termination.persona_gave_up", "termination.script_end"} & set(
            verdicts(result)
        )
        assert "unpaired" not in codes(result)
        assert "not_compared" in codes(result)
        assert by_metric(result)["error_rate"]["conversations"] == min(count, 180)
        assert result["differing_endings"]["total"] == 0
    first = forwards["changed_replies"]["pairs"][0]
    assert (first["conversation"], first["candidate_conversation"]) == (1, 0)
    named = compared(source, replay, metrics=["termination.persona_gave_up"])["comparisons"][0]
    assert (named["verdict"], "different scripts" in named["note"]) == ("inconclusive", True)


def test_a_replay_still_shows_a_worse_bot(tmp_path):
    found = verdicts(compared(*source_and_replay(tmp_path, 180, slow=1.6, closes=0)))
    assert found["latency_ms.p50"] == found["termination.stop_phrase"] == "worse"


def test_a_replay_of_another_run_is_not_paired(tmp_path):
    _, replay = source_and_replay(tmp_path, 30)
    assert "unpaired" in codes(compared(stored_run(tmp_path / "other", version("default")), replay))


@pytest.mark.parametrize("plan_id", ["plan", "other"])
def test_a_lower_turn_limit_is_neither_cheaper_nor_faster(tmp_path, plan_id):
    def run(name, most, **manifest):
        dice = random.Random(most)
        rows = [played(number, dice, most=most, leaves=False) for number in range(300)]
        return stored_run(tmp_path / name, rows, PLAYED | {"stop": {"max_turns": most}}, **manifest)

    result = compared(run("long", 8), run("short", 2, plan_id=plan_id))
    assert set(verdicts(result).values()) <= {"same", "inconclusive"}
    assert by_metric(result)["bot_tokens_per_conversation"]["common_turns"]


def test_a_criterion_is_compared_only_where_both_were_judged_alike(tmp_path):
    def run(name, statement):
        settings = {"llm": {"model": "m"}, "judge": {"criteria": {"polite": statement}}}
        return stored_run(tmp_path / name, version("default"), settings)

    strict, lenient = run("strict", "Always uses keigo."), run("lenient", "Is not rude.")
    judge(lenient, lambda *_: True)
    assert by_metric(compared(strict, lenient))["judge.polite"]["note"] == "Not measured for strict."
    judge(strict, lambda *_: False)
    assert "different statements" in by_metric(compared(strict, lenient))["judge.polite"]["note"]


def one_after_the_other(path, conversations, seed=0, **case):
    tables = calibration.simulate(calibration.Case("", conversations, "apart", **case), seed)
    runs = [calibration.stored_run(path / name, {"bot": own}) for name, own in zip("ab", tables, strict=True)]
    return by_metric(compared(*runs))


def test_drift_within_stored_runs_is_allowed_for(tmp_path):
    row = one_after_the_other(tmp_path, 1000)["latency_ms.p50"]
    assert row["difference"] > 0.05 * row["baseline_value"]
    assert (row["verdict"], row["note"].startswith("Timings drifted")) == ("inconclusive", True)
    assert one_after_the_other(tmp_path, 1000, slowdown=0.5)["latency_ms.p50"]["verdict"] == "worse"
    assert one_after_the_other(tmp_path, 100, failures=(0, 0.15))["error_rate"]["verdict"] == "worse"
    steady = one_after_the_other(tmp_path, 1000, slowdown=0.15, drifts=False)
    assert steady["latency_ms.p50"]["verdict"] == "worse"


@pytest.mark.parametrize(
    ("old", "new", "load"),
    [
        (lambda n: 4 if n < 8 else 1, lambda n: 5 if n < 8 else 1.25, {}),
        (
            lambda n: 1 + n / 30,
            lambda n: 1.4 + n / 21,
            {"stages": [{"duration": 9, "concurrency": n} for n in (5, 50)]},
        ),
        (lambda n: 1, lambda n: 1 if n < 50 else 6, {}),
    ],
    ids=["cold start", "rising load", "only the candidate degrades"],
)
def test_what_is_no_drift_excuses_nothing(tmp_path, old, new, load):
    def run(name, slowness, start):
        times = (slowness(n) * random.Random(start + n).uniform(950, 1050) for n in range(100))
        rows = [conversation(n, [turn(1, start + n, latency_ms=ms)]) for n, ms in enumerate(times)]
        return stored_run(tmp_path / name, rows, {"load": load})

    found = verdicts(compared(run("a", old, 0), run("b", new, 200)))
    assert "worse" in (found["latency_ms.p50"], found["latency_ms.p95"])
