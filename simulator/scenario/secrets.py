"""`${VAR}` references, and telling the values that must never be stored from those that may."""

import io
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import parse_qsl, unquote, urlsplit
from urllib.request import getproxies

from dotenv import dotenv_values

from simulator.core.redaction import Redactor
from simulator.errors import InputError, did_you_mean
from simulator.scenario.files.documents import MIB, read_text
from simulator.scenario.model import Endpoint, LlmSettings, Scenario

WITHHELD = "<not stored>"
REFERENCE = re.compile(r"\$\{(\w+)\}")
_SECRET_NAME = re.compile(r"auth|key|token|secret|cookie|passw|credential|sig|^code$", re.IGNORECASE)
_TOKEN_LIKE = re.compile(r"(?:Bearer|Basic) |(?=\S*[0-9])\S{16}")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_NOT_FOR_HEADERS = re.compile(r"[^\t\x20-\x7e]")
_FILLED_LATER = re.compile(r"\$\{\w+\}|\{\{[^{}]*\}\}")

AnyEndpoint = TypeVar("AnyEndpoint", bound=Endpoint)


class Secrets:
    """Resolves endpoints from the environment and .env, and remembers what it must keep from sight."""

    def __init__(self, source: Path | None = None) -> None:
        """`source` is the scenario file. A .env beside it wins over one in the working folder."""
        self._where = f"{source}: " if source else ""
        self._variables: dict[str, str] = {}
        for folder in (Path(), *([source.parent] if source else [])):
            if (folder / ".env").is_file():
                self._read_dotenv(folder / ".env")
        self._variables |= {name: value for name, value in os.environ.items() if value}
        self._seen = [secret for proxy in getproxies().values() for secret in _url_secrets(proxy)]

    @property
    def redactor(self) -> Redactor:
        return Redactor(self._seen)

    def resolve(self, endpoint: AnyEndpoint, key: str) -> AnyEndpoint:
        """`endpoint` with its variables filled in. `key` is where it stands in the scenario."""
        url = self._expand(endpoint.url, f"{key}.url")
        api_key = self._expand(endpoint.api_key, f"{key}.api_key")
        headers = {
            name: self._expand(value, f"{key}.headers.{name}") or ""
            for name, value in endpoint.headers.items()
        }
        self._check_url(url, f"{key}.url")
        self._check_header("Authorization", api_key or "", f"{key}.api_key")
        self._seen += [api_key or "", *_url_secrets(url or "")]
        for name, value in headers.items():
            self._check_header(name, value, f"{key}.headers.{name}")
            if _is_secret_header(name, value):
                self._seen += [value, value.rpartition(" ")[2]]
        return endpoint.model_copy(update={"url": url, "api_key": api_key, "headers": headers})

    def resolve_llm(self, settings: LlmSettings, key: str = "llm") -> LlmSettings:
        url = settings.url or self._variables.get("OPENAI_BASE_URL")
        api_key = settings.api_key
        # A server of one's own may need no key; OpenAI's always does.
        if api_key is None and (url is None or "OPENAI_API_KEY" in self._variables):
            api_key = "${OPENAI_API_KEY}"
        return self.resolve(settings.model_copy(update={"url": url, "api_key": api_key}), key)

    def _read_dotenv(self, path: Path) -> None:
        def known_or_as_written(match: re.Match[str]) -> str:
            return os.environ.get(match[1]) or self._variables.get(match[1], match[0])

        # dotenv's own expansion would cut an unset `${x}` out of a password.
        values = dotenv_values(stream=io.StringIO(read_text(path, MIB)), interpolate=False)
        for name, value in values.items():
            if value:
                self._variables[name] = REFERENCE.sub(known_or_as_written, value)[:MIB]

    def _expand(self, text: str | None, key: str) -> str | None:
        def lookup(match: re.Match[str]) -> str:
            name = match[1]
            if name not in self._variables:
                near = did_you_mean(name, (known for known in self._variables if known[:3] == name[:3]))
                raise InputError(
                    f"{self._where}{key}: the variable {name} is not set.{near} "
                    f"Export it, or put {name}=... in a .env file beside the scenario."
                )
            if _SECRET_NAME.search(name):
                self._seen.append(self._variables[name].strip())
            return self._variables[name].strip()

        if text == WITHHELD:
            raise InputError(
                f"{key} was written out in the scenario, so the run did not store it. "
                f"Give it again with --set {key}=..."
            )
        return text and REFERENCE.sub(lookup, text).strip()

    def _check_url(self, url: str | None, key: str) -> None:
        try:
            parts = urlsplit(url or "http://unset")
            sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
            sound = sound and " " not in parts.netloc
        except ValueError:
            sound = False
        if not sound:
            raise InputError(f"{self._where}{key}: is not an HTTP URL. Write it like http://localhost/v1.")

    def _check_header(self, name: str, value: str, key: str) -> None:
        if not _HEADER_NAME.fullmatch(name) or _NOT_FOR_HEADERS.search(_FILLED_LATER.sub("", value)):
            raise InputError(
                f"{self._where}{key}: holds a character that a header cannot carry, "
                "such as a line break or a full-width letter. Type it again in ASCII."
            )


def without_secrets(scenario: Scenario) -> dict[str, Any]:
    """The scenario as data to store: references stay, and keys that were written out are withheld."""
    data = scenario.as_data()
    for _, endpoint in endpoints_in(data):
        if _written_out(endpoint.get("api_key") or ""):
            endpoint["api_key"] = WITHHELD
        if any(map(_written_out, _url_secrets(endpoint.get("url") or ""))):
            endpoint["url"] = WITHHELD
        for name, value in endpoint.get("headers", {}).items():
            if _is_secret_header(name, value) and _written_out(value):
                endpoint["headers"][name] = WITHHELD
    return data


def endpoints_in(data: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each section of a valid scenario's data that has a URL and a key, with its dotted name."""
    sections = {key: data.get(key) for key in ("target", "llm")}
    sections |= {f"targets.{name}": target for name, target in (data.get("targets") or {}).items()}
    sections["judge.llm"] = (data.get("judge") or {}).get("llm")
    yield from ((key, section) for key, section in sections.items() if section)


def _written_out(value: str) -> bool:
    """False where nothing but a scheme word or a short prefix stands beside the references."""
    rest, references = _FILLED_LATER.subn("", value)
    return not re.fullmatch(r"[A-Za-z_ =-]{0,12}", rest) if references else bool(rest)


def _is_secret_header(name: str, value: str) -> bool:
    return bool(_SECRET_NAME.search(name) or _TOKEN_LIKE.match(value))


def _url_secrets(url: str) -> list[str]:
    userinfo = re.match(r"(?:\w+://)?([^/@]*)@", url)
    secret = userinfo[1].split(":", 1)[-1] if userinfo else ""
    query = [value for name, value in parse_qsl(url.partition("?")[2]) if _SECRET_NAME.search(name)]
    return [value for value in (unquote(secret), *query) if value]
