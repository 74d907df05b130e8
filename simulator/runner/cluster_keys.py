"""Keys never cross a network in clear. Where they would, each Dask worker reads `${NAME}` itself."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

import msgspec

from simulator.core.masking.redaction import Redactor
from simulator.core.masking.scanning import masked_json
from simulator.core.net.proxies import is_loopback
from simulator.errors import bad_input
from simulator.runner.setup import Setup
from simulator.scenario.secrets import JSON_FIELDS, REFERENCE, Secrets, withheld_keys, without_secrets

_RESOLVED = ("url", "api_key", "headers", *JSON_FIELDS)


def is_in_clear(addresses: Iterable[str]) -> bool:
    """For the scheduler and the workers. A scheduler on this machine may have workers on others."""
    return not all(
        url.scheme in ("tls", "wss", "inproc") or is_loopback(url.hostname) for url in map(_url, addresses)
    )


def with_references(setup: Setup) -> Setup:
    """As the scenario has it written. Raises InputError for a key that is written out."""
    llm = setup.scenario.llm if setup.llm else None
    scenario = setup.scenario.model_copy(update={"llm": llm, "judge": None})
    if written := withheld_keys(without_secrets(scenario)):
        raise bad_input(
            "--dask: `{key}` is written out, and would cross the network in clear. Write it as a "
            "variable that is set on each worker, or use tls://.",
            key=written[0],
        )
    targets = {
        name: _as_written(target, scenario.named_targets[name]) for name, target in setup.targets.items()
    }
    # This machine decides on the defaults, so that a worker with no OPENAI_BASE_URL cannot turn to OpenAI.
    llm = llm and _as_written(setup.llm, Secrets(setup.source).with_defaults(llm))
    return replace(setup, scenario=scenario, targets=targets, llm=llm, redactor=Redactor(), source=None)


def variables_of(setup: Setup) -> list[str]:
    """Those that a worker needs for the result of `with_references`."""
    parts = [target.model_dump_json(include=set(_RESOLVED)) for target in setup.targets.values()]
    parts += [setup.llm.model_dump_json(include={"url", "api_key", "headers"})] if setup.llm else []
    return list(dict.fromkeys(REFERENCE.findall(" ".join(parts))))


def unset_among(variables: list[str]) -> list[str]:
    """Runs on a worker."""
    secrets = Secrets()
    return [name for name in variables if not secrets.value_of(name)]


def resolved_here(setup: Setup) -> Setup:
    """Runs on a worker."""
    secrets = Secrets()
    targets = {
        name: secrets.resolve(target, setup.scenario.key_of_target(name))
        for name, target in setup.targets.items()
    }
    llm = setup.llm and secrets.resolve(setup.llm, "llm")
    return replace(setup, targets=targets, llm=llm, redactor=secrets.redactor)


def masked_again(line: bytes, redactor: Redactor) -> bytes:
    """A worker's line of JSON, without the keys that only this machine knows, such as those of a DSL."""
    text = line.decode()
    if redactor.name(text) == text:
        return line
    return msgspec.json.format(masked_json(text, redactor.name).encode(), indent=-1) + b"\n"


def _as_written(resolved: Any, written: Any) -> Any:
    return resolved.model_copy(
        update={key: getattr(written, key) for key in _RESOLVED if hasattr(written, key)}
    )


def _url(address: str) -> Any:
    return urlsplit(address if "://" in address else f"tcp://{address}")
