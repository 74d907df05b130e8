"""Bots and models by name. Each is an address and the variable of its key, which is all that ties a set-up
or a run to it. So those of the command line and of earlier releases belong to one too."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Literal

import msgspec

from simulator.core.language import tr
from simulator.practice.variables import BOT, FIXED_BOT, MODEL, app_of
from simulator.scenario.provider_keys import OPENAI_URL
from simulator.scenario.secrets import endpoints_in, withheld_keys
from simulator.scenario.values import Data
from simulator.store.folder import write_json
from simulator.web.keys import KeyStore, NeededKey, digest, keys_named_in, plain_url

Kind = Literal["bot", "model"]
LONGEST_NAME = 80
# A shorter key could be found from its fingerprint by trying.
_UNGUESSABLE = 20
# The rest, such as inputs, belongs to a set-up.
_KEPT_KEYS = {
    "bot": ("type", "url", "api_key", "headers", "model"),
    "model": ("url", "api_key", "headers", "model", "price", "timeout", "params"),
}


class Saved(msgspec.Struct):
    kind: Kind
    name: str
    endpoint: Data  # as in a scenario, so with no key
    app: str = ""  # what Dify called it
    # Knows the key when it is pasted again.
    fingerprint: str = ""
    removed: bool = False  # it stays in the file, or its runs would bring it back

    @property
    def as_scenario(self) -> Data:
        return {"target" if self.kind == "bot" else "llm": self.endpoint}

    @property
    def url(self) -> str:
        return plain_url(self.endpoint.get("url") or OPENAI_URL)

    @property
    def is_practice(self) -> bool:
        return self.url in (BOT, FIXED_BOT, MODEL)

    @property
    def key(self) -> NeededKey | None:
        named = keys_named_in(self.as_scenario)
        return next((key for key in named if f"${{{key.name}}}" not in self.url), None)

    @property
    def id(self) -> str:
        if self.is_practice:
            # With its bugs fixed, it is still the same bot.
            return f"practice-{self.kind}-{app_of(self.as_scenario)}"
        return digest(
            self.kind, self.url, self.key.name if self.key else "", self.endpoint.get("model") or ""
        )

    def has(self, name: str, url: str) -> bool:
        return self.url == plain_url(url) and (key := self.key) is not None and key.name == name


def saved_from(kind: Kind, endpoint: Data, name: str = "") -> Saved:
    return Saved(
        kind, name, {key: endpoint[key] for key in _KEPT_KEYS[kind] if endpoint.get(key) is not None}
    )


def named_in(scenario: Data) -> Iterator[Saved]:
    """Without a key that a run withheld, two apps of one Dify cannot be told apart."""
    for section, endpoint in endpoints_in(scenario):
        if section.startswith("target"):
            own = section.partition(".")[2] if len(scenario.get("targets") or ()) > 1 else ""
            one = saved_from("bot", endpoint, f"{scenario.get('name') or ''} {own}".strip())
        else:
            one = saved_from("model", endpoint, endpoint["model"])
        if (
            not withheld_keys(one.as_scenario)
            and one.url != MODEL
            and (endpoint.get("url") or "llm" in section)
        ):
            yield one


class SavedStore:
    def __init__(self, folder: Path, keys: KeyStore) -> None:
        self._file, self._keys = folder / ".bots.json", keys
        self._all: dict[str, Saved] = {}
        # Those that the form has only connected to: no set-up or run names them, and the user has not either.
        self.provisional: set[str] = set()
        try:
            self._all = {
                one.id: one for one in msgspec.json.decode(self._file.read_bytes(), type=list[Saved])
            }
        except FileNotFoundError:
            pass
        except (ValueError, AttributeError, TypeError):
            # The runs and the set-ups bring them back, under other names.
            self._file.replace(self._file.with_suffix(".damaged"))

    def all(self, kind: Kind | None = None) -> list[Saved]:
        listed = (one for one in self._all.values() if not one.removed and kind in (None, one.kind))
        return sorted(listed, key=lambda one: (one.is_practice, one.name.casefold()))

    def get(self, saved_id: str) -> Saved | None:
        return one if (one := self._all.get(saved_id)) and not one.removed else None

    def adopt(self, scenario: Data) -> None:
        """Those that it names and that have never been saved."""
        for one in named_in(scenario):
            if one.id not in self._all:
                self.add(one)
            self.provisional.discard(one.id)

    def add(self, new: Saved) -> Saved:
        """One that is saved already keeps its name."""
        one = self.get(new.id)
        if not one:
            self.provisional |= {new.id} - self._all.keys()
            one = self._all[new.id] = msgspec.structs.replace(new, name=self._free_name(new))
        one.endpoint, one.app = new.endpoint, new.app or one.app
        self.write()
        return one

    def is_taken(self, kind: Kind, name: str) -> bool:
        return any(one.name.casefold() == name.casefold() for one in self.all(kind))

    def remove(self, one: Saved) -> None:
        one.removed = True
        if one.key and not self.with_key(one.key.name, one.url):
            self._keys.forget(one.key.name, one.url)
        self.write()

    def withdraw(self, one: Saved) -> None:
        """Its URL was a slip, and has been corrected."""
        if one.id in self.provisional and not (one.key and self._keys.kept(one.key.name, one.url)):
            del self._all[one.id]
            self.write()

    def with_key(self, name: str, url: str) -> list[Saved]:
        """Several models can share one."""
        return [one for one in self.all() if one.has(name, url)]

    def owner_of(self, url: str, value: str) -> Saved | None:
        """The one whose key this is, also after a restart has forgotten the key."""
        for one in sorted(self._all.values(), key=lambda one: one.removed):
            if (key := one.key) and one.url == plain_url(url):
                known = self._keys.get(key.name, url)
                if known == value if known else one.fingerprint == digest(key.name, value):
                    return one
        return None

    def write(self) -> None:
        for one in self._all.values():
            if (key := one.key) and (value := self._keys.get(key.name, key.url)):
                one.fingerprint = digest(key.name, value) if len(value) >= _UNGUESSABLE else ""
        write_json(self._file, list(self._all.values()))

    def _free_name(self, new: Saved) -> str:
        base = (new.app or new.name or new.endpoint.get("model") or new.url)[:LONGEST_NAME]
        if new.is_practice:
            is_knowledge = app_of(new.as_scenario) == "knowledge"
            base = tr("Practice knowledge bot") if is_knowledge else tr("Practice bot")
        names = (base if number == 1 else f"{base} ({number})" for number in count(1))
        return next(name for name in names if not self.is_taken(new.kind, name))
