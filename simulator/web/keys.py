"""Keys, in the server's memory. A scenario holds only `${NAME}`, and each value is tied to one URL."""

import json
import os
import secrets
from collections.abc import Collection
from pathlib import Path
from typing import Any

import msgspec
from dotenv import set_key

from simulator.core.language import english
from simulator.errors import InputError
from simulator.practice.variables import BOT, FIXED_BOT, KEYS, MODEL
from simulator.scenario.model import Endpoint
from simulator.scenario.provider_keys import OPENAI_URL, has_own_key, is_openais
from simulator.scenario.secrets import REFERENCE, Secrets, endpoints_in, withheld_keys

_URL_SUFFIX = "__GIVEN_FOR"


class NeededKey(msgspec.Struct):
    name: str  # a variable, or the dotted name of a key that a run did not store
    url: str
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
        known = (name for (name, at), kept in self._values.items() if (at, kept) == (_plain(url), value))
        name = next((name for name in known if name.startswith(prefix)), None)
        name = name or new_variable(prefix)
        self.put(name, url, value)
        return name

    def put(self, name: str, url: str, value: str) -> None:
        self._values[name, _plain(url)] = value

    def get(self, name: str, url: str) -> str | None:
        if (name, _plain(url)) in self._values:
            return self._values[name, _plain(url)]
        return self.on_computer(name) if self.is_kept(name, url) else None

    def is_known(self, name: str) -> bool:
        return any(known == name for known, _ in self._values) or bool(self.on_computer(name + _URL_SUFFIX))

    def on_computer(self, name: str) -> str | None:
        return Secrets(self._file).value_of(name)

    def is_kept(self, name: str, url: str) -> bool:
        return self.on_computer(name + _URL_SUFFIX) == _plain(url)

    def keep(self, name: str, url: str) -> None:
        """Writes the key to the folder's .env, where the command line finds it too."""
        value = self.get(name, url)
        if value is None or not REFERENCE.fullmatch(f"${{{name}}}"):
            return
        os.close(os.open(self._file, os.O_CREAT | os.O_WRONLY, 0o600))
        self._file.chmod(0o600)
        set_key(self._file, name, value)
        set_key(self._file, name + _URL_SUFFIX, _plain(url))

    def keep_all(self, data: dict[str, Any]) -> None:
        for key in keys_named_in(data):
            self.keep(key.name, key.url)

    def for_scenario(self, data: dict[str, Any], *sections: str, run: str = "") -> JobKeys:
        """What a job needs for the scenario, or for its `sections` such as `llm`. Raises KeysNeeded.

        `run` names the run that stored the scenario.
        """
        keys, needed = JobKeys(), []
        for key in keys_named_in(data, run, sections):
            if (value := self.get(key.name, key.url)) is None:
                needed.append(NeededKey(key.name, key.url, bool(self.on_computer(key.name))))
            elif key.name.startswith(f"{run}: "):
                keys.overrides[key.name.removeprefix(f"{run}: ")] = value
            elif keys.variables.setdefault(key.name, value) != value:
                raise InputError(
                    english("`{name}` has a different value for each URL. Use two names.", name=key.name)
                )
        if needed:
            raise KeysNeeded(needed)
        return keys


def keys_named_in(data: dict[str, Any], run: str = "", sections: Collection[str] = ()) -> list[NeededKey]:
    withheld = withheld_keys(data)
    pairs = (
        (name, endpoint.get("url") or OPENAI_URL)
        for section, endpoint in endpoints_in(data)
        if not sections or section in sections
        for name in (
            *_variables_of(section, endpoint),
            *(f"{run}: {key}" for key in withheld if key.startswith(f"{section}.")),
        )
    )
    return [NeededKey(*pair) for pair in dict.fromkeys(pairs)]


def new_variable(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(3).upper()}"


def _variables_of(section: str, endpoint: dict[str, Any]) -> list[str]:
    names = REFERENCE.findall(json.dumps({**endpoint, "prompt": None}, default=str))
    url = endpoint.get("url") or OPENAI_URL
    has_key = endpoint.get("api_key") is not None or has_own_key(
        Endpoint(url=url, api_key=None, headers=endpoint.get("headers", {}))
    )
    if section in ("llm", "judge.llm") and is_openais(url, None) and not has_key:
        names.append("OPENAI_API_KEY")
    # The process of a job sets those of the practice bots itself.
    practice = (BOT, FIXED_BOT, MODEL, *KEYS.values())
    return [name for name in dict.fromkeys(names) if f"${{{name}}}" not in practice]


def _plain(url: str) -> str:
    return url.strip().rstrip("/")
