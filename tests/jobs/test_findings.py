import json
import shutil
from pathlib import Path

import pytest

import simulator
from simulator.analysis.compare.result import compare_runs
from simulator.analysis.findings.find import findings_of
from simulator.analysis.model import Summary
from simulator.cli.findings import findings as findings_command
from simulator.jobs.report import write_report
from simulator.views.compare import markdown
from simulator.views.summary import print_summary
from simulator.views.text import console
from tests.support.findings import support_run
from tests.support.recorded_support import DSL, INPUTS, personas, recorded_support
from tests.support.runs import conversation, stored_run, turn
from tests.support.servers import serve

RULES = ["findings == 0", "node_error_rate == 0"]


async def test_the_three_bugs_of_the_recorded_chatflow_are_named(tmp_path, capsys):
    async with serve(recorded_support) as url:
        target = {"url": url, "api_key": "app-0123456789", "inputs": INPUTS, "dsl": str(DSL)}
        scenario = {"target": target, "personas": personas(), "load": {"conversations": 36}}
        run = await simulator.arun(scenario | {"thresholds": RULES}, tmp_path / "run")
    lost, hidden, dead = (summary := Summary.of(run)).findings
    assert (lost.kind, lost.conversations) == ("node_failed", 4) and "返品案内(優先)" in lost.title
    assert (lost.shared[0].attribute, lost.shared[0].value) == ("plan", "プレミアム")
    assert "請求API" in hidden.title and "401" in hidden.title
    assert "ご請求額は不明円です" in hidden.examples[0].quote
    assert dead.kind == "dead_branch" and '"Premium"' in dead.title and "プレミアム" in dead.advice
    assert [(rule.value, rule.passed) for rule in summary.thresholds] == [
        (3, False),
        (pytest.approx(8 / len(run.nodes)), False),
    ]
    screen = console()
    screen.width = 80
    print_summary(summary, screen)
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "There were problems."
    first = next(n for n, line in enumerate(lines[:8]) if line.startswith("3 findings"))
    assert "All 4 had plan = プレミアム" in " ".join(lines[first : first + 7])
    # The findings are whole, so the details make room for them.
    assert not any(line.startswith(("Persona", "Slow nodes", "Diversity")) for line in lines)
    assert len([line for line in lines if not line.startswith("Warning")]) <= 27 + first + len(RULES)


def test_no_reply_and_no_node_is_no_pass(tmp_path):
    def verdicts(name, request):
        run = stored_run(tmp_path / name, [conversation(0, [request])], {"thresholds": RULES})
        return [rule["passed"] for rule in write_report(run).summary["thresholds"]]

    assert verdicts("answered", turn()) == [True, None]
    assert verdicts("cut", turn(error="cancelled")) == [None, None]


def test_compare_lists_what_appeared_and_what_went(tmp_path):
    old, _ = support_run(tmp_path / "old", "hidden_failure", "template", conversations=38)
    new, _ = support_run(tmp_path / "new", "hidden_failure=50%", "stuck=30%", conversations=38)
    result = compare_runs(old, new)
    assert [(row.change, row.finding.kind) for row in result.findings] == [
        ("appeared", "stuck"),
        ("went", "leak"),
    ]
    assert "Findings that appeared" in markdown(result)


def test_the_command_reads_a_folder_of_the_release(tmp_path, capsys):
    folder = shutil.copytree(Path(__file__).parents[1] / "data" / "format-1", tmp_path / "old")
    findings_command(folder, as_json=True)
    printed = json.loads(capsys.readouterr().out)["findings"]
    run = simulator.load(folder)
    assert [item["id"] for item in printed] == [finding.id for finding in findings_of(run)]
    failed = run.turns.filter(run.turns["error"].is_not_null() & (run.turns["error"] != "cancelled"))
    assert any(item["kind"].endswith("_failed") for item in printed) == bool(len(failed))
