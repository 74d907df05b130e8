"""A run owns what it needs, and every state has a way on. In Chromium, in both languages."""

from pathlib import Path

import pytest
from aiohttp import web
from playwright.async_api import expect

import simulator
from simulator.core.events import TurnFinished
from simulator.core.language import in_language, tr, translate
from simulator.practice.dsl import write_dsl
from simulator.practice.settings import BotSettings
from simulator.practice.support.dsl import support_dsl
from simulator.practice.variables import BOT, practice_target
from simulator.runner.abort import AbortRules
from simulator.runner.setup import load_personas
from simulator.scenario.loading import load_scenario
from simulator.store.folder import write_json
from simulator.web.tasks import runs
from tests.support.dify import KEY, USAGE, FakeDify
from tests.support.runs import conversation, turn
from tests.web.conftest import in_shared_loop
from tests.web.read_support import add_run

pytestmark = [in_shared_loop, pytest.mark.timeout(300), pytest.mark.parametrize("lang", ["en", "ja"])]


def said(lang, template, **values):
    with in_language(lang):
        return tr(template, **values)


async def test_an_outage_is_waited_out_and_what_it_lost_is_held_again(server, open_page, lang):
    state, workspace = {"is_over": False}, server.workspace

    async def interfere(request, body):
        if not state["is_over"] and len(bot.bodies) not in range(2, 12):
            return web.Response(status=500 if len(bot.bodies) == 1 else 502)
        return None

    async with FakeDify(turns=2, interfere=interfere, usage=USAGE | {"currency": "RMB"}).running() as bot:
        scenario = bot.scenario(
            {"conversations": 20, "concurrency": 1}, {"api_key": "${KEY}"}, budget={"usd": 5}
        )
        workspace.keys.put("KEY", bot.url, KEY)
        keys = workspace.keys.for_scenario(scenario)
        job = workspace.jobs.start(runs.run, {"scenario": scenario}, keys, title="logs", run="logs")
        page = await open_page(f"/jobs/{job.id}", lang=lang)
        status, offer = page.locator("#job-status"), page.locator("#hold-again")
        await expect(status).to_have_text(said(lang, "Waiting for the bot"))
        await expect(page.locator("#stalls")).to_contain_text({"en": "up to 5 min", "ja": "最長 5 分"}[lang])
        await expect(page.locator("#notices")).to_contain_text("RMB")

        # Long waits are found in virtual time, in tests/engine. Here the page only has to tell them.
        shown = await page.evaluate(
            """["bot", "model"].map((cause) => {
                const failures = { unmeasured_errors: 2, endings: { persona_error: 3 } };
                show({ ...latest, live: { ...latest.live, ...failures, stalls: [{ cause, seconds: 30 }] } });
                return ["job-status", "stalls", "failed"].map((id) => $(id).textContent);
            })"""
        )
        assert [row[0] for row in shown] == [said(lang, f"Waiting for the {who}") for who in ("bot", "model")]
        assert all("30" in row[1] and said(lang, "{n} in the warm-up", n=2) in row[2] for row in shown)
        assert said(lang, "{n} of the model", n=3) in shown[0][2]

        state["is_over"] = True
        await expect(offer).to_contain_text({"en": "conversations were lost", "ja": "件の会話が失われ"}[lang])
        assert (await status.get_attribute("class")).split() == ["badge"]
        if lang == "ja":
            await page.click("#results")
            assert "doppelsim resume" not in await page.inner_text("main")
        await offer.get_by_role("button").click()
        await page.check({"en": "[value=lost]", "ja": "[value=unusable]"}[lang])
        async with page.expect_navigation():
            await page.click("dialog .primary")
        await expect(status).to_have_text(said(lang, "Finished"))
    rows = simulator.load(workspace.folder / "logs").conversations
    failed = rows.filter(fault="bot")["conversation"].to_list()
    assert (len(rows), failed) == (20, {"en": [0], "ja": []}[lang])


async def test_a_stop_and_a_warm_up_are_explained_in_words(server, open_page, lang):
    why = AbortRules(["error_rate > 50%"]).check(
        [TurnFinished(n, "", turn(error="timeout")) for n in range(20)]
    )
    rows = [
        conversation(n, [turn(at=n, error="timeout" if n < 2 else None, measured=n > 2)], measured=n > 2)
        for n in range(9)
    ]
    add_run(server, "run", rows, {"load": {"warm_up": 3}}, status="aborted", detail=why)
    page = await open_page("/runs/run", lang=lang)
    with in_language(lang):
        await expect(page.locator("#status")).to_contain_text(translate(why))
    assert "100%" in why and "error_rate" not in why
    warm_up = {"en": "3 in the warm-up, of which 2 failed", "ja": "ウォームアップ中の 3 件 (うち失敗 2 件)"}
    await expect(page.locator("#verdict")).to_contain_text(warm_up[lang])


async def test_run_again_needs_neither_another_run_nor_files_outside(
    server, client, open_page, tmp_path, lang
):
    async def again(name):
        """The scenario that the form would run."""
        page = await open_page(f"/runs/{name}", lang=lang)
        async with page.expect_response("**/api/setup/open"):
            await page.get_by_role("link", name=said(lang, "Run again"), exact=True).click()
        await page.wait_for_function("(name) => formData().base.includes(name)", arg=name)
        saved = await client.post(
            "/api/setup/save", json={"form": await page.evaluate("formData()"), "name": name}
        )
        assert saved.status == 200, await saved.text()
        return load_scenario(server.workspace.folder / f"{name}.yaml")

    write_dsl(dsl := tmp_path / "app.yml", support_dsl(lang))
    people, bot = (
        [{"name": "葵", "script": ["返品したい"]}],
        {"url": "http://127.0.0.1:9/v1", "api_key": "${KEY}"},
    )
    parent = add_run(server, "parent")
    scenario = {
        "name": "child",
        "personas": str(parent.paths.persona_file),
        "target": bot | {"dsl": str(dsl)},
    }
    for run in (parent, add_run(server, "child", scenario=scenario)):
        write_json(run.paths.persona_file, people)
    await client.delete("/api/runs/parent")
    child = await again("child")
    assert [one.name for one in load_personas(child)] == ["葵"]
    assert Path(child.target.dsl).is_relative_to(server.workspace.folder) and Path(child.target.dsl).is_file()

    # The same file, dropped as what it is not, is refused and stays.
    dropped = await client.post(
        "/api/setup/upload?name=personas.json&kind=logs", data=Path(child.personas).read_bytes()
    )
    assert "logs" not in await dropped.json() and Path(child.personas).is_file()

    target = practice_target(
        BOT, BotSettings(lang, app={"en": "survey", "ja": "knowledge"}[lang], latency=0.01)
    ) | {"dsl": str(tmp_path / "gone.yml")}
    add_run(server, "demo", scenario={"name": "demo", "target": target})
    demo = (await again("demo")).target
    assert (demo.url, demo.api_key, demo.headers) == (BOT, target["api_key"], target["headers"])
