"""The list of runs, their trends, comparing two, and deleting one."""

import random
import re
import shutil
from pathlib import Path

import pytest

from tests.support.runs import conversation, turn
from tests.web.conftest import in_shared_loop
from tests.web.read_support import add_run, add_unfinished_run, contents_of, words_of

pytestmark = in_shared_loop
RELEASED = Path(__file__).parents[1] / "data" / "format-1"


async def listed(client, **query):
    html = await (await client.get("/runs", params=query)).text()
    return {
        name: words_of(row)
        for name, row in re.findall(r'(?s)<li class="run[^>]*?data-run="(.*?)".*?>(.*?)</li>', html)
    }


async def entry(client, name):
    return words_of((await (await client.get(f"/api/runs/{name}/entry")).json())["html"])


def people(ms, failed=0, seed=0):
    draw = random.Random(seed)
    times = (ms * draw.uniform(0.8, 1.2) for _ in range(60))
    return [
        conversation(
            n,
            [
                turn(
                    at=n,
                    latency_ms=time,
                    bot_message=f"reply {n}",
                    error="http_error" if n < failed else None,
                )
            ],
        )
        for n, time in enumerate(times)
    ]


async def test_every_kind_of_run_is_listed_and_opens_unchanged(server, client):
    folder = server.workspace.folder
    assert "No results yet" in await (await client.get("/runs")).text()
    add_run(server, "fine", scenario={"name": "<b>Shop</b>"})
    add_run(server, "two", [conversation(0, [turn()], target=name) for name in "AB"], day=1)
    add_run(server, "empty", [], status="failed", day=2)
    shutil.copytree(RELEASED, folder / "released")
    add_unfinished_run(server, "killed", people(100, failed=6))
    live = add_unfinished_run(server, "live", people(100))
    add_run(server, "no summary").paths.summary_file.write_text("[")
    for name, manifest in {"broken": "{", "newer": '{"format_version": 9}'}.items():
        (folder / name).mkdir()
        (folder / name / "run.json").write_text(manifest)
    before = contents_of(folder)
    with live.paths.locked():
        rows = await listed(client)
        assert "still going" in await (await client.get("/runs/live")).text()
    assert rows["fine"].startswith("<b>Shop</b> Finished The result is unclear. Errors: OK Speed: unclear")
    assert rows["live"].startswith("live Running")
    assert "Comparison of versions" in rows["two"]
    assert "Could not finish The result is unclear" in rows["empty"]
    assert "Cannot be read broken/run.json is damaged" in rows["broken"].replace("\\", "/")
    assert "Upgrade doppelsim" in rows["newer"]
    assert re.search(
        "Ended unexpectedly There were problems. .* 6 of 60 .* Resume", await entry(client, "killed")
    )
    assert "Stopped at the cap The result is unclear" in await entry(client, "released")
    assert "Errors: OK" in await entry(client, "no summary")
    for name in rows.keys() - {"broken", "newer"}:
        for path in (f"/runs/{name}", f"/api/runs/{name}/transcripts?search=a&order=slowest"):
            assert (await client.get(path)).status == 200, path
    assert (await client.get("/runs/broken")).status == 400
    assert contents_of(folder) == before
    assert list(await listed(client, q="ＳＨＯＰ unclear")) == ["fine"]


async def test_a_damaged_table_is_named_and_spares_the_list(server, client):
    add_run(server, "first")
    add_run(server, "second", day=1).paths.table_file("turns").write_text("no")
    assert "Cannot be compared" in await entry(client, "second")
    assert "turns.parquet is missing or damaged" in await (await client.get("/runs/second")).text()


@pytest.mark.parametrize(
    ("rows", "manifest", "trend"),
    [
        (people(1000, seed=1), {}, "No clear change"),
        (people(300), {}, "▲ Better than before"),
        (people(3000), {}, "▼ Worse than before"),
        (people(300, failed=1), {}, "▼ Worse than before"),
        (people(10, failed=60), {}, "▼ Worse than before"),
        (people(300), {"status": "failed"}, None),
        (people(300), {"plan_id": "other people"}, None),
    ],
)
async def test_only_a_real_gain_of_the_same_set_up_gets_an_arrow_up(server, client, rows, manifest, trend):
    add_run(server, "old", people(1000))
    add_run(server, "down", people(9000, failed=60), day=1)
    add_run(server, "new", rows, day=2, **manifest)
    said = await entry(client, "new")
    assert trend in said if trend else not re.search("[▲▼]|change", said)


async def test_two_runs_are_compared(server, client):
    add_run(server, "old", people(1000))
    add_run(server, "new", people(3000), day=1)
    (other,) = await (await client.get("/api/runs/new/others")).json()
    assert (other["name"], other["is_later"]) == ("old", False)
    html = await (await client.get("/runs/new/compare/old")).text()
    assert re.search(r'(?s)data-metric="latency_ms.p50".*?class="badge (\w*)', html)[1] == "bad"
    for name in ("ab", "ab2"):
        add_run(server, name, [conversation(0, [turn()], target=target) for target in "AB"])
    assert "ab/B ab2/B" in words_of(await (await client.get("/runs/ab2/compare/ab")).text())
    assert "not clear what to compare" in await (await client.get("/runs/ab/compare/old")).text()


async def test_deleting_refuses_a_run_in_progress_and_follows_no_link(server, client, tmp_path):
    folder, run = server.workspace.folder, add_run(server, "run")
    outside = Path(shutil.copytree(run.folder, tmp_path / "outside"))
    (folder / "out").symlink_to(outside)
    (folder / "alias").symlink_to(run.folder)
    (run.folder / "files").symlink_to(outside)
    before = contents_of(outside)
    for name in ("out", "alias", "..%2Foutside", "run%2F..", "nothing"):
        assert (await client.delete(f"/api/runs/{name}")).status in (400, 404), name
    for name in ("out", "run"):
        assert (await client.get(f"/runs/{name}")).status == 400
    with run.paths.locked():
        assert "in progress" in (await (await client.delete("/api/runs/run")).json())["error"]
    assert run.paths.manifest_file.exists()
    assert (await client.delete("/api/runs/run")).status == 200
    assert not run.folder.exists()
    assert contents_of(outside) == before
