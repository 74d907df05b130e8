"""`workflow_id`: one published version of a chatflow or a workflow."""

from uuid import UUID

from yarl import URL

from simulator.core.language import about, english
from simulator.errors import InputError
from simulator.targets.base import WebTarget, encode_json
from simulator.targets.dify.app import App
from simulator.targets.wire.client import error_body_text

_NOBODYS = "00000000-0000-4000-8000-000000000000"
# Dify looks the version up, and then refuses these before anything runs: an empty query, and a lost file.
_LOST_FILE = {"type": "image", "transfer_method": "local_file", "upload_file_id": _NOBODYS}
_UNRUNNABLE = {"inputs": {}, "query": "", "files": [_LOST_FILE], "response_mode": "blocking"}
_WHERE = english("Copy a published version's ID from the app's Version History in Dify.")


def run_url(target: WebTarget, version: str | None) -> URL:
    """A workflow takes its version in the path, and a chatflow in the body."""
    if target.settings.type != "dify-workflow":
        return target.client.endpoint("chat-messages")
    return target.client.endpoint(f"workflows/{version}/run" if version else "workflows/run")


async def check_version(target: WebTarget, app: App, user: str) -> None:
    """A server that ignores the id would run its newest version, and two versions would look the same."""
    if (version := target.settings.workflow_id) and (problem := await _problem(target, app, version, user)):
        raise InputError(about(f"{target.key}.workflow_id", problem))


async def _problem(target: WebTarget, app: App, version: str, user: str) -> str | None:
    async def ask(workflow_id: str) -> tuple[int, str]:
        body = encode_json(_UNRUNNABLE | {"user": user, "workflow_id": workflow_id})
        status, answer = await target.probe(run_url(target, workflow_id), body)
        return status, error_body_text(answer)

    if not _is_id(version):
        return english("is not an ID such as `5d0c7a52-1f6b-4c0e-9a55-0d0bbe151a00`.") + " " + _WHERE
    if app.mode not in (None, "advanced-chat", "workflow"):
        return english("only a chatflow or a workflow has versions. Remove it, and use a key for each app.")
    status, said = await ask(_NOBODYS)
    if status == 403:
        return english(
            "Dify refuses to run a chosen version ({said}). On Dify Cloud this needs a paid plan. Or "
            "duplicate the app, and use a key for each version.",
            said=said,
        )
    if status >= 500 or status == 429:
        raise target.wrong_address(status, said.encode(), "Dify's API")
    if _NOBODYS not in said:
        return english(
            "this Dify cannot run a chosen version. Update it, or duplicate the app and use a key for each "
            "version."
        )
    status, said = await ask(version)
    if status == 404:
        return english("the app of this key has no such version.") + " " + _WHERE
    # Of the refusals, only that of a draft names the id.
    return english("is the ID of the draft.") + " " + _WHERE if version in said else None


def _is_id(text: str) -> bool:
    try:
        return str(UUID(text)) == text.lower()
    except ValueError:
        return False
