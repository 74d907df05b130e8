"""Coverage from the scenario to the folder, on the recorded support chatflow and the practice one."""

import json
import shutil
from pathlib import Path

import pytest

import simulator
from simulator.analysis.model import Summary
from simulator.analysis.transcripts.picking import Selection, pick
from simulator.errors import InputError
from simulator.jobs.coverage import coverage_of, report_with_dsl
from simulator.practice.dsl import write_dsl
from simulator.practice.server import serving
from simulator.practice.settings import BotSettings
from simulator.practice.support.customers import support_scenario
from simulator.practice.support.dsl import support_dsl
from simulator.scenario.files.documents import read_document
from simulator.views.coverage import print_coverage
from simulator.views.text import console
from simulator.views.transcripts import print_transcript
from tests.support.dify import frame, streaming
from tests.support.exports import export
from tests.support.recorded_support import DSL, INPUTS, personas, recorded_support
from tests.support.runs import conversation, stored_run, turn
from tests.support.servers import serve

CHAT_APP = DSL.with_name("chat-app.yml")
RULE = "coverage.nodes >= 90%"


async def recorded_run(out, thresholds=(), handler=recorded_support, **target):
    async with serve(handler) as url:
        target = {"url": url, "api_key": "app-0123456789", "inputs": INPUTS} | target
        scenario = {"target": target, "personas": personas(), "thresholds": list(thresholds)}
        return await simulator.arun(scenario, out)


def written(path, data):
    path.write_text(json.dumps(data))
    return str(path)


async def test_the_recorded_chatflow(tmp_path, capsys):
    run = await recorded_run(tmp_path / "run", [RULE, "coverage.branches == 100%"], dsl=str(DSL))
    found = run.summary["coverage"]["targets"]["default"]
    assert (found["nodes"], found["branches"]) == (18 / 20, 12 / 13)
    assert [(n["title"], n["possible"]) for n in found["unreached_nodes"]] == [
        ("回答 2", True),
        ("引き止め", False),
    ]
    assert ([item["passed"] for item in run.summary["thresholds"]], run.exit_code) == ([True, False], 1)
    print_coverage(Summary.of(run).coverage, console())
    (transcript,), _ = pick(run, Selection(nodes=["請求API"]))
    print_transcript(transcript, console())
    printed = capsys.readouterr().out
    assert (
        '`plan is "Premium"` can never hold. The input\'s options are: フリー, スタンダード, プレミアム.'
        in printed
    )
    assert '質問分類器: 解約 → 引き止め判定: plan is "Premium"' in printed
    assert (
        "質問分類器 › 請求API (failed) › 回答 4\n      請求API: Request failed with status code 401"
        in printed
    )


async def test_a_dsl_can_be_given_later_also_for_a_run_without_tags(tmp_path):
    run = await recorded_run(tmp_path / "run")
    assert run.summary["coverage"] is None
    with pytest.raises(InputError, match="--dsl FILE"):
        await coverage_of(run.folder)
    tagged = await coverage_of(run.folder, DSL)
    assert (await coverage_of(run.folder, CHAT_APP)).targets["default"].not_measured == "mismatch"
    run.paths.table_file("tags").unlink()
    assert Summary.of(await report_with_dsl(run.folder, DSL)).coverage == tagged


async def test_a_chat_app_has_no_graph(tmp_path):
    run = stored_run(tmp_path, [conversation(0, [turn()])])
    assert (await coverage_of(run.folder, CHAT_APP)).targets["default"].not_measured == "no_graph"


async def test_another_form_is_a_mismatch_also_when_the_dsl_is_given_again(tmp_path):
    data = read_document(DSL)
    data["workflow"]["graph"]["nodes"][0]["data"]["variables"][0]["options"].append("Premium")
    dsl = written(tmp_path / "old.json", data)
    with pytest.raises(InputError, match="The input `plan` has other options"):
        await recorded_run(tmp_path / "refused", [RULE], dsl=dsl)
    assert not (tmp_path / "refused").exists()
    run = await recorded_run(tmp_path / "run", dsl=dsl)
    for given, expected in ((None, None), (Path(dsl), None), (DSL, 0.9)):
        assert (await coverage_of(run.folder, given)).targets["default"].nodes == expected


@pytest.mark.parametrize(
    ("target", "rule", "cause"),
    [
        ({}, RULE, "Add `target.dsl`"),
        ({"dsl": str(DSL), "stream": False}, RULE, "`stream: false`"),
        ({"dsl": str(CHAT_APP)}, RULE, "a `chat` app, which has no graph"),
        ({"dsl": "plain.json"}, "coverage.branches > 50%", "has no branch"),
        ({"dsl": "gone.yml"}, RULE, "target.dsl: .*gone.yml: no such file"),
    ],
)
async def test_what_cannot_be_measured_is_refused_before_any_request(
    target, rule, cause, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    written(tmp_path / "plain.json", export([]))
    requests = []

    async def handler(request):
        requests.append(request)

    with pytest.raises(InputError, match=cause):
        await recorded_run(tmp_path / "run", [rule], handler, **target)
    assert requests == []


async def test_without_streaming_coverage_is_not_measured(tmp_path):
    write_dsl(dsl := tmp_path / "app.yml", support_dsl("en"))
    scenario = support_scenario("en") | {"load": {"think_time": 0}}
    async with serving(BotSettings(latency=0, chunk_delay=0, app="support")) as url:
        scenario["target"] |= {"url": url, "api_key": "app-x", "dsl": str(dsl), "stream": False}
        run = await simulator.arun(scenario, tmp_path / "run")
    found = run.summary["coverage"]["targets"]["default"]
    assert (set(run.conversations["termination"]), found["not_measured"]) == (
        {"stop_phrase"},
        "no_node_events",
    )


async def test_a_key_of_the_export_is_masked_where_dify_repeats_it(tmp_path):
    data, key = read_document(DSL), "key-of-the-billing-api"
    data["workflow"]["environment_variables"] = [{"name": "KEY", "value": key, "value_type": "secret"}]
    failure = {"node_id": "1735000000001", "status": "exception", "error": f"401 for /bills?key={key}"}
    events = (frame("node_finished", data=failure), frame("message", answer=key), frame("message_end"))

    async def handler(request):
        return await (recorded_support if request.method == "GET" else streaming(*events))(request)

    run = await recorded_run(tmp_path / "run", handler=handler, dsl=written(tmp_path / "app.json", data))
    assert "401 for /bills?key=[redacted]" in run.tags["value"]
    assert run.turns["bot_message"].unique().to_list() == ["[redacted]"]
    assert [file.name for file in run.folder.iterdir() if key.encode() in file.read_bytes()] == []


async def test_two_targets_on_two_workers_resume_without_their_dsl_files(tmp_path):
    quick = {"latency": 0, "chunk_delay": 0, "app": "support"}
    scenario = support_scenario("en") | {
        "load": {"conversations": 57, "think_time": 0},
        "budget": {"tokens": 2000},
    }
    shared = scenario.pop("target") | {"api_key": "app-x"}
    (apps := tmp_path / "apps").mkdir()
    write_dsl(apps / "v1.yml", support_dsl("en"))
    write_dsl(apps / "v2.yml", support_dsl("en", ["dead_branch"]))
    async with (
        serving(BotSettings(**quick)) as v1,
        serving(BotSettings(**quick, bugs=("dead_branch",))) as v2,
    ):
        scenario["targets"] = {
            name: shared | {"url": url, "dsl": str(apps / f"{name}.yml")}
            for name, url in (("v1", v1), ("v2", v2))
        }
        assert (await simulator.arun(scenario, tmp_path / "run")).status == "budget"
        shutil.rmtree(apps)
        changes = ["budget.tokens=", "targets.v1.api_key=app-x", "targets.v2.api_key=app-x"]
        run = await simulator.aresume(tmp_path / "run", changes=changes, workers=2)
    found = run.summary["coverage"]["targets"]
    assert [(item["nodes"], item["branches"]) for item in found.values()] == [(1, 1), (24 / 25, 12 / 13)]


def test_the_example_has_the_practice_bots_own_dsl():
    assert read_document(Path(__file__).parents[2] / "scenarios" / "apps" / "support.yml") == support_dsl(
        "en"
    )
