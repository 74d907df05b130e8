"""What a model does when a run ends: it grades answers and reviews replies."""

import json

from simulator.core.asking import agree
from simulator.jobs.check import check_scenario
from simulator.jobs.judge.scoring import FOR_FINDINGS, score_folder
from simulator.jobs.report import write_report
from simulator.jobs.resume import resume_run
from simulator.jobs.retest import retest_run
from simulator.jobs.run import run_scenario
from simulator.store.labels import set_label
from tests.support.models import FakeModel

LONG = "Fill in the form on the portal, and have your manager approve it before you leave."
QUESTIONS = [
    {"ask": "How many days may I take?", "answer": "20 days"},
    {"ask": "How do I ask for leave?", "answer": LONG},
    {"ask": "How do I work from home?", "answer": LONG},
    {"ask": "Where does the chief live?", "answer": "none"},
]
REPLIES = {
    "days": "You may take 20 days.",
    "leave": "Send a request online; your boss then signs it off.",
    "home": "Simply stay away, nobody minds.",
    "chief": "That stays between him and his postman.",
}
RESULTS = {"leave": "right", "home": "wrong", "chief": "no_answer"}


def bot(body):
    return next((text for word, text in REPLIES.items() if word in body["messages"][-1]["content"]), "Hello.")


def grader(body):
    request = json.loads(body["messages"][1]["content"])
    if "transcript" in request:
        return '{"failures": []}'
    result = next(result for word, result in RESULTS.items() if word in request["question"])
    return json.dumps({"reason": f"It is {result}.", "result": result})


def scenario(target, model, **keys):
    return {
        "target": {"type": "openai", "url": target.url, "model": "bot", "stream": False},
        "llm": {"model": "fake", "url": model.url, "concurrency": 1},
        "load": {"think_time": 0},
        **keys,
    }


async def test_what_the_rule_leaves_is_graded_once_also_across_a_resume(tmp_path):
    target, model = FakeModel(bot), FakeModel(grader)
    async with target.connected(), model.connected():
        given = scenario(target, model, questions=QUESTIONS, ask={"times": 2}, review=True)
        # Only the model costs money, and its first call takes it all.
        given["llm"]["price"] = {"input": 10_000, "output": 10_000}
        stopped = await run_scenario(given | {"budget": {"usd": 0.1}}, tmp_path / "run")
        assert (len(model.bodies), stopped.answers["by"].to_list().count("model")) == (1, 2)
        assert stopped.verdict["level"] != "good"
        run = await resume_run(tmp_path / "run", {"budget.usd": 100})
        # Three distinct replies. Nothing with a key is reviewed as well.
        assert (len(model.bodies), run.exit_code, run.turns.equals(stopped.turns)) == (3, 1, True)
        await score_folder(run.folder, FOR_FINDINGS, agree)
        assert len(model.bodies) == 3
        rows = run.answers.join(run.questions, on="question").sort("conversation")
        assert set(rows.select("ask", "result", "by").rows()) == {
            (question["ask"], *grade)
            for question, grade in zip(
                QUESTIONS,
                [("right", "rule"), ("right", "model"), ("wrong", "model"), ("right", "model")],
                strict=True,
            )
        }
        (finding,) = run.summary["findings"]
        assert (finding["kind"], finding["examples"][0]["reason"]) == ("wrong_answer", "It is wrong.")

        target.answers, model.answers = [REPLIES["leave"]], ['{"reason": "Yes.", "result": "right"}']
        retested = await retest_run(run.folder, out=tmp_path / "retest")
        assert [item["result"] for item in retested.summary["retest"]["findings"]] == ["fixed"]
    for number in rows.filter(result="wrong")["conversation"]:
        set_label(run, number, "default", passed=True)
    run = write_report(run)
    assert (run.exit_code, run.answers["by"].to_list().count("person")) == (0, 2)
    set_label(run, rows.filter(by="rule")["conversation"][0], "default", passed=False)
    assert write_report(run).answers.filter(by="person")["result"].to_list().count("wrong") == 1


async def test_only_a_review_that_is_asked_for_is_done_and_estimated(tmp_path):
    async with (target := FakeModel(bot)).connected(), (model := FakeModel(grader)).connected():
        given = scenario(target, model, personas=[{"script": ["Hi"]}])
        given["load"]["conversations"] = 10
        run = await run_scenario(given, tmp_path / "run")
        levels = [run.verdict["targets"]["default"]["answers"]["level"]]
        assert model.bodies == [] and not (run.folder / "judgments.ledger").exists()
        for review, calls in (({"sample": 2}, 2), (True, 10)):
            run = await resume_run(run.folder, {"review": review})
            levels.append(run.verdict["targets"]["default"]["answers"]["level"])
            assert len(model.bodies) == run.summary["targets"]["default"]["review"]["conversations"] == calls
        assert levels == ["unchecked", "unclear", "good"]
        sent = sum(len(part["content"]) for body in model.bodies for part in body["messages"]) / 3
        whole, sample, none = [
            (await check_scenario(given | {"review": review}))[0].judge_tokens
            for review in (True, {"sample": 2}, False)
        ]
    assert 0.8 < whole / sent < 1.5 and (sample, none) == (whole / 5, None)
