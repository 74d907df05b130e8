"""The settings that a version ran under, as far as they decide what its conversations could do."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Self

from simulator.analysis.compare.replays import stored_personas
from simulator.store.run import Run


@dataclass(frozen=True)
class Conditions:
    # For each ending, what its rule depends on. Two versions with equal values could both end that way.
    endings: Mapping[str, Hashable] = field(default_factory=dict)
    # The statement of each judged criterion.
    criteria: Mapping[str, str] = field(default_factory=dict)
    has_scripts: bool = False
    timeout_ms: float = 0.0
    retries: int = 0
    error_phrases: frozenset[str] = frozenset()
    people_at_once: int = 0

    @classmethod
    def of(cls, run: Run, target: str) -> Self:
        scenario, personas = run.scenario, stored_personas(run)
        stop, settings = scenario.stop, scenario.named_targets[target]
        played = [persona for persona in personas if not persona.get("script")]
        scripted = (persona for persona in personas if persona.get("script"))
        lengths = frozenset(len(p["script"]) + bool(p.get("opening")) + p.get("explore", 0) for p in scripted)
        most_turns = 1 if settings.single_turn else stop.max_turns
        people = run.scan("conversations").filter(target=target).select("conversation").collect().height
        endings = {
            "stop_phrase": (frozenset(stop.phrases), frozenset(stop.patterns)),
            "loop": stop.repeats,
            "persona_done": bool(played),
            "persona_gave_up": bool(played),
            "script_end": frozenset(length for length in lengths if length <= most_turns),
            "max_turns": most_turns if played or max(lengths, default=0) > most_turns else None,
        }
        return cls(
            endings,
            scenario.judge.criteria if scenario.judge else {},
            bool(lengths),
            settings.timeout * 1000,
            settings.retries,
            frozenset(settings.error_phrases),
            min(scenario.load.concurrency or people, people),
        )
