import asyncio
import ssl
from contextlib import asynccontextmanager, suppress

import pytest
import trustme

import simulator
from tests.support.dify import FakeDify
from tests.support.servers import completion, serve


@pytest.fixture
def authority(tmp_path):
    """The path of a company's CA, and a server context that it signed."""
    ca, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    ca.issue_cert("127.0.0.1").configure_cert(context)
    ca.cert_pem.write_to_path(tmp_path / "ca.pem")
    return str(tmp_path / "ca.pem"), context


@asynccontextmanager
async def tunnelling_proxy():
    heads = []

    async def copy(reader, writer):
        with suppress(OSError):
            while data := await reader.read(2**16):
                writer.write(data)
        writer.close()

    async def tunnel(reader, writer):
        heads.append((await reader.readuntil(b"\r\n\r\n")).decode())
        port = int(heads[-1].split()[1].rpartition(":")[2])
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    async with await asyncio.start_server(tunnel, "127.0.0.1", 0) as server:
        yield f"http://staff:pr0xy-secret@127.0.0.1:{server.sockets[0].getsockname()[1]}", heads


async def test_an_unknown_authority_is_refused_with_the_fix(tmp_path, authority):
    async with FakeDify().running(ssl_context=authority[1]) as bot:
        with pytest.raises(simulator.RunError, match=r"set `target\.ca_file`"):
            await simulator.arun(bot.scenario(), tmp_path / "run")


@pytest.mark.parametrize("exempt", [False, True])
async def test_the_bot_and_the_model_use_the_proxy_the_ca_and_extra_headers(
    tmp_path, authority, monkeypatch, exempt
):
    ca_file, context = authority
    teams = []

    async def note_team(request, body=None):
        teams.append(request.headers.get("X-Team"))
        return None if body else completion("hello")

    async with (
        FakeDify(turns=1, interfere=note_team).running(ssl_context=context) as bot,
        serve(note_team, ssl_context=context) as model,
        tunnelling_proxy() as (proxy, heads),
    ):
        monkeypatch.setenv("HTTPS_PROXY", proxy)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1" if exempt else "example.test")
        network = {"ca_file": ca_file, "headers": {"X-Team": "qa"}}
        scenario = bot.scenario(
            target=network, personas=["a nurse"], llm={"model": "m", "url": model, **network}
        )
        run = await simulator.arun(scenario, tmp_path / "run")
    assert (run.conversations["termination"].to_list(), teams) == (["stop_phrase"], ["qa", "qa"])
    tunnelled = {f"https://{head.split()[1]}/v1" for head in heads}
    assert tunnelled == (set() if exempt else {bot.url, model})
    assert all("proxy-authorization" in head.lower() and "app-" not in head for head in heads)
