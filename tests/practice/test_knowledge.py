"""The practice help desk: its search, each of its bugs, and its knowledge API."""

import asyncio
import json
from pathlib import Path

import pytest

import simulator
from simulator.practice.knowledge.bugs import DEMO_BUGS
from simulator.practice.knowledge.dsl import knowledge_dsl
from simulator.practice.knowledge.flow import KnowledgeFlow, Request
from simulator.practice.knowledge.staff import knowledge_scenario
from simulator.practice.server import serving
from simulator.practice.settings import BotSettings
from simulator.scenario.files.documents import read_document
from tests.practice.client import answer, bot_client, chat, events, status_and_body

SCENARIOS = Path(__file__).parents[2] / "scenarios"
RECORDING = Path(__file__).parents[1] / "data/dify/1.15.0/rag_streaming_hits_old_and_new_document.json"
FOLLOW_UP = 17
# The places in the sheet of the questions that each bug breaks.
BROKEN = {
    None: [],
    "invents": [7, 16],
    "outdated": [8, FOLLOW_UP],
    "misrouted": [10, 11],
    "ignores_passage": [12],
    "last_message": [FOLLOW_UP],
    "cut_off": [4],
    "refuses": [15],
}


@pytest.mark.parametrize("lang", ["en", "ja"])
@pytest.mark.parametrize("bug", [None, *DEMO_BUGS])
def test_a_bug_breaks_its_own_questions_and_no_other(lang, bug):
    flow = KnowledgeFlow(BotSettings(lang, app="knowledge", bugs=(bug,) if bug else ()))
    scenario = knowledge_scenario(lang)
    first, second = scenario["personas"][0]["script"]
    asked = [(Request(question["ask"]), question["answer"]) for question in scenario["questions"]]
    asked.append((Request(second["say"], flow.reply(Request(first))[1]), second["answer"]))
    not_found = {"en": "could not find", "ja": "見つかりません"}[lang]
    is_right = [right.replace("none", not_found) in flow.reply(request)[0].answer for request, right in asked]
    assert [place for place, right in enumerate(is_right) if not right] == BROKEN[bug]


async def test_a_run_finds_the_wrong_answers_and_their_causes(tmp_path):
    async with serving(BotSettings("ja", latency=0, chunk_delay=0, app="knowledge", bugs=DEMO_BUGS)) as url:
        scenario = knowledge_scenario("ja") | {"load": {"think_time": 0}}
        scenario["target"] |= {"url": url, "api_key": "app-practice"}
        run = await simulator.arun(scenario, tmp_path / "run")
    rows = run.answers.join(run.questions, on="question").select("ask", "result", "cause")
    found = {ask: (result, cause) for ask, result, cause in rows.iter_rows()}
    assert found["残業の上限は何時間ですか？"] == ("wrong", "not_used")
    assert found["家で働くとお金はいくらもらえますか？"] == ("wrong", "not_retrieved")
    assert found["給与の支給日はいつですか？"] == ("wrong", "misrouted")
    assert [result for result, _ in found.values()].count("right") == 9


async def test_its_events_have_the_fields_of_the_recording():
    body = json.loads(RECORDING.read_text("utf-8"))["exchanges"][0]["response"]["body"]
    recorded = [json.loads(line[6:]) for line in body.split("\n") if line.startswith("data: ")]
    async with bot_client(app="knowledge", lang="ja", bugs=("outdated",)) as session:
        ours = await events(chat(session, "出張の日当はいくらですか？"))

    def fields(stream):
        nodes = {one["data"]["node_type"]: one["data"] for one in stream if one["event"] == "node_finished"}
        search, (end,) = (
            nodes["knowledge-retrieval"],
            [one for one in stream if one["event"] == "message_end"],
        )
        assert search["inputs"] == {"query": "出張の日当はいくらですか？"}
        best = search["outputs"]["result"][0]
        assert best["title"] == "出張旅費規程2021.md"
        cited = end["metadata"]["retriever_resources"][0]
        return (
            search,
            best,
            best["metadata"],
            cited,
            nodes["llm"]["outputs"],
            nodes["question-classifier"]["outputs"],
        )

    for own, real in zip(fields(ours), fields(recorded), strict=True):
        assert own.keys() <= real.keys()


@pytest.mark.parametrize("bugs", [(), ("cross_talk",)])
async def test_cross_talk_needs_requests_at_once(bugs):
    async def gets_own(number):
        stream = await events(chat(session, "How much leave is left?", inputs={"employee_id": f"E{number}"}))
        return f"E{number}" in answer(stream)

    async with bot_client(app="knowledge", latency=0.1, bugs=bugs) as session:
        assert await gets_own(7)
        together = sum(await asyncio.gather(*map(gets_own, range(6))))
    assert (together < 6) == bool(bugs)


async def test_a_busy_bot_apologises_in_http_200():
    async def is_answered():
        return "5 days" in answer(await events(chat(session, "How long is wedding leave?")))

    async with bot_client(app="knowledge", latency=0.2, bugs=("busy=2",)) as session:
        assert sum(await asyncio.gather(*(is_answered() for _ in range(6)))) == 2
        assert await is_answered()


async def test_the_knowledge_api_is_paged_and_takes_only_its_own_key():
    def get(path, key="dataset-practice"):
        return status_and_body(session.get(path, headers={"Authorization": f"Bearer {key}"}))

    async with bot_client(app="knowledge") as session:
        (dataset,) = (await get("datasets"))[1]["data"]
        documents = (await get(path := f"datasets/{dataset['id']}/documents"))[1]["data"]
        assert [document["enabled"] for document in documents] == [False, True, True]
        path += f"/{documents[-1]['id']}/segments"
        pages = [(await get(f"{path}?limit=4&page={page}"))[1] for page in (1, 2)]
        assert [(len(page["data"]), page["has_more"], page["total"]) for page in pages] == [
            (4, True, 7),
            (3, False, 7),
        ]
        refused = [get("datasets", "app-practice"), get("datasets/x/documents"), get("datasets?page=x")]
        assert [(await request)[0] for request in refused] == [401, 404, 400]


@pytest.mark.parametrize("bug", ["node_fails", "busy=many", "invents=20%"])
def test_a_wrong_bug_is_refused(bug):
    with pytest.raises(ValueError, match="bug "):
        BotSettings(app="knowledge", bugs=(bug,))


def test_the_example_has_the_apps_dsl():
    assert read_document(SCENARIOS / "apps" / "knowledge.yml") == knowledge_dsl("en")
