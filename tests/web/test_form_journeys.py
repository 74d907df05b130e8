"""What the form shows is what runs, in Chromium and in both languages."""

import json
import re
import shutil
from pathlib import Path

import pytest
from playwright.async_api import expect

import simulator
from simulator.core.language import in_language, tr
from simulator.practice.dify_replies import EARLIER_WORKFLOW_ID
from simulator.practice.server import serving
from simulator.practice.settings import BotSettings
from simulator.scenario.loading import load_scenario
from tests.support.catalogue import english_in
from tests.support.dify import CLOSING, KEY, FakeDify
from tests.support.runs import stored_run
from tests.web.conftest import in_shared_loop, job_state
from tests.web.test_journeys import button, connect, only_run

pytestmark = [in_shared_loop, pytest.mark.timeout(300), pytest.mark.parametrize("lang", ["en", "ja"])]
# As the first release saved them.
SET_UPS = Path(__file__).parents[1] / "data" / "set-ups"
DROP = """([name, text]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], name));
  document.dispatchEvent(new DragEvent("drop", { dataTransfer }));
}"""


def said(lang, template, **values):
    with in_language(lang):
        return tr(template, **values)


async def open_saved(page, name):
    await page.click("#open")
    await page.check(f"dialog [value='{name}.yaml']")
    await page.click("dialog .primary")


async def saved(page, server, name):
    await page.click("#save")
    await page.fill("[name=save_name]", name)
    await page.click("dialog .primary")
    await expect(page.locator("dialog")).to_have_count(0)
    return load_scenario(server.workspace.folder / f"{name}.yaml")


async def refusal(page, field, lang):
    await page.click("#start")
    text = await page.inner_text(f"#error-{field}")
    assert not re.search(r"--\w|\b(targets?|ask|stop|load)\.\w|population|attributes", text)
    assert lang == "en" or not english_in(text)
    return text


async def test_nothing_runs_unseen_in_a_set_up_of_the_first_release(open_page, server, lang):
    folder = shutil.copytree(SET_UPS, server.workspace.folder, dirs_exist_ok=True)
    load = {"concurrency": 6, "duration": 45, "ramp_up": 10, "warm_up": 15}
    search = {"steps": [{"concurrency": 24}], "highest": 100}
    stored_run(folder / "search", [], {"name": "search", "load": load}, capacity=search)
    page = await open_page("/?run=search", lang=lang)
    await expect(page.locator("#plan")).to_contain_text("100")
    await expect(page.locator("#unseen")).to_be_empty()
    for name in ("problems", "stress", "compare", "capacity"):
        await open_saved(page, name)
        await expect(page.locator("#plan")).to_contain_text(name)
        await expect(page.locator(f"[name=purpose][value={name}]")).to_be_checked()
        await expect(page.locator("#unseen")).to_be_empty()
        again = await saved(page, server, f"again-{name[0]}{name[-1]}")
        assert again.as_data() | {"name": name} == load_scenario(folder / f"{name}.yaml").as_data()
    await expect(page.locator("#most")).to_have_value("100")

    await page.click("#purpose-logs")
    await page.fill("#conversations", "200")
    for purpose in ("try", "problems", "logs"):
        await page.click(f"#purpose-{purpose}")
    await expect(page.locator("#conversations")).to_have_value("200")
    await open_saved(page, "stress")
    await page.get_by_role("dialog", name=said(lang, "Replace the form?")).locator("button").first.click()
    logs = await saved(page, server, "logs")
    assert (logs.as_data()["load"], logs.thresholds) == ({"conversations": 200, "concurrency": 5}, [])

    own = logs.as_data() | {"load": {"conversations": 5, "think_time": 30}, "thresholds": ["turns.mean < 9"]}
    await page.evaluate(DROP, ["own.json", json.dumps(own | {"topics": None})])
    await expect(page.locator("#unseen bdi")).to_contain_text([": 30", "< 9"])
    await expect(page.locator("#plan")).to_contain_text("5 ")
    await page.click("#unseen button")
    await page.click("#purpose-try")
    await expect(page.locator("#plan")).to_contain_text("1 ")
    tried = await saved(page, server, "tried")
    assert ("load" in tried.as_data(), tried.thresholds) == (False, ["turns.mean < 9"])


async def test_two_apps_or_two_versions_are_compared(open_page, server, lang):
    page = await open_page(lang=lang)
    await page.evaluate(DROP, ["人.csv", "名前,script_1,質問\n佐藤,こんにちは,返品は？\n"])
    await expect(page.locator("dialog [value=personas]")).to_be_checked()
    await page.click("dialog .primary")
    await expect(page.locator("[name=persona-0]")).to_have_value("こんにちは")
    needs = {"user_input_form": [{"text-input": {"variable": "shop", "label": "店", "required": True}}]}
    async with (
        serving(BotSettings(lang, app="support")) as url,
        FakeDify(parameters=needs).running() as other,
    ):
        await page.fill("#bot_url", url.replace("/v1", f"/app/{EARLIER_WORKFLOW_ID}/develop"))
        assert await refusal(page, "bot_url", lang) == said(
            lang, "This is the address of a page of Dify, not of its API."
        )
        await page.click(".offer button")
        await expect(page.locator("#bot_url")).to_have_value(url)
        await connect(page, url)
        await page.click("#purpose-compare")
        await page.fill("#conversations", "1")
        await page.fill("#bot2_version", "latest")
        await page.wait_for_selector("#bot2-status .good")
        assert "5d0c7a52" in await refusal(page, "bot2_version", lang)
        await page.fill("#bot2_version", "")
        assert "A" in await refusal(page, "bot2_key", lang)
        await page.fill("#bot_version", EARLIER_WORKFLOW_ID)
        await page.fill("[name=input-customer]", "{{ member }}")
        await expect(page.locator("[name=input2-customer]")).to_have_value("{{ member }}")
        assert "member" in await refusal(page, "bot-app", lang)
        await page.fill("[name=input-customer]", "C-1")
        first, second = (await saved(page, server, "versions")).targets.values()
        assert (first.workflow_id, second.workflow_id) == (EARLIER_WORKFLOW_ID, None)
        assert (first.api_key, first.inputs) == (second.api_key, second.inputs)

        await page.fill("#bot2_url", other.url)
        await page.fill("#bot2_key", KEY)
        await page.fill("[name=input2-shop]", "")
        assert await refusal(page, "input2-shop", lang) == said(lang, "The app needs this.")
        await page.fill("[name=input2-shop]", "本店")
        first, second = (await saved(page, server, "apps")).targets.values()
    assert (first.inputs.keys(), second.inputs) == ({"plan", "customer"}, {"shop": "本店"})


async def test_a_run_offers_what_it_lacked_and_leaves_its_cap_and_its_name(open_page, server, lang):
    folder, script = server.workspace.folder, [f"line {number}." for number in range(5)]
    async with FakeDify(turns=9).running() as old, FakeDify(info={"name": "新"}).running() as new:
        load, stop = {"conversations": 11, "concurrency": 11}, {"max_turns": 2}
        scenario = old.scenario(
            load, name="fake", personas=[{"script": script}], stop=stop, budget={"usd": 5}
        )
        await simulator.arun(scenario, folder / "earlier")
        page = await open_page("/?run=earlier", lang=lang)
        await expect(page.locator(".offer")).to_contain_text(["11", "5"])
        await expect(page.locator("#cap_usd")).to_have_value("")
        await page.click(".offer button")
        await expect(page.locator("#max_turns")).to_have_value("4")
        await connect(page, new.url)
        await page.fill("#cap_usd", "0.011")
        await page.click("#start")
        await expect(page.locator("dialog .warn")).to_contain_text(re.compile(r"\b2\b"))
        await button(page, "Cancel", lang).click()
        await page.click("#purpose-try")
        await page.click("#start")
        await expect(page.locator("h1")).to_have_text("新")
        await page.click(".offer a")
        await expect(page.locator("#phrases")).to_have_value(re.compile(CLOSING))
        await expect(page.locator("#cap_usd")).to_have_value("0.011")


async def test_the_answers_of_the_practice_bot_are_checked(open_page, server, lang):
    page = await open_page(lang=lang)
    await page.select_option("[name=bot_kind]", "practice")
    await page.select_option("#practice_app", "expense")
    await expect(page.locator("[name=persona-0]")).to_have_value(re.compile("form: submit"))
    await page.click("#purpose-answers")
    await expect(page.locator("#question-count")).to_contain_text("17")
    await expect(page.locator("#personas")).to_be_hidden()
    ask = await page.input_value("[name=question-2]")
    await page.click("#clear-questions")
    await page.click("dialog .danger")
    assert await refusal(page, "questions", lang) == said(lang, "Add at least one question.")

    await page.evaluate(DROP, ["faq.csv", f'conversation_id,質問,回答\n1,"{ask}",99\n1,hello,\n'])
    await expect(page.locator("dialog [value=logs]")).to_be_checked()
    await page.check("dialog [value=questions]")
    await page.click("dialog .primary")
    await page.locator(".question-row button").last.click()
    await page.check("#asking [value=after_another]")
    assert said(lang, "After another question") in await refusal(page, "ask_forms", lang)
    await page.uncheck("#asking [value=after_another]")
    await page.get_by_label(said(lang, "Expected answer {n}", n=1)).fill({"en": "5 days", "ja": "5日"}[lang])

    text = {
        "en": "# Gym\n\nThe gym subsidy is $70 a month.\n",
        "ja": "# ジム\n\nジムの補助は月に7,000円です。\n",
    }
    await page.evaluate(DROP, ["gym.md", text[lang]])
    await page.fill("[name=count]", "1")
    await page.click("dialog .primary")
    await expect(page.locator(".question-row .note")).to_contain_text("gym.md")
    await page.fill("#times", "2")
    await page.click("#purpose-compare")
    await expect(page.locator("#conversations")).to_have_value("")
    await page.click("#purpose-answers")
    await expect(page.locator("#plan")).to_contain_text("4 ")
    await page.click("#start")
    await expect(page.locator("#results")).to_be_visible()
    answers = only_run(server).answers
    assert (len(answers), answers["result"].to_list().count("right")) == (4, 2)


async def test_a_weighted_table_gives_each_conversation_a_row(open_page, server, client, lang):
    async def drop(text):
        await page.evaluate(DROP, ["customers.csv", text])
        await page.check("dialog [value=population]")
        await page.click("dialog .primary")

    async with FakeDify().running() as bot:
        page = await open_page(lang=lang)
        await connect(page, bot.url)
        await page.evaluate(
            "merge({ personas: [{ ...blankPersona(), script: 'I am {{ age }}, {{ region }}' }] })"
        )
        await drop("age,region,weight\n20,north,many\n")
        error = await page.inner_text("#error-sources")
        assert ("customers.csv" in error, "many" in error, "uploads" in error) == (True, True, False)
        await drop("age,region,weight\n20,north,3\n70,south,1\n45,west,0\n")
        await expect(page.locator("[data-field=population_file]")).to_contain_text("customers.csv")
        await expect(page.locator("#persona-notes")).to_contain_text("region")
        await page.click("#purpose-logs")
        await page.fill("#conversations", "8")
        await saved(page, server, "table")
        await open_saved(page, "table")
        await expect(page.locator("#opened")).to_be_visible()
        await expect(page.locator("#unseen")).to_be_empty()
        await page.click("#start")
        await page.wait_for_url("**/jobs/*")
        await job_state(client, page.url.rpartition("/")[2])
    messages = only_run(server).turns["user_message"].to_list()
    assert set(messages) == {"I am 20, north", "I am 70, south"}
    assert messages.count("I am 20, north") > 4


async def test_a_corrected_url_leaves_no_spare_bot_unless_a_set_up_names_it(open_page, server, lang):
    async def move_to(bot):
        await page.fill("#bot_url", bot.url)
        await page.press("#bot_url", "Tab")
        await expect(page.locator("#bot-status .good")).to_be_visible()
        await page.evaluate("keysSent")
        return {one.url for one in server.workspace.saved.all("bot")}

    async with FakeDify().running() as wrong, FakeDify().running() as right:
        page = await open_page(lang=lang)
        await connect(page, wrong.url)
        await expect(page.locator("#bot-saved option")).to_have_count(2)
        assert await move_to(right) == {right.url}
        await expect(page.locator("#bot-saved option")).to_have_count(2)
        await page.evaluate("merge({ personas: [{ ...blankPersona(), script: 'hi' }] })")
        await saved(page, server, "kept")
        assert await move_to(wrong) == {right.url, wrong.url}
