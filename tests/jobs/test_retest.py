"""`retest` and `export --format scenario`, against the practice support bot with a bug on, then off."""

import pytest

import simulator
from simulator.analysis.transcripts import Selection, pick
from simulator.jobs.export import export_run
from simulator.jobs.retest import retest_run
from simulator.practice.server import serving
from simulator.practice.settings import BotSettings

SCRIPTS = {
    "returning": ["I want to return {{ thing }}.", "When is the refund?", "Thanks!"],
    "waiting": ["Where is my parcel?", "How much is my bill?", "I want to cancel.", "Thank you."],
}
EXPECTING = {"say": "I want to return a jacket.", "expect": {"contains": "30 days"}}


def bot(*bugs, **keys):
    return serving(BotSettings("en", app="support", bugs=bugs, **{"latency": 0.001} | keys))


def scenario(url, scripts=SCRIPTS, **keys):
    return {
        "target": {"url": url, "api_key": "${BOT_KEY}", "inputs": {"plan": "{{ plan }}", "customer": "C-1"}},
        "personas": [{"name": name, "script": script} for name, script in scripts.items()],
        "population": {"plan": ["Premium"], "thing": ["a {{ jacket }}: no # 1"]},
        "stop": {"phrases": ["Thank you for contacting us."]},
        "load": {"conversations": 6, "think_time": 0},
    } | keys


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("BOT_KEY", "app-practice")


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
        ("template=100%", "leak", SCRIPTS),
        ("wrong_language=100%", "wrong_language", SCRIPTS),
        ("wrong_answer=100%", "unmet", {"returning": [EXPECTING, "Thanks!"]}),
    ],
)
async def test_each_kind_fails_while_the_bug_stands(tmp_path, bug, kind, scripts):
    async with bot(bug, latency=0.05 if kind == "slow_node" else 0.001) as broken, bot() as fixed:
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
    assert pick(old, Selection(findings=ids))[1] == len(still.conversations)
