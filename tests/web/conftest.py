"""A web app in this process, an HTTP client for it, and Chromium."""

import asyncio
from contextlib import asynccontextmanager

import aiohttp
import pytest
import pytest_asyncio

from simulator.web.server import serving
from tests.support.chromium import chromium

# The browser is shared, so every test here sets `pytestmark = in_shared_loop`.
in_shared_loop = pytest.mark.asyncio(loop_scope="session")


@asynccontextmanager
async def web_app(folder):
    """The jobs that it started end with it."""
    async with serving(folder) as server:
        try:
            yield server
        finally:
            for process in server.workspace.jobs.processes.values():
                process.kill()


def client_of(server):
    return aiohttp.ClientSession(server.origin, headers={"Authorization": f"token {server.access.token}"})


async def job_state(client, job, until=lambda state: state["status"] not in ("running", "stopping")):
    async with asyncio.timeout(90):
        while not until(state := await (await client.get(f"/api/jobs/{job}")).json()):
            await asyncio.sleep(0.05)
    return state


@pytest_asyncio.fixture(loop_scope="session")
async def server(tmp_path):
    """Its folder is `server.workspace.folder`."""
    async with web_app(tmp_path / "reports") as started:
        yield started


@pytest_asyncio.fixture(loop_scope="session")
async def client(server):
    async with client_of(server) as session:
        yield session


@pytest_asyncio.fixture(scope="package", loop_scope="session")
async def browser():
    async with chromium() as launched:
        yield launched


@pytest_asyncio.fixture(loop_scope="session")
async def open_page(browser, server):
    """`await open_page("/runs", lang="ja")`. No page may throw, break its policy, or ask another host."""
    contexts, complaints = [], []

    def note_request(request):
        if not request.url.startswith(("http://127.0.0.1:", "data:", "blob:")):
            complaints.append(request.url)

    async def opened(path="/", lang="en", width=1280, height=800, **options):
        # A spinner is drawn 60 times a second for as long as a test waits.
        options.setdefault("reduced_motion", "reduce")
        context = await browser.new_context(
            locale=lang, viewport={"width": width, "height": height}, **options
        )
        contexts.append(context)
        context.set_default_timeout(60_000)
        context.on("weberror", lambda error: complaints.append(str(error.error)))
        context.on("console", lambda line: "Content Security" in line.text and complaints.append(line.text))
        context.on("request", note_request)
        page = await context.new_page()
        await page.goto(f"{server.origin}{path}{'&' if '?' in path else '?'}token={server.access.token}")
        return page

    yield opened
    for context in contexts:
        await context.close()
    assert complaints == []
