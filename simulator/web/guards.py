"""Refuses every request that does not come from the user's own page."""

import ipaddress
import secrets
import socket
from dataclasses import dataclass, field

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from simulator.core.language import tr
from simulator.core.net.proxies import is_loopback
from simulator.web.pages import refusal

HEADERS = {
    # The report's style sheet and the widths of bars are inline.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_COOKIE_SECONDS = 30 * 24 * 3600


@dataclass(repr=False)
class Access:
    host: str
    token: str = field(default_factory=lambda: secrets.token_hex(24))
    # For the browser that `serve` opens, since other users of the computer can read its command line.
    single_use_token: str = field(default_factory=lambda: secrets.token_hex(24))

    def admits(self, token: str) -> bool:
        given = token.encode(errors="replace")
        if secrets.compare_digest(given, self.single_use_token.encode()):
            self.single_use_token = secrets.token_hex(24)
            return True
        return secrets.compare_digest(given, self.token.encode())

    def is_own_host(self, name: str) -> bool:
        """Another site can point its own name at this computer, but it cannot be served from an address."""
        if is_loopback(name) or name == self.host.lower():
            return True
        return not is_loopback(self.host) and (bool(_address(name)) or name == socket.gethostname().lower())


def guard(access: Access) -> Middleware:
    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not _from_own_page(request, access):
            return refusal(request, tr("This request came from another site, so it was refused."))
        # Browsers share cookies between ports.
        cookie = f"doppelsim-{request.url.port}"
        in_header = request.headers.get("Authorization", "").rpartition(" ")[2]
        in_url = access.admits(request.query.get("token", ""))
        if not (in_url or access.admits(in_header) or access.admits(request.cookies.get(cookie, ""))):
            return refusal(
                request,
                tr("Open the whole URL that `doppelsim serve` printed. It is a new one after each start."),
            )
        response = await handler(request)
        if in_url and not response.prepared:
            response.set_cookie(cookie, access.token, max_age=_COOKIE_SECONDS, httponly=True, samesite="Lax")
        return response

    return check


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    for name, value in HEADERS.items():
        response.headers.setdefault(name, value)


def _from_own_page(request: web.Request, access: Access) -> bool:
    try:
        name = request.url.host or ""
    except ValueError:
        return False
    own, headers = f"http://{request.host}", request.headers
    if "Host" not in headers or not access.is_own_host(name) or headers.get("Origin", own) != own:
        return False
    # A script or an image of another page sends no Origin. A link to one of our pages changes nothing.
    is_link = request.method == "GET" and headers.get("Sec-Fetch-Dest") == "document"
    return is_link or headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
