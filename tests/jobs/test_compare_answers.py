"""`compare` on runs of questions, and on two published versions of one app."""

import asyncio
import re
from functools import cache

import pytest
from aiohttp import web
from typer.testing import CliRunner

import simulator
from simulator.analysis.compare.result import compare_runs
from simulator.cli.commands import app
from simulator.errors import InputError
from simulator.jobs.compare import compare_folders
from simulator.practice.dify_replies import EARLIER_WORKFLOW_ID, WORKFLOW_ID
from simulator.practice.knowledge.staff import knowledge_scenario
from simulator.practice.server import serving
from simulator.practice.settings import BotSettings
from tests.jobs.test_answers import RIGHT, SOURCED, UNSURE, graded_run, help_desk
from tests.support.servers import serve

REWORDED, WRONG = SOURCED


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def run_of(tmp_path_factory):
    @cache
    def made(questions, *replies):
        path = tmp_path_factory.mktemp("versions") / "run"
        return graded_run(path, replies, questions=questions, times=len(replies) // questions)

    return made


async def test_one_key_compares_two_versions_and_names_where_they_part(tmp_path, monkeypatch):
    monkeypatch.setenv("V1_ID", EARLIER_WORKFLOW_ID)
    questions = [
        q for q in knowledge_scenario("en")["questions"] if q["answer"] in ("25th", "$45", "45 hours")
    ]
    async with help_desk("outdated", "misrouted", "ignores_passage") as url:
        target = {"url": url, "api_key": "app-practice"}
        targets = {"v1": target | {"workflow_id": "${V1_ID}"}, "v2": target | {"workflow_id": WORKFLOW_ID}}
        scenario = {"targets": targets, "questions": questions, "ask": {"times": 5}}
        run = await simulator.arun(scenario, tmp_path / "run")
    assert "canned_replies" not in [item["code"] for item in run.summary["warnings"]]
    changes = {row["answer"]: row for row in run.summary["comparison"]["questions"][0]["changes"]}
    assert {answer: (row["parting"]["title"], row["parting"]["how"]) for answer, row in changes.items()} == {
        "25th": ("Sort the question", "branch"),
        "$45": ("Search the rules", "passages"),
        "45 hours": ("Answer from the rules", "words"),
    }
    gate = await asyncio.to_thread(command, "compare", run.folder, "--fail-on-regression", "--markdown")
    assert gate.exit_code == 1
    assert (
        "| 5 of 5 right<br>Your salary is paid on the 25th of each month. | 0 of 5 right<br>" in gate.output
    )
    assert "another branch (HR rules → Computers and passwords)" in run.paths.report_file.read_text("utf-8")


@pytest.mark.parametrize(
    ("before", "after", "questions", "verdict", "broke", "code"),
    [
        ([RIGHT] * 20, [WRONG] * 8 + [RIGHT] * 12, 20, "worse", 8, 1),
        ([WRONG] * 8 + [RIGHT] * 12, [RIGHT] * 20, 20, "better", 0, 0),
        # As between two equal bots whose replies vary.
        ([RIGHT] * 18 + [WRONG] * 2, [WRONG] * 3 + [RIGHT] * 17, 20, "inconclusive", 3, 0),
        # No other reply changed, so even one is no chance.
        ([RIGHT] * 20, [WRONG] + [RIGHT] * 19, 20, "inconclusive", 1, 1),
        # In a bot that rewords its replies, one may be chance. Three prove nothing, but are no pass.
        ([RIGHT] * 20, [WRONG] + [REWORDED] * 19, 20, "inconclusive", 1, 0),
        ([RIGHT] * 20, [WRONG] * 3 + [REWORDED] * 17, 20, "inconclusive", 3, 3),
        ([RIGHT] * 20, [UNSURE] * 3 + [RIGHT] * 17, 20, "inconclusive", 0, 3),
        # Repeats do not make one question a share, but they show that it broke.
        ([RIGHT] * 40, [WRONG, RIGHT, RIGHT, RIGHT] * 10, 4, "inconclusive", 1, 1),
        # What nothing graded may all be wrong.
        ([WRONG] * 8 + [RIGHT] * 12, [RIGHT] * 8 + [UNSURE] * 12, 20, "inconclusive", 0, 3),
    ],
)
async def test_two_runs_are_compared_by_question(run_of, before, after, questions, verdict, broke, code):
    old, new = (run_of(questions, *replies).folder for replies in (before, after))
    result, gate = await compare_folders(old, new, fail_on_regression=True)
    assert (result.comparisons[0].metric, result.comparisons[0].verdict) == ("answers.right", verdict)
    assert (result.questions[0].broke, gate.exit_code) == (broke, code)
    assert bool(re.match(r"\S+ (answers worse|fails questions)", result.headline)) == (code == 1)
    assert not broke or f"{broke} broke" in result.headline


@pytest.mark.parametrize(
    ("lang", "unsure", "alarm"),
    [("en", "It is not clear whether", "There were problems"), ("ja", "偶然", "問題がありました")],
)
def test_a_gate_that_passes_has_no_headline_of_a_failure(run_of, lang, unsure, alarm):
    old, new = run_of(20, *[RIGHT] * 19, WRONG), run_of(20, *[WRONG] * 3, *[RIGHT] * 17)
    gate = command("compare", old.folder, new.folder, "--fail-on-regression", "--lang", lang)
    assert (gate.exit_code, unsure in gate.output, alarm in gate.output) == (0, True, False)


def test_only_questions_that_both_runs_got_count(run_of):
    result = compare_runs(run_of(4, *[RIGHT] * 40), run_of(20, *[RIGHT] * 18, WRONG, WRONG))
    assert (result.questions[0].compared, result.regressed) == (4, False)
    assert "other_questions" in [item.code for item in result.warnings]


@pytest.mark.parametrize(
    ("target", "said"),
    [
        ({"workflow_id": "v2"}, "is not an ID"),
        ({"workflow_id": WORKFLOW_ID[:-1] + "9"}, "has no such version"),
        (
            {"workflow_id": WORKFLOW_ID[:-1] + "9", "type": "dify-workflow", "api_key": "app-workflow"},
            "no such",
        ),
        ({"workflow_id": WORKFLOW_ID, "api_key": "app-chat"}, "only a chatflow or a workflow"),
    ],
)
async def test_a_wrong_version_is_refused_before_the_run(tmp_path, target, said):
    async with serving(BotSettings(latency=0, chunk_delay=0)) as url:
        scenario = {"target": {"url": url, "api_key": "app-practice"} | target, "questions": ["Hi"]}
        with pytest.raises(InputError, match=f"target.workflow_id: .*{said}"):
            await simulator.arun(scenario, tmp_path / "run")


@pytest.mark.parametrize(("status", "said"), [(400, "cannot run a chosen version"), (403, "paid plan")])
async def test_a_server_that_would_not_run_the_version_is_refused(tmp_path, status, said):
    async def dify(request):
        is_run = request.method == "POST"
        return web.json_response({"message": "No."} if is_run else {}, status=status if is_run else 200)

    async with serve(dify) as url:
        target = {"url": url, "api_key": "app-old", "workflow_id": WORKFLOW_ID}
        with pytest.raises(InputError, match=said):
            await simulator.arun({"target": target, "questions": ["Hi"]}, tmp_path / "run")
