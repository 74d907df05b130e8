"""A turn's evidence, from Dify's recorded events to the reader and the transcripts."""

import json
from pathlib import Path

import polars as pl
import pytest
from aiohttp import web

import simulator
from simulator.analysis import evidence
from simulator.analysis.evidence import Evidence, Passage, Search, ToolCall, evidence_of
from simulator.analysis.transcripts.notes import stored_notes
from simulator.core.records import Node, Tag
from simulator.scenario.graph import Branch, Graph, GraphNode
from simulator.store.graphs import write_graphs
from simulator.store.journal import JournalIndex
from simulator.store.restore import restore_journal
from simulator.store.tables import write_tables
from tests.support.dify import frame, streaming
from tests.support.runs import conversation, stored_run, turn
from tests.support.turns import one_turn, talk

DATA = Path(__file__).parents[1] / "data"
HANDBOOK, OLD_RULES = "人事ハンドブック2026.md", "出張旅費規程2021.md"
RECORDINGS = (
    *("rag_streaming_hits_old_and_new_document", "rag_streaming_no_hits", "rag_streaming_cut_by_max_tokens"),
    *("iteration_parallel_rag_streaming", "rag_blocking_hits", "chat_streaming_retriever_resources"),
)


async def replayed(name):
    response = json.loads((DATA / f"dify/1.15.0/{name}.json").read_text("utf-8"))["exchanges"][-1]["response"]

    async def whole(request):
        return web.json_response(text=response["body"])

    handler = whole if "blocking" in name else streaming(response["body"].encode())
    return (await talk(handler, stream="blocking" not in name)).requests


async def test_recordings_give_their_evidence_also_after_a_retry_restored_the_journal(tmp_path):
    rows = [conversation(number, await replayed(name)) for number, name in enumerate(RECORDINGS)]
    run = stored_run(tmp_path, rows)
    found = evidence_of(run, range(6))
    hits, nothing, cut, iteration, blocking, chat = (found[number, "default", 1] for number in range(6))

    (search,) = hits.searches
    assert search[:3] == ("kr", "出張の日当はいくらですか？", 3)
    assert search.passages[0][:3] == ("人事規程", OLD_RULES, pytest.approx(0.495, abs=0.001))
    assert (search.passages[1].document, "3,000円" in search.passages[1].content) == (HANDBOOK, True)
    assert hits.route == "人事の制度・規程・手続きについての質問"
    assert [one.found_nothing for one in found.values()].count(True) == nothing.found_nothing == 1
    assert [one.finish_reasons for one in found.values() if one.finish_reasons] == [{"llm": "length"}]
    assert cut.cut_off
    assert [(search.query, len(search.passages)) for search in iteration.searches] == [
        ("テレワークの補助は？", 0),
        ("健康診断はいつ？", 1),
        ("残業の上限は？", 3),
    ]
    assert [search[:3] for search in blocking.searches] == [(None, None, 1)]
    assert chat.passages[0].content

    notes = stored_notes(run, [0, 1])
    assert [note.kind for note in notes[0, "default", 1, 1]] == ["class_name", "search", *["passage"] * 3]
    assert notes[1, "default", 1, 1][-1].text == f"{nothing.searches[0].query} → nothing found"

    restore_journal(run)
    write_tables(run.paths, "again", JournalIndex(run.paths.journal, ["default"]).lines())
    assert evidence_of(run, range(6)) == found


def searched(result, query="q"):
    data = {"node_id": "kr", "node_type": "knowledge-retrieval", "inputs": {"query": query}}
    return frame("node_finished", data=data | {"outputs": {"result": result}})


async def tags_after(*frames):
    sent = await one_turn(streaming(*frames, frame("message", answer="hi"), frame("message_end")))
    assert sent.bot_message == "hi"
    return sent.tags or []


async def test_searches_are_masked_and_bounded():
    hit = {"title": "app-0123456789.md", "content": "x" * 3990 + " app-0123456789 " + "y" * 1000}
    tags = await tags_after(*[searched([hit] * 60, "key app-0123456789")] * 2, *[searched([])] * 150)
    assert [sum(tag.name == name for tag in tags) for name in ("search", "passage")] == [100, 100]
    assert json.loads(tags[0].value) == {"query": "key [redacted]", "found": 60}
    assert not any("app-0" in tag.value or len(tag.value) > 4100 for tag in tags)


async def test_an_odd_result_is_no_empty_search():
    assert await tags_after(searched(None), searched("[cut]"), searched({})) == []


@pytest.mark.parametrize(
    ("reason", "kept"),
    [("STOP", []), (None, []), ("max_tokens", ["length"]), ("FinishReason.MAX_TOKENS", ["length"])],
)
async def test_each_provider_has_its_word_for_the_token_limit(reason, kept):
    data = {"node_id": "llm", "node_type": "llm", "outputs": {"finish_reason": reason}}
    assert [tag.value for tag in await tags_after(frame("node_finished", data=data))] == kept


def test_a_released_run_gives_what_it_has(tmp_path):
    tags = [
        Tag(name="branch", value="2", node_id="c"),
        Tag(name="citation", value='{"document": "a.md", "score": 1, "content": "text"}'),
        Tag(name="tool_call", value='{"tool": "clock", "input": {"zone": 9}, "output": "noon"}'),
        Tag(name="finish_reason", value="length"),
    ]
    nodes = [
        Node("c", "Sort", "question-classifier", "succeeded", 1),
        Node("a", "IT", "answer", "succeeded", 1),
    ]
    failed = turn(error="rate_limited", tags=[Tag(name="search", value='{"query": "q", "found": 0}')])
    odd = turn(2, tags=[Tag(name="search", value="a Python target's own")])
    rows = [conversation(0, [failed, turn(attempt=2, tags=tags, nodes=nodes), odd], attributes='{"Age": 34}')]
    given = {"who": "{{ name }}, {{ age }}", "id": "{{ id }}", "token": "${TOKEN}"}
    scenario = {
        "target": {"url": "http://127.0.0.1:9", "api_key": "${KEY}", "inputs": given},
        "personas": [{"name": "someone", "script": ["hi"], "facts": {"id": "E{{ age }}"}}],
    }
    run = stored_run(tmp_path, rows, scenario)
    inputs = {"who": "someone, 34", "id": "E34", "token": "${TOKEN}"}
    assert evidence_of(run, [0]) == {
        (0, "default", 1): Evidence(
            inputs,
            [Search(None, None, 1, [Passage(None, "a.md", 1.0, "text")])],
            [ToolCall("clock", '{"zone":9}', "noon")],
            "IT",
            finish_reasons={None: "length"},
        ),
        (0, "default", 2): Evidence(inputs),
    }
    classifier = GraphNode("c", "Sort", "question-classifier", 0, 0, branches=[Branch("2", "Computers")])
    write_graphs(run.paths, {"default": Graph("app", "advanced-chat", nodes=[classifier])})
    assert evidence.routes(run).select(pl.col("route")).collect().item() == "Computers"


def test_a_run_with_no_tags_table_opens():
    found = evidence_of(simulator.load(DATA / "format-1"), [0])
    assert found and not any(one.searches or one.found_nothing for one in found.values())


def finished(node_id, kind, **outputs):
    data = {"node_id": node_id, "title": node_id.title(), "node_type": kind, "status": "succeeded"}
    return frame("node_finished", data=data | {"outputs": outputs})


async def test_results_of_tool_and_http_nodes_are_kept_bounded_and_masked(tmp_path):
    login = json.dumps({"access_token": "s3cr3t-T0ken-91x", "name": "佐藤"})
    events = (
        finished("login", "http-request", status_code=200, body=login, headers={"set-cookie": "id=77"}),
        finished("stock", "http-request", status_code=404, body="gone"),
        finished("writer", "llm", text="no result"),
        *[finished("search", "tool", text="word " * 2000, json=[])] * 30,
        frame("message", answer="Done."),
        frame("message_end"),
    )
    run = stored_run(tmp_path, [await talk(streaming(b"".join(events)))])
    first, second, *rest = evidence_of(run, [0])[0, "default", 1].tools
    assert (first.tool, json.loads(first.output)) == ("Login", {"access_token": "[redacted]", "name": "佐藤"})
    assert second == ToolCall("Stock", None, "HTTP 404: gone")
    assert len(rest) == 18 and len(rest[0].output) <= 4001
    assert stored_notes(run, [0])[0, "default", 1, 1][1].text == "Stock() → HTTP 404: gone"
