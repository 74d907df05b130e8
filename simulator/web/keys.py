"""Keys, in the server's memory. A scenario holds only `${NAME}`, and each value is tied to one URL."""

import hashlib
import json
import os
import secrets
from collections.abc import Collection
from pathlib import Path
from typing import Any

import msgspec
from dotenv import dotenv_values, set_key, unset_key

from simulator.core.language import english
from simulator.errors import InputError, bad_input
from simulator.practice.variables import VARIABLES
from simulator.scenario.model import Endpoint
from simulator.scenario.provider_keys import OPENAI_URL, has_own_key, is_openais
from simulator.scenario.secrets import REFERENCE, Secrets, endpoints_in, withheld_keys

_URL_SUFFIX = "__GIVEN_FOR"


class NeededKey(msgspec.Struct):
    name: str  # a variable, or the dotted name of a key that a run did not store
    url: str
    owner: str = ""  # the target's or the model's name in the scenario
    problem: str = ""  # why the value that it has will not do
    # The environment or a .env has a value, which the user has not yet allowed for this URL.
    on_computer: bool = False


class KeysNeeded(InputError):
    """The page asks the user for these, and then repeats its request."""

    def __init__(self, needed: list[NeededKey]) -> None:
        super().__init__(english("A key is needed. Enter it to go on."))
        self.needed = needed


class JobKeys(msgspec.Struct):
    variables: dict[str, str] = {}
    overrides: dict[str, str] = {}  # for the `overrides` of a job

    def __repr__(self) -> str:
        return "JobKeys(...)"


class KeyStore:
    def __init__(self, folder: Path) -> None:
        self._file = folder / ".env"
        self._values: dict[tuple[str, str], str] = {}

    def add(self, prefix: str, url: str, value: str) -> str:
        """Returns the key's variable. Each key has its own, since all apps of one Dify share a URL."""
        known = (name for (name, at), kept in self._values.items() if (at, kept) == (plain_url(url), value))
        name = next((name for name in known if name.startswith(prefix)), None)
        name = name or new_variable(prefix)
        self.put(name, url, value)
        return name

    def put(self, name: str, url: str, value: str) -> None:
        """A kept key is replaced on disk too, so that the old one does not return with a restart."""
        self._values[name, plain_url(url)] = value
        if self.kept(name, url) not in (None, value):
            self.keep(name, url)

    def get(self, name: str, url: str) -> str | None:
        return self._values.get((name, plain_url(url))) or self.kept(name, url)

    def on_computer(self, name: str) -> str | None:
        return Secrets(self._file).value_of(name)

    def kept(self, name: str, url: str) -> str | None:
        value_of = Secrets(self._file).value_of
        is_for_url = value_of(name + _URL_SUFFIX) == plain_url(url)
        return value_of(_spare_name(name, url)) or (value_of(name) if is_for_url else None)

    def keep(self, name: str, url: str) -> None:
        """Writes the key to the folder's .env, where the command line finds it too."""
        value = self.get(name, url)
        if value is None:
            return
        lines = {_spare_name(name, url): value}
        if self._is_free(name, url, value):
            lines = {name: value, name + _URL_SUFFIX: plain_url(url)}
        os.close(os.open(self._file, os.O_CREAT | os.O_WRONLY, 0o600))
        self._file.chmod(0o600)
        for variable, text in lines.items():
            set_key(self._file, variable, text)

    def keep_all(self, data: dict[str, Any]) -> None:
        """Raises KeysNeeded unless it has them all."""
        self.for_scenario(data)
        for key in keys_named_in(data):
            self.keep(key.name, key.url)

    def forget(self, name: str, url: str) -> None:
        self._values.pop((name, plain_url(url)), None)
        own = [name, name + _URL_SUFFIX] * (self.on_computer(name + _URL_SUFFIX) == plain_url(url))
        for variable in dotenv_values(self._file).keys() & {*own, _spare_name(name, url)}:
            unset_key(self._file, variable)

    def _is_free(self, name: str, url: str, value: str) -> bool:
        """Whether .env can have the key under its own name: no other key is lost, and none hides it."""
        if not REFERENCE.fullmatch(f"${{{name}}}") or self.on_computer(_spare_name(name, url)):
            return False
        if given_for := self.on_computer(name + _URL_SUFFIX):
            return given_for == plain_url(url) and os.environ.get(name, value) == value
        return self.on_computer(name) in (None, value)

    def for_scenario(self, data: dict[str, Any], *sections: str, run: str = "") -> JobKeys:
        """What a job needs for the scenario, or for its `sections` such as `llm`. Raises KeysNeeded.

        `run` names the run that stored the scenario.
        """
        keys, needed = JobKeys(), []
        for key in keys_named_in(data, run, sections):
            if (value := self.get(key.name, key.url)) is None:
                needed.append(msgspec.structs.replace(key, on_computer=bool(self.on_computer(key.name))))
            elif key.name.startswith(f"{run}: "):
                keys.overrides[key.name.removeprefix(f"{run}: ")] = value
            elif keys.variables.setdefault(key.name, value) != value:
                raise bad_input("`{name}` has a different value for each URL. Use two names.", name=key.name)
        if needed:
            raise KeysNeeded(needed)
        return keys


def keys_named_in(data: dict[str, Any], run: str = "", sections: Collection[str] = ()) -> list[NeededKey]:
    withheld = withheld_keys(data)
    found: dict[tuple[str, str], NeededKey] = {}
    for section, endpoint in endpoints_in(data):
        if not sections or section in sections:
            url = endpoint.get("url") or OPENAI_URL
            owner = section.removeprefix("targets.") if "targets." in section else endpoint.get("model") or ""
            lacking = (f"{run}: {key}" for key in withheld if key.startswith(f"{section}."))
            for name in (*_variables_of(section, endpoint), *lacking):
                found.setdefault((name, url), NeededKey(name, url, owner))
    return list(found.values())


def new_variable(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(3).upper()}"


def _variables_of(section: str, endpoint: dict[str, Any]) -> list[str]:
    names = REFERENCE.findall(json.dumps({**endpoint, "prompt": None}, default=str))
    url, headers = endpoint.get("url") or OPENAI_URL, endpoint.get("headers", {})
    has_key = endpoint.get("api_key") is not None or has_own_key(
        Endpoint(url=url, api_key=None, headers=headers)
    )
    if section in ("llm", "judge.llm") and is_openais(url, None) and not has_key:
        names.append("OPENAI_API_KEY")
    # The process of a job sets those of the practice bots itself.
    return [name for name in dict.fromkeys(names) if f"${{{name}}}" not in VARIABLES]


def plain_url(url: str) -> str:
    return url.strip().rstrip("/")


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:10]


def _spare_name(name: str, url: str) -> str:
    return f"KEPT_KEY_{digest(name, plain_url(url)).upper()}"
