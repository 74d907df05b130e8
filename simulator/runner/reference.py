"""What a run takes from real logs before it starts: the features of `reference`, and people's pauses."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from simulator.analysis.realism.model import Reference
from simulator.core.language import about, english
from simulator.errors import InputError
from simulator.scenario.load_settings import ThinkPauses
from simulator.scenario.model import Scenario
from simulator.store.folder import RunFolder

if TYPE_CHECKING:
    from simulator.scenario.files.logs.model import Logs

_KEPT_PAUSES, _LEAST_PAUSES = 50, 5
# After a longer pause the person had left, and came back.
_LONGEST_PAUSE = 600.0


def with_real_logs(scenario: Scenario, warn: Callable[[str], object]) -> tuple[Scenario, Reference | None]:
    """`think_time: logs` becomes a list of pauses, so that workers and resumes need no file."""
    wants_pauses = scenario.load.think_time == "logs"
    source = scenario.reference or (scenario.replay if wants_pauses else None)
    if not source:
        return scenario, None
    # Imported here, so that a worker never loads the readers or polars.
    from simulator.analysis.realism.measure import reference_of
    from simulator.store.chat_logs import read_logs

    logs = read_logs(Path(source), scenario.encoding, scenario.log_columns)
    if wants_pauses:
        load = scenario.load.model_copy(update={"think_time": ThinkPauses(pauses=_pauses(logs))})
        scenario = scenario.model_copy(update={"load": load})
    if not scenario.reference:
        return scenario, None
    for warning in logs.warnings:
        warn(warning)
    return scenario, reference_of([[turn.text for turn in one.turns] for one in logs.conversations])


def keep_reference(folder: RunFolder, reference: Reference | None) -> None:
    if reference:
        from simulator.analysis.realism.measure import write_reference

        write_reference(folder, reference)


def _pauses(logs: "Logs") -> list[float]:
    """Evenly spaced quantiles."""
    known = (turn.pause for one in logs.conversations for turn in one.turns if turn.pause is not None)
    pauses = sorted(max(pause, 0.0) for pause in known if pause <= _LONGEST_PAUSE)
    if len(pauses) < _LEAST_PAUSES or not pauses[-1]:
        sentence = english(
            "`think_time: logs` needs at least {least:,} pauses between messages, and these logs have too "
            "few. Add a `created_at` column with seconds, or write `think_time: human`.",
            least=_LEAST_PAUSES,
        )
        raise InputError(about(logs.path, sentence))
    kept = min(len(pauses), _KEPT_PAUSES)
    return [round(pauses[int((place + 0.5) * len(pauses) / kept)], 2) for place in range(kept)]
