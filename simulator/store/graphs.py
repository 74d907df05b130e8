"""graphs.json: the shape of each target's Dify app, for the targets that have a DSL."""

from collections.abc import Mapping
from copy import deepcopy

import msgspec

from simulator.core.language import english
from simulator.core.masking.scanning import MASK
from simulator.errors import InputError
from simulator.scenario.graph import Graph
from simulator.store.folder import RunFolder, write_json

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
    try:
        return msgspec.json.decode(file.read_bytes(), type=dict[str, Graph])
    except FileNotFoundError:
        return {}
    except (OSError, msgspec.DecodeError):
        raise InputError(
            english("{file} is damaged. Delete it, and run `doppelsim report RUN --dsl FILE`.", file=file)
        ) from None
