"""The expectations and thresholds that can be refused before the run: they name what is not there."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from simulator.core.language import about, english
from simulator.errors import did_you_mean
from simulator.plan.people import persona_names
from simulator.plan.variants import Variants
from simulator.scenario.checks import thresholds_of
from simulator.scenario.graph import FLOW_MODES, Graph
from simulator.scenario.model import PersonaSpec, Scenario
from simulator.scenario.steps import expectations_of, form_step_of
from simulator.scenario.template import fill_text
from simulator.scenario.values import plain


def naming_problems(
    scenario: Scenario,
    personas: Sequence[PersonaSpec],
    graphs: Mapping[str, Graph],
    modes: Mapping[str, str | None],
) -> Iterator[str]:
    """`modes` are those of the running Dify apps, once the preflight knows them."""

    def node_problems(where: str, name: str) -> Iterator[str]:
        for target in scenario.named_targets:
            if problem := _node_problem(scenario, target, name, graphs.get(target), modes.get(target)):
                yield about(where, problem)

    for rule in thresholds_of(scenario):
        if rule.figure == "nodes":
            yield from node_problems(f"thresholds: `{rule.text}`", rule.subject)
        elif rule.figure == "personas":
            names = [n for n, spec in zip(persona_names(personas), personas, strict=True) if spec.weight]
            if rule.subject not in map(plain, names):
                hint = did_you_mean(rule.subject, names) or (
                    " " + english("There are: {names}.", names=", ".join(names[:10]))
                )
                yield (
                    english(
                        "thresholds: `{text}`: no persona `{subject}` talks in this run.",
                        text=rule.text,
                        subject=rule.subject,
                    )
                    + hint
                )
    for person in Variants(scenario, personas).using(_expected):
        where = english("`expect` of the persona `{name}`", name=person.name)
        who, script = english("the persona `{name}`", name=person.name), person.spec.script or []
        for place, expect in expectations_of(script, person.spec.opening).items():
            # An answer to a form is no message.
            turn = place - sum(map(bool, map(form_step_of, script[: place - bool(person.spec.opening)])))
            if turn < 1:
                yield about(who, english("a `form` step needs a message before it, which leads to the form."))
            for name, action in product(scenario.named_targets, map(person.fill, expect.form)):
                if problem := _form_problem(scenario, name, action, graphs.get(name), modes.get(name)):
                    yield about(who, problem)
            if turn > scenario.stop.max_turns:
                yield english(
                    "{where}: message {turn} comes after `stop.max_turns`, and is never sent. Raise it.",
                    where=where,
                    turn=turn,
                )
            for name, target in scenario.named_targets.items():
                if turn > 1 and target.single_turn:
                    key = scenario.key_of_target(name)
                    yield english(
                        "{where}: a workflow gets only the first message. Set `{key}.history_input`.",
                        where=where,
                        key=key,
                    )
            for name in expect.node:
                yield from node_problems(where, fill_text(name, person.values))
            for pattern in expect.matches:
                try:
                    re.compile(filled := fill_text(pattern, person.values, re.escape))
                except (re.error, OverflowError) as error:
                    yield english(
                        "{where}: `{filled}` is not a regular expression ({error}).",
                        where=where,
                        filled=filled,
                        error=error,
                    )


def _expected(spec: PersonaSpec) -> list[object] | None:
    found = expectations_of(spec.script, spec.opening)
    return [[turn, expect.node, expect.matches, expect.form] for turn, expect in found.items()] or None


def _form_problem(
    scenario: Scenario, target: str, action: str, graph: Graph | None, mode: str | None
) -> str | None:
    key = scenario.key_of_target(target)
    if not scenario.named_targets[target].kind.has_nodes or (mode and mode not in FLOW_MODES):
        return english(
            "`{key}` is no Dify chatflow or workflow, so it shows no form. Remove `form`.", key=key
        )
    if not graph:
        return None
    actions = [branch for node, branch in graph.branches if node.is_action(branch)]
    # A long title is cut in the graph.
    if any(action == one.id or plain(action) == plain(one.label) or "…" in one.label for one in actions):
        return None
    return english(
        "`{key}.dsl` has no form with the action `{action}`. It has: {actions}",
        key=key,
        action=action,
        actions=", ".join(dict.fromkeys(one.id for one in actions)) or "-",
    )


def _node_problem(
    scenario: Scenario, target: str, name: str, graph: Graph | None, mode: str | None
) -> str | None:
    key, settings = scenario.key_of_target(target), scenario.named_targets[target]
    if not settings.kind.has_nodes:
        return english(
            "`{key}` has `type: {type}`, which reports no nodes. Name no node.", key=key, type=settings.type
        )
    if not settings.stream:
        return english("with `{key}.stream: false` Dify reports no nodes. Stream, or name no node.", key=key)
    mode = mode or (graph.mode if graph else None)
    if mode and mode not in FLOW_MODES:
        return english("`{key}` is a `{mode}` app, which has no nodes. Name no node.", key=key, mode=mode)
    if graph and graph.nodes and not graph.nodes_named(name):
        titles = [node.title for node in graph.nodes if node.is_step]
        hint = did_you_mean(name, titles) or (" " + english("Write a node's title or id."))
        return english("`{key}.dsl` has no node `{name}`.{hint}", key=key, name=name, hint=hint)
    return None
