"""Diversity of played personas with and without a population, beside people's.

Run it as `python -m benchmarks.diversity`. It uses the small local model of `make test-llm`.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import simulator
from benchmarks.tables import table
from simulator.analysis.figures.diversity import HUMAN_FIGURES, diversity_figures
from simulator.practice.process import background_bot
from simulator.practice.settings import CLOSING_PHRASES, BotSettings
from simulator.views.text import number, percent
from tests.real_model.local_model import SLOTS, local_model

PERSONA = "A customer of a convenience store, answering its survey."
POPULATION = {
    "age": {"range": [18, 79]},
    "job": ["nurse", "student", "bus driver", "cook", "farmer", "programmer", "teacher", "electrician"],
    "usually buys": ["coffee", "beer", "rice balls", "stamps", "cat food", "ice cream", "batteries"],
    "dislikes": ["the queue", "the prices", "the parking", "the music", "empty shelves"],
}
TURNS, MAX_TOKENS = 5, 40


def measure(llm: dict[str, Any], bot: str, population: dict[str, Any], count: int, seed: int) -> list[str]:
    scenario = {
        "seed": seed,
        "language": "en",
        "target": {"url": bot, "api_key": "app-practice"},
        "llm": llm,
        "personas": [PERSONA],
        "population": population,
        "stop": {"phrases": [CLOSING_PHRASES["en"]], "max_turns": TURNS},
        "load": {"conversations": count, "concurrency": SLOTS, "think_time": 0},
    }
    with TemporaryDirectory() as folder:
        run = simulator.run(scenario, out=Path(folder, "run"))
        figures = diversity_figures(run.scan("conversations"), run.scan("turns"), "default")
    length = figures.message_length
    return [
        number(length.n),
        *_cells(figures.distinct_2, figures.compression, length.p50, length.p90),
        percent(figures.duplicate_rate),
    ]


def _cells(
    distinct: float | None, compression: float | None, p50: float | None, p90: float | None
) -> list[str]:
    return [
        "too little text" if distinct is None else f"{distinct:.3f}",
        "too little text" if compression is None else f"{compression:.2f}",
        "" if p50 is None else f"{number(p50)} / {number(p90)}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=32, help="for each of the two runs")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    settings = BotSettings(turns=TURNS, latency=0.01, chunk_delay=0)
    with local_model() as (url, model), background_bot(settings) as bot:
        llm = {"url": url, "model": model, "api_key": "no-key-needed", "timeout": "5m"}
        played = llm | {"params": {"max_tokens": MAX_TOKENS}}
        rows = [
            [label, *measure(played, bot, population, options.conversations, options.seed)]
            for label, population in (("One persona", {}), ("One persona and a population", POPULATION))
        ]
    rows += [
        [f"People: {people.corpus}", "", *_cells(*people[2:]), ""]
        for people in HUMAN_FIGURES
        if people.unit == "words"
    ]
    header = ("Who writes", "Messages", "Distinct-2", "Compression", "Words, median / p90", "Duplicates")
    table(f"Diversity on {model}", header, rows)
    print("A model this small follows its persona poorly: these figures do not predict a larger one's.")


if __name__ == "__main__":
    main()
