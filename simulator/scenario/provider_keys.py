"""Whether a model's endpoint gets the default key, OPENAI_API_KEY."""

from urllib.parse import parse_qsl, urlsplit

from simulator.scenario.model import Endpoint

OPENAI_URL = "https://api.openai.com/v1"

# A gateway's own token, such as Helicone-Auth, goes beside the provider's key, so it is not one of these.
_KEY_NAMES = frozenset(
    {"authorization", "api-key", "apikey", "x-api-key", "x-goog-api-key", "key"}
    | {"ocp-apim-subscription-key", "subscription-key"}
)


def is_openais(url: str, base_url: str | None) -> bool:
    """Whether it is OpenAI's address over HTTPS, or `base_url`, which is OPENAI_BASE_URL."""
    if base_url and url.rstrip("/") == base_url.strip().rstrip("/"):
        return True
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    # A region has its own host, such as jp.api.openai.com.
    return parts.scheme == "https" and f".{parts.hostname}".endswith(".api.openai.com")


def has_own_key(endpoint: Endpoint) -> bool:
    """Somewhere other than `api_key`."""
    in_query = (name for name, _ in parse_qsl((endpoint.url or "").partition("?")[2]))
    return any(name.lower().replace("_", "-") in _KEY_NAMES for name in (*endpoint.headers, *in_query))
