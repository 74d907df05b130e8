"""The realism score on public corpora, and of played personas in a release and now.

Run it as `python -m benchmarks.realism CORPORA`, where CORPORA holds the clones that corpora.py names.
With --url, --model, --release and --keep it also plays personas, which takes minutes of a model's time.
"""

import argparse
from pathlib import Path
from random import Random
from statistics import fmean, quantiles

import polars as pl

import simulator
from benchmarks import assistant_style
from benchmarks.corpora import Dialogue, first_turns, halves, read_corpora, said_by, write_jsonl
from benchmarks.realism_runs import Arm, played_run
from benchmarks.tables import table
from simulator.analysis.realism.measure import profile_of_texts, reference_of, run_profile
from simulator.analysis.realism.model import Reference
from simulator.analysis.realism.score import realism_of
from simulator.views.realism import realism_rows

PLAYED_CORPUS = "DBDC3, English, TickTock bot"
COPY_WORDS, RESAMPLES, SPLITS = 5, 200, 10
Texts = list[list[str]]


def texts_of(role: str, dialogues: list[Dialogue]) -> Texts:
    return [texts for dialogue in dialogues if (texts := said_by(role, dialogue))]


def score(texts: Texts, reference: Reference) -> float:
    value = realism_of(profile_of_texts(texts), reference).score
    assert value is not None, "too few messages, or another language"
    return value


def corpus_row(name: str, dialogues: list[Dialogue]) -> list[str]:
    people = texts_of("user", dialogues)
    reference = reference_of(people)
    lines = assistant_style.JAPANESE if "Japanese" in name else assistant_style.ENGLISH
    # As many turns as the corpus has, so that only the style differs.
    turns = round(fmean(map(len, people)))
    styled = [lines[start : start + turns] for start in range(0, len(lines) - turns + 1, turns)]
    # Unlike the baseline, each score here knows the noise of one half only.
    splits = (halves(dialogues, seed) for seed in range(SPLITS))
    across = fmean(score(texts_of("user", a), reference_of(texts_of("user", b))) for a, b in splits)
    scores = (
        across,
        score(styled, reference),
        score(texts_of("assistant", dialogues), reference),
    )
    return [name, f"{len(people):,}", f"{sum(map(len, people)):,}", *(f"{value:.2f}" for value in scores)]


def words(text: str) -> tuple[str, ...]:
    return tuple("".join(c if c.isalnum() else " " for c in text.casefold().replace("'", "")).split())


def by_conversation(turns: pl.DataFrame, column: str) -> Texts:
    return turns.group_by("conversation", maintain_order=True).agg(column)[column].to_list()


def played(dialogues: list[Dialogue], options: argparse.Namespace) -> None:
    known, held_out = halves([first_turns(one, options.turns) for one in dialogues])
    options.keep.mkdir(parents=True, exist_ok=True)
    write_jsonl(known, logs := options.keep / "known.jsonl")
    reference = reference_of(texts_of("user", held_out))
    real = {
        words(text)
        for texts in texts_of("user", dialogues)
        for text in texts
        if len(text.split()) > COPY_WORDS
    }
    llm = {"url": options.url, "model": options.model, "api_key": "none", "timeout": "15m", "concurrency": 4}
    arms = [
        Arm(f"{version}-{kind}", source, source == logs, code)
        for kind, source in (("described", options.release / "scenarios/personas/en.yaml"), ("logs", logs))
        for version, code in (("release", options.release), ("now", None))
    ]
    rows, features = [], []
    for arm in arms:
        run = simulator.load(played_run(arm, known, llm, options.personas, options.keep))
        realism = realism_of(run_profile(run, "default"), reference)
        if realism.score is None:
            raise SystemExit(f"{arm.name}: {realism.notes[0]} Raise --personas, with a new --keep.")
        sent = by_conversation(run.turns, "user_message")
        again = [score(Random(seed).choices(sent, k=len(sent)), reference) for seed in range(RESAMPLES)]
        low, *_, high = quantiles(again, n=20)
        copies = fmean(words(text) in real for texts in sent for text in texts)
        figures = (realism.messages, f"{realism.score:.2f}", f"{low:.2f}-{high:.2f}", f"{copies:.1%}")
        rows.append([arm.name, *map(str, figures)])
        features.append(realism_rows(realism))
    header = ("Personas", "Messages", "Score", "90% of resamples", "Copies")
    table(f"{PLAYED_CORPUS}: scored on {len(held_out)} other conversations", header, rows)
    by_feature = [[one[0][0], *(arm[1] for arm in one), one[0][2]] for one in zip(*features, strict=True)]
    table("Features", ("Feature", *(arm.name for arm in arms), "People"), by_feature)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--url", help="an OpenAI-compatible server that needs no key")
    parser.add_argument("--model")
    parser.add_argument("--release", type=Path, help="the source tree of the release to compare with")
    parser.add_argument("--keep", type=Path, help="a folder for the runs; those in it are scored again")
    parser.add_argument("--personas", type=int, default=16)
    parser.add_argument("--turns", type=int, default=10, help="use only so many of each conversation")
    options = parser.parse_args()
    if options.url and not (options.model and options.release and options.keep):
        parser.error("--url needs --model, --release and --keep")
    corpora = read_corpora(options.corpora)
    header = ("Corpus", "Conversations", "Messages", "Two halves", "Assistant style", "The bot's own lines")
    table("Realism", header, [corpus_row(name, dialogues) for name, dialogues in corpora.items()])
    if options.url:
        played(corpora[PLAYED_CORPUS], options)


if __name__ == "__main__":
    main()
