"""Settings that a run shows to be missing or too tight."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

import polars as pl

from simulator.core.language import tr
from simulator.core.text.farewells import CLOSING_CHARS, says_goodbye
from simulator.errors import InputError
from simulator.store.folder import RunFolder
from simulator.store.run import Run
from simulator.web.setup.form import Offer

_SAMPLE = 200
_RAN_ON = ("max_turns", "loop", "persona_done", "persona_gave_up")
_LAST_SENTENCE = re.compile(rf"[^.。!！?？\n]{{3,{CLOSING_CHARS}}}[.。!！]*\s*$")


def offers_of(folder: RunFolder) -> list[Offer]:
    """None while the run has no tables."""
    with suppress(InputError):
        return list(_ending_offers(Run(folder, folder.read_manifest())))
    return []


def _ending_offers(run: Run) -> Iterator[Offer]:
    stop, ending = run.scenario.stop, pl.col("termination")
    counts = run.scan("conversations").select(
        cut=((ending == "max_turns") & (pl.col("turns") > 1)).sum(),
        closed=(ending == "stop_phrase").sum(),
        total=pl.len(),
    )
    cut, closed, total = counts.collect().row(0)
    if not closed and (phrase := _closing_phrase(run)):
        text = tr("The bot ended with “{phrase}”. Is that its closing phrase?", phrase=phrase)
        yield Offer("phrases", "\n".join([*stop.phrases, phrase]), text)
    elif cut:
        more = min(2 * stop.max_turns, 1000)
        text = tr(
            "{cut:,} of {total:,} conversations were cut off at {turns} turns. Allow {more}?",
            cut=cut,
            total=total,
            turns=stop.max_turns,
            more=more,
        )
        yield Offer("max_turns", str(more), text)


def _closing_phrase(run: Run) -> str | None:
    """The sentence that ends half of the conversations, and after which the bot never has more to say."""
    keys = ["conversation", "target"]
    ran_on = run.scan("conversations").filter(pl.col("termination").is_in(_RAN_ON), pl.col("turns") > 1)
    turns = run.scan("turns").join(ran_on.select(keys).head(_SAMPLE), on=keys, how="semi").sort("turn")
    replies = turns.group_by(keys).agg(pl.col("bot_message").drop_nulls()).collect()["bot_message"].to_list()
    ends = [[_last_sentence(reply) for reply in said] for said in replies if said]
    for sentence, count in Counter(end[-1] for end in ends if end[-1]).most_common(1):
        having = [end for end in ends if sentence in end]
        # A survey that is cut off ends alike too, but always at the same turn.
        places = {place for end in having for place, last in enumerate(end) if last == sentence}
        is_alike = says_goodbye(sentence) or len(places) > 1
        # One that ends a first reply is a signature.
        is_final = all(end[0] != sentence and set(end[end.index(sentence) :]) == {sentence} for end in having)
        if is_alike and is_final and 2 * count >= len(ends):
            return sentence
    return None


def _last_sentence(reply: str) -> str:
    found = _LAST_SENTENCE.search(reply[-2 * CLOSING_CHARS :])
    return found[0].strip() if found else ""
