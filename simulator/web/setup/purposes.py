"""What a test can be for: the few settings of each purpose, and the scenario keys that they become."""

from typing import NamedTuple

from simulator.core.language import english
from simulator.scenario.questions import AskSettings
from simulator.scenario.values import Data, at
from simulator.web.setup.fields import OF_PURPOSES, OF_SEARCH, Field, put
from simulator.web.setup.form import Reader

# A run of more conversations is estimated first.
_LARGEST_UNASKED = 10
MOST_TRIED = 5


class Purpose(NamedTuple):
    title: str
    summary: str
    defaults: dict[str, str]


_LIMITS = {"think": "10", "first_token": "5", "failures": "1"}
PURPOSES = {
    "try": Purpose(english("Try a conversation"), english("See how a persona and your bot get on."), {}),
    "answers": Purpose(
        english("Check the answers"),
        english("Your questions, and which answers are wrong."),
        {"concurrency": "5"},
    ),
    "logs": Purpose(
        english("Generate logs"),
        english("Many varied conversations to read or export."),
        {"conversations": "50", "concurrency": "5"},
    ),
    "problems": Purpose(
        english("Find problems"),
        english("Difficult users, and a list of what went wrong."),
        {"conversations": "100", "concurrency": "5", "review": "on"},
    ),
    "stress": Purpose(
        english("Stress test"),
        english("Does it stay quick with many people at once?"),
        {"concurrency": "50", "minutes": "3", **_LIMITS},
    ),
    "capacity": Purpose(
        english("Find the capacity"),
        english("Adds people until the bot is too slow."),
        {"most": "200", "step": "30", **_LIMITS},
    ),
    "compare": Purpose(
        english("Compare versions"),
        english("The same people talk to two apps."),
        {"conversations": "100", "concurrency": "10", "review": "on"},
    ),
    # For an opened scenario whose load the form cannot show.
    "saved": Purpose(english("As in the file"), english("Keeps the load that the file sets."), {}),
}
_SHAPE = ("conversations", "duration", "grace", "concurrency", "ramp_up", "arrival_rate", "stages", "warm_up")
_DIFFICULT = {"terse": 0.15, "typo": 0.1, "ask_back": 0.1, "impatient": 0.05}
_DIFFICULT_WITH_MODEL = {"digress": 0.05, "change_mind": 0.05, "unsupported": 0.05}


class Search(NamedTuple):
    """The arguments of `capacity`."""

    lowest: int
    highest: int
    step_seconds: float


def search_of(reader: Reader) -> Search:
    typed: Data = {}
    for field in OF_SEARCH.values():
        field.write(typed, reader, always=True)
    highest = typed.get("highest", 1)
    return Search(min(max(highest // 16, 5), highest), highest, typed.get("step_seconds", 1))


def purpose_of(data: Data) -> str:
    """The purpose that would make this scenario's load."""
    load = data.get("load", {})
    if len(data.get("targets") or ()) > 1:
        return "compare"
    if load.get("stages") or load.get("arrival_rate") or (load.get("duration") and load.get("conversations")):
        return "saved"
    if load.get("duration"):
        return "stress"
    if data.get("questions") and not load.get("conversations"):
        return "answers"
    if data.get("behaviours"):
        return "problems"
    is_tried = load.get("conversations") == preset("try", data).get("load.conversations")
    return "try" if is_tried and not load.get("concurrency") else "logs"


def fields_of(purpose: str) -> list[Field]:
    return [OF_PURPOSES[name] for name in PURPOSES[purpose].defaults if name in OF_PURPOSES]


def preset(purpose: str, data: Data) -> Data:
    """The keys that a purpose sets with no field."""
    if purpose == "try" and ((count := _everyone(data)) is None or count > MOST_TRIED):
        return {"load.conversations": MOST_TRIED}
    is_many = (at(data, "load", "conversations") or 0) > _LARGEST_UNASKED
    topics = {"topics": "auto"} if is_many and (_is_played(data) or _explores_with_model(data)) else {}
    if purpose in ("logs", "compare"):
        return topics
    if purpose == "problems":
        shares = _DIFFICULT | (_DIFFICULT_WITH_MODEL if _is_played(data) else {})
        return {f"behaviours.{name}": share for name, share in shares.items()} | topics
    if purpose == "stress":
        ramp = round(min((at(data, "load", "duration") or 0) / 5, 60), 3)
        # Without `grace`, the last conversations would go on long after the time is up.
        limits = {"load.grace": 10, "load.abort_when": ["error_rate > 50%"]}
        return {"load.ramp_up": ramp, "load.warm_up": ramp, **limits}
    return {}


def take_preset(purpose: str, data: Data) -> list[str]:
    """Removes the keys that are as the purpose sets them, and returns them."""
    taken = [key for key, value in preset(purpose, data).items() if at(data, *key.split(".")) == value]
    for key in taken:
        put(data, key.split("."), None)
    return taken


def leave(purpose: str, data: Data) -> None:
    """Removes all that the purpose stood for, so that none of it runs unseen under another."""
    take_preset(purpose, data)
    for field in fields_of(purpose):
        field.clear(data)
    drop_shape(data)
    if purpose == "problems":
        data.pop("behaviours", None)


def drop_shape(data: Data) -> None:
    for key in _SHAPE:
        put(data, ("load", key), None)


def conversations_in(data: Data) -> int | None:
    """None where a file or the time decides."""
    load = data.get("load", {})
    is_timed = load.get("duration") or load.get("stages")
    count: int | None = load.get("conversations") or (None if is_timed else _everyone(data))
    return count


def is_large(data: Data) -> bool:
    count = conversations_in(data)
    return count is None or count > _LARGEST_UNASKED


def _everyone(data: Data) -> int | None:
    personas, questions = (data.get(key) or [] for key in ("personas", "questions"))
    if data.get("replay") or isinstance(personas, str) or isinstance(questions, str):
        return None
    ask = AskSettings().model_dump() | data.get("ask", {})
    askings: int = len(questions) * len(ask["forms"]) * ask["times"]
    return askings + sum(persona.get("in_a_row", 1) for persona in personas if persona.get("weight") != 0)


def _explores_with_model(data: Data) -> bool:
    personas = data.get("personas")
    return (
        bool(data.get("llm")) and isinstance(personas, list) and any(one.get("explore") for one in personas)
    )


def _is_played(data: Data) -> bool:
    personas = data.get("personas") or []
    is_scripted = isinstance(personas, list) and all(persona.get("script") for persona in personas)
    return bool(data.get("llm")) and not is_scripted
