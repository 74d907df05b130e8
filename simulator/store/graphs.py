"""graphs.json: the shape of each target's Dify app, for the targets that have a DSL."""

from collections.abc import Mapping
from copy import deepcopy

from simulator.core.language import english
from simulator.core.masking.scanning import MASK
from simulator.scenario.graph import Graph
from simulator.store.folder import RunFolder, read_json, write_json

_NAME = "graphs.json"


def write_graphs(folder: RunFolder, graphs: Mapping[str, Graph]) -> None:
    stored = deepcopy(graphs)
    for _, branch in (pair for graph in stored.values() for pair in graph.branches):
        for condition in branch.conditions:
            condition.value = MASK if condition.may_be_password else condition.value
    if stored:
        write_json(folder.path / _NAME, stored)


def read_graphs(folder: RunFolder) -> dict[str, Graph]:
    file = folder.path / _NAME
    damaged = english("{file} is damaged. Delete it, and run `doppelsim report RUN --dsl FILE`.", file=file)
    return read_json(file, dict[str, Graph], damaged) or {}
