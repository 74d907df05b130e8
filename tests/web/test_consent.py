"""The page asks before real users' messages go to a model."""

import pytest
from playwright.async_api import expect

from tests.support.findings import talk
from tests.support.models import FakeModel
from tests.support.servers import serve
from tests.web.conftest import in_shared_loop
from tests.web.read_support import add_run

pytestmark = [in_shared_loop, pytest.mark.timeout(120)]


async def test_a_replay_is_judged_only_after_a_yes(server, open_page):
    model = FakeModel('{"reason": "Fine.", "passed": true}')
    async with serve(model.handle) as url:
        scenario = {
            "llm": {"model": "judge", "url": url},
            "judge": {"criteria": {"polite": "丁寧に答える。"}},
        }
        add_run(server, "run", [talk(0, ("090-1234-5678 です", "はい"))], scenario, real_logs="chat.csv")
        page = await open_page("/runs/run", lang="ja")
        await expect(page.locator("#verdict")).to_contain_text("「モデルで判定」")
        await page.click("#judge")
        await page.click("dialog .primary")
        question = page.locator("dialog:has(.danger)")
        await expect(question).to_contain_text("chat.csv")
        await page.keyboard.press("Escape")
        await expect(question).to_have_count(0)
        assert not server.workspace.jobs.active() and not model.bodies
        await page.click("dialog .primary")
        await question.locator(".danger").click()
        await expect(page.locator("#judged tbody")).to_contain_text("100%", timeout=60_000)
    (body,) = model.bodies
    assert "000-0000-0000 です" in body["messages"][1]["content"]
