"""`expect` in script steps: what is checked, what is stored, and what the run exits with."""

import pytest

import simulator
from simulator.analysis.findings.find import findings_of
from simulator.analysis.summary import summarise
from simulator.analysis.transcripts.picking import Selection, pick
from simulator.core.records import Check, Node
from simulator.errors import BotError, InputError
from simulator.jobs.check import ExpectationUnmet, check_scenario
from simulator.practice.server import serving
from simulator.practice.settings import BotSettings
from simulator.runner.setup import prepare
from simulator.scenario.template import as_template, fill_text, placeholders
from tests.support.recorded_support import DSL
from tests.support.runs import conversation, stored_run, turn
from tests.support.simulation import SleepingBot, simulate

DIFY = {"url": "http://127.0.0.1:9/v1", "api_key": "app-0123456789"}


def checks(answer, *script, opening=None, **keys):
    persona = {"script": list(script), "attributes": {"order": "A.1"}, "opening": opening}
    (row,) = simulate(SleepingBot(answer=answer), {}, personas=[persona], **keys)
    return [(request.turn, check.passed) for request in row.requests for check in request.checks or ()]


@pytest.mark.parametrize(
    ("expect", "passed"),
    [
        ({"contains": ["order a.1", "30日", "{{ order }}", "返金"]}, [True, True, True, False]),
        ({"not_contains": ["ORDER", "返金"]}, [False, True]),
        ({"contains": 30}, [True]),
        ({"matches": ["[0-9]{2}日", "^{{ order }}", "Ａ．１"]}, [True, False, True]),
        ({"node": ["返品(1)", "n1", "請求", "検索"]}, [True, True, False, False]),
    ],
)
def test_each_kind(expect, passed):
    def answer(person, number, reply):
        reply.add("Ｏｒｄｅｒ Ａ．１: ３０日以内")
        reply.nodes += [
            Node("n1", "返品（１）", "llm", "succeeded", 1),
            Node("n2", "請求", "llm", "exception", 1),
        ]

    assert checks(answer, {"say": "hi", "expect": expect}, opening="hello") == [(2, one) for one in passed]


def test_no_reply_is_no_pass():
    def answer(person, number, reply):
        if number == 2:
            raise BotError("down")
        reply.add("bye")

    step = {"say": "hi", "expect": {"not_contains": "sorry"}}
    assert checks(answer, step, step, step) == [(1, True), (2, None), (2, None)]
    assert checks(answer, step, step, stop={"phrases": "bye"}) == [(1, True), (1, None)]


@pytest.mark.parametrize(
    ("passed", "ending", "code"),
    [(True, "script_end", 0), (False, "cancelled", 1), (None, "stop_phrase", 1), (None, "cancelled", 3)],
)
def test_the_exit_code_counts_the_warm_up_and_every_target(tmp_path, passed, ending, code):
    def row(target, passed, **fields):
        request = turn(checks=[Check(check="contains: x", passed=passed)], measured=False)
        return conversation(0, [request], target=target, measured=False, **fields)

    measured = [conversation(1, [turn()], target=target) for target in "ab"]
    run = stored_run(tmp_path, [row("a", True), row("b", passed, termination=ending), *measured])
    assert summarise(run).verdict.exit_code == code
    assert [(found.kind, found.target) for found in findings_of(run)] == [("unmet", "b")] * (code == 1)
    (transcript, _), _ = pick(run, Selection(targets=["b"]))
    kind = {True: "met", False: "unmet", None: "unchecked"}[passed]
    assert transcript["requests"][0]["notes"] == [(kind, "contains: x")]


@pytest.mark.parametrize(
    ("expect", "keys", "said"),
    [
        ({"matches": "(a"}, {}, "not a regular expression"),
        ({}, {}, "expects nothing"),
        ({"contain": "a"}, {}, "contains"),
        ({"contains": "{{ nope }}"}, {}, "not an attribute"),
        ({"contains": "a"}, {"stop": {"max_turns": 1}}, "never sent"),
        ({"node": "a"}, {"target": DIFY | {"type": "openai", "model": "m"}}, "reports no nodes"),
        ({"node": "a"}, {"target": DIFY | {"stream": False}}, "reports no nodes"),
        ({"node": "請求APl"}, {"target": DIFY | {"dsl": str(DSL)}}, "Did you mean `請求API`"),
    ],
)
def test_refused_before_the_run(expect, keys, said):
    with pytest.raises(InputError, match=said):
        prepare({"target": DIFY, "personas": [{"script": ["hi", {"say": "hi", "expect": expect}]}]} | keys)


@pytest.mark.parametrize(
    "text", ["{{ name }}", "{{{x}}}", "{{{{x}}", '{{ "{{" }}', "a {{ b", '{{"{{"}} {{#x#}}']
)
def test_any_text_can_be_written_as_a_template(text):
    assert (fill_text(as_template(text), {}), list(placeholders(as_template(text)))) == (text, [])


async def test_a_bot_that_never_answers_exits_1_and_so_does_check(tmp_path):
    settings = BotSettings("en", app="support", bugs=("node_fails",), latency=0.001)
    async with serving(settings) as url:
        step = {"say": "I want to return a jacket.", "expect": {"not_contains": "sorry"}}
        target = {"url": url, "api_key": "app-practice", "inputs": {"plan": "Premium", "customer": "C-1"}}
        scenario = {"target": target, "personas": [{"script": [step]}]}
        run = await simulator.arun(scenario, tmp_path / "run")
        with pytest.raises(ExpectationUnmet, match=r"not_contains: sorry\. There was no reply"):
            await check_scenario(scenario)
    assert (run.exit_code, run.checks["passed"].to_list()) == (1, [None])
