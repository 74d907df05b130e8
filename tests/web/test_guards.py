import aiohttp
import pytest

from simulator.errors import InputError
from simulator.web.guards import Access
from tests.web.conftest import in_shared_loop

pytestmark = in_shared_loop
ASSET = "/static/app.js"


async def test_every_route_needs_the_token(server):
    paths = ["/", ASSET, "/static/echarts.js", "/runs", "/jobs/0", "/api/jobs/0", "/api/keys", "/nothing"]
    async with aiohttp.ClientSession(server.origin) as stranger:
        for path in paths:
            for method in ("GET", "POST"):
                for query in ({}, {"token": ""}, {"token": "間違い"}):
                    response = await stranger.request(method, path, params=query)
                    assert response.status == 403
                    assert server.access.token not in await response.text()


async def test_the_token_becomes_a_cookie_and_the_browsers_one_works_once(server):
    url = server.single_use_url.replace("/?", f"{ASSET}?")
    async with aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as browser:
        assert "HttpOnly" in (await browser.get(url)).headers["Set-Cookie"]
        assert (await browser.get(server.origin + ASSET)).status == 200
    async with aiohttp.ClientSession() as stranger:
        assert (await stranger.get(url)).status == 403


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "127.0.0.1.other.example:8401"},
        {"Host": "127.0.0.1:x"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "script"},
    ],
)
async def test_a_foreign_request_is_refused_even_with_the_token(client, server, headers):
    assert (await client.get(ASSET, headers=headers)).status == 403
    own = await client.get(ASSET, headers={"Origin": server.origin})
    assert own.status == 200
    assert "script-src 'self';" in own.headers["Content-Security-Policy"]


async def test_an_open_host_takes_addresses_but_no_foreign_name():
    assert Access("0.0.0.0").is_own_host("192.0.2.7")
    assert not Access("0.0.0.0").is_own_host("other.example")
    assert not Access("127.0.0.1").is_own_host("192.0.2.7")


async def test_no_path_leaves_the_folder(server, tmp_path):
    workspace = server.workspace
    (workspace.folder / "link").symlink_to(tmp_path)
    for path in ("..", "../x", str(tmp_path), "a/../../x", "link/x", ".env", ".jobs/x", "a\0"):
        with pytest.raises(InputError, match="own folder"):
            workspace.path(path)
    assert workspace.path("uploads/顧客.csv") == workspace.folder / "uploads" / "顧客.csv"


async def test_the_language_follows_the_browser_until_it_is_switched(open_page):
    page = await open_page("/nothing", lang="ja")
    assert await page.get_attribute("html", "lang") == "ja"
    assert "token" not in page.url
    await page.click("#language")
    await page.reload()
    assert await page.inner_text("h1") == "This page cannot be shown"
