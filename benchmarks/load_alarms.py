"""How often the steps of a search are found worse by chance, where the replies are real ones.

`python -m benchmarks.load_alarms FOLDER`, with the folder of `benchmarks.no_answer`. Several Japanese bots
answered the same questions there. The bot here gives one of their replies at random, so it rewords every
reply and sometimes has no answer. A search draws 30 questions, and has steps of the usual sizes. In its last
step, a share of the replies can be an apology in words that no rule knows, which echoes the question.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from random import Random

import polars as pl

from benchmarks.no_answer import replies_in
from benchmarks.tables import table
from simulator.analysis.capacity.quality import Reply, Sample, Sampler, rise
from simulator.analysis.no_answer import no_answer_reason
from simulator.core.metrics import FAULTS

_SEARCHES, _QUESTIONS, _SIZES = 200, 30, (5, 20, 80, 300, 500, 500)


def _as_replies(pairs: list[tuple[str, str]]) -> dict[str, list[Reply]]:
    rows = pl.DataFrame(pairs, ["user_message", "bot_message"], orient="row").with_columns(
        **{f"is_{name}": False for name in FAULTS},
        no_answer=no_answer_reason(pl.col("bot_message")),
        persona="user_message",
        **dict.fromkeys(("turn", "sent_at", "latency_ms", "queue_ms"), 1.0),
        is_right=False,
        measured=True,
    )
    by_question = defaultdict(list)
    for reply in Sampler().sample(rows.with_columns(is_no_answer=pl.col("no_answer").is_not_null())).replies:
        by_question[reply.message].append(reply)
    return by_question


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    every = replies_in(parser.parse_args().folder)
    real = _as_replies(
        [(question, reply) for language, question, reply, _ in every if language == "Japanese"]
    )
    questions = [question for question, replies in real.items() if len(replies) > 1]
    sorry = _as_replies(
        [(question, f"『{question}』やね。かんにん、ちょっと待ってな") for question in questions]
    )
    chance, rows = Random(0), []
    for share in (0, 0.03, 0.1, 0.3):
        alarms = 0
        for _ in range(_SEARCHES):
            asked, steps = chance.sample(questions, _QUESTIONS), []
            for place, size in enumerate(_SIZES, 1):
                bots = (
                    sorry if place == len(_SIZES) and chance.random() < share else real for _ in range(size)
                )
                steps.append(Sample([chance.choice(bot[chance.choice(asked)]) for bot in bots], 0, None))
            tested = [len(steps) - 1] if share else range(1, len(steps))
            alarms += any(rise(steps[n], steps[:lower]) for n in tested for lower in {min(n, 3), n})
        rows.append((f"{share:.0%}", f"{alarms} of {_SEARCHES}"))
    table(f"Real replies to {len(questions)} questions", ("Apologies", "Searches with an alarm"), rows)


if __name__ == "__main__":
    main()
