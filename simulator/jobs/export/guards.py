"""For each kind of finding, the expectations and thresholds that miss while it stands."""

import math
from collections.abc import Sequence
from typing import Any

import polars as pl

from simulator.analysis.retest.model import Case, Subject
from simulator.core.language import english_template
from simulator.jobs.scripts import Key, Script
from simulator.scenario.steps import label_of
from simulator.scenario.template import as_template, placeholders
from simulator.scenario.values import plain
from simulator.store.graphs import read_graphs
from simulator.store.run import Run
from simulator.store.unmet import with_unmet

# Met by any reply, and missed if the request fails or is never sent.
_ANY_REPLY = ("matches", ".*")
_LONGEST_PHRASE = 200
_BY_WORDS = english_template(
    "{id}: only the bot's old words can be checked, so other words that are as bad will pass. "
    "Add `contains` for what the bot should say."
)
_UNGUARDED = english_template(
    "{id}: the run holds nothing to check it by. Add `expect` to its conversations."
)
_NOTHING = english_template(
    "Nothing in the scenario can fail yet. Add `expect` to its steps, or `thresholds`."
)


class Guards:
    """Adds expectations to the scripts, and collects thresholds."""

    def __init__(self, run: Run, data: dict[str, Any], scripts: list[Script], places: dict[Key, int]) -> None:
        self._run, self._data, self._scripts, self._places = run, data, scripts, places
        self.thresholds: list[str] = []
        self.warnings: list[str] = []

    def add(self, subjects: Sequence[Subject], *, only_these: bool) -> None:
        if only_these:
            self._drop_unmet(but={subject.check for subject in subjects})
        unclosed = set()
        for subject in subjects:
            finding = subject.finding
            cases = [(case, self._places.get((case.conversation, finding.target))) for case in subject.cases]
            if finding.kind == "never_closes" and finding.source == "rule":
                unclosed |= {place for _, place in cases if place is not None}
            elif finding.kind != "unmet":
                node = self._name_of(finding.node_id, finding.target)
                self.thresholds += _thresholds(subject, node)
                added = [
                    self._expect(subject, case, place, node) for case, place in cases if place is not None
                ]
                if finding.kind == "gave_up" or finding.source == "model":
                    self.warnings.append((_BY_WORDS if any(added) else _UNGUARDED).format(id=finding.id))
        self.thresholds = list(dict.fromkeys([*self.thresholds, *self._closing(unclosed)]))
        if not (self.thresholds or any(step.expect for script in self._scripts for step in script.steps)):
            self.warnings.append(_NOTHING)

    def _expect(self, subject: Subject, case: Case, place: int, node: str | None) -> bool:
        finding, steps, wanted = subject.finding, self._scripts[place].steps, []
        # Later turns may have come to this place only through another fault, such as a stuck bot.
        for old in case.exchanges[:1]:
            if finding.kind == "gave_up" or finding.source == "model":
                said = (text.strip() for text in (case.mark or old.reply or "", *subject.refusals))
                wanted += [(old.turn, "not_contains", as_template(t[:_LONGEST_PHRASE])) for t in said if t]
            elif finding.kind in ("node_failed", "slow_node") and node:
                wanted.append((old.turn, "node", as_template(node)))
            elif finding.kind == "leak" and case.mark and case.mark.strip():
                wanted.append((old.turn, "not_contains", as_template(case.mark.strip())))
            elif finding.kind != "queueing":
                wanted.append((old.turn, *_ANY_REPLY))
        for turn, kind, value in wanted:
            if value not in (values := steps[turn - 1].expect.setdefault(kind, [])):
                values.append(value)
        return bool(wanted)

    def _closing(self, places: set[int]) -> list[str]:
        """The bot may close at any turn, so this is a threshold. It covers only these people."""
        rule = "termination.stop_phrase == 100%"
        if len(places) in (0, len(self._scripts)):
            return [rule] if places else []
        others = {script.name for place, script in enumerate(self._scripts) if place not in places}
        sent = [
            self._data.get("target"),
            self._data.get("targets"),
            [s.expect for one in self._scripts for s in one.steps],
        ]
        uses_name = "name" in placeholders(sent)
        for script in (self._scripts[place] for place in places):
            if script.name in others:
                script.attributes = ({"name": script.name} if uses_name else {}) | script.attributes
                script.name = f"{script.name} (closing)"
        return [f"personas.{self._scripts[place].name}.{rule}" for place in sorted(places)]

    def _drop_unmet(self, but: set[str | None]) -> None:
        """Those of other findings would keep the scenario failing."""
        checks = with_unmet(self._run.scan("checks"), self._run.scan("conversations"))
        dropped = set(checks.filter("unmet").select(pl.col("check").unique()).collect()["check"]) - but
        for step in (step for script in self._scripts for step in script.steps):
            kept = {
                kind: [v for v in each if label_of(kind, v) not in dropped]
                for kind, each in step.expect.items()
            }
            step.expect = {kind: each for kind, each in kept.items() if each}

    def _name_of(self, node_id: str | None, target: str) -> str | None:
        """Its title if no other node has it, since that reads better and outlasts a rebuilt node."""
        if node_id is None:
            return None
        nodes = (
            self._run.scan("nodes").filter(target=target).select("node_id", "title").unique().collect().rows()
        )
        graph = read_graphs(self._run.paths).get(target)
        nodes += [(node.id, node.title) for node in graph.nodes] if graph else []
        titles = {title for own, title in nodes if own == node_id}
        title = titles.pop() if len(titles) == 1 else None
        is_unique = all(own == node_id for own, other in nodes if plain(other) == plain(title))
        return title if title and title.strip() and len(title) < _LONGEST_PHRASE and is_unique else node_id


def _thresholds(subject: Subject, node: str | None) -> list[str]:
    finding = subject.finding
    if finding.source == "model" or finding.kind in ("gave_up", "node_failed"):
        return []
    rules = [f"findings.{finding.id} == 0"]
    if subject.limit_ms:
        timing = f"nodes.{node}.elapsed_ms.p50" if finding.kind == "slow_node" else f"{subject.timing}.p90"
        rules.append(f"{timing} < {math.ceil(subject.limit_ms)}ms")
    return rules
