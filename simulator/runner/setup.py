"""Everything that is read and checked before the first request: the scenario, its personas and its keys."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from simulator.analysis.realism.model import Reference
from simulator.core.language import english
from simulator.core.masking.redaction import Redactor
from simulator.core.net.proxies import is_loopback
from simulator.core.net.tls import tls_context
from simulator.core.records import Spend
from simulator.errors import bad_input
from simulator.personas.askings import scripts_for
from simulator.plan.people import Plan
from simulator.protocols import Persona, Target
from simulator.runner.attachments import (
    attachment_problems,
    attachments_for,
    replays_text_only,
    without_files,
)
from simulator.runner.graphs import graph_problems, load_graphs
from simulator.runner.named import naming_problems
from simulator.runner.questions import asking_problems, load_questions
from simulator.runner.reference import with_real_logs
from simulator.scenario.attachments import Attachments
from simulator.scenario.checks import persona_problems
from simulator.scenario.files.population import with_tables
from simulator.scenario.graph import Graph
from simulator.scenario.loading import ScenarioSource, load_scenario, scenario_data, source_path
from simulator.scenario.model import DEFAULT_TARGET, LlmSettings, PersonaSpec, Scenario, TargetSettings
from simulator.scenario.overrides import Overrides
from simulator.scenario.questions import Question
from simulator.scenario.secrets import Secrets
from simulator.scenario.template import placeholders
from simulator.scenario.validation import problems_in

_FAIR_BLOCKS = 6


@dataclass(frozen=True)
class CustomObjects:
    """Objects that the user wrote in Python, by target name."""

    targets: Mapping[str, Target] = field(default_factory=dict)
    persona: Persona | None = None


# No repr: it holds keys, and Dask logs the arguments of a task that fails.
@dataclass(frozen=True, repr=False)
class Setup:
    scenario: Scenario  # as written, with its ${VAR} references
    source: Path | None
    personas: list[PersonaSpec]
    targets: dict[str, TargetSettings]  # resolved
    llm: LlmSettings | None  # resolved; None if no persona needs it
    redactor: Redactor
    custom: CustomObjects
    # The preflight adds the files of inputs, since only the app says which inputs take one.
    attachments: Attachments = field(default_factory=Attachments)
    # Of the targets that have a DSL. The preflight notes how each differs from the running app.
    graphs: dict[str, Graph] = field(default_factory=dict)
    # A replay had files, which a target cannot take.
    files_left_out: bool = False
    # Only at the start of a run, which stores it.
    reference: Reference | None = None
    log_warnings: tuple[str, ...] = ()
    # Their scripts are the last of `personas`.
    questions: tuple[Question, ...] = ()
    # By the model, on rewordings, the population and topics.
    planning_spent: Spend = field(default_factory=Spend)

    def plan(self) -> Plan:
        return Plan(self.scenario, self.personas)

    @property
    def shares_host(self) -> bool:
        hosts = [urlsplit(target.url).hostname for target in self.targets.values() if target.url]
        return len({"localhost" if is_loopback(host) else host for host in hosts}) < len(hosts)

    @cached_property
    def persona_data(self) -> list[dict[str, Any]]:
        return [persona.model_dump(exclude_defaults=True) for persona in self.personas]

    @property
    def plan_id(self) -> str:
        data = self.scenario.model_dump(include={"seed", "population"})
        load = self.scenario.load
        # With no count, each persona talks once whatever its weight.
        if len({persona.weight for persona in self.personas} - {0}) > 1:
            data["by_weight"] = bool(load.conversations or load.total_duration)
        return hashlib.sha256(json.dumps([data, self.persona_data], sort_keys=True).encode()).hexdigest()[:16]


def prepare(
    source: ScenarioSource,
    overrides: Overrides | None = None,
    custom: CustomObjects | None = None,
    path: Path | None = None,
) -> Setup:
    """`path` is the file that data given as `source` came from."""
    custom, path = custom or CustomObjects(), path or source_path(source)
    scenario = load_scenario(_with_custom_targets(custom, scenario_data(source)), overrides, path)
    warnings: list[str] = []
    scenario, reference = with_real_logs(with_tables(scenario), warnings.append)
    questions = load_questions(scenario)
    if problems := list(asking_problems(scenario, questions)):
        raise problems_in(str(path or "scenario"), problems)
    asked = scripts_for(questions, scenario.ask, scenario.seed, None)
    setup = set_up(scenario, path, [*load_personas(scenario, warnings.append), *asked], custom)
    return replace(
        setup, reference=reference, log_warnings=tuple(dict.fromkeys(warnings)), questions=tuple(questions)
    )


def taking_turns(setup: Setup) -> Setup:
    """Targets on one host would slow each other. The run stores this choice, so a resume keeps to it."""
    load = setup.scenario.load
    # With stages or arrivals, targets that took turns would not meet the same load.
    if "order" in load.model_fields_set or load.stages or load.open_loop or not setup.shares_host:
        return setup
    chosen: dict[str, Any] = {"order": "alternate"}
    if "block" not in load.model_fields_set:
        # A time limit may end the run after any block, and a block must fill every slot.
        count = 0 if load.duration else setup.plan().conversations or 0
        chosen["block"] = max(min(count // _FAIR_BLOCKS, load.block), load.peak_concurrency or 1)
    return replace(setup, scenario=setup.scenario.model_copy(update={"load": load.model_copy(update=chosen)}))


def set_up(
    scenario: Scenario,
    source: Path | None,
    personas: list[PersonaSpec],
    custom: CustomObjects,
    resumed: Path | None = None,
    made_from: dict[str, Any] | None = None,
) -> Setup:
    """`made_from` is the scenario that this one was cut from. Its keys are masked too."""
    opted_in = {name for name, target in custom.targets.items() if getattr(target, "takes_files", False)}
    if text_only := replays_text_only(scenario, personas, opted_in):
        personas = without_files(personas)
    problems = list(persona_problems(scenario, personas, custom_persona=custom.persona is not None))
    problems += (
        english(
            "{key_of_target}.type: `python` needs its object: pass `target=` in Python.",
            key_of_target=scenario.key_of_target(name),
        )
        for name, target in scenario.named_targets.items()
        if target.type == "python" and name not in custom.targets
    )
    attachments = attachments_for(scenario, source, resumed)
    if not problems:
        problems += dict.fromkeys(islice(attachment_problems(scenario, personas, attachments, opted_in), 20))
    graphs, exported_keys = load_graphs(scenario, resumed)
    if not problems:
        problems += dict.fromkeys(islice(naming_problems(scenario, personas, graphs, {}), 20))
    problems += graph_problems(scenario, graphs)
    if problems:
        raise problems_in(str(source or "scenario"), problems)
    secrets = Secrets(source)
    secrets.add_keys(exported_keys)
    for data in (scenario.model_dump(include={"llm", "judge"}), made_from or {}):
        secrets.add_keys_of(data)
    targets = {
        name: target if name in custom.targets else secrets.resolve(target, scenario.key_of_target(name))
        for name, target in scenario.named_targets.items()
    }
    needs_model = custom.persona is None and not all(persona.script for persona in personas)
    llm = secrets.resolve_llm(scenario.llm) if needs_model and scenario.llm else None
    for endpoint in (*targets.values(), llm):
        if endpoint and endpoint.ca_file:
            tls_context(endpoint.ca_file)
    return Setup(
        scenario, source, personas, targets, llm, secrets.redactor, custom, attachments, graphs, text_only
    )


def persona_file_of(scenario: Scenario) -> Path | None:
    path = scenario.replay or scenario.personas
    return Path(path) if isinstance(path, str) else None


def load_personas(scenario: Scenario, warn: Callable[[str], object] | None = None) -> list[PersonaSpec]:
    # The readers are imported here, so that a worker, which is given its personas, never loads them.
    if scenario.replay:
        from simulator.personas.replay import read_replay

        return read_replay(Path(scenario.replay), scenario.encoding, warn, scenario.log_columns)
    if isinstance(scenario.personas, str):
        from simulator.scenario.files.personas import read_personas

        used = set(placeholders(scenario.model_dump()))
        return read_personas(Path(scenario.personas), scenario.encoding, used)
    return scenario.personas or []


def _with_custom_targets(custom: CustomObjects, data: dict[str, Any]) -> dict[str, Any]:
    """The user's objects take the place of the target of their name, and keep the keys that apply to them."""
    for name, target in custom.targets.items():
        if not callable(getattr(target, "open", None)):
            raise bad_input(
                "target: {name} has no `open(person, user)`. See simulator.Target.",
                name=type(target).__name__,
            )
        holder, key = (data, "target") if name == DEFAULT_TARGET else (data.setdefault("targets", {}), name)
        kept = {
            k: v
            for k, v in holder.get(key, {}).items()
            if k in ("timeout", "retries", "error_phrases", "dsl")
        }
        holder[key] = {"type": "python", **kept}
    if custom.persona and not (data.get("personas") or data.get("replay")):
        data["personas"] = [{"name": type(custom.persona).__name__}]
    return data
