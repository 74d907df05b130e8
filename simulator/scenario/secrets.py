"""Fills `${VAR}` references, and keeps keys out of the scenario that a run stores."""

import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

from dotenv import dotenv_values

from simulator.core.language import about, english
from simulator.core.masking.keys import (
    FILLED_LATER,
    SECRET_NAME,
    is_secret_field,
    is_secret_header,
    keys_around_path,
    keys_in_path,
    keys_written_in,
    looks_like_a_key,
)
from simulator.core.masking.redaction import Redactor
from simulator.core.masking.scanning import in_reply
from simulator.core.net.proxies import all_proxies
from simulator.errors import InputError, bad_input, did_you_mean
from simulator.scenario.confinement import given_variables
from simulator.scenario.files.text import MIB, read_text
from simulator.scenario.model import Endpoint, LlmSettings, Scenario, TargetSettings
from simulator.scenario.provider_keys import OPENAI_URL, has_own_key, is_openais
from simulator.scenario.template import expanded

WITHHELD = "<not stored>"
REFERENCE = re.compile(r"\$\{(\w+)\}")
JSON_FIELDS = ("body", "inputs", "params")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_NOT_FOR_HEADERS = re.compile(r"[^\t\x20-\x7e]")
_UP_TO_PATH = re.compile(r"\w+://[^/]*/")
# Masking a shorter value, such as `v1` or `400`, would damage error messages.
_SHORTEST_MASKED = 4

AnyEndpoint = TypeVar("AnyEndpoint", bound=Endpoint)
JsonPath = tuple[str | int, ...]


class Secrets:
    """Resolves endpoints from the environment and .env, and remembers which values to mask."""

    def __init__(self, source: Path | None = None) -> None:
        """`source` is the scenario file. A .env beside it wins over one in the working folder."""
        self._source = source
        self._variables: dict[str, str] = {}
        if (given := given_variables()) is not None:
            self._variables |= given
        else:
            for folder in (Path(), *([source.parent] if source else [])):
                if (folder / ".env").is_file():
                    self._read_dotenv(folder / ".env")
            self._variables |= {name: value for name, value in os.environ.items() if value}
        self._seen = [secret for proxy in all_proxies() for secret in keys_around_path(proxy)]
        self._possible_keys: list[str] = []

    @property
    def redactor(self) -> Redactor:
        """It also knows the keys on this computer that the job does not use. The bot may use the same."""
        in_errors = (value for value in self._possible_keys if len(value) >= _SHORTEST_MASKED)
        unused = (
            value
            for name, value in self._variables.items()
            if looks_like_a_key(value)
            and is_secret_field(name, value)
            and value[0] not in "/~"
            and value[1] != ":"
        )
        return Redactor(self._seen, in_errors, unused)

    def value_of(self, variable: str) -> str | None:
        return self._variables.get(variable)

    def add_keys(self, keys: list[str]) -> None:
        """Keys from another source, which a bot may repeat."""
        self._seen += keys

    def add_keys_of(self, scenario: dict[str, Any]) -> None:
        """Those of every target and model that it names, as far as they are at hand."""
        for key, section in endpoints_in(scenario):
            with suppress(InputError):
                self.resolve(Endpoint.model_construct(api_key=section.get("api_key")), key)
            with suppress(InputError):
                self.resolve(
                    Endpoint.model_construct(url=section.get("url"), headers=section.get("headers", {})), key
                )

    def resolve(self, endpoint: AnyEndpoint, key: str) -> AnyEndpoint:
        """`endpoint` with its variables filled in. `key` is its dotted name in the scenario."""
        url = self._expand(endpoint.url, f"{key}.url")
        api_key = self._expand(endpoint.api_key, f"{key}.api_key")
        headers = {
            name: self._expand(value, f"{key}.headers.{name}") or ""
            for name, value in endpoint.headers.items()
        }
        self._check_url(url, f"{key}.url")
        self._check_header("Authorization", api_key or "", f"{key}.api_key")
        self._seen += [api_key or ""]
        self._remember_url(url or "")
        self._remember_path_variables(endpoint.url or "", f"{key}.url")
        for name, value in headers.items():
            self._check_header(name, value, f"{key}.headers.{name}")
            if is_secret_header(name, value):
                self._seen += [value, value.rpartition(" ")[2]]
        fields = {
            field: self._resolve_json(endpoint, field, key)
            for field in JSON_FIELDS
            if getattr(endpoint, field, None)
        }
        if isinstance(endpoint, TargetSettings):
            fields["workflow_id"] = self._expand(endpoint.workflow_id, f"{key}.workflow_id")
        return endpoint.model_copy(update={"url": url, "api_key": api_key, "headers": headers, **fields})

    def resolve_llm(self, settings: LlmSettings, key: str = "llm") -> LlmSettings:
        return self.resolve(self.with_defaults(settings, key), key)

    def with_defaults(self, settings: LlmSettings, key: str = "llm") -> LlmSettings:
        """With the address and the key that it leaves out, as references."""
        base_url = self._variables.get("OPENAI_BASE_URL")
        filled = settings.model_copy(
            update={"url": settings.url or ("${OPENAI_BASE_URL}" if base_url else OPENAI_URL)}
        )
        url = self._expand(filled.url, f"{key}.url") or ""
        if settings.api_key is not None or has_own_key(settings.model_copy(update={"url": url})):
            return filled
        # A server of one's own may need no key; OpenAI's always does.
        if is_openais(url, base_url if "OPENAI_API_KEY" in self._variables else None):
            return filled.model_copy(update={"api_key": "${OPENAI_API_KEY}"})
        return filled

    def _read_dotenv(self, path: Path) -> None:
        def known_or_as_written(match: re.Match[str]) -> str:
            return os.environ.get(match[1]) or self._variables.get(match[1], match[0])

        # dotenv's own expansion would cut an unset `${x}` out of a password.
        values = dotenv_values(stream=io.StringIO(read_text(path, MIB)), interpolate=False)
        for name, value in values.items():
            if value:
                self._variables[name] = REFERENCE.sub(known_or_as_written, value)[:MIB]

    def _refusal(self, key: str, problem: str) -> InputError:
        return InputError(about(self._source, about(key, problem)) if self._source else about(key, problem))

    def _variable(self, name: str, key: str) -> str:
        if name not in self._variables:
            unset = english(
                "the variable {name} is not set.{near} Export it, or put "
                "{name}=... in a .env file beside the scenario.",
                name=name,
                near=did_you_mean(name, (known for known in self._variables if known[:3] == name[:3])),
            )
            raise self._refusal(key, unset)
        return self._variables[name].strip()

    def _expand(self, text: str | None, key: str) -> str | None:
        def lookup(match: re.Match[str]) -> str:
            value = self._variable(match[1], key)
            if SECRET_NAME.search(match[1]):
                self._seen.append(value)
            return value

        _refuse_withheld(text, key)
        return text and REFERENCE.sub(lookup, text).strip()

    def _resolve_json(self, endpoint: Endpoint, field: str, key: str) -> Any:
        def resolved(path: JsonPath, value: Any) -> Any:
            _refuse_withheld(value, _dotted(key, *path))
            for written in (*keys_written_in(path, value), *in_reply(str(value))):
                self._seen += [written, re.sub("^(Bearer|Basic) ", "", written)]
            # The `params` of `llm` are sent as written, `${x}` included.
            if not isinstance(value, str) or not isinstance(endpoint, TargetSettings):
                return value
            parts = REFERENCE.split(value)
            for place in range(1, len(parts), 2):
                name, parts[place] = parts[place], self._variable(parts[place], _dotted(key, *path))
                self._remember_variable(parts[place], name, [s for s in path if isinstance(s, str)][-1])
            return "".join(parts) if field == "params" else expanded(parts)

        return map_values(getattr(endpoint, field), (field,), resolved)

    def _remember_variable(self, value: str, *names: str) -> None:
        """A key is masked everywhere. Another value, such as a plan's name, is masked in errors only."""
        if looks_like_a_key(value) or any(is_secret_field(name, value) for name in names):
            self._seen += [value, re.sub("^(Bearer|Basic) ", "", value)]
        else:
            self._possible_keys.append(value)
        if "://" in value:
            self._remember_url(value)

    def _remember_url(self, url: str) -> None:
        in_path = list(keys_in_path(url))
        self._seen += [*keys_around_path(url), *in_path, *map(unquote, in_path)]

    def _remember_path_variables(self, url: str, key: str) -> None:
        for match in REFERENCE.finditer(url):
            value = self._variable(match[1], key)
            if _UP_TO_PATH.match(f"{self._expand(url[: match.start()], key)}{value[:1]}"):
                self._remember_variable(value, match[1])
                self._remember_variable(unquote(value), match[1])

    def _check_url(self, url: str | None, key: str) -> None:
        try:
            parts = urlsplit(url or "http://unset")
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
            valid = valid and " " not in parts.netloc
        except ValueError:
            valid = False
        if not valid:
            raise self._refusal(key, english("is not an HTTP URL. Write it like http://localhost/v1."))

    def _check_header(self, name: str, value: str, key: str) -> None:
        if not _HEADER_NAME.fullmatch(name) or _NOT_FOR_HEADERS.search(FILLED_LATER.sub("", value)):
            odd = english(
                "holds a character that a header cannot carry, such as a line break or a full-width letter. "
                "Type it again in ASCII."
            )
            raise self._refusal(key, odd)


def without_secrets(scenario: Scenario) -> dict[str, Any]:
    """The scenario as data to store: references stay, and keys that were written out are withheld."""
    data = scenario.as_data()
    for _, endpoint in endpoints_in(data):
        if _written_out(endpoint.get("api_key") or ""):
            endpoint["api_key"] = WITHHELD
        if any(map(_written_out, keys_around_path(endpoint.get("url") or ""))):
            endpoint["url"] = WITHHELD
        # The rest of the URL stays, because checks and warnings read its host and its placeholders.
        for written in sorted(keys_in_path(endpoint.get("url") or ""), key=len, reverse=True):
            endpoint["url"] = endpoint["url"].replace(written, WITHHELD)
        for field in endpoint.keys() & JSON_FIELDS:
            endpoint[field] = map_values(
                endpoint[field],
                (field,),
                lambda path, value: (
                    WITHHELD if keys_written_in(path, value) or in_reply(str(value)) else value
                ),
            )
        for name, value in endpoint.get("headers", {}).items():
            if is_secret_header(name, value) and _written_out(value):
                endpoint["headers"][name] = WITHHELD
    return data


def withheld_keys(data: dict[str, Any]) -> list[str]:
    """The dotted names of what a stored scenario lacks, as `--set` takes them."""
    names = []

    def note(path: JsonPath, value: Any) -> None:
        if is_withheld(value):
            names.append(_dotted(*path))

    for key, endpoint in endpoints_in(data):
        map_values(endpoint, (key,), note)
    return names


def is_withheld(value: Any) -> bool:
    return isinstance(value, str) and WITHHELD in value


def _refuse_withheld(value: Any, key: str) -> None:
    if is_withheld(value):
        raise bad_input(
            "{key} was written out in the scenario, so the run did not store it. Give it again "
            "with --set {key}=...",
            key=key,
        )


def endpoints_in(data: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each section of a valid scenario's data that has a URL and a key, with its dotted name."""
    sections = {key: data.get(key) for key in ("target", "llm")}
    sections |= {f"targets.{name}": target for name, target in (data.get("targets") or {}).items()}
    sections["judge.llm"] = (data.get("judge") or {}).get("llm")
    yield from ((key, section) for key, section in sections.items() if section)


def _written_out(value: str) -> bool:
    """False where nothing but a scheme word or a short prefix is written beside the references."""
    rest, references = FILLED_LATER.subn("", value)
    return not re.fullmatch(r"[A-Za-z_ =-]{0,12}", rest) if references else bool(rest)


def map_values(data: Any, path: JsonPath, change: Callable[[JsonPath, Any], Any]) -> Any:
    """A copy of JSON data with `change` applied to each value that is not a list or a mapping."""
    if isinstance(data, dict):
        return {name: map_values(item, (*path, name), change) for name, item in data.items()}
    if isinstance(data, list):
        return [map_values(item, (*path, index), change) for index, item in enumerate(data)]
    return change(path, data)


def _dotted(*path: str | int) -> str:
    return ".".join(map(str, path))
