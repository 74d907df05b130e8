"""The practice support chatflow: its branches, its bugs, and its two ways of being called."""

import re
from itertools import pairwise

import pytest

from simulator.errors import InputError
from simulator.practice.dsl import write_dsl
from simulator.practice.server import serving
from simulator.practice.settings import BotSettings
from simulator.practice.support.bugs import BUGS
from simulator.practice.support.customers import support_scenario
from simulator.practice.support.dsl import support_dsl
from simulator.runner.setup import CustomObjects
from simulator.scenario.files.documents import read_document
from tests.support.support_runs import support_rows
from tests.support.support_target import SupportTarget
from tests.support.turns import rows_of


def text(row):
    return "\n".join(f"{turn.bot_message or ''}{turn.reasoning or ''}" for turn in row.requests)


def nodes(row):
    return [node for turn in row.requests for node in turn.nodes or ()]


@pytest.mark.parametrize("lang", ["en", "ja"])
def test_healthy_customers_reach_every_node_and_the_closing_phrase(lang):
    rows, touched = support_rows(lang=lang)
    assert ({(row.termination, row.turns) for row in rows}, touched) == ({("stop_phrase", 4)}, {})
    graph = support_dsl(lang)["workflow"]["graph"]
    assert {node.node_id for row in rows for node in nodes(row)} == {node["id"] for node in graph["nodes"]}
    assert all(a.bot_message != b.bot_message for row in rows for a, b in pairwise(row.requests))


SIGNS = {
    "node_fails": lambda row: row.termination == "bot_error" and "Premium" in row.attributes,
    "hidden_failure": lambda row: "is unknown" in text(row) and "exception" in str(nodes(row)),
    "failed_requests": lambda row: row.termination == "http_error",
    "stuck": lambda row: row.termination == "loop",
    "never_closes": lambda row: row.termination == "script_end",
    "unhelpful": lambda row: row.termination == "persona_gave_up",
    "template": lambda row: "{{" in text(row),
    "traceback": lambda row: "Traceback" in text(row),
    "reasoning": lambda row: any("The user is" in turn.bot_message for turn in row.requests),
    "wrong_language": lambda row: bool(re.search("[ぁ-ん]", text(row))),
    "slow_node": lambda row: any(node.elapsed_ms > 1500 for node in nodes(row)),
    "dead_branch": lambda row: "Premium" in row.attributes and "'cancel'" in str(nodes(row)),
    "wrong_answer": lambda row: " 3 days" in text(row),
}


@pytest.mark.parametrize("bug", BUGS)
def test_a_bug_shows_in_exactly_the_conversations_that_it_touches(bug):
    rows, touched = support_rows(bug)
    assert {row.conversation for row in rows if SIGNS[bug](row)} == touched[bug] != set()


def test_a_bug_takes_a_share_or_a_plan():
    rows, touched = support_rows("stuck=50%", "failed_requests=プレミアム", conversations=228)
    assert 90 < len(touched["stuck"]) < 138
    assert touched["failed_requests"] == {row.conversation for row in rows if "Premium" in row.attributes}


@pytest.mark.parametrize("bug", ["nope", "stuck=101%", "stuck=nan", "stuck=Gold", "dead_branch=5%"])
def test_a_wrong_bug_is_refused(bug):
    with pytest.raises(ValueError, match="bug"):
        BotSettings(app="support", bugs=(bug,))


async def test_the_served_bot_gives_the_same_rows():
    bugs = tuple(f"{name}=30%" if name != "dead_branch" else name for name in BUGS)
    settings = BotSettings("ja", latency=0, chunk_delay=0, app="support", bugs=bugs)
    scenario = support_scenario("ja") | {"load": {"conversations": 57, "think_time": 0}}
    offline = await rows_of(scenario, CustomObjects({"default": SupportTarget(settings)}))
    async with serving(settings) as url:
        served = await rows_of(scenario | {"target": scenario["target"] | {"url": url, "api_key": "app-x"}})

    def facts(rows):
        return {
            (row.conversation, turn.turn): (
                (turn.bot_message, turn.error, turn.detail, turn.tags),
                [(node.node_id, node.title, node.type, node.status) for node in turn.nodes or ()],
            )
            for row in rows
            for turn in row.requests
        }

    assert facts(served) == facts(offline)


def test_the_dsl_is_saved_but_never_over_another_file(tmp_path):
    path = tmp_path / "app.yml"
    for bugs in ((), ("dead_branch",)):
        write_dsl(path, support_dsl("ja", bugs))
        assert read_document(path) == support_dsl("ja", bugs)
    path.write_text("app: mine")
    with pytest.raises(InputError, match="exists"):
        write_dsl(path, support_dsl("ja"))
