"""What a run takes from real logs before it starts: the features of `reference`, pauses and subjects."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from simulator.analysis.realism.model import Reference
from simulator.core.language import about, english
from simulator.core.text.lazy import lazy_regex
from simulator.core.text.letters import KANJI, folded
from simulator.errors import InputError
from simulator.scenario.load_settings import ThinkPauses
from simulator.scenario.model import Scenario
from simulator.store.folder import RunFolder

if TYPE_CHECKING:
    from simulator.scenario.files.logs.model import Logs

_KEPT_PAUSES, _LEAST_PAUSES = 50, 5
# After a longer pause the person had left, and came back.
_LONGEST_PAUSE = 600.0
_KEPT_SUBJECTS, _SUBJECT_WORDS, _READ_CONVERSATIONS, _READ_CHARS = 100, 3, 5000, 200
# A word that fewer people wrote may be one person's name, and must not reach a model.
_FEWEST_WRITERS = 3
_WORD = lazy_regex(rf"[{KANJI}]{{2,}}|[ァ-ヺー]{{3,}}|(?<![!-~])[a-zà-ÿа-я가-힣]{{2,}}(?=[.,!?]*(?![!-~]))")
Item = TypeVar("Item")


def with_real_logs(scenario: Scenario, warn: Callable[[str], object]) -> tuple[Scenario, Reference | None]:
    """`think_time: logs` and `topics: logs` become lists, so that workers and resumes need no file."""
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
    if scenario.topics == "logs":
        scenario = scenario.model_copy(update={"topics": _subjects(logs)})
    return scenario, reference_of([[turn.text for turn in one.turns] for one in logs.conversations])


def keep_reference(folder: RunFolder, reference: Reference | None) -> None:
    if reference:
        from simulator.analysis.realism.measure import write_reference

        write_reference(folder, reference)


def _pauses(logs: "Logs") -> list[float]:
    known = (turn.pause for one in logs.conversations for turn in one.turns if turn.pause is not None)
    pauses = sorted(max(pause, 0.0) for pause in known if pause <= _LONGEST_PAUSE)
    if len(pauses) < _LEAST_PAUSES or not pauses[-1]:
        sentence = english(
            "`think_time: logs` needs at least {least:,} pauses between messages, and these logs have too "
            "few. Add a `created_at` column with seconds, or write `think_time: human`.",
            least=_LEAST_PAUSES,
        )
        raise InputError(about(logs.path, sentence))
    return [round(pause, 2) for pause in _evenly(pauses, _KEPT_PAUSES)]


def _subjects(logs: "Logs") -> list[str]:
    """Each person's first words that others wrote too. A subject comes as often as its share calls for."""
    import polars as pl

    from simulator.analysis.terms import terms

    said = [
        [_WORD.findall(folded(turn.text[:_READ_CHARS])) for turn in one.turns]
        for one in _evenly(logs.conversations, _READ_CONVERSATIONS)
    ]
    writers = Counter(word for messages in said for word in {word for words in messages for word in words})
    common = pl.Series("word", [word for word, n in writers.items() if n >= _FEWEST_WRITERS], pl.String)
    telling = set(common.to_frame().filter(terms(pl.col("word")).list.len() > 0)["word"])
    subjects = []
    for messages in said:
        shared = ([word for word in dict.fromkeys(words) if word in telling] for words in messages)
        if first := next(filter(None, shared), None):
            subjects.append(" ".join(first[:_SUBJECT_WORDS]))
    if not subjects:
        sentence = english(
            "`topics: logs` found no subject that {least} conversations share. Use more logs, or "
            "`topics: auto`.",
            least=_FEWEST_WRITERS,
        )
        raise InputError(about(logs.path, sentence))
    return _evenly(sorted(subjects), _KEPT_SUBJECTS)


def _evenly(items: list[Item], most: int) -> list[Item]:
    kept = min(len(items), most)
    return [items[int((place + 0.5) * len(items) / kept)] for place in range(kept)]
