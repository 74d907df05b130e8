"""The buttons that start a test: it is checked, estimated if it is large, and run."""

from aiohttp import web

from simulator.analysis.capacity.aim import GROWTH
from simulator.core.language import tr
from simulator.jobs.capacity import step_load
from simulator.jobs.judging import checks_asked
from simulator.practice.variables import has_stand_in, is_practice
from simulator.scenario.confinement import confined
from simulator.scenario.load_settings import LoadSettings
from simulator.scenario.loading import load_scenario
from simulator.scenario.model import Scenario
from simulator.scenario.secrets import REFERENCE
from simulator.scenario.values import Data
from simulator.store.real_logs import real_logs_in
from simulator.web.consent import need_consent
from simulator.web.keys import JobKeys
from simulator.web.pages import FieldErrors, job_started, json_response, read_json
from simulator.web.processes import Job
from simulator.web.setup.building import Builder
from simulator.web.setup.form import Form
from simulator.web.setup.mistakes import beside_fields
from simulator.web.setup.practice import knowledge_practice, practice_form
from simulator.web.setup.probing import ask_bot, ask_model, check_whole, input_mistakes
from simulator.web.setup.purposes import Search, is_large, search_of
from simulator.web.setup.reading import targets_of
from simulator.web.tasks import runs
from simulator.web.workspace import Workspace, workspace_of

routes = web.RouteTableDef()
# Narrowing the last gap to 5% costs at most about this many full steps.
_LAST_STEPS = 5


@routes.post("/api/setup/start")
async def start(request: web.Request) -> web.Response:
    """A large run starts only with `?confirmed`. Without it, the answer is the job of its estimate.

    `?confirmed=fitted` says that the cap is the one which the estimate proposed.
    """
    workspace = workspace_of(request)
    builder = Builder(await read_json(request, Form), workspace)
    search = search_of(builder) if builder.form["purpose"] == "capacity" else None
    scenario = builder.scenario()
    if search and not scenario.get("thresholds"):
        raise FieldErrors({"first_token": tr("Set a limit, so that the search knows what is too slow.")})
    keys = workspace.keys.for_scenario(scenario)
    _refuse_the_same_twice(scenario, keys)
    with confined(workspace.folder, keys.variables):
        await _check(workspace, scenario)
    if "confirmed" in request.query or not (search or is_large(scenario)):
        if not search and scenario.get("replay"):
            _ask_about_logs(request, Scenario.model_validate(scenario))
        own_cap = "budget" in scenario and request.query.get("confirmed") != "fitted"
        return job_started(start_run(workspace, scenario, keys, search, own_cap=own_cap))
    whole = {**scenario, "load": _longest_search(scenario, search)} if search else scenario
    job = workspace.jobs.start(runs.estimate, {"scenario": whole}, keys, title=scenario["name"])
    return json_response({"estimate": job.id})


@routes.post("/api/setup/practice")
async def practice(request: web.Request) -> web.Response:
    workspace = workspace_of(request)
    scenario = Builder(practice_form(), workspace).scenario()
    scenario["load"]["ramp_up"] = 3
    scenario["judge"] = {"criteria": {"answered": tr("The bot answers each of the user's questions.")}}
    return job_started(start_run(workspace, scenario, JobKeys(), None))


@routes.post("/api/setup/practice-knowledge")
async def practice_knowledge(request: web.Request) -> web.Response:
    workspace = workspace_of(request)
    return job_started(start_run(workspace, knowledge_practice(workspace.folder), JobKeys(), None))


def _ask_about_logs(request: web.Request, scenario: Scenario) -> None:
    if scenario.replay and scenario.judge_llm and checks_asked(scenario):
        logs = real_logs_in(str(workspace_of(request).path(scenario.replay)))
        need_consent(request, logs, scenario.judge_llm.model_dump(exclude_none=True))


async def _check(workspace: Workspace, scenario: Data) -> None:
    with beside_fields(scenario):
        load_scenario(scenario, path=workspace.folder / "scenario")
    mistakes: dict[str, str] = {}
    for bot, target in zip(("bot", "bot2"), targets_of(scenario).values(), strict=False):
        if not is_practice({"target": target}):
            try:
                mistakes |= input_mistakes(await ask_bot(target, bot), target, bot)
            except FieldErrors as error:
                mistakes |= error.fields
    if scenario.get("llm") and not has_stand_in(scenario) and _may_use_model(scenario):
        try:
            await ask_model(scenario["llm"])
        except FieldErrors as error:
            mistakes |= error.fields
    if mistakes:
        raise FieldErrors(mistakes)
    await check_whole(scenario, workspace.folder)


def _may_use_model(scenario: Data) -> bool:
    personas = scenario.get("personas") or []
    is_played = isinstance(personas, str) or not all(persona.get("script") for persona in personas)
    return is_played or bool(scenario.get("questions"))


def _refuse_the_same_twice(scenario: Data, keys: JobKeys) -> None:
    def as_sent(target: Data) -> Data:
        key = REFERENCE.sub(lambda found: keys.variables.get(found[1], found[0]), target.get("api_key", ""))
        return target | {"api_key": key, "url": target.get("url", "").rstrip("/"), "dsl": None}

    first, *others = map(as_sent, targets_of(scenario).values())
    if others == [first]:
        text = tr("This is the same as version A. Give another app's key, or the ID of a version.")
        raise FieldErrors({"bot2_key": text})


def _longest_search(scenario: Data, search: Search) -> Data:
    """The load of the search that takes longest, as stages."""
    levels = [search.lowest]
    while levels[-1] < search.highest:
        levels.append(min(GROWTH * levels[-1], search.highest))
    levels += [search.highest] * _LAST_STEPS * (len(levels) > 1)
    own = LoadSettings.model_validate(scenario.get("load", {}))
    seconds = step_load(own, 1, search.step_seconds).duration
    stages = [{"duration": time, "concurrency": level} for level in levels for time in (0, seconds)]
    return {"stages": stages, **own.model_dump(include={"think_time", "rate_limit"}, exclude_unset=True)}


def start_run(
    workspace: Workspace, scenario: Data, keys: JobKeys, search: Search | None, *, own_cap: bool = False
) -> Job:
    workspace.saved.adopt(scenario)
    return workspace.jobs.start(
        runs.capacity if search else runs.run,
        {"scenario": scenario, "own_cap": own_cap, **(search._asdict() if search else {})},
        keys,
        title=scenario["name"],
        run=workspace.new_run_name(scenario["name"]),
        practice=is_practice(scenario),
    )
