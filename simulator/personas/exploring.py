"""A person who, with no model, asks about what the bot's own sources and replies mention.

Each question follows from the seed and from this conversation alone, so workers need share nothing.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import msgspec

from simulator.core.records import MAY_REFUSE
from simulator.personas.leads import mentions, names_in, subjects_in
from simulator.plan.aims.openings import PHRASES, language_for, phrase_about
from simulator.protocols import Message, Person, Transcript

_ASKS_BACK = re.compile(r"(?:[?？]|か。)\s*$")
_LONGEST_READ = 4000


class _Lead(NamedTuple):
    subject: str
    # The bot has a passage on it, or offers it as a question. So it should answer.
    is_known: bool = False
    passage: str = ""
    is_question: bool = False


class _Passage(msgspec.Struct):
    content: str = ""


def explored(person: Person, transcript: Transcript, start: int, language: str | None) -> Message:
    """The next message of someone whose script took `start` messages."""
    said, phrases = transcript.exchanges, PHRASES[language_for(language, transcript.exchanges[0].bot)]
    # A third equal reply would be a loop, of this person's own making.
    if len(said) > start and said[-1].bot == said[-2].bot:
        return Message("", "script_end")
    taken: list[_Lead] = []
    lead, tries = None, 0
    for place in range(start, len(said) + 1):
        if lead and tries < len(phrases.again) and _asks_again(lead, tries, transcript, place - 1):
            tries += 1
        elif lead := _next_lead(person, transcript, place, taken):
            taken.append(lead)
            tries = 0
    if not lead or len(said) - start >= person.spec.explore:
        return Message(phrases.farewell, "script_end", tags=[MAY_REFUSE])
    form = phrases.again[tries - 1] if tries else phrases.question
    text = lead.subject if lead.is_question else phrase_about(form, lead.subject)
    return Message(text, tags=[] if lead.is_known and not tries else [MAY_REFUSE])


def _asks_again(lead: _Lead, tries: int, transcript: Transcript, place: int) -> bool:
    """After a reply that is beside the point: once, or for as long as the bot asks what is meant."""
    reply = transcript.exchanges[place].bot
    if lead.is_question or mentions(reply, lead.subject) or any(_passages(transcript, place)):
        return False
    return bool(_ASKS_BACK.search(reply)) or (lead.is_known and not tries)


def _next_lead(person: Person, transcript: Transcript, place: int, taken: list[_Lead]) -> _Lead | None:
    asked = {lead.subject for lead in taken} | {one.user for one in transcript.exchanges[:place]}
    for leads in _leads(person, transcript, place, {lead.passage for lead in taken}):
        if fresh := [lead for lead in leads if lead.subject not in asked]:
            return fresh[int(person.draw("explore", place) * len(fresh))]
    return None


def _leads(person: Person, transcript: Transcript, place: int, followed: set[str]) -> Iterator[list[_Lead]]:
    """The most promising first. A passage that is new leads away from what has been asked."""
    found = [list(_passages(transcript, earlier)) for earlier in range(place)]
    passages = list(dict.fromkeys(text for some in found for text in some))
    yield [_Lead(person.topic)] if person.topic else []
    # The best passage for one's own question has just been answered from.
    read = followed | {some[0] for some in found if some}
    yield [_Lead(one, True, text) for text in passages if text not in read for one in subjects_in(text)]
    yield [_Lead(question, True, is_question=True) for question in transcript.starters]
    yield [
        *(_Lead(one, True, text) for text in passages for one in subjects_in(text)),
        *(_Lead(one) for text in passages for one in names_in(text)),
    ]
    replies = [transcript.greeting or "", *(one.bot for one in transcript.exchanges[:place])]
    texts = [text[:_LONGEST_READ] for text in replies]
    yield [_Lead(one) for text in texts for one in (*subjects_in(text), *names_in(text))]


def _passages(transcript: Transcript, place: int) -> Iterator[str]:
    for tag in transcript.tags.get(place, ()):
        if tag.name in ("passage", "citation"):
            # A Python target may give these names to tags of any shape.
            with suppress(msgspec.DecodeError):
                yield msgspec.json.decode(tag.value, type=_Passage).content
