"""Which proxy a request goes through: the one in the variables, or else the one in the system's settings."""

import sys
import urllib.request
from ipaddress import ip_address
from urllib.parse import urlsplit

from simulator.core.language import english

# urllib's own `getproxies` forgets the system's proxy once any variable is set, even NO_PROXY.
_SYSTEM = {"win32": "registry", "darwin": "macosx_sysconf"}.get(sys.platform)
_system_proxies = getattr(urllib.request, f"getproxies_{_SYSTEM}", dict)
_system_exempts = getattr(urllib.request, f"proxy_bypass_{_SYSTEM}", lambda host: False)
# How a run's record of this machine's proxy begins.
OWN_PROXIES = _BY_VARIABLE, _BY_SYSTEM = "HTTP(S)_PROXY", "System"


def all_proxies() -> list[str]:
    return [*urllib.request.getproxies_environment().values(), *_system_proxies().values()]


def proxy_for(url: str) -> str | None:
    """Looked up once per client, since aiohttp's `trust_env` does it in a thread for every request."""
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2]
    if is_this_computer(url) or urllib.request.proxy_bypass_environment(host):  # type: ignore[attr-defined]
        return None
    proxy: str | None = (_by_variable() or _system_proxies()).get(parts.scheme)
    if not proxy or (not _by_variable() and _system_exempts(host)):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def is_loopback(host: str | None) -> bool:
    try:
        return ip_address(host or "").is_loopback
    except ValueError:
        return (host or "").lower() == "localhost"


def is_this_computer(url: str) -> bool:
    """To a proxy, such an address would mean the proxy's own machine."""
    host = urlsplit(url).hostname or ""
    try:
        return ip_address(host).is_loopback or ip_address(host).is_unspecified
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"


def own_proxy(proxy: str) -> str:
    """Where the proxy is set, and its address."""
    return f"{_BY_VARIABLE if _by_variable() else _BY_SYSTEM}: {_address(proxy)}"


def refusal_of_proxy(url: str, status: int, body: bytes) -> bool:
    """Without TLS, a proxy's own error page comes in place of the server's answer."""
    is_page = status in (403, 407, 502, 503, 504) and not body.lstrip().startswith(b"{")
    return is_page and urlsplit(url).scheme == "http" and proxy_for(url) is not None


def proxy_advice(url: str, cause: BaseException | int | None = None) -> str:
    """What a proxy has to do with an error or an HTTP status, after a space, or ""."""
    while isinstance(cause, BaseException):
        cause = getattr(cause, "status", cause.__cause__)
    proxy, variable = proxy_for(url), f"{urlsplit(url).scheme.upper()}_PROXY"
    if is_this_computer(url):
        return ""
    if not proxy:
        return " " + english(
            "No proxy was used. If your network needs one, put its address in {variable}: "
            "automatic proxy scripts (PAC) are not read.",
            variable=variable,
        )
    if cause == 407:
        return " " + english(
            "The proxy {address} wants a sign-in: set {variable} to http://USER:PASSWORD@{address}. "
            "Windows sign-in (NTLM, Kerberos) is not supported.",
            address=_address(proxy),
            variable=variable,
        )
    return " " + english(
        "The request went through the proxy {address}, from {source}. "
        "To go directly, add {host} to NO_PROXY.",
        address=_address(proxy),
        source=variable if _by_variable() else english("this computer's network settings"),
        host=urlsplit(url).hostname,
    )


def _by_variable() -> dict[str, str]:
    found = urllib.request.getproxies_environment()
    return {scheme: found[scheme] for scheme in ("http", "https") if scheme in found}


def _address(proxy: str) -> str:
    """Without its user name and password."""
    return proxy.partition("://")[2].rpartition("@")[2].partition("/")[0]
