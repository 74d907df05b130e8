"""Whether an endpoint carries its key somewhere other than `api_key`, so that it needs no default one."""

from urllib.parse import parse_qsl

from simulator.scenario.model import Endpoint

# A gateway's own token, such as Helicone-Auth, goes beside the provider's key, so it is not one of these.
_KEY_NAMES = frozenset(
    {"authorization", "api-key", "apikey", "x-api-key", "x-goog-api-key", "key"}
    | {"ocp-apim-subscription-key", "subscription-key"}
)


def has_own_key(endpoint: Endpoint) -> bool:
    in_query = (name for name, _ in parse_qsl((endpoint.url or "").partition("?")[2]))
    return any(name.lower().replace("_", "-") in _KEY_NAMES for name in (*endpoint.headers, *in_query))
