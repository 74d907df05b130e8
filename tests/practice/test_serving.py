import json
import socket
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from simulator.practice.process import background_bot
from simulator.practice.server import serving
from simulator.practice.settings import BotSettings

PARENT = """
import sys
from simulator.practice.process import background_bot
from simulator.practice.settings import BotSettings
with background_bot(BotSettings()) as url:
    print(url, flush=True)
    sys.stdin.read()
"""


def parameters(url):
    connection = HTTPConnection(urlsplit(url).netloc, timeout=10)
    try:
        connection.request("GET", "/v1/parameters", headers={"Authorization": "Bearer key"})
        return json.load(connection.getresponse())
    finally:
        connection.close()


async def test_a_taken_port_is_an_os_error():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(OSError, match=r"(?i)address"):
        async with serving(BotSettings(), taken.getsockname()[1]):
            pass


def test_the_background_bot_serves_from_any_directory_until_the_block_ends(tmp_path, monkeypatch):
    (tmp_path / "aiohttp.py").write_text("raise SystemExit('shadowed')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    with background_bot(BotSettings(lang="ja")) as url:
        assert parameters(url)["opening_statement"].startswith("まいど")
    with pytest.raises(ConnectionError):
        parameters(url)


def test_the_background_bot_does_not_outlive_a_killed_parent():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", PARENT], cwd=Path(__file__).parents[2], **pipes) as parent:
        url = parent.stdout.readline().decode().strip()
        parent.kill()
        # The bot shares its parent's stderr, so this returns only once the bot has ended too.
        _, errors = parent.communicate(timeout=20)
    assert url.endswith("/v1")
    assert errors == b""
