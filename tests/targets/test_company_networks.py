import asyncio
import re
import ssl
from contextlib import asynccontextmanager, suppress

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

import simulator
from simulator.core.net import proxies
from simulator.core.net.tls import tls_context
from tests.support.dify import FakeDify
from tests.support.servers import completion, serve


def careless_authority():
    """Its basic constraints are not critical, which Python 3.13 refuses by default."""
    ca = trustme.CA()
    key = serialization.load_pem_private_key(pem_key := ca.private_key_pem.bytes(), None)
    old = x509.load_pem_x509_certificate(ca.cert_pem.bytes())
    new = x509.CertificateBuilder(
        old.issuer, old.subject, key.public_key(), 1, old.not_valid_before_utc, old.not_valid_after_utc
    )
    for extension in old.extensions:
        new = new.add_extension(extension.value, critical=False)
    return trustme.CA.from_pem(
        new.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM), pem_key
    )


@pytest.fixture
def authority(tmp_path):
    """The path of a company's CA, and a server context that it signed."""
    ca, context = careless_authority(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    ca.issue_cert("127.0.0.1", "bot.test").configure_cert(context)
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
        trustme.CA().cert_pem.write_to_path(other := str(tmp_path / "other.pem"))
        with pytest.raises(simulator.RunError, match=r"signed by an authority in `target\.ca_file`"):
            await simulator.arun(bot.scenario(target={"ca_file": other}), tmp_path / "run")
        keys = {"personas": ["a nurse"], "llm": {"model": "m", "url": bot.url}}
        run = await simulator.arun(bot.scenario(target={"ca_file": authority[0]}, **keys), tmp_path / "run")
        assert "set `llm.ca_file`" in run.manifest.detail


@pytest.mark.parametrize("save", [ssl.PEM_cert_to_DER_cert, lambda pem: pem.encode("utf-16")])
def test_an_authority_is_read_as_windows_saves_it(tmp_path, save):
    pem = trustme.CA().cert_pem.bytes().decode()
    (tmp_path / "ca.cer").write_bytes(save(pem))
    context = tls_context(str(tmp_path / "ca.cer"))
    assert ssl.PEM_cert_to_DER_cert(pem) in context.get_ca_certs(binary_form=True)
    assert (context.verify_mode, context.check_hostname) == (ssl.CERT_REQUIRED, True)


def test_no_proxy_leaves_the_systems_proxy_to_other_hosts_and_this_computer_needs_none(monkeypatch):
    monkeypatch.setattr(proxies, "_system_proxies", lambda: {"http": "gate.test:80"})
    monkeypatch.setattr(proxies, "_system_exempts", "wiki.test".__eq__)
    monkeypatch.setenv("NO_PROXY", "bot.test")
    direct = ("bot.test:81", "wiki.test", "127.0.0.2:5", "[::1]:5", "LocalHost", "dify.localhost", "0.0.0.0")
    assert {proxies.proxy_for(f"http://{host}/v1") for host in direct} == {None}
    assert proxies.proxy_for("http://model.test/v1") == "http://gate.test:80"
    assert "gate.test:80, from this computer's network" in proxies.proxy_advice("http://model.test")
    assert "(PAC)" in proxies.proxy_advice("http://bot.test")


@pytest.mark.parametrize(
    ("url", "status", "advice"),
    [("http://far.test/v1", 403, "from HTTP_PROXY.*add far.test to"), ("https://far.test/v1", 407, "NTLM")],
)
async def test_a_proxys_refusal_is_not_taken_for_the_bots_or_the_models(
    tmp_path, monkeypatch, url, status, advice
):
    async def refuse(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 %d No\r\nConnection: close\r\nContent-Length: 2\r\n\r\nNo" % status)
        await reader.read()
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1", 0) as proxy, FakeDify().running() as bot:
        address = f"http://staff:pr0xy-secret@127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        monkeypatch.setenv(f"{url.partition(':')[0].upper()}_PROXY", address)
        with pytest.raises(simulator.RunError) as raised:
            await simulator.arun(bot.scenario(target={"url": url}), tmp_path / "run")
        scenario = bot.scenario(personas=["a nurse"], llm={"model": "m", "url": url})
        run = await simulator.arun(scenario, tmp_path / "run")
    for said in (str(raised.value), run.manifest.detail):
        assert re.search(advice, said) and "secret" not in said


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
        # Only the proxy knows this name. A bot on this computer is reached directly.
        url, model = (url if exempt else url.replace("127.0.0.1", "bot.test") for url in (bot.url, model))
        network = {"ca_file": ca_file, "headers": {"X-Team": "qa"}}
        scenario = bot.scenario(
            target=network | {"url": url}, personas=["a nurse"], llm={"model": "m", "url": model, **network}
        )
        run = await simulator.arun(scenario, tmp_path / "run")
    assert (run.conversations["termination"].to_list(), teams) == (["stop_phrase"], ["qa", "qa"])
    tunnelled = {f"https://{head.split()[1]}/v1" for head in heads}
    assert tunnelled == (set() if exempt else {url, model})
    assert all("proxy-authorization" in head.lower() and "app-" not in head for head in heads)
