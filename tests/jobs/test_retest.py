"""`retest` and `export --format scenario`, against the practice support bot with a bug on, then off."""

import json
import shutil
from pathlib import Path

import pytest

import simulator
from simulator.analysis.transcripts.picking import Selection, pick
from simulator.errors import InputError
from simulator.jobs.export import export_run
from simulator.jobs.resume import resume_run
from simulator.jobs.retest import retest_run
from simulator.practice.server import serving
from simulator.practice.settings import BotSettings
from simulator.practice.support.dsl import support_dsl
from simulator.runner.executor import RunOptions

EXAMPLES = Path(__file__).parents[2] / "scenarios"
SCRIPTS = {
    "returning": ["I want to return {{ thing }}.", "When is the refund?", "Thanks!"],
    "waiting": ["Where is my parcel?", "How much is my bill?", "I want to cancel.", "Thank you."],
}
EXPECTING = {"say": "I want to return a jacket.", "expect": {"contains": "30 days"}}


def bot(*bugs, **keys):
    return serving(BotSettings("en", app="support", bugs=bugs, **{"latency": 0.001, "chunk_delay": 0} | keys))


def scenario(url, scripts=SCRIPTS, **keys):
    return {
        "target": {"url": url, "api_key": "${BOT_KEY}", "inputs": {"plan": "{{ plan }}", "customer": "C-1"}},
        "personas": [{"name": name, "script": script} for name, script in scripts.items()],
        "population": {"plan": ["Premium"], "thing": ["a {{ jacket }}: no # 1"]},
        "stop": {"phrases": ["Thank you for contacting us."]},
        "load": {"conversations": 4, "think_time": 0},
    } | keys


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("BOT_KEY", "app-practice")


@pytest.fixture(autouse=True)
def no_page(monkeypatch):
    """The page takes most of the time of such a small run."""
    monkeypatch.setattr("simulator.jobs.report.render_report", lambda run, summary: b"")


def results(run):
    retest = run.summary["retest"]
    return [(item["kind"], item["result"]) for item in retest["findings"]], [f["kind"] for f in retest["new"]]


def said(run):
    return set(
        run.turns.join(run.conversations, on="conversation")
        .select("attributes", "turn", "user_message")
        .rows()
    )


@pytest.mark.parametrize(
    ("bug", "kind", "scripts"),
    [
        ("node_fails", "node_failed", {"returning": SCRIPTS["returning"]}),
        ("hidden_failure", "node_failed", SCRIPTS),
        ("failed_requests=100%", "request_failed", SCRIPTS),
        ("stuck=100%", "stuck", SCRIPTS),
        ("never_closes=100%", "never_closes", SCRIPTS),
        ("reasoning=100%", "leak", SCRIPTS),
        ("slow_node", "slow_node", {"firm": ["Do you have business contracts?", "Thanks!"]}),
        ("wrong_language=100%", "wrong_language", SCRIPTS),
        ("wrong_answer=100%", "unmet", {"returning": [EXPECTING, "Thanks!"]}),
    ],
)
async def test_each_kind_fails_while_the_bug_stands(tmp_path, bug, kind, scripts):
    async with bot(bug, latency=0.03 if kind == "slow_node" else 0.001) as broken, bot() as fixed:
        old = await simulator.arun(scenario(broken, scripts), tmp_path / "old")
        ids = [found["id"] for found in old.summary["findings"] if found["kind"] == kind][:1]
        still = await retest_run(old.folder, ids, tmp_path / "still")
        cured = await retest_run(old.folder, ids, tmp_path / "cured", {"target.url": fixed})
        file = export_run(old, tmp_path / "regression.yaml", only=Selection(findings=ids)).file
        failing = await simulator.arun(file, tmp_path / "failing")
        passing = await simulator.arun(file, tmp_path / "passing", changes=[f"target.url={fixed}"])
    assert (results(still), still.exit_code) == (([(kind, "still_failing")], []), 1)
    assert (results(cured), cured.exit_code) == (([(kind, "fixed")], []), 0)
    assert (failing.exit_code, passing.exit_code) == (1, 0)
    assert said(still) == said(failing) <= said(old)
    # Where only half met the fault, each is sent three times, so that luck cannot pass for a fix.
    times = 3 if bug == "reasoning=100%" else 1
    assert times * pick(old, Selection(findings=ids))[1] == len(still.conversations)


async def test_a_dead_branch_is_fixed_only_when_a_conversation_takes_it(tmp_path):
    for name, bugs in (("broken", ["dead_branch"]), ("mended", [])):
        (tmp_path / f"{name}.yml").write_text(json.dumps(support_dsl("en", bugs)))
    async with bot("dead_branch") as broken, bot() as fixed:
        data = scenario(broken, {"leaving": ["I want to cancel.", "Thanks!"]})
        data["target"]["dsl"] = str(tmp_path / "broken.yml")
        old = await simulator.arun(data, tmp_path / "old")
        mended = {"target.dsl": str(tmp_path / "mended.yml")}
        unpublished = await retest_run(old.folder, (), tmp_path / "unpublished", mended)
        cured = await retest_run(old.folder, (), tmp_path / "cured", mended | {"target.url": fixed})
    assert (results(unpublished), unpublished.exit_code) == (([("dead_branch", "not_reached")], []), 3)
    assert (results(cured), cured.exit_code) == (([("dead_branch", "fixed")], []), 0)


async def test_too_few_conversations_to_rule_out_luck_decide_nothing(tmp_path):
    async with bot("reasoning=100%") as broken, bot() as fixed:
        old = await simulator.arun(scenario(broken), tmp_path / "old")
        new = await retest_run(
            old.folder, (), tmp_path / "new", {"target.url": fixed, "load.conversations": 2}
        )
    assert (results(new), new.exit_code) == (([("leak", "not_reached")], []), 3)
    assert "load.conversations=6" in new.summary["retest"]["findings"][0]["reason"]


async def test_a_bot_that_now_fails_earlier_has_fixed_nothing(tmp_path):
    scripts = {"late": ["Hello?", "Where is my parcel?", "How much is my bill?"]}
    async with bot("hidden_failure") as broken, bot("failed_requests=100%") as worse:
        old = await simulator.arun(scenario(broken, scripts, stop={}), tmp_path / "old")
        new = await retest_run(old.folder, (), tmp_path / "new", {"target.url": worse})
    assert (results(new), new.exit_code) == (([("node_failed", "not_reached")], ["request_failed"]), 1)


async def test_several_targets_with_workers_and_a_resume(tmp_path):
    async with bot("hidden_failure") as broken, bot() as fixed:
        data = scenario(broken)
        target = data.pop("target") | {"api_key": "app-practice"}
        old = await simulator.arun(
            data | {"targets": {"a": target | {"url": fixed}, "b": target}}, tmp_path / "old"
        )
        with pytest.raises(InputError, match=r"--set targets\.b\.api_key="):
            await retest_run(old.folder)
        changes = {"targets.b.url": fixed, "targets.b.api_key": "${BOT_KEY}", "load.concurrency": 1}
        cut = await retest_run(old.folder, (), tmp_path / "new", changes | {"budget.tokens": 1})
        assert (results(cut), cut.exit_code) == (([("node_failed", "not_reached")], []), 3)
        shutil.rmtree(old.folder)
        more = {"budget.tokens": 10**9, "load.concurrency": 2}
        new = await resume_run(cut.folder, more, RunOptions(workers=2))
    assert (results(new), new.exit_code, new.manifest.targets) == (([("node_failed", "fixed")], []), 0, ["b"])


async def test_files_go_again_when_the_originals_are_gone(tmp_path, monkeypatch):
    def sent(run):
        return set(run.files.filter(direction="sent").select("turn", "name", "bytes").rows())

    shutil.copytree(EXAMPLES / "files", tmp_path / "own" / "files")
    source = shutil.copy(EXAMPLES / "photo.yaml", tmp_path / "own")
    monkeypatch.setenv("DIFY_API_KEY", "app-practice")
    step = "{say: Look!, files: [files/cracked-mug.png], expect: {contains: never said}}"
    async with serving(BotSettings(app="photo", latency=0.001, chunk_delay=0)) as url:
        changes = [
            f"target.url={url}",
            "load.conversations=2",
            "load.think_time=0",
            f"personas.1.script.0={step}",
        ]
        old = await simulator.arun(source, tmp_path / "old", changes=changes)
        before = sent(old)
        shutil.rmtree(tmp_path / "own")
        new = await retest_run(old.folder, (), tmp_path / "new", {"target.api_key": "app-practice"})
        (tmp_path / "tests").mkdir()
        export_run(old, tmp_path / "tests" / "photo.yaml")
        shutil.rmtree(old.folder)
        file = (tmp_path / "tests").rename(tmp_path / "moved") / "photo.yaml"
        again = await simulator.arun(file, tmp_path / "again")
    assert sent(new) == sent(again) <= before
    assert ({name for _, name, _ in sent(new)}, again.exit_code) == ({"receipt.png", "cracked-mug.png"}, 1)
    assert "app-practice" not in file.read_text() and str(tmp_path) not in file.read_text()
