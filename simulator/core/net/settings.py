"""What the clients for the bot and for the model share: signs of a proxy, and shortages of this machine."""

import errno
import re
from collections.abc import Mapping

from simulator.core.language import english
from simulator.errors import LocalShortage

_LOCAL_SHORTAGES = {
    errno.EMFILE: "open files",
    errno.ENFILE: "open files",
    errno.EADDRNOTAVAIL: "ports",
    errno.EADDRINUSE: "ports",
    errno.ENOBUFS: "socket buffers",
    errno.ENOMEM: "memory",
}
# The tag of a request whose connection had to search for a free port.
PORT_SHORTAGE = "port_shortage"
OUT_OF_PORTS = english("This machine ran out of ports.")
PORT_ADVICE = english(
    "Lower the load, or widen `net.ipv4.ip_local_port_range`. Or let the bot keep connections open, and set "
    "`target.connections: shared`. Several machines (--dask) add ports, but --workers does not."
)
# Servers that stand in front of an application, and headers that only such a server adds.
_PROXY_SERVER = re.compile(
    r"nginx|openresty|tengine|cloudflare|cloudfront|envoy|caddy|traefik|haproxy|varnish|squid|kong|apisix"
    r"|awselb|akamai|apache(?!-coyote)|gateway|frontend|proxy",
    re.IGNORECASE,
)
_PROXY_HEADERS = (
    "Via",
    "X-Cache",
    "X-Cache-Status",
    "CF-Ray",
    "X-Envoy-Upstream-Service-Time",
    "X-Azure-Ref",
)


def proxy_in(headers: Mapping[str, str]) -> str | None:
    """The response header that shows a proxy, if one does."""
    names = ("Server",) if _PROXY_SERVER.search(headers.get("Server", "")) else _PROXY_HEADERS
    for name in names:
        if name in headers:
            # Only the server's name is quoted: other values hold inner hosts and ids of requests.
            product = (
                re.search(r"[A-Za-z][\w -]{0,39}", headers[name], re.ASCII) if name == "Server" else None
            )
            return f"Server: {product[0].strip()}" if product else name
    return None


def announced_idle_limit(headers: Mapping[str, str]) -> float | None:
    """The seconds in `Keep-Alive: timeout=5`."""
    match = re.search(
        r"timeout\s*=\s*([0-9]{1,9}(?:\.[0-9]+)?)", headers.get("Keep-Alive", ""), re.IGNORECASE
    )
    return float(match[1]) if match else None


def raise_if_local(error: BaseException | None) -> None:
    """A connection that failed for want of files or ports is this machine's fault, not the server's."""
    while error is not None:
        if isinstance(error, OSError) and error.errno in _LOCAL_SHORTAGES:
            if _LOCAL_SHORTAGES[error.errno] == "ports":
                raise LocalShortage(OUT_OF_PORTS + " " + PORT_ADVICE) from None
            raise LocalShortage(
                english(
                    "This machine ran out of {local_shortages}. Raise `ulimit -n`, or lower the "
                    "concurrency. Or spread the load with --workers or --dask.",
                    local_shortages=_LOCAL_SHORTAGES[error.errno],
                )
            ) from None
        error = error.__cause__
