"""The targets' DSL exports: reading them, and holding them against the running apps."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from simulator.core.language import about, english
from simulator.core.masking.redaction import Redactor
from simulator.errors import InputError
from simulator.scenario.checks import thresholds_of
from simulator.scenario.graph import Graph
from simulator.scenario.model import Scenario, TargetSettings
from simulator.store.folder import RunFolder
from simulator.store.graphs import read_graphs
from simulator.targets.dify.app import App

_MOST_DIFFERENCES = 5


def load_graphs(scenario: Scenario, resumed: Path | None) -> tuple[dict[str, Graph], list[str]]:
    """The graphs by target, and the exports' credentials. A resume keeps the run's stored graphs."""
    graphs, keys = read_graphs(RunFolder(resumed)) if resumed else {}, []
    for name, target in scenario.named_targets.items():
        if not target.dsl:
            continue
        # Imported here, so that a worker, which is given its graphs, never loads the reader.
        from simulator.scenario.files.dsl import read_dsl

        if name in graphs:
            with suppress(InputError):
                keys += read_dsl(Path(target.dsl)).keys
            continue
        try:
            dsl = read_dsl(Path(target.dsl))
        except InputError as error:
            raise InputError(about(f"{scenario.key_of_target(name)}.dsl", error)) from None
        graphs[name] = dsl.graph
        keys += dsl.keys
    return graphs, keys


def graph_problems(scenario: Scenario, graphs: Mapping[str, Graph]) -> Iterator[str]:
    """Why a threshold on coverage cannot be measured."""
    for rule in (rule for rule in thresholds_of(scenario) if rule.figure == "coverage"):
        for name, target in scenario.named_targets.items():
            key, graph = scenario.key_of_target(name), graphs.get(name)
            start = f"thresholds: `{rule.text}`"
            if not target.stream:
                yield english(
                    "{start} cannot be measured with `stream: false`, which reports no nodes. Stream.",
                    start=start,
                )
            elif graph is None:
                yield english(
                    "{start} needs the Dify app's DSL export. Add `{key}.dsl`.", start=start, key=key
                )
            elif graph.differences:
                yield english(
                    "{start} needs the running app's DSL. Export `{key}.dsl` again. {differences}",
                    start=start,
                    key=key,
                    differences=graph.differences[0],
                )
            elif not graph.nodes:
                yield english(
                    "{start} cannot be measured: `{key}.dsl` is a `{mode}` app, which has no graph.",
                    start=start,
                    key=key,
                    mode=graph.mode,
                )
            elif rule.statistic == "branches" and not graph.branches:
                yield english(
                    "{start} cannot be measured: `{key}.dsl` has no branch. Use `coverage.nodes`.",
                    start=start,
                    key=key,
                )


def graph_warnings(scenario: Scenario, graphs: Mapping[str, Graph]) -> Iterator[str]:
    for name, graph in graphs.items():
        key = scenario.key_of_target(name)
        if graph.differences:
            yield english(
                "`{key}.dsl` does not match the running app, so coverage is not measured. {differences}",
                key=key,
                differences=graph.differences[0],
            )
        elif not graph.nodes:
            yield english(
                "`{key}.dsl` is a `{mode}` app, which has no graph, so coverage is not measured.",
                key=key,
                mode=graph.mode,
            )
        elif not scenario.named_targets[name].stream:
            yield english(
                "With `{key}.stream: false` Dify reports no nodes, so coverage is not measured.", key=key
            )


def check_graph(graph: Graph, app: App, settings: TargetSettings, redactor: Redactor) -> None:
    """On a resume, what differed in an earlier segment still counts."""
    found = form_differences(graph, app, is_workflow=settings.type == "dify-workflow")
    graph.checked, graph.differences = True, graph.differences or list(map(redactor.detail, found))


def form_differences(graph: Graph, app: App, *, is_workflow: bool) -> list[str]:
    """Where the app's mode and form are not the DSL's. Dify 0.15 names no mode."""
    found = []
    if app.mode and app.mode != graph.mode:
        found.append(
            english(
                "The running app's mode is `{mode}`, but the DSL's is `{exported}`.",
                mode=app.mode,
                exported=graph.mode,
            )
        )
    elif is_workflow and graph.mode != "workflow":
        found.append(
            english("The running app is a workflow, but the DSL's mode is `{mode}`.", mode=graph.mode)
        )
    elif not is_workflow and graph.mode == "workflow":
        found.append(english("The running app is a chat app or a chatflow, but the DSL is a workflow."))
    exported, running = {item.name: item for item in graph.inputs}, {f.variable: f for f in app.form}
    for name in {**running, **exported}:
        if name not in exported:
            found.append(english("The running app has the input `{name}`, but the DSL does not.", name=name))
        elif name not in running:
            found.append(english("The DSL has the input `{name}`, but the running app does not.", name=name))
        elif exported[name].type != running[name].kind:
            found.append(
                english("The input `{name}` has another type in the running app than in the DSL.", name=name)
            )
        elif running[name].kind == "select" and set(exported[name].options) != set(
            map(str, running[name].options or ())
        ):
            found.append(
                english("The input `{name}` has other options in the running app than in the DSL.", name=name)
            )
    return found[:_MOST_DIFFERENCES]
