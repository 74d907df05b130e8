"""Takes keys, from the form and from the dialog that asks for them. No route returns one."""

import re
from typing import Any

import msgspec
from aiohttp import web

from simulator.core.language import tr
from simulator.scenario.secrets import REFERENCE
from simulator.scenario.values import plain
from simulator.web.keys import keys_named_in
from simulator.web.pages import FieldErrors, json_response, read_json
from simulator.web.saved import Saved, saved_from
from simulator.web.setup.building import BOT_VARIABLES
from simulator.web.setup.form import Form, api_url
from simulator.web.setup.key_checks import try_key
from simulator.web.setup.providers import PROVIDERS
from simulator.web.workspace import Workspace, workspace_of

routes = web.RouteTableDef()


class _Typed(msgspec.Struct):
    values: dict[str, str]
    typed: dict[str, str]  # by `bot`, `bot2` or `model`
    base: str = ""
    # For a key that was pasted into this form: the URL that stood beside it.
    pasted_at: dict[str, str] = {}
    shown: dict[str, str | None] = {}  # the id of the saved one that the fields stood for until now


class _Key(msgspec.Struct):
    name: str
    url: str
    value: str = ""
    use_computers: bool = False
    same_as: str = ""  # the variable of another key for this URL
    anyway: bool = False  # the user has read that it seems to be another app's


class _Keys(msgspec.Struct):
    keys: list[_Key]
    keep: bool = False


@routes.post("/api/setup/keys")
async def take_keys(request: web.Request) -> web.Response:
    """Swaps each typed key for a variable. Says which variables have a value, and whose they are."""
    body, workspace = await read_json(request, _Typed), workspace_of(request)
    form, store = Form(body.values), workspace.keys
    provider = PROVIDERS.get(form["provider"], PROVIDERS["other"])
    answer: dict[str, Any] = {}
    for owner in ("bot", "bot2", "model"):
        field, typed_url, is_model = f"{owner}_key", form[f"{owner}_url"], owner == "model"
        # The URL of an opened scenario stays as it is written.
        url = typed_url if f'"url": "{typed_url}"' in body.base else api_url(typed_url)
        name = found[1] if (found := REFERENCE.fullmatch(form[field])) else ""
        key, pasted_at = _cleaned(body.typed.get(owner, ""), field), body.pasted_at.get(owner)
        if not key and pasted_at and pasted_at != url:
            key = store.get(name, pasted_at) or ""
        if url and key:
            usual = provider.variable if is_model else BOT_VARIABLES.get(form["bot_kind"])
            name, pasted_at = _variable_for(workspace, name, url, key, usual or "API_KEY"), url
        elif not workspace.saved.with_key(name, url) and (value := store.get(name, url)):
            # A key that a scenario file spells out gets a new variable each time that it is opened.
            name = own.key.name if (own := workspace.saved.owner_of(url, value)) and own.key else name
            store.put(name, url, value)
        variable = f"${{{name}}}" if name else form[field]
        model = form["model_name"] if is_model else form[f"{owner}_model"] * (form["bot_kind"] == "openai")
        one = saved_from("model" if is_model else "bot", {"url": url, "api_key": variable, "model": model})
        before = workspace.saved.get(body.shown.get(owner) or "")
        if before and url and list(body.shown.values()).count(before.id) == 1:
            old_key = store.get(before.key.name, before.url) if before.key else None
            if before.url != one.url and old_key == store.get(name, url):
                workspace.saved.withdraw(before)
        answer[owner] = {
            "variable": variable,
            "known": store.get(name, url) is not None if name else None,
            "pasted_at": pasted_at,
            "saved": one.id if workspace.saved.get(one.id) else None,
        }
    return json_response(answer)


@routes.post("/api/keys")
async def give(request: web.Request) -> web.Response:
    """The key of a saved bot or model is tried first, so that a slip replaces no good one."""
    body, workspace = await read_json(request, _Keys), workspace_of(request)
    store, values = workspace.keys, []
    for place, key in enumerate(body.keys):
        field, old = f"key-{place}", store.get(key.name, key.url)
        # A variable can also stand for a header or an input, which may be any text.
        users = workspace.saved.with_key(key.name, key.url)
        value = _cleaned(key.value, field) if users else key.value.strip()
        value = value or (key.use_computers and store.on_computer(key.name)) or ""
        value = value or store.get(key.same_as, key.url) or old or ""
        if not value:
            raise FieldErrors({field: tr("Paste the key here.")})
        if users and value != old:
            await _check(workspace, users[0], key, value, field)
        values.append(value)
    for key, value in zip(body.keys, values, strict=True):
        store.put(key.name, key.url, value)
        if body.keep:
            store.keep(key.name, key.url)
    workspace.saved.write()
    return json_response({})


def _cleaned(typed: str, field: str) -> str:
    key = plain(typed).removeprefix("Bearer ")
    if not re.fullmatch(r"[!-~]*", key):
        raise FieldErrors({field: tr("A key has only letters, digits and signs. Copy it again.")})
    return key


def _variable_for(workspace: Workspace, name: str, url: str, key: str, prefix: str) -> str:
    """A variable never gets another key from the form, as set-ups and runs of another bot may name it."""
    store, owner = workspace.keys, workspace.saved.owner_of(url, key)
    if key != (store.get(name, url) or store.on_computer(name)):
        if not (owner and owner.key):
            return store.add(prefix, url, key)
        name = owner.key.name
    store.put(name, url, key)
    return name


async def _check(workspace: Workspace, one: Saved, key: _Key, value: str, field: str) -> None:
    others = {own.name: workspace.keys.get(own.name, own.url) or "" for own in keys_named_in(one.as_scenario)}
    tried = await try_key(one.as_scenario, others | {key.name: value})
    if tried.refusal:
        raise FieldErrors({field: tried.refusal})
    owner = workspace.saved.owner_of(key.url, value)
    other = owner.name if owner else tried.app if one.app and tried.app != one.app else ""
    if other and owner is not one and one.kind == "bot" and not (key.anyway or key.same_as):
        text = tr(
            "This is the key of “{other}”. If “{name}” is to use it from now on, press Continue again.",
            other=other,
            name=one.name,
        )
        raise FieldErrors({field: text})
    one.app = tried.app or one.app
