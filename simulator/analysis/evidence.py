"""What the bot had to go on in a turn: its inputs, searches, tools, route, and how its models stopped.

The frames cover a whole run, with a row for each request that has such evidence. `evidence_of` gathers them
for some conversations. No row means that nothing is known: it is never proof that the bot did not search.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

from simulator.analysis.compare.replays import stored_personas
from simulator.analysis.coverage.paths import REQUEST
from simulator.plan.people import persona_names
from simulator.scenario.model import PersonaSpec
from simulator.scenario.person import Person
from simulator.scenario.template import fill_structure, placeholders
from simulator.store.graphs import read_graphs
from simulator.store.run import Run, has_tags, row_count
from simulator.store.schema import KEY, SCHEMAS

_NAME = pl.col("name")


class Passage(NamedTuple):
    dataset: str | None
    document: str | None
    score: float | None
    content: str | None


class Search(NamedTuple):
    node_id: str | None
    query: str | None  # None where only the reply's citations are known
    found: int  # more than there are passages if some were not kept
    passages: list[Passage]  # the best first


class ToolCall(NamedTuple):
    tool: str | None
    input: str | None
    output: str | None


@dataclass
class Evidence:
    inputs: dict[str, Any] = field(default_factory=dict)
    searches: list[Search] = field(default_factory=list)
    tools: list[ToolCall] = field(default_factory=list)
    route: str | None = None
    variables: str | None = None  # JSON, read when the conversation ends: only its last turn has them
    # Those that are no plain stop, by node id. An `openai` target has the one key None.
    finish_reasons: dict[str | None, str] = field(default_factory=dict)

    @property
    def passages(self) -> list[Passage]:
        return [passage for search in self.searches for passage in search.passages]

    @property
    def found_nothing(self) -> bool:
        return bool(self.searches) and not any(search.found for search in self.searches)

    @property
    def cut_off(self) -> bool:
        return "length" in self.finish_reasons.values()


def searches(run: Run, where: pl.Expr | bool = True) -> pl.LazyFrame:
    """REQUEST, `search` (its number in the request), `node_id`, `query`, `found`."""
    if not has_tags(run, "search", "citation"):
        return _nothing(node_id=pl.String, query=pl.String, found=pl.UInt32, search=pl.UInt32)
    own = _tags(run, where, "search").select(
        *REQUEST, "node_id", query=_field("query"), found=_field("found").cast(pl.UInt32, strict=False)
    )
    numbered = own.with_columns(search=pl.col("turn").cum_count().over(REQUEST)).drop_nulls("found")
    cited = _citations(run, where).group_by(REQUEST, maintain_order=True).agg(found=pl.len())
    return pl.concat([numbered, cited.with_columns(search=pl.lit(1, pl.UInt32))], how="diagonal")


def passages(run: Run, where: pl.Expr | bool = True) -> pl.LazyFrame:
    """REQUEST, `search`, `rank` (from 1), `dataset`, `document`, `score`, `content`."""
    if not has_tags(run, "passage", "citation"):
        texts = {name: pl.Float64 if name == "score" else pl.String for name in Passage._fields}
        return _nothing(**texts, search=pl.UInt32, rank=pl.UInt32)
    fields = [
        _field(name).cast(pl.Float64 if name == "score" else pl.String, strict=False)
        for name in Passage._fields
    ]
    own = (
        _tags(run, where, "search", "passage")
        .select(*REQUEST, "name", *fields)
        .with_columns(search=(_NAME == "search").cum_sum().over(REQUEST))
        .filter(_NAME == "passage")
        .drop("name")
    )
    cited = _citations(run, where).select(*REQUEST, *fields, search=pl.lit(1, pl.UInt32))
    return pl.concat([own, cited]).with_columns(rank=pl.col("turn").cum_count().over(*REQUEST, "search"))


def tool_calls(run: Run, where: pl.Expr | bool = True) -> pl.LazyFrame:
    """REQUEST, `node_id`, `tool`, `input`, `output`: an agent's calls, and tool and HTTP nodes."""
    return _tags(run, where, "tool_call").select(*REQUEST, "node_id", *map(_field, ToolCall._fields))


def finish_reasons(run: Run, where: pl.Expr | bool = True) -> pl.LazyFrame:
    """REQUEST, `node_id`, `reason`. The token limit is `length`."""
    return _tags(run, where, "finish_reason").select(*REQUEST, "node_id", reason="value")


def routes(run: Run, where: pl.Expr | bool = True) -> pl.LazyFrame:
    """REQUEST, `route`: the classes that were chosen or, with none, the Answer nodes that ran."""
    if not (row_count(run, "nodes") or has_tags(run, "class_name")):
        return _nothing(route=pl.String)
    place = [*REQUEST, "node_id"]
    nodes = run.scan("nodes").filter(where)
    classifiers = nodes.filter(pl.col("type") == "question-classifier").select(place)
    # A run from before `class_name` has only the class's id, which its graph may name.
    labels = pl.LazyFrame(
        [
            (target, node.id, branch.id, branch.label)
            for target, graph in read_graphs(run.paths).items()
            for node, branch in graph.branches
        ],
        dict.fromkeys(("target", "node_id", "value", "label"), pl.String),
        orient="row",
    )
    by_id = (
        _tags(run, where, "branch")
        .join(classifiers, on=place, how="semi", maintain_order="left")
        .join(labels, on=["target", "node_id", "value"], maintain_order="left")
    )
    answers = nodes.filter(pl.col("type").is_in(["answer", "end"]))
    each = [
        rows.select(*REQUEST, route=name)
        .unique(maintain_order=True)
        .group_by(REQUEST)
        .agg("route")
        .with_columns(pl.col("route").list.join(" › "))
        for rows, name in ((_tags(run, where, "class_name"), "value"), (by_id, "label"), (answers, "title"))
    ]
    return pl.concat(each).unique(REQUEST, keep="first")


def inputs(run: Run, where: pl.Expr | bool = True) -> dict[tuple[int, str], dict[str, Any]]:
    """By conversation and target, for targets that have inputs. A `${VAR}` stays so, as it may be a key."""
    templates = {name: target.inputs for name, target in run.scenario.named_targets.items() if target.inputs}
    if not templates:
        return {}
    specs = [PersonaSpec.model_construct(**persona) for persona in stored_personas(run)]
    spec_of, unknown = dict(zip(persona_names(specs), specs, strict=True)), PersonaSpec.model_construct()
    people = run.scan("conversations").filter(where, pl.col("target").is_in(list(templates)))
    found = {}
    for number, target, name, attributes in people.select(*KEY, "persona", "attributes").collect().rows():
        values = Person(number, name, spec_of.get(name, unknown), json.loads(attributes)).values
        found[number, target] = {
            variable: fill_structure(template, values)
            for variable, template in templates[target].items()
            if all(used in values for used in placeholders(template))
        }
    return found


def evidence_of(run: Run, numbers: Collection[int]) -> dict[tuple[int, str, int], Evidence]:
    """For every turn of these conversations, by conversation, target and turn. The last attempt counts."""
    ours = pl.col("conversation").is_in(list(numbers))
    last = run.scan("turns").filter(ours).group_by(*KEY, "turn").agg(pl.col("attempt").max()).collect()
    given = inputs(run, ours)
    found = {row[:3]: Evidence(given.get(row[:2], {})) for row in last.iter_rows()}

    def rows(frame: pl.LazyFrame, *columns: str | pl.Expr) -> Iterator[tuple[Any, ...]]:
        kept = frame.join(last.lazy(), on=REQUEST, how="semi", maintain_order="left")
        return ((row[:3], *row[3:]) for row in kept.select(*KEY, "turn", *columns).collect().iter_rows())

    of_search = defaultdict(list)
    for key, number, *passage in rows(passages(run, ours), "search", *Passage._fields):
        of_search[key, number].append(Passage(*passage))
    for key, number, node, query, count in rows(searches(run, ours), "search", "node_id", "query", "found"):
        found[key].searches.append(Search(node, query, count, of_search[key, number]))
    for key, *call in rows(tool_calls(run, ours), *ToolCall._fields):
        found[key].tools.append(ToolCall(*call))
    for key, route in rows(routes(run, ours), "route"):
        found[key].route = route
    for key, node, reason in rows(finish_reasons(run, ours), "node_id", "reason"):
        found[key].finish_reasons[node] = reason
    ends = last.group_by(KEY).agg(pl.max("turn")).lazy()
    variables = run.scan("tags").filter(ours, name="variables").select(*KEY, "value").join(ends, on=KEY)
    for number, target, value, turn in variables.collect().rows():
        found[number, target, turn].variables = value
    return found


def _nothing(**columns: type[pl.DataType]) -> pl.LazyFrame:
    """A query costs much the same with no rows as with a few, and a report has dozens of these."""
    return pl.LazyFrame(schema={name: SCHEMAS["turns"][name] for name in REQUEST} | columns)


def _tags(run: Run, where: pl.Expr | bool, *names: str) -> pl.LazyFrame:
    return run.scan("tags").filter(where, _NAME.is_in(names), pl.col("turn").is_not_null())


def _citations(run: Run, where: pl.Expr | bool) -> pl.LazyFrame:
    """They stand for one search where no node tells more: in chat apps, blocking replies and older runs."""
    searched = _tags(run, where, "search").select(REQUEST)
    return _tags(run, where, "citation").join(searched, on=REQUEST, how="anti", maintain_order="left")


def _field(name: str) -> pl.Expr:
    """Null where the value is no JSON: a Python target may give these names to tags of any shape."""
    return pl.col("value").str.json_path_match(f"$.{name}").alias(name)
