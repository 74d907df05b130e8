"""The jobs that start from a run's page: judge, findings with a model, and retest."""

import re
from typing import Any

import msgspec
from aiohttp import web

from simulator.core.language import language_named, tr
from simulator.errors import bad_input
from simulator.jobs.retest import baseline_and_scenario
from simulator.jobs.scripts import keep_targets
from simulator.practice.variables import BOT, FIXED_BOT, app_of, is_practice
from simulator.scenario.checks import thresholds_of
from simulator.scenario.model import Scenario, TargetSettings
from simulator.scenario.overrides import apply_overrides
from simulator.scenario.secrets import endpoints_in
from simulator.scenario.values import at
from simulator.store.real_logs import real_logs_of
from simulator.web.consent import need_consent
from simulator.web.pages import FieldErrors, job_started, read_json
from simulator.web.read.library import OpenedRun, with_run
from simulator.web.read.listing import run_url
from simulator.web.read.run_page import own_model
from simulator.web.setup.form import Form, Reader
from simulator.web.setup.key_checks import working_keys
from simulator.web.setup.practice import practice_dsl
from simulator.web.setup.providers import price_of
from simulator.web.tasks import judging
from simulator.web.tasks.runs import retest
from simulator.web.workspace import Workspace, file_stem, workspace_of

routes = web.RouteTableDef()
_NAME_CHARS = 24


class _Judge(msgspec.Struct):
    values: dict[str, str] = {}  # `model` is a saved one's id, or empty for the run's own
    criteria: list[tuple[str, str]] = []  # each name, which may be empty, with its statement


class _Retest(msgspec.Struct):
    findings: list[str] = []
    bot: str = ""  # a saved one's id, or empty for the bot that the run used
    dsl: str = ""  # an upload; empty for the file that the run used
    fixed_practice_bot: bool = False


@routes.post("/api/runs/{run}/{task:judge|review}")
async def judge(request: web.Request) -> web.Response:
    body, workspace, name = await read_json(request, _Judge), workspace_of(request), request.match_info["run"]
    opened, is_judge = await with_run(request, lambda opened: opened), request.match_info["task"] == "judge"
    reader, manifest = Reader(Form(body.values)), opened.run.manifest
    scenario = manifest.scenario
    changes: dict[str, Any] = {}
    if is_judge:
        changes["judge.criteria"] = _criteria(body.criteria, opened.run.scenario, reader)
    llm = _saved_model(workspace, reader.form["model"]) if reader.form["model"] else own_model(manifest) or {}
    if not llm:
        raise FieldErrors(reader.errors | {"model": tr("Choose a model, or add one.")})
    model = {"llm": llm}
    if llm is scenario.get("llm"):
        # The page names the model, so no other model's answers may stand in for it.
        changes["llm.model"] = llm["model"]
    else:
        model, changes["judge.llm"] = {"judge": model}, llm
    changes |= {
        f"budget.{unit}": cap for unit, cap in reader.caps().items() if cap != at(scenario, "budget", unit)
    }
    if changes.get("budget.usd", at(scenario, "budget", "usd")) and not llm.get("price"):
        reader.errors["usd"] = tr("A cap in dollars needs the model's prices. Or cap the tokens.")
    reader.finish()
    need_consent(request, real_logs_of(manifest), llm, manifest.logs_allowed_for)
    keys = await working_keys(workspace, model, name)
    _refuse_if_busy(workspace, name, opened)
    job = workspace.jobs.start(
        judging.judge if is_judge else judging.review,
        {"changes": changes, "model": model},
        keys,
        title=scenario.get("name") or name,
        run=name,
        then=run_url(name),
        practice=is_practice(model),
        confined=False,
    )
    return job_started(job)


@routes.post("/api/runs/{run}/retest")
async def start_retest(request: web.Request) -> web.Response:
    workspace, name = workspace_of(request), request.match_info["run"]
    body = await read_json(request, _Retest)

    def scenario(opened: OpenedRun) -> dict[str, Any]:
        _refuse_if_busy(workspace, name, opened)
        baseline, data = baseline_and_scenario(opened.run, body.findings)
        keep_targets(data, {subject.finding.target for subject in baseline.subjects})
        return data

    data = await with_run(request, scenario)
    bots: dict[str, Any] = {key: data[key] for key in ("target", "targets", "language") if key in data}
    changed = {
        key: bot for key, bot in endpoints_in(bots) if not body.fixed_practice_bot or bot.get("url") == BOT
    }
    changes: dict[str, Any] = {}
    for key, bot in changed.items():
        other = _instead_of(bot, workspace.saved_one(body.bot).endpoint) if body.bot else {}
        other |= {"url": FIXED_BOT} if body.fixed_practice_bot else {}
        changes |= {f"{key}.{setting}": value for setting, value in other.items()}
    dsl: str | None = body.dsl
    if body.fixed_practice_bot:
        lang = language_named(data.get("language")) or "en"
        dsl = practice_dsl(workspace.folder, lang, app_of(data), is_fixed=True) or ""
    changes |= {f"{key}.dsl": str(workspace.path(dsl)) for key in changed if dsl}
    apply_overrides(bots, changes)
    keys = await working_keys(workspace, bots, name)
    job = workspace.jobs.start(
        retest,
        {"source": name, "findings": body.findings, "changes": changes, "bots": bots},
        keys,
        title=data["name"],
        run=workspace.new_run_name(data["name"]),
        practice=is_practice(bots),
        confined=False,
    )
    return job_started(job)


def _refuse_if_busy(workspace: Workspace, name: str, opened: OpenedRun) -> None:
    if opened.state == "running" or name in workspace.jobs.active():
        raise bad_input("Work on this run is still going on. Try again when it has ended.")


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


def _saved_model(workspace: Workspace, saved_id: str) -> dict[str, Any]:
    one = workspace.saved_one(saved_id)
    price = price_of(one.url, one.endpoint.get("model") or "")
    return ({"price": price} if price else {}) | one.endpoint


def _instead_of(own: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
    """The settings that send a target's conversations to another bot. A published version is of one app."""
    if len({TargetSettings.model_validate(bot).kind.platform for bot in (own, other)}) > 1:
        raise FieldErrors({"bot": tr("This is another kind of bot than the run talked to.")})
    empty: dict[str, Any] = {"url": None, "api_key": None, "headers": {}, "model": None, "workflow_id": None}
    return {key: other.get(key, none) for key, none in empty.items() if key in own or key in other}
