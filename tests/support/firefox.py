"""A headless Firefox, driven through WebDriver BiDi. Playwright drives only its own build."""

import asyncio
import itertools
import json
import re
import shutil
from contextlib import asynccontextmanager

import aiohttp

FIREFOX = shutil.which("firefox") or shutil.which("firefox-esr")
_PREFERENCES = 'user_pref("network.dns.disabled", true);\n'


class Tab:
    def __init__(self, socket):
        self._socket, self._ids, self._context = socket, itertools.count(), None
        self.errors = []

    async def start(self):
        await self.call("session.new", capabilities={})
        await self.call("session.subscribe", events=["log.entryAdded"])
        self._context = (await self.call("browsingContext.create", type="tab"))["context"]

    async def call(self, method, **params):
        number = next(self._ids)
        await self._socket.send_json({"id": number, "method": method, "params": params})
        while (answer := await self._socket.receive_json(timeout=60)).get("id") != number:
            if answer["params"].get("level") == "error":
                self.errors.append(answer["params"]["text"])
        assert answer["type"] == "success", answer
        return answer["result"]

    async def command(self, name, **params):
        return await self.call(f"browsingContext.{name}", context=self._context, **params)

    async def evaluate(self, expression):
        found = await self.call(
            "script.evaluate",
            expression=f"(async () => JSON.stringify(await ({expression}) ?? null))()",
            target={"context": self._context},
            awaitPromise=True,
        )
        assert found["type"] == "success", found
        return json.loads(found["result"]["value"])


@asynccontextmanager
async def firefox_tab(profile):
    profile.mkdir(exist_ok=True)
    (profile / "user.js").write_text(_PREFERENCES)
    flags = "--headless", "--offline", "--no-remote", "--remote-debugging-port", "0", "--profile", profile
    process = await asyncio.create_subprocess_exec(
        FIREFOX, *flags, stdout=asyncio.subprocess.DEVNULL, stderr=asyncio.subprocess.PIPE
    )
    try:
        while not (
            address := re.search(rb"ws://\S+", line := await asyncio.wait_for(process.stderr.readline(), 90))
        ):
            assert line, "Firefox ended before it listened"
        async with (
            aiohttp.ClientSession() as session,
            session.ws_connect(f"{address[0].decode()}/session", max_msg_size=0) as socket,
        ):
            tab = Tab(socket)
            await tab.start()
            yield tab
    finally:
        if process.returncode is None:
            process.terminate()
        await process.communicate()
