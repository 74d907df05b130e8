"""The jobs that start from a run's page: judge, findings with a model, and retest."""

import re
from typing import Any

import msgspec
from aiohttp import web

from simulator.core.language import english, language_named, tr
from simulator.errors import InputError
from simulator.jobs.retest import baseline_and_scenario
from simulator.jobs.scripts import keep_targets
from simulator.practice.variables import BOT, FIXED_BOT, app_of, is_practice
from simulator.scenario.checks import thresholds_of
from simulator.scenario.model import Scenario
from simulator.scenario.overrides import apply_overrides
from simulator.scenario.secrets import endpoints_in, withheld_keys, without_secrets
from simulator.store.real_logs import real_logs_of
from simulator.web.consent import need_consent
from simulator.web.pages import json_response, read_json
from simulator.web.processes import Job
from simulator.web.read.library import OpenedRun, with_run
from simulator.web.read.listing import run_url
from simulator.web.read.run_page import own_model
from simulator.web.setup.form import Form, Reader
from simulator.web.setup.practice import practice_dsl
from simulator.web.setup.providers import PROVIDERS, STAND_IN, price_of
from simulator.web.tasks import judging
from simulator.web.tasks.retests import retest
from simulator.web.workspace import Workspace, file_stem, workspace_of

routes = web.RouteTableDef()
_NAME_CHARS = 24


class _Judge(msgspec.Struct):
    values: dict[str, str] = {}  # `provider` is empty for the run's own model
    criteria: list[tuple[str, str]] = []  # each name, which may be empty, with its statement


class _Retest(msgspec.Struct):
    findings: list[str] = []
    url: str = ""  # empty for the bot that the run used
    dsl: str = ""  # an upload; empty for the file that the run used
    fixed_practice_bot: bool = False


@routes.post("/api/runs/{run}/{task:judge|review}")
async def judge(request: web.Request) -> web.Response:
    body, workspace, name = await read_json(request, _Judge), workspace_of(request), request.match_info["run"]
    opened, is_judge = await with_run(request, lambda opened: opened), request.match_info["task"] == "judge"
    reader, scenario = Reader(Form(body.values)), opened.run.manifest.scenario
    changes: dict[str, Any] = {}
    if is_judge:
        changes["judge.criteria"] = _criteria(body.criteria, opened.run.scenario, reader)
    llm = (None if reader.form["provider"] else own_model(opened)) or _chosen_model(reader)
    model = {"llm": llm}
    if llm is scenario.get("llm"):
        # The page names the model, so no other model's answers may stand in for it.
        changes["llm.model"] = llm["model"]
    else:
        model, changes["judge.llm"] = {"judge": model}, llm
    for unit, lowest, highest in (("usd", 0.0001, 1e9), ("tokens", 1, 10**15)):
        if unit in body.values:
            cap = reader.number(unit, lowest, highest, optional=True)
            changes |= {} if cap == (scenario.get("budget") or {}).get(unit) else {f"budget.{unit}": cap}
    if changes.get("budget.usd", (scenario.get("budget") or {}).get("usd")) and not llm.get("price"):
        reader.errors["usd"] = tr("A cap in dollars needs the model's prices. Or cap the tokens.")
    reader.finish()
    _refuse_if_busy(workspace, name, opened)
    need_consent(request, real_logs_of(opened.run.manifest), llm, opened.run.manifest.logs_allowed_for)
    job = workspace.jobs.start(
        judging.judge if is_judge else judging.review,
        {"changes": changes, "model": model},
        workspace.keys.for_scenario(model, run=name),
        title=scenario.get("name") or name,
        run=name,
        then=run_url(name),
        practice=is_practice(model),
        confined=False,
    )
    return _started(job)


@routes.post("/api/runs/{run}/retest")
async def start_retest(request: web.Request) -> web.Response:
    body, workspace, name = (
        await read_json(request, _Retest),
        workspace_of(request),
        request.match_info["run"],
    )
    reader = Reader(Form({"url": body.url}))
    url = FIXED_BOT if body.fixed_practice_bot else body.url.strip() and _url(reader, "url")
    reader.finish()

    def scenario(opened: OpenedRun) -> dict[str, Any]:
        _refuse_if_busy(workspace, name, opened)
        baseline, data = baseline_and_scenario(opened.run, body.findings)
        keep_targets(data, {subject.finding.target for subject in baseline.subjects})
        return data

    data = await with_run(request, scenario)
    bots: dict[str, Any] = {key: data[key] for key in ("target", "targets", "language") if key in data}
    changed = [key for key, bot in endpoints_in(bots) if url != FIXED_BOT or bot.get("url") == BOT]
    changes = {f"{key}.url": url for key in changed if url}
    dsl = body.dsl
    if body.fixed_practice_bot:
        lang = language_named(data.get("language")) or "en"
        dsl = practice_dsl(workspace.folder, lang, app_of(data), is_fixed=True)
    changes |= {f"{key}.dsl": str(workspace.path(dsl)) for key in changed if dsl}
    apply_overrides(bots, changes)
    job = workspace.jobs.start(
        retest,
        {"source": name, "findings": body.findings, "changes": changes, "bots": bots},
        # A key is tied to its URL, so the page asks again for another one.
        workspace.keys.for_scenario(bots, run=name),
        title=data["name"],
        run=workspace.new_run_name(data["name"]),
        practice=is_practice(bots),
        confined=False,
    )
    return _started(job)


def _started(job: Job) -> web.Response:
    return json_response({"job": job.id, "url": f"/jobs/{job.id}"})


def _refuse_if_busy(workspace: Workspace, name: str, opened: OpenedRun) -> None:
    if opened.state == "running" or name in workspace.jobs.active():
        raise InputError(english("Work on this run is still going on. Try again when it has ended."))


def _criteria(rows: list[tuple[str, str]], stored: Scenario, reader: Reader) -> dict[str, str]:
    """A name that came from a statement's first words follows them, unless a threshold uses it."""
    ruled = {rule.inner.statistic for rule in thresholds_of(stored) if rule.inner.figure == "judge"}
    old = {name: text for name, text in stored.criteria.items() if name not in ruled}
    made = {name for name, text in old.items() if re.fullmatch(rf"{re.escape(_name_of(text))}(_\d+)?", name)}
    rows = [("" if name in made and old[name] != text.strip() else name, text) for name, text in rows]
    criteria: dict[str, str] = {}
    for name, statement in ((name, text.strip()) for name, text in rows if text.strip()):
        stem = name or _name_of(statement)
        taken = criteria.keys() | (() if name else {other for other, _ in rows})
        names = (stem if number == 1 else f"{stem}_{number}" for number in range(1, len(rows) + 2))
        criteria[next(free for free in names if free not in taken)] = statement
    if not criteria:
        reader.errors["criterion-0"] = tr("Write what a good conversation makes true.")
    return criteria


def _name_of(statement: str) -> str:
    """A name may stand in a threshold, so it has no spaces."""
    return file_stem(statement)[:_NAME_CHARS].strip("-").replace("-", "_") or "criterion"


def _chosen_model(reader: Reader) -> dict[str, Any]:
    form = reader.form
    name = form["provider"] if form["provider"] in PROVIDERS.keys() - {STAND_IN} else "other"
    provider = PROVIDERS[name]
    llm = provider.settings | {
        "url": _url(reader, "model_url") if provider.shows_url else provider.url,
        "model": reader.text("model_name", tr("Enter the model's name.")),
    }
    key = f"${{{provider.variable}}}" if provider.needs_key or form["has_key"] else ""
    llm |= {"headers": {"api-key": key}} if name == "azure" else {"api_key": key}
    if price := price_of(llm["url"], llm["model"]):
        llm["price"] = price
    return llm


def _url(reader: Reader, field: str) -> str:
    """It is written to the job's file, so it must hold no key."""
    url = reader.url(field)
    if url and withheld_keys(without_secrets(Scenario.model_validate({"target": {"url": url}}))):
        reader.errors[field] = tr(
            "Take the key or the password out of this URL. You will be asked for the key."
        )
    return url
