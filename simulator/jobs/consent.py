"""Real users' messages go to a model masked. Names cannot be masked surely, so the user is asked first."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from simulator.core.asking import Ask
from simulator.core.language import tr
from simulator.core.masking.personal_data import StandIns
from simulator.core.masking.scanning import in_export, masked_by, masked_json
from simulator.errors import bad_input
from simulator.scenario.model import LlmSettings
from simulator.scenario.provider_keys import OPENAI_URL
from simulator.store.folder import Manifest
from simulator.store.real_logs import real_logs_of


def server_of(url: str | None) -> str:
    """Its host and port. A URL that is a variable stays as it is."""
    return urlsplit(url or OPENAI_URL).netloc.rpartition("@")[2] or str(url)


def question_about(logs: str | Path, model: str, server: str) -> str:
    return tr(
        "Real users' messages from {logs} will go to the model `{model}` at {server}. Keys, passwords, "
        "e-mail addresses and phone, card and similar numbers are masked first. Names and street addresses "
        "are not. Send them?",
        logs=Path(logs).name,
        model=model,
        server=server,
    )


def ask_to_send(logs: str | Path, llm: LlmSettings, ask: Ask) -> None:
    """Raises InputError unless the user agrees."""
    if not ask(question_about(logs, llm.model, server_of(llm.url))):
        raise bad_input(
            "{logs} holds real users' messages, and none was sent to the model `{model}`. Their names "
            "and street addresses cannot be masked. To send them, add --yes (in Python, `yes=True`).",
            logs=logs,
            model=llm.model,
        )


def allow_judge(logs: str | None, allowed_for: list[str], llm: LlmSettings, ask: Ask) -> None:
    """Asks once for each server. `allowed_for` is the run's list of them, and gets the new one."""
    if logs and server_of(llm.url) not in allowed_for:
        ask_to_send(logs, llm, ask)
        allowed_for.append(server_of(llm.url))


def mask_for_judge(manifest: Manifest) -> Callable[[str], str]:
    """For one request, which holds one conversation. A simulated person's data is made up, and stays."""
    if real_logs_of(manifest):
        return lambda request: masked_json(request, StandIns().masked, by_name=True)
    return partial(masked_json, mask=partial(masked_by, in_export))
