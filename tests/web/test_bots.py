"""Bots and models by name, their keys, and a bot's page, in Chromium."""

import json
import re
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from dotenv import dotenv_values
from playwright.async_api import expect

import simulator
from simulator.errors import InputError
from simulator.scenario.secrets import WITHHELD
from simulator.web.keys import KeyStore
from simulator.web.processes import Jobs
from simulator.web.read.finding_states import follow
from simulator.web.read.history import Seen, Visit
from simulator.web.read.listing import Entry
from tests.support.dify import frame, streaming
from tests.support.servers import completion, serve
from tests.web.conftest import in_shared_loop, web_app
from tests.web.read_support import add_run
from tests.web.test_journeys import MARKUP, button, fits_the_width
from tests.web.test_setup import written_anywhere

pytestmark = [in_shared_loop, pytest.mark.timeout(300)]
BOTH = pytest.mark.parametrize(("lang", "width"), [("en", 1280), ("ja", 390)])
SHOP, DESK, NEW_SHOP, MODEL = (f"app-{word}0123456789SECRET" for word in ("shop", "desk", "anew", "model"))
DAYS = {"refund": 30, "exchange": 14, "delivery": 3, "repair": 10}
# As release 0.1 wrote them.
OLD_SET_UP = """# doppelsim run {name}.yaml
name: {name}
target:
  url: {url}
  api_key: ${{DIFY_API_KEY_{code}}}
personas:
- script:
  - refund
stop:
  max_turns: 8
"""
OLD_ENV = "DIFY_API_KEY_77EC32='{key}'\nDIFY_API_KEY_77EC32__GIVEN_FOR='{url}'\n"


class Apps:
    """One server with several apps and a model, which only the key tells apart."""

    def __init__(self):
        self.names = {SHOP: "Shop app", DESK: MARKUP, MODEL: "model"}
        self.broken, self.down = set(), False

    async def handle(self, request):
        name = self.names.get(request.headers.get("Authorization", "").removeprefix("Bearer "))
        if not name:
            return web.json_response({"code": "unauthorized", "message": "invalid"}, status=401)
        if request.path.endswith("/completions"):
            return completion("hello")
        if request.method == "GET":
            return web.json_response({"name": name, "mode": "chat", "user_input_form": []})
        topic = (await request.json())["query"]
        if self.down and topic in self.broken:
            return web.json_response({"code": "internal_server_error", "message": "down"}, status=500)
        ids = {"conversation_id": "c", "message_id": "m"}
        said = f"A {topic} takes {99 if topic in self.broken else DAYS[topic]} days."
        return await streaming(frame("message", answer=said, **ids) + frame("message_end", **ids))(request)


@asynccontextmanager
async def restarted(page, server, path):
    async with web_app(server.workspace.folder) as again:
        await page.goto(f"{again.origin}{path}?token={again.access.token}")
        yield again


async def asked(folder, url):
    questions = [{"ask": topic, "answer": f"{days} days"} for topic, days in DAYS.items()]
    target = {"url": url, "api_key": "${DIFY_API_KEY_77EC32}"}
    scenario = {"name": "Shop", "target": target, "questions": questions}
    source = folder.parent / ".scenario.json"
    source.write_text(json.dumps(scenario | {"load": {"think_time": 0}}))
    return await simulator.arun(source, folder, workers=1)


async def submit(page, **fields):
    dialog = page.locator("dialog").last
    for name, value in fields.items():
        await dialog.locator(f"[name={name.replace('key_', 'key-')}]").fill(value)
    await dialog.locator(".primary").click()


@pytest.fixture
def given(monkeypatch):
    """The keys and the arguments of each job, which is not started."""
    jobs = []

    def start(self, function, arguments, keys, **details):
        jobs.append((set((keys.variables | keys.overrides).values()), arguments))
        raise InputError(f"job {len(jobs)}")

    monkeypatch.setattr(Jobs, "start", start)
    return jobs


@BOTH
async def test_a_key_stays_with_its_bot_in_the_form(open_page, server, given, lang, width):
    folder, apps = server.workspace.folder, Apps()
    async with serve(apps.handle) as url:
        for name, code in (("Shop", "77EC32"), ("Unkept", "B63F5C")):
            (folder / f"{name}.yaml").write_text(OLD_SET_UP.format(name=name, url=url, code=code))
        page = await open_page(lang=lang, width=width)

        async def open_set_up(name, bot=None):
            await page.evaluate("(file) => (state.isEdited = false, openSetup({ file }))", f"{name}.yaml")
            await expect(page.locator("#bot-saved :checked")).to_have_text(bot or name)

        async def save_as(name):
            await page.click("#save")
            await page.check("[name=keep]")
            await submit(page, save_name=name)

        # Another app's key in an opened set-up makes another bot, even when its URL is corrected later.
        await open_set_up("Shop")
        await page.fill("#bot_url", "127.0.0.1:9")
        await page.fill("#bot_key", DESK)
        await page.wait_for_selector("#error-bot_url")
        await page.reload()
        await page.fill("#bot_url", url)
        await page.press("#bot_url", "Tab")
        await expect(page.locator("#bot-saved :checked")).to_have_text(MARKUP)
        await button(page, "Rename", lang).click()
        await submit(page, saved_name="shop")
        await page.wait_for_selector("#error-saved_name")
        await submit(page, saved_name="Desk")
        await expect(page.locator("#bot-saved :checked")).to_have_text("Desk")

        # "Keep keys" asks for the one that it lacks, and doubts another app's.
        await open_set_up("Shop")
        await save_as("Copy")
        await expect(page.locator("dialog").last.locator("label").first).to_contain_text("Shop")
        await submit(page, key_0=DESK)
        await expect(page.locator("#error-key-0")).to_contain_text("Desk")
        await submit(page, key_0=SHOP)
        await expect(page.locator("dialog")).to_have_count(0)
        assert (folder / ".env").read_text() == OLD_ENV.format(key=SHOP, url=url)

        async with restarted(page, server, "/"):
            # A comparison picks two by name, and names the one whose key it needs.
            await open_set_up("Shop")
            await page.click("#purpose-compare")
            await page.select_option("#bot2-saved", label="Desk")
            await page.click("#start")
            await expect(page.locator("dialog label").first).to_contain_text("Desk")
            await page.keyboard.press("Escape")
            # Pasted again, a key finds its bot.
            await open_set_up("Shop")
            await page.fill("#bot_key", DESK)
            await expect(page.locator("#bot-saved :checked")).to_have_text("Desk")
            await save_as("Other")
            await expect(page.locator("dialog")).to_have_count(0)
            # A key that was never kept is unknown, so the user says whose it is.
            apps.names[NEW_SHOP] = "Third app"
            await open_set_up("Unkept")
            await page.fill("#bot_key", NEW_SHOP)
            await page.locator("#bot .saved button", has_text="Unkept").click()
            await expect(page.locator("#bot-saved option")).to_contain_text(["Desk", "Shop", "Unkept"])
            await expect(page.locator("#bot-saved option")).to_have_count(4)
            # Each set-up runs against its own app, and one that spells a key out makes no second bot.
            (folder / "Own.yaml").write_text(
                OLD_SET_UP.replace("${{DIFY_API_KEY_{code}}}", SHOP).format(name="Own", url=url)
            )
            await open_set_up("Own", "Shop")
            (folder / "Own.yaml").unlink()
            set_ups = (("Shop", "Shop", SHOP), ("Other", "Desk", DESK), ("Unkept", "Unkept", NEW_SHOP))
            for number, (name, bot, key) in enumerate(set_ups, 1):
                await open_set_up(name, bot)
                await page.wait_for_selector("#bot-status .good")
                await page.click("#start")
                await expect(page.locator("#toast")).to_have_text(f"job {number}")
                assert given[-1][0] == {key}
            assert await fits_the_width(page)
            shown = await page.content() + await page.evaluate(
                "JSON.stringify([localStorage, sessionStorage])"
            )
    assert "SECRET" not in shown and await page.evaluate("window.ran") is None
    assert written_anywhere(folder, "SECRET") == [folder / ".env"]


@BOTH
async def test_a_job_on_a_run_takes_any_saved_bot_and_asks_again(open_page, server, given, lang, width):
    folder, apps = server.workspace.folder, Apps()
    apps.broken = {"refund"}
    async with serve(apps.handle) as url, serve(apps.handle) as elsewhere:
        (folder / ".env").write_text(OLD_ENV.format(key=SHOP, url=url))
        await asked(folder / "run", url)
        page = await open_page("/runs/run", lang=lang, width=width)
        said = page.locator("dialog .field-error").last

        await page.click("#retest-all")
        for number, at in enumerate((url, elsewhere), 1):
            await button(page, "Add a bot", lang).click()
            await page.check("[name=keep]")
            await submit(page, bot_url=at, bot_key="app-slip", saved_name=f"Desk {number}")
            await page.wait_for_selector("#error-bot_key")
            await submit(page, bot_key=DESK)
            await expect(page.locator("[name=bot] :checked")).to_have_text(f"Desk {number}")
            await submit(page)
            await expect(said).to_have_text(f"job {number}")
            assert (given[-1][0], given[-1][1]["bots"]["target"]["url"]) == ({DESK}, at)
        assert dotenv_values(folder / ".env")["DIFY_API_KEY_77EC32"] == SHOP

        # A kept key that no longer works is asked for, until one does. Then it is replaced for good.
        apps.names[NEW_SHOP] = apps.names.pop(SHOP)
        await page.select_option("[name=bot]", "")
        await submit(page)
        await expect(said).to_contain_text("app-")
        await submit(page, key_0="app-slip")
        await page.wait_for_selector("#error-key-0")
        assert dotenv_values(folder / ".env")["DIFY_API_KEY_77EC32"] == SHOP
        await submit(page, key_0=NEW_SHOP)
        await expect(said).to_have_text("job 3")
        assert given[-1][0] == {NEW_SHOP} == {dotenv_values(folder / ".env")["DIFY_API_KEY_77EC32"]}
        await page.keyboard.press("Escape")

        await page.click("#judge")
        await page.fill("[name=criterion-0]", "Polite.")
        await button(page, "Add a model", lang).click()
        await page.select_option("[name=provider]", "other")
        await submit(page, model_url=url, model_name="m", model_key=MODEL, saved_name="Judge")
        await expect(page.locator("[name=model] :checked")).to_have_text("Judge")
        apps.names["sk-new"] = apps.names.pop(MODEL)
        await submit(page)
        await expect(page.locator("dialog").nth(1).locator("label").first).to_contain_text("Judge")
        await submit(page, key_0="sk-new")
        await expect(said).to_have_text("job 4")
        assert given[-1][0] == {"sk-new"}

        # A run whose key was written out belongs to no bot, and a resume can pick one.
        add_run(
            server, "written", scenario={"target": {"url": url, "api_key": WITHHELD}}, status="interrupted"
        )
        await page.goto(f"{server.origin}/runs?q=written")
        await page.click("[data-resume]")
        await page.select_option("[name=same-0]", label="Desk 1")
        await submit(page)
        await expect(page.locator("#toast")).to_have_text("job 5")
        assert given[-1][0] == {DESK}


@BOTH
async def test_a_month_of_a_bot(open_page, server, lang, width):
    folder, apps = server.workspace.folder, Apps()
    async with serve(apps.handle) as url:
        (folder / ".env").write_text(OLD_ENV.format(key=SHOP, url=url))
        page = await open_page("/bots", lang=lang, width=width)

        async def states():
            found = {}
            for group in await page.locator("#followed details").all():
                text = await group.text_content()
                found[await group.get_attribute("data-state")] = {topic for topic in DAYS if topic in text}
            return found

        await asked(folder / "week-1", url)
        apps.broken = {"refund", "exchange", "delivery"}
        await asked(folder / "week-2", url)
        await page.reload()
        await page.click("#bots h2 a")
        assert await states() == {"open": apps.broken}

        # A failure in the place of a wrong answer fixes nothing.
        apps.broken, apps.down = {"refund", "exchange"}, True
        await asked(folder / "week-3", url)
        await page.reload()
        assert await states() == {"open": set(), "unproven": apps.broken, "fixed": {"delivery"}}

        # The key is replaced in one place, and the button uses the new one.
        apps.broken, apps.down, apps.names = {"refund", "delivery"}, False, {NEW_SHOP: "Shop app"}
        await button(page, "Replace the key", lang).click()
        async with page.expect_event("load"):
            await submit(page, key_0=NEW_SHOP)
        async with page.expect_event("load"):
            await button(page, "Check again", lang).click()
    found = await states()
    assert (found["back"], found["open"], found["fixed"]) == ({"delivery"}, {"refund"}, {"exchange"})
    answers = page.locator("#sparks section").nth(2)
    assert [title.split()[-1] for title in await answers.locator("title").all_text_contents()] == [
        "100%",
        "25%",
        "50%",
        "50%",
    ]
    assert [await mark.get_attribute("class") for mark in await answers.locator("a").all()] == [
        "good",
        *["bad"] * 3,
    ]
    await expect(page.locator("#changes .badge")).to_have_text([re.compile(": 1$")] * 2)
    assert await fits_the_width(page)
    assert written_anywhere(folder, "SECRET") == [folder / ".env"]
    await expect(page.locator("#last a[href$='/compare/week-3']")).to_be_visible()


async def test_a_finding_is_fixed_only_on_evidence():
    rare, common = (
        Seen(name, "leak", "", rate, frozenset({1}), "requests") for name, rate in (("r", 0.01), ("c", 0.2))
    )

    def visit(*findings, retested=None, **changes):
        whole = Visit(
            [], (), list(findings), "plan", 100, frozenset(), {}, frozenset({"requests"}), retested or {}
        )
        return Entry("", "", None, "finished", is_retest=bool(retested)), whole._replace(**changes)

    def after(*later):
        return [one.state for one in follow([visit(rare, common), *later])][:2]

    assert after(visit()) == ["unproven", "fixed"]
    assert after(visit(), visit(), visit()) == ["fixed", "fixed"]
    apology = rare._replace(id="n", kind="no_answer")
    for blind in (visit(plan="others"), visit(whole=2), visit(failed=frozenset({1})), visit(apology)):
        assert after(blind) == ["unproven", "unproven"]
    assert after(visit(retested={"r": "fixed", "c": "not_reached"})) == ["fixed", "open"]
    assert after(visit(), visit(retested={"c": "still_failing"})) == ["unproven", "back"]


async def test_keeping_a_key_loses_no_other(tmp_path, monkeypatch):
    (tmp_path / ".env").write_text("MINE=own\n")
    monkeypatch.setenv("EXPORTED", "old")
    keys = [
        ("MINE", "http://a"),
        ("EXPORTED", "http://a"),
        ("K", "http://a"),
        ("K", "http://b"),
        ("run: x", ""),
    ]
    store = KeyStore(tmp_path)
    for number, key in enumerate(keys):
        store.put(*key, f"key-{number}")
        store.keep(*key)
    assert [KeyStore(tmp_path).get(*key) for key in keys] == [f"key-{number}" for number in range(5)]
    for key in keys:
        store.forget(*key)
    assert dotenv_values(tmp_path / ".env") == {"MINE": "own"}
