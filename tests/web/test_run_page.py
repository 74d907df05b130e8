"""A run's transcripts, labels and downloads, through plain HTTP."""

import asyncio
import io
import json
import zipfile
from urllib.parse import unquote

import openpyxl
import pytest

from simulator.analysis.coverage import traffic
from simulator.core.records import Check, File, Node, Tag
from simulator.jobs.report import open_run
from tests.support.findings import talk
from tests.support.runs import conversation, turn
from tests.web.conftest import in_shared_loop
from tests.web.read_support import add_run, words_of

pytestmark = in_shared_loop


def varied_rows():
    node = lambda name, status: [Node(name, f"Node {name}", "llm", status, 5.0)]  # noqa: E731
    source = Tag(name="citation", value='{"dataset":"Manual","content":"page nine"}')
    return [
        talk(0, ("ｶﾞｲﾄﾞをください", "ＡＢＣ㈱です"), ("second", "Refund policy")),
        conversation(1, [turn(error="timeout", detail="too late", latency_ms=1234.4)], persona="急ぐ客"),
        conversation(2, [turn(error="rate_limited"), turn(attempt=2)], attributes='{"age":34,"plan":"gold"}'),
        conversation(3, [turn(nodes=node("x", "succeeded"), tags=[source], latency_ms=500.0)]),
        conversation(
            4, [turn(nodes=node("x", "exception"), checks=[Check(check="has sorry", passed=False)])]
        ),
        conversation(5, [turn(bot_message="see #12 and refund", measured=False)], measured=False),
    ]


async def page_of(client, name="run", **filters):
    return await (await client.get(f"/api/runs/{name}/transcripts", params=filters)).json()


async def numbers(client, **filters):
    return [group[0]["conversation"] for group in (await page_of(client, **filters))["groups"]]


async def label(client, number, segment=0, **fields):
    body = {"conversation": number, "target": "default", "segment": segment, **fields}
    return await (await client.post("/api/runs/run/labels", json=body)).json()


async def test_a_search_finds_what_is_on_screen(server, client):
    add_run(server, "run", varied_rows())
    expected = {
        **{
            "ガイド abc(株) policy": [0],
            "カイ": [],
            "REFUND": [0, 5],
            '"refund policy"': [0],
            '"policy refund"': [],
        },
        **{"急ぐ": [1], "timeout": [1], "1,234 ms": [1], "234 ms": [], "age: 34": [2], "resent": [2]},
        **{
            "nine source": [3],
            "content": [],
            '"node x"': [3, 4],
            '"x (failed)"': [4],
            '"not met" sorry': [4],
        },
        **{"#2": [2], "#12": [5], "#2 gold": [2], "warm-up": [5], "[": [], "\\": [], ".*": []},
    }
    assert {search: await numbers(client, search=search) for search in expected} == expected
    assert await numbers(client, search="ウォームアップ", lang="ja") == [5]


async def test_filters_and_orders(server, client):
    run = add_run(server, "run", varied_rows())
    finding = next(found["id"] for found in run.summary["findings"] if found["kind"] == "node_failed")
    for filters, expected in [
        ({"persona": "急ぐ客"}, [1]),
        ({"ending": "timeout"}, [1]),
        ({"failure": "any"}, [1, 2, 4]),
        ({"failure": "rate_limited-1"}, [2]),
        ({"node": "0"}, [3, 4]),
        ({"node": "1"}, [4]),
        ({"finding": finding}, [4]),
        ({"order": "failures"}, [1, 2, 4, 0, 3, 5]),
        ({"order": "slowest", "after": "1"}, [3, 0, 2, 4, 5]),
        *(({name: "99"}, []) for name in ("node", "finding", "failure", "label", "target", "ending")),
    ]:
        assert await numbers(client, **filters) == expected, filters


async def test_a_match_keeps_its_partner(server, client):
    rows = [
        conversation(n, [turn(bot_message=f"{name}{n}!")], target=name) for n in range(2) for name in "AB"
    ]
    add_run(server, "run", rows)
    found = await page_of(client, search="b1!")
    assert (found["found"], found["total"], [one["target"] for one in found["groups"][0]]) == (
        1,
        4,
        ["A", "B"],
    )


async def test_the_next_page_skips_nothing_while_labels_shrink_the_filter(server, client):
    run = add_run(server, "run", [conversation(n, [turn()]) for n in range(25)])
    assert (await page_of(client, label="none"))["more"]
    await asyncio.gather(
        label(client, 19, passed=False), label(client, 19, note=" 遅い "), label(client, 3, passed=True)
    )
    assert await numbers(client, label="none", after="19") == [20, 21, 22, 23, 24]
    assert run.labels.select("conversation", "passed", "note").rows() == [
        (3, True, None),
        (19, False, "遅い"),
    ]
    assert await numbers(client, search="遅い") == await numbers(client, label="bad") == [19]
    assert "Labelled by a person: 1 good, 1 bad." in await (await client.get("/runs/run")).text()
    assert "A resume has replaced" in (await label(client, 4, segment=1, passed=True))["error"]
    assert "2,000 characters" in (await label(client, 4, note="x" * 2001))["error"]


async def test_downloads_follow_the_filters_and_the_language(server, client):
    add_run(server, "run", varied_rows())
    await label(client, 1, passed=False, note="遅い")

    async def download(kind, **query):
        return await client.get(f"/api/runs/run/download/{kind}", params=query)

    lines = (await (await download("openai", search="refund")).read()).splitlines()
    assert [json.loads(line)["messages"][-1]["content"] for line in lines] == [
        "Refund policy",
        "see #12 and refund",
    ]
    assert "Clear the box" in (await (await download("openai", label="bad", clean="1")).json())["error"]
    assert "No conversation matches" in (await (await download("xlsx", label="good")).json())["error"]
    response = await download("xlsx", label="bad", lang="ja")
    assert unquote(response.headers["X-Message"]) == "会話 1 件をダウンロードしました。"
    sheet = openpyxl.load_workbook(io.BytesIO(await response.read())).worksheets[1]
    assert [row[-2:] for row in sheet.values] == [("評価", "メモ"), ("悪い", "遅い")]
    report = (await (await download("report", lang="ja")).read()).decode()
    assert "良い 0 件、悪い 1 件" in words_of(report)
    assert "/static/" not in report


async def test_attachments_come_in_a_zip(server, client):
    file = File(direction="sent", name="a.png", type="image", bytes=3, url="files/0123456789abcdef/a.png")
    run = add_run(server, "run", [conversation(0, [turn(files=[file])])])
    (run.folder / file.url).parent.mkdir(parents=True)
    (run.folder / file.url).write_bytes(b"png")
    archive = zipfile.ZipFile(io.BytesIO(await (await client.get("/api/runs/run/download/xlsx")).read()))
    assert archive.read("run_files/0123456789abcdef/a.png") == b"png"
    assert "run.xlsx" in archive.namelist()


async def test_a_large_run_keeps_its_traffic_until_the_tables_change(server, monkeypatch):
    monkeypatch.setattr(traffic, "LARGE", 2)
    run = add_run(server, "run", varied_rows())
    counted = traffic.traffic_of(run)
    monkeypatch.setattr(traffic, "node_traffic", pytest.fail)
    assert traffic.traffic_of(open_run(run.folder)) == counted
    monkeypatch.undo()
    assert traffic.traffic_of(add_run(server, "run", varied_rows()[:4])).nodes[0].runs == 1
