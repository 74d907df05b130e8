"""The expectations and thresholds that miss while a finding stands."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from simulator.analysis.findings.kinds import kind_of
from simulator.analysis.retest.model import Subject
from simulator.core.language import english_template
from simulator.jobs.scripts import Key, Script
from simulator.scenario.steps import label_of
from simulator.scenario.template import as_template, placeholders
from simulator.scenario.values import plain
from simulator.store.graphs import read_graphs
from simulator.store.run import Run
from simulator.store.schema import KEY
from simulator.store.unmet import with_unmet

_LONGEST_TITLE = 200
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
            self._drop_unmet(but={check for one in subjects for check in (one.check, *one.more_checks)})
        unclosed = set()
        for subject in subjects:
            finding, kind, added = subject.finding, kind_of(subject.finding), False
            node = self._name_of(finding.node_id, finding.target)
            self.thresholds += kind.thresholds(subject, node)
            for case in subject.cases:
                if (place := self._places.get((case.conversation, finding.target))) is None:
                    continue
                if kind.must_close:
                    unclosed.add(place)
                # Later turns may have come to this place only through another fault, such as a stuck bot.
                for key, value in kind.expect(subject, case, node) if case.exchanges else ():
                    step, added = self._scripts[place].steps[case.exchanges[0].turn - 1], True
                    step.expect[key] = list(dict.fromkeys([*step.expect.get(key, ()), as_template(value)]))
            if kind.undecided:
                self.warnings.append((_BY_WORDS if added else _UNGUARDED).format(id=finding.id))
        if any(kind_of(subject.finding).is_graded for subject in subjects) and self._were_all_checked():
            # A wrong answer in other words may be one that the rule cannot grade.
            self.thresholds.append("answers.unchecked == 0%")
        self.thresholds = list(dict.fromkeys([*self.thresholds, *self._closing(unclosed)]))
        if not (self.thresholds or any(s.expect or s.graded for one in self._scripts for s in one.steps)):
            self.warnings.append(_NOTHING)

    def _were_all_checked(self) -> bool:
        unchecked = self._run.scan("answers").filter(result="unchecked").select(KEY).collect()
        return self._places.keys().isdisjoint(unchecked.iter_rows())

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
        return title if title and title.strip() and len(title) < _LONGEST_TITLE and is_unique else node_id
