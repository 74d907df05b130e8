"""Whether aiohttp's private parts are as the fast ways of connecting, writing and reading expect."""

import asyncio
import inspect
import pkgutil
from functools import cache

import aiohttp

# Each function that is called or overridden, with the parameters that it must begin with.
_FUNCTIONS = {
    "aiohttp.connector:TCPConnector._get": ["self", "key", "traces"],
    "aiohttp.connector:TCPConnector._release": ["self", "key", "protocol", "should_close"],
    "aiohttp.connector:TCPConnector._release_acquired": ["self", "key", "proto"],
    "aiohttp.connector:TCPConnector._close": ["self", "abort_ssl"],
    "aiohttp.connector:Connection": ["connector", "key", "protocol", "loop"],
    "aiohttp.client_reqrep:ConnectionKey": ["host"],
    "aiohttp.client_proto:ResponseHandler.read": ["self"],
}
_CONNECTOR_FIELDS = ("_factory", "_acquired", "_force_close", "_closed", "_loop")


@cache
def internals_are_known() -> bool:
    """Needs a running event loop. Where this is false, only aiohttp's public interface is used."""
    try:
        connector = aiohttp.TCPConnector(resolver=aiohttp.ThreadedResolver())
        return (
            all(_parameters(name)[: len(wanted)] == wanted for name, wanted in _FUNCTIONS.items())
            and all(hasattr(connector, name) for name in _CONNECTOR_FIELDS)
            and _parses_what_it_is_given()
        )
    # A changed aiohttp may fail in any way.
    except Exception:
        return False


def _parameters(name: str) -> list[str]:
    return list(inspect.signature(pkgutil.resolve_name(name)).parameters)


def _parses_what_it_is_given() -> bool:
    """A connection's protocol takes plain bytes, and a head and a last chunk make a whole response."""
    from aiohttp.client_proto import ResponseHandler

    handler = ResponseHandler(asyncio.get_running_loop())
    handler.set_response_params(read_until_eof=True)
    handler.data_received(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
    handler.data_received(b"0\r\n\r\n")
    try:
        handler.read().send(None)
    except StopIteration as read:
        message, content = read.value
        is_whole = message.code == 200 and message.raw_headers and content.is_eof()
        return bool(is_whole) and not (handler.should_close or isinstance(handler, asyncio.BufferedProtocol))
    return False
