"""Runs of questions: their grades, causes, gates, forms, and the table of questions."""

import asyncio
import json
import shutil

import polars as pl
import pytest
from aiohttp import web
from typer.testing import CliRunner

import simulator
from simulator.analysis.answers.table import question_table
from simulator.analysis.compare.result import compare_runs
from simulator.cli.commands import app
from simulator.core.records import Check, Tag
from simulator.errors import InputError
from simulator.jobs.check import check_scenario
from simulator.jobs.report import open_run, write_report
from simulator.personas.askings import Wording, scripts_for
from simulator.practice.knowledge.staff import knowledge_scenario
from simulator.practice.server import serving
from simulator.practice.settings import BotSettings
from simulator.scenario.files.questions import read_questions
from simulator.scenario.questions import AskSettings, Question
from simulator.store.folder import write_json
from tests.support.findings import found, talk
from tests.support.models import FakeModel
from tests.support.runs import conversation, stored_run, turn
from tests.support.servers import serve

BUGS = ("invents", "outdated", "misrouted", "refuses")
RIGHT, WRONG, UNSURE = "It is 5 days.", "It is 7 days.", "It may be 5 days or 7 days."
SOURCED = ("5 days.", "It is 8 days.")
IGNORES, CUT = "It is 7 days for all.", "It is 7 days for interns, and for all other sta"
BUSY = "We are busy. Please try again later."


def help_desk(*bugs):
    return serving(BotSettings("en", latency=0, chunk_delay=0, app="knowledge", bugs=bugs))


def command(*arguments):
    ended = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    return ended.output


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    async def ask():
        async with help_desk(*BUGS) as url:
            questions = knowledge_scenario("en")["questions"]
            questions += [{"ask": "Where is the bicycle shed?", "answer": "Gate 6", "source": "campus.pdf"}]
            scenario = {"target": {"url": url, "api_key": "app-practice"}, "questions": questions}
            return await simulator.arun(scenario, tmp_path_factory.mktemp("answers") / "run")

    return asyncio.run(ask())


def test_each_failure_has_its_cause_and_a_finding_of_its_own(run):
    failed = run.answers.filter(pl.col("result").is_in(["wrong", "no_answer"])).join(
        run.questions, on="question"
    )
    assert {
        ask: (result, cause) for ask, result, cause in failed.select("ask", "result", "cause").rows()
    } == {
        "Do I get money if I work from home?": ("wrong", "not_retrieved"),
        "Where is the bicycle shed?": ("wrong", "not_retrieved"),
        "What is the daily allowance on a business trip?": ("wrong", "not_used"),
        "Which extension do I call to report harassment?": ("no_answer", "not_used"),
        "On which day is my salary paid?": ("wrong", "misrouted"),
        "How long are salary statements kept?": ("wrong", "misrouted"),
        "Is there a gym subsidy?": ("wrong", None),
    }
    advice = [one["advice"] for one in run.summary["findings"] if one["kind"] == "wrong_answer"]
    assert len(advice) == 7
    for named in ("travel-rules-2021.md", "campus.pdf", "Computers and passwords"):
        assert any(named in text for text in advice)
    assert run.exit_code == 1


def test_the_table_is_in_the_terminal_the_report_and_excel(run, tmp_path):
    data = json.loads(command("answers", run.folder, "--json"))
    assert [row["result"] for row in data["questions"][:7]] == ["wrong"] * 6 + ["no_answer"]
    salary = next(row for row in data["topics"] if row["topic"] == "Salary")
    assert (salary["misrouted"], salary["routes"]) == (2, {"Computers and passwords": 2})
    assert data["never_retrieved"] == {"default": ["campus.pdf"]}
    for shown in (command("answers", run.folder), run.paths.report_file.read_text("utf-8")):
        assert "the question took another route" in shown
        assert "Never retrieved: campus.pdf." in shown
    command("export", run.folder, "--format", "xlsx", "--out", tmp_path / "run.xlsx", "--lang", "ja")
    exported = {(one.id, one.answer) for one in read_questions(tmp_path / "run.xlsx")}
    assert exported == set(run.questions.select("question", "answer").rows())


async def test_a_retest_calls_only_a_right_answer_fixed(run, tmp_path):
    async with help_desk("invents") as url:
        flags = ("--set", f"target.url={url}", "--set", "target.api_key=app-practice")
        await asyncio.to_thread(command, "retest", run.folder, "--out", tmp_path / "again", *flags)
    retest = json.loads((tmp_path / "again/summary.json").read_bytes())["retest"]
    results = [one["result"] for one in retest["findings"] if one["kind"] == "wrong_answer"]
    assert sorted(results) == ["fixed"] * 4 + ["still_failing"] * 3
    compared = compare_runs(run, open_run(tmp_path / "again")).questions[0]
    assert (compared.compared, compared.broke, compared.fixed) == (7, 0, 4)


async def test_a_retest_says_when_the_new_answer_is_unchecked(run, tmp_path):
    async def vague(request):
        return web.json_response({"answer": "It may be one thing, or maybe not."})

    async with serve(vague) as url:
        target = {"type": "http", "url": url, "body": {"text": "{{ message }}"}, "answer": "answer"}
        flags = ("--out", tmp_path / "again", "--set", f"target={json.dumps(target)}")
        await asyncio.to_thread(command, "retest", run.folder, *flags)
    retest = json.loads((tmp_path / "again/summary.json").read_bytes())["retest"]
    open_ones = [one for one in retest["findings"] if one["result"] == "not_reached"]
    reasons = [one["reason"] for one in open_ones if one["kind"] == "wrong_answer"]
    assert reasons and all("are unchecked" in reason for reason in reasons)


async def test_an_explorer_who_stops_early_does_not_shrink_the_estimate():
    async def same(request):
        return web.json_response({"answer": "Ask about parking."})

    async with serve(same) as url:
        target = {"type": "http", "url": url, "body": {"text": "{{ message }}"}, "answer": "answer"}
        load = {"conversations": 10, "think_time": 0}
        scenario = {"target": target, "personas": [{"script": ["Hi"], "explore": 8}], "load": load}
        estimate, _ = await check_scenario(scenario)
    assert estimate.requests == 100


def test_an_exported_scenario_does_not_pass_on_an_unchecked_answer(run, tmp_path):
    command("export", run.folder, "--format", "scenario", "--out", tmp_path / "test.json")
    data = json.loads((tmp_path / "test.json").read_bytes())
    assert "answers.unchecked == 0%" in data["thresholds"]
    assert "$45" in [persona["script"][-1]["question"]["answer"] for persona in data["personas"]]


def graded_run(path, replies, forms=("as_written",), questions=None, times=1, answer="5 days", **scenario):
    """Each reply answers "5 days" or not, form after form. None is a timeout."""
    count = questions or len(replies) // len(forms)
    sheet = [Question(ask=f"How long is leave {chr(97 + n)}?", answer=answer) for n in range(count)]
    wordings = {one.ask: Wording([one.ask], ["About leave.", "How long?"]) for one in sheet}
    scripts = scripts_for(sheet, AskSettings(forms=forms, times=times), 0, wordings)
    rows = []
    for number, (reply, spec) in enumerate(zip(replies, scripts, strict=False)):
        said = spec.script[-1].say
        search = [
            Tag(
                name="search",
                value=json.dumps({"query": said, "found": int(reply in (RIGHT, UNSURE, *SOURCED))}),
            )
        ]
        if reply in (IGNORES, CUT):
            search.append(Tag(name="passage", value=json.dumps({"content": "Leave is 5 days long."})))
            search.append(Tag(name="finish_reason", value="length" if reply == CUT else "stop"))
        fields = {"bot_message": reply, "tags": search} if reply else {"error": "timeout"}
        turns = [*map(turn, range(1, len(spec.script))), turn(len(spec.script), user_message=said, **fields)]
        rows.append(conversation(number, turns))
    stored = stored_run(path, rows, {"questions": "faq.csv", "personas": None} | scenario)
    write_json(stored.paths.persona_file, [spec.model_dump(exclude_defaults=True) for spec in scripts])
    return write_report(stored)


@pytest.mark.parametrize(
    ("last", "rules", "level", "code"),
    [
        ([RIGHT], [], "good", 0),
        ([], [], "unclear", 0),
        ([UNSURE], [], "unclear", 0),
        ([WRONG], [], "problems", 1),
        (["Sorry, I do not know."], [], "problems", 1),
        ([None], ["conversation_error_rate < 50%"], "problems", 1),
        ([WRONG], ["answers.n > 5"], "problems", 1),
        ([WRONG], ["answers.right >= 90%"], "problems", 0),
        ([WRONG], ["answers.always_right > 90%"], "problems", 1),
        ([WRONG], ["answers.wrong < 20%"], "problems", 0),
        (["Sorry, I do not know."], ["answers.wrong < 20%"], "problems", 1),
        ([UNSURE], ["answers.right > 90%"], "unclear", 3),
        ([UNSURE], ["answers.wrong < 5%"], "unclear", 3),
    ],
)
def test_the_verdict_and_the_exit_code(tmp_path, monkeypatch, last, rules, level, code):
    monkeypatch.setattr("simulator.jobs.report.render_report", lambda *_: b"")
    run = graded_run(tmp_path, [RIGHT] * 9 + last, questions=10, thresholds=rules)
    assert (run.summary["verdict"]["targets"]["default"]["answers"]["level"], run.exit_code) == (level, code)


def test_an_apology_for_an_error_is_no_refusal(tmp_path):
    replies = ["Sorry, I do not know.", "I cannot connect to the database.", "ただいま混み合っております。"]
    run = graded_run(tmp_path, replies, answer="none")
    assert (run.answers["result"].to_list(), run.exit_code) == (["right", "no_answer", "no_answer"], 1)


def test_mostly_unchecked_answers_are_no_pass_and_no_low_score(tmp_path):
    assert graded_run(tmp_path, [RIGHT, UNSURE, UNSURE]).exit_code == 3
    assert "Checked 1 of 3 askings: 1 right. Unchecked: 2." in command("answers", tmp_path)


def test_a_timeout_is_not_told_as_a_checked_answer(tmp_path):
    graded_run(tmp_path, [RIGHT, UNSURE, None])
    assert "Checked 1 of 3 askings: 1 right. Unchecked: 2." in command("answers", tmp_path)


def test_a_form_is_blamed_only_beyond_chance(tmp_path):
    replies = [RIGHT] * 10 + [WRONG] * 2 + [RIGHT] * 8 + [WRONG] * 7 + [RIGHT] * 3
    run = graded_run(tmp_path, replies, ("as_written", "reworded", "follow_up"))
    answers = run.summary["targets"]["default"]["answers"]
    assert (answers["right"], answers["always_right"]) == (0.7, 0.3)
    assert [form["dropped"] for form in answers["forms"]] == [False, False, True]
    told = "Right as written in 100%, as a follow-up in 30%: the search sees only the last message."
    assert told in command("answers", tmp_path)
    assert told in run.paths.report_file.read_text("utf-8")
    assert question_table(run).total == 10


async def test_rewordings_are_paid_for_once_and_reach_every_version_and_a_resume(tmp_path):
    def reword(body):
        question = json.loads(body["messages"][-1]["content"])["question"]
        words = [question, "Is it 99?", f"Tell me, take {'I' * len(model.bodies)}: {question}"]
        return json.dumps({"reworded": words, "opening": "About the rules.", "follow_up": "How long?"})

    def said(run, target):
        return run.turns.filter(target=target).sort("conversation", "turn")["user_message"].to_list()

    model, sheet = FakeModel(reword), tmp_path / "faq.csv"
    sheet.write_text(
        "question,expected\nHow long is wedding leave?,5 days\nWhat is the overtime limit?,45 hours"
    )
    async with help_desk() as url, serve(model.handle) as model_url:
        bot = {"url": url, "api_key": "app-practice"}
        scenario = {"questions": str(sheet), "ask": {"forms": ["reworded", "follow_up"]}}
        scenario |= {"load": {"think_time": 0, "concurrency": 1}}
        with pytest.raises(InputError, match="need a model"):
            await simulator.arun(scenario | {"target": bot}, tmp_path / "none")
        both = {"targets": {"old": bot, "new": bot}, "llm": {"model": "m", "url": model_url}}
        first = await simulator.arun(scenario | both, tmp_path / "first")
        later = await simulator.arun(scenario | {"target": bot, "budget": {"tokens": 1}}, tmp_path / "later")
        assert later.status == "budget"
        for file in tmp_path.glob("faq.*"):
            shutil.move(file, tmp_path / "first")
        later = await simulator.aresume(
            later.folder, changes=["budget.tokens=99999", "target.api_key=app-practice"]
        )
    assert len(model.bodies) == first.manifest.rewording_spent.calls == 2
    assert "5 days" not in json.dumps(model.bodies)
    assert said(first, "old") == said(first, "new") == said(later, "default")
    assert [text[:7] for text in said(later, "default")] == ["Tell me"] * 2 + ["About t", "How lon"] * 2
    assert set(later.answers["question"]) == set(first.answers["question"])


def test_the_apologies_of_a_busy_bot_are_one_finding_and_have_no_cause(tmp_path):
    run = graded_run(tmp_path / "both", [RIGHT, BUSY, BUSY, WRONG], questions=1, times=4)
    titles = {found["kind"]: found["title"] for found in run.summary["findings"]}
    assert "busy in 2 of 4" in titles["no_answer"] and "a wrong answer in 1 of 4" in titles["wrong_answer"]
    assert run.answers["result"].to_list() == ["right", "no_answer", "no_answer", "wrong"]
    assert run.answers["cause"].to_list() == [None, None, None, "not_retrieved"]
    only = graded_run(tmp_path / "only", [RIGHT, BUSY, BUSY])
    assert [found["kind"] for found in only.summary["findings"]] == ["no_answer"] and only.exit_code == 1


def test_the_prompt_is_not_blamed_for_a_reply_that_was_cut_off(tmp_path):
    run = graded_run(tmp_path, [IGNORES, CUT])
    assert run.answers.select("result", "cause").rows() == [("wrong", "not_used"), ("wrong", None)]


def test_any_run_has_a_table_of_its_messages(tmp_path):
    said = [("Fee?", "5"), ("ＦＥＥ? ", "6"), ("fee?", "6"), ("Hours?", "9 to 5"), ("Gym?", "I don't know.")]
    run = stored_run(tmp_path, [talk(number, pair) for number, pair in enumerate(said)])
    table = question_table(run, 2)
    assert table.total == 3
    assert [(row.ask, row.asked, row.distinct_replies) for row in table.questions] == [
        ("Fee?", 3, 2),
        ("Hours?", 1, 1),
    ]
    assert question_table(run).questions[-1].result == "no_answer"


def test_an_unmet_expectation_is_keyed_by_its_question(tmp_path):
    def missed(number, message):
        checks = [Check(check="contains: 30 days", passed=False, detail="no")]
        attributes = json.dumps({"order": f"A-{number}"})
        return conversation(number, [turn(user_message=message, checks=checks)], attributes=attributes)

    rows = [
        missed(0, "Can I return A-0?"),
        missed(1, "Can I return A-1?"),
        missed(2, "How long is the trial?"),
    ]
    assert [one.conversations for one in found(tmp_path, rows) if one.kind == "unmet"] == [2, 1]


@pytest.mark.parametrize(("questions", "requests"), [(6, 18), (1000, pytest.approx(3000, rel=0.03))])
async def test_an_estimate_counts_the_two_turns_of_a_question_after_another(questions, requests):
    async with help_desk() as url:
        scenario = {
            "target": {"url": url, "api_key": "app-practice"},
            "questions": [f"What is rule {number}?" for number in range(questions)],
            "ask": {"forms": ["as_written", "after_another"]},
        }
        estimate, _ = await check_scenario(scenario)
    assert (estimate.conversations, estimate.requests) == (2 * questions, requests)
