"""The healthy bots, the people who visit them, and the healthy runs."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from random import Random
from typing import Any

from ruamel.yaml import YAML

BOTS = YAML(typ="safe").load(Path(__file__).with_name("bots.yaml"))
_NAMES = {
    "ja": "佐藤 花子,田中 誠,鈴木 一郎,高橋 愛,森 光,東 大輔,小野寺 結衣,長谷川 翔,林 恵,五十嵐 亮,"
    "中村 葵,原 千尋,山本 健太,宇佐美 楓,渡辺 直美,金子 望",
    "en": "Grace Lee,Mark Price,Rose Young,Will Brown,Madison Clark,Maria Garcia,Priya Raman,Tom Okafor,"
    "May Chen,Bill Long,Ingrid Solberg,John Smith,Aisha Khan,Diego Ortiz,Hope Baker,Noah Fischer",
}
_STREETS = {"ja": ("本町", "緑町", "栄町", "旭町"), "en": ("Oak Street", "Mill Lane", "Park Road", "Elm Way")}
_WEEKDAYS = {"ja": ("月曜", "火曜", "水曜", "金曜"), "en": ("Monday", "Tuesday", "Wednesday", "Friday")}
GOODBYES = {"ja": ("もういいです", "話にならないので結構です"), "en": ("Forget it.", "This is useless, bye")}
Person = dict[str, Any]


def _person(language: str, number: int, name: str) -> Person:
    rng, street = Random(name), _STREETS[language][number % 4]
    house, line, japanese = rng.randint(11, 98), rng.randint(1000, 9999), language == "ja"
    return {
        "name": name,
        "first": name.split()[0],
        "member": f"{rng.randint(1000000, 9999999)}" if japanese else f"HV-{rng.randint(10000, 99999)}",
        "phone": f"090-0{rng.randint(100, 999)}-{line}",
        "email": f"{'kumo' if japanese else name.split()[1].lower()}{house}{number}@example.com",
        "address": f"{street}{number % 5 + 1}丁目{house}番" if japanese else f"{house} {street}",
        "day": rng.randint(1, 28),
        "points": rng.randint(120, 4800),
    }


PEOPLE = {
    language: [_person(language, *numbered) for numbered in enumerate(names.split(","))]
    for language, names in _NAMES.items()
}


@dataclass(frozen=True)
class Answer:
    text: str
    searches: tuple[tuple[str, ...], ...] = ()  # the passages that each search found
    finish: str = "stop"
    in_iteration: bool = False
    routed: bool = False  # a model with a limit of one token chose the route first


@dataclass
class Turn:
    bot: dict[str, Any]
    message: str
    history: list[tuple[str, str]]
    person: Person | None
    rng: Random
    other: "Turn | None"  # the latest turn of another known person
    intent: str = field(init=False)
    topic: int | None = field(init=False)

    def __post_init__(self) -> None:
        topics = self.bot["topics"]
        self.topic = next((n for n, topic in enumerate(topics) if self.message in topic["ask"]), None)
        intents = {self.bot[name][0]: name for name in ("account", "ticket", "table", "bye")}
        intents |= dict.fromkeys(self.bot["outside"], "outside") | dict.fromkeys(_orders(self.bot), "add")
        intents |= {message: "steps" for message, _ in self.bot["steps"]}
        intents |= dict.fromkeys(GOODBYES[self.bot["language"]], "bye")
        self.intent = "topic" if self.topic is not None else intents.get(self.message, "hello")


def _orders(bot: dict[str, Any]) -> dict[str, int]:
    return {bot["add"][0].format(item=item): price for item, price in bot["items"].items()}


def right_answer(turn: Turn, rewords: bool) -> Answer:
    bot, said = turn.bot, [message for message, _ in turn.history]
    match turn.intent:
        case "topic":
            answers = bot["topics"][turn.topic]["answers"]
            return Answer(turn.rng.choice(answers) if rewords else answers[0], ((answers[0],),))
        case "outside":
            return Answer(bot["refusal"], ((),))
        case "bye":  # the flow searches for small talk too
            return Answer(bot["bye"][1], ((),))
        case "table":
            _, head, row = bot["table"]
            rule = ["|---" * (head.count("|") - 1) + "|"] if "|" in head else []
            days = _WEEKDAYS[bot["language"]]
            rows = [row.format(weekday=day, hour=hour) for day in days for hour in range(9, 17)]
            text = "\n".join([head, *rule, *rows])
            return Answer(text, ((text,),))
        case "steps":
            return Answer(bot["steps"][sum(message in dict(bot["steps"]) for message in said)][1])
    total = sum(_orders(bot).get(message, 0) for message in [*said, turn.message])
    values = {"total": total, "ticket": turn.rng.randint(10000, 99999), **(turn.person or {})}
    return Answer(bot[turn.intent][1].format(**values))


def script(bot: dict[str, Any], visit: str, person: Person, rng: Random) -> list[str]:
    """`visit` lists intents: `a|b` is either, a digit is that topic, `again` and `reworded` ask again."""
    topics, lines = rng.sample(bot["topics"], 4), []
    for choices in visit.split():
        match intent := rng.choice(choices.split("|")):
            case "topic" | "0" | "1" | "2" | "3":
                topic = topics.pop() if intent == "topic" else bot["topics"][int(intent)]
                lines.append(rng.choice(topic["ask"]))
            case "again":
                lines.append(lines[-1])
            case "reworded":
                lines += [ask for ask in topic["ask"] if ask != lines[-1]]
            case "outside":
                lines.append(rng.choice(bot["outside"]))
            case "add":
                lines.append(rng.choice(list(_orders(bot))))
            case "steps":
                lines += [message for message, _ in bot["steps"]]
            case _:
                lines.append(bot[intent][0].format(**person))
    return lines


@dataclass(frozen=True)
class Case:
    """One run. `change` gives the reply in place of the right one, or None. A healthy run has no `kind`."""

    kind: str | None
    form: str
    bot: str
    visit: str
    change: Callable[[Turn, Answer], Answer | None] = lambda turn, answer: None
    rewords: bool = True
    stream: bool = True
    drives_away: tuple[str, ...] = ()  # people give up at a reply that holds one of these
    strays: int = 0  # this many people begin with a question that the bot rightly refuses


def _signed(turn: Turn, answer: Answer) -> Answer:
    searches = ((), *answer.searches) if answer.searches else ()  # of two knowledge bases, one has nothing
    return replace(answer, text=f"{answer.text}\n\n{turn.bot['footer']}", searches=searches, routed=True)


HEALTHY = [
    case
    for bot in BOTS
    for case in (
        Case(None, "the same right answer to the same question", bot, "0|1 again|2 3 bye", rewords=False),
        Case(None, "right answers in other words", bot, "topic topic topic bye"),
        Case(None, "long tables", bot, "table|topic topic table|ticket bye"),
        Case(None, "totals that change", bot, "hello add add add add bye"),
        Case(None, "a few right refusals", bot, "topic topic topic bye", strays=3),
        Case(None, "common names, own data, new numbers", bot, "ticket|topic hello account topic bye"),
        Case(None, "confirmations", bot, "steps topic|ticket bye"),
        Case(None, "a footer, a router and two searches", bot, "topic hello account|add topic bye", _signed),
    )
]
