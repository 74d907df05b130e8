"""One request to the model. The openai package does the address, the headers, redirects and streams."""

import asyncio
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from typing import Any
from urllib.parse import parse_qsl

import httpx2
import msgspec
import openai

from simulator.core.language import english
from simulator.core.net.proxies import proxy_advice, refusal_of_proxy
from simulator.core.net.retry_hints import is_temporary, retry_after, should_retry
from simulator.core.net.settings import raise_if_local
from simulator.core.net.tls import certificate_advice, tls_context
from simulator.core.text.json_bodies import decode_leniently, error_text
from simulator.llm.completions import Chunk, CompletionReader, decode_chunk
from simulator.llm.failures import NO_QUOTA, Failure, Kind
from simulator.llm.transport import Answer, Call, Transport, current_call
from simulator.scenario.model import LlmSettings
from simulator.scenario.provider_keys import OPENAI_URL, has_own_key, is_openais

_PATH = "/chat/completions"
_MOST_REDIRECTS = 5
_LIST_TIMEOUT = 20.0
_encode = msgspec.json.Encoder().encode


class _Model(msgspec.Struct):
    id: str


class _Models(msgspec.Struct):
    data: list[_Model]


class _Redirected(Exception):
    """To a place that must not get the key."""


class Endpoint:
    def __init__(self, settings: LlmSettings, key: str) -> None:
        self._settings, self._key = settings, key
        base_url, _, query = (settings.url or OPENAI_URL).partition("?")
        if settings.ca_file or base_url.lower().startswith("https:"):
            tls_context(settings.ca_file)  # now, so that the first call holds up no other
        self._url, self._transport = base_url, Transport(settings.ca_file)
        self._client = openai.AsyncOpenAI(
            base_url=base_url,
            default_query=dict(parse_qsl(query)),
            api_key=(settings.api_key or "no-key-needed").removeprefix("Bearer "),
            # The package retries each call alone. Ours share the rate limits, and tell when to stop the run.
            max_retries=0,
            timeout=None,
            http_client=openai.DefaultAsyncHttpxClient(
                transport=self._transport,
                cookies=self._transport.cookies,
                trust_env=False,
                max_redirects=_MOST_REDIRECTS,
                event_hooks={"response": [_check_redirect]},
            ),
        )
        self._options: openai.RequestOptions = {"headers": _headers_for(settings)}
        # The package would import this in its first call, which stalls a running load for 20 ms.
        with suppress(ImportError):
            import_module("anyio._backends._asyncio")

    async def close(self) -> None:
        await self._client.close()

    async def post(self, fields: dict[str, Any], reader: CompletionReader) -> None:
        """Raises Failure unless `reader` now holds a whole message. It holds any usage either way."""
        current = current_call.set(call := Call())
        try:
            async with asyncio.timeout(self._settings.timeout):
                body = await (self._stream if fields.get("stream") else self._fetch)(_encode(fields), reader)
        except TimeoutError:
            detail = english(
                "no answer in {timeout:g} s (`{key}.timeout`)", timeout=self._settings.timeout, key=self._key
            )
            failure = Failure("timeout", detail, billed=call.has_connected)
            failure.advice = "" if call.has_connected else proxy_advice(self._url)
            raise failure from None
        except openai.APIStatusError as error:
            response = error.response
            _read_body(response.content, reader)
            raise self._refusal(response) from None
        except (openai.APIConnectionError, httpx2.TransportError, _Redirected) as error:
            raise self._broken(error) from None
        except openai.APIError as error:
            reader.error = error.body or error.message
        finally:
            current_call.reset(current)
        if reader.error:
            # Gateways pass on a provider's error inside HTTP 200.
            code = str(reader.error.get("code")) if isinstance(reader.error, dict) else ""
            status = int(code) if len(code) == 3 and code.isdecimal() and code >= "400" else 200
            raise _from_status(status, {}, json.dumps(reader.error), english("HTTP 200 with no completion"))
        if not reader.has_choice:
            said = body[:4096].decode(errors="replace")
            raise Failure(
                "fault", english("HTTP 200 with no completion: {said}", said=said), 200, billed=True
            )
        if problem := reader.problem:
            raise Failure("declined" if problem.kind == "declined" else "fault", problem.detail, 200)

    async def models(self) -> list[str]:
        """The names that the server lists. Raises Failure."""
        try:
            async with asyncio.timeout(_LIST_TIMEOUT):
                body = await self._client.get("/models", cast_to=bytes, options=self._options)
            return [model.id for model in msgspec.json.decode(body, type=_Models).data]
        except TimeoutError:
            raise Failure(
                "timeout", english("No whole reply in {timeout:g} s.", timeout=_LIST_TIMEOUT)
            ) from None
        except openai.APIStatusError as error:
            raise self._refusal(error.response) from None
        except (openai.APIConnectionError, httpx2.TransportError, _Redirected) as error:
            raise self._broken(error) from None
        except msgspec.DecodeError as error:
            raise Failure("refused", str(error), 200) from None

    def _refusal(self, response: httpx2.Response) -> Failure:
        failure = _from_status(response.status_code, response.headers, response.text)
        if refusal_of_proxy(self._url, response.status_code, response.content):
            failure.advice = proxy_advice(self._url, response.status_code)
        return failure

    def _broken(self, error: Exception) -> Failure:
        failure = _from_connection(error)
        if advice := certificate_advice(error, self._key, self._settings.ca_file):
            failure.advice = " " + advice
        elif failure.kind == "unreachable":
            failure.advice = proxy_advice(self._url, error)
        return failure

    async def _fetch(self, request: bytes, reader: CompletionReader) -> bytes:
        if not (answer := await self._transport.repeat(request)):
            body = await self._client.post(_PATH, content=request, cast_to=bytes, options=self._options)
            answer = Answer(200, {}, body)
        _read_body(answer.body, reader)
        if answer.status >= 400:
            raise _from_status(answer.status, answer.headers, answer.body.decode(errors="replace"))
        return answer.body

    async def _stream(self, request: bytes, reader: CompletionReader) -> bytes:
        """Some models take only streamed requests."""
        events = await self._client.post(
            _PATH,
            content=request,
            cast_to=object,
            options=self._options,
            stream=True,
            stream_cls=openai.AsyncStream[object],
        )
        ended = False
        async with events:
            try:
                async for event in events:
                    ended |= reader.read(msgspec.convert(event or {}, Chunk), 0.0)
            except openai.APIError:
                raise
            # The package lets the errors of its parser and its transport through here.
            except Exception as error:
                if not ended:
                    raise Failure(
                        "fault", english("The stream broke: {error}", error=repr(error)), 200, billed=True
                    ) from None
        if not (ended or reader.error):
            raise Failure("fault", english("The stream ended with no closing event."), 200, billed=True)
        return b""


def _read_body(body: bytes, reader: CompletionReader) -> None:
    try:
        reader.read(decode_chunk(body))
    except ValueError:
        return


def _headers_for(settings: LlmSettings) -> dict[str, str | openai.Omit]:
    """The package adds headers from the environment. They go only with the key and address from there."""
    at_home = is_openais(settings.url or OPENAI_URL, os.environ.get("OPENAI_BASE_URL"))
    names = [
        line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
    ]
    headers: dict[str, str | openai.Omit] = {}
    if not (
        at_home
        and settings.api_key
        and settings.api_key == os.environ.get("OPENAI_API_KEY", settings.api_key)
    ):
        headers = dict.fromkeys(
            filter(None, [*names, "OpenAI-Organization", "OpenAI-Project"]), openai.Omit()
        )
    if settings.api_key:
        bearer: str | openai.Omit = f"Bearer {settings.api_key.removeprefix('Bearer ')}"
    else:
        bearer = openai.Omit() if has_own_key(settings) else "Bearer no-key-needed"
    for name, value in (("Authorization", bearer), *settings.headers.items()):
        name = "Authorization" if name.lower() == "authorization" else name
        # Version 3.0 of the package keeps a header that differs only in case. Later ones take the last.
        headers |= {other: openai.Omit() for other in (*names, *headers) if other.lower() == name.lower()}
        headers.pop(name, None)
        headers[name] = value
    return headers


async def _check_redirect(response: Any) -> None:
    """Only one that keeps the request, on the same server or on its HTTPS port, is followed."""
    if response.has_redirect_location:
        here, there = response.url, response.url.join(response.headers["location"])
        upgraded = (here.scheme, here.port, there.scheme, there.port) == ("http", None, "https", None)
        same_port = (here.scheme, here.port) == (there.scheme, there.port)
        if not (response.status_code in (307, 308) and here.host == there.host and (same_port or upgraded)):
            raise _Redirected(
                english(
                    "HTTP {status_code}: redirected to {headers}",
                    status_code=response.status_code,
                    headers=response.headers["location"],
                )
            )


def _from_connection(error: Exception) -> Failure:
    raise_if_local(error)
    cause = error if isinstance(error, httpx2.TransportError) else error.__cause__ or error
    if isinstance(cause, _Redirected) or type(cause).__name__ == "TooManyRedirects":
        return Failure("refused", str(cause), 307)
    # The transport's error classes are not the package's own, so they are known by name.
    sent = not any(word in type(cause).__name__ for word in ("Connect", "Proxy", "Unsupported"))
    return Failure("fault" if sent else "unreachable", str(cause) or type(cause).__name__, billed=sent)


def _from_status(status: int, headers: Mapping[str, str], body: str, lead: str = "") -> Failure:
    try:
        said = error_text(decode_leniently(body.encode(errors="replace"), object))
    except ValueError:
        said = body
    wait, told = retry_after(headers, body), should_retry(headers)
    kind: Kind = "refused"
    if told is not False:
        if status == 429 or (wait and status in (200, 402, 403)) or (status == 200 and NO_QUOTA.search(said)):
            kind = "limit"
        elif told or status == 200 or is_temporary(status):
            kind = "fault"
    return Failure(kind, (lead or f"HTTP {status}") + f": {said[:4096]}", status, wait)
