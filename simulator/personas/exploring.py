"""A person who, with no model, asks about what the bot's own sources and replies mention.

Each question follows from the seed and from this conversation alone, so workers need share nothing.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import msgspec

from simulator.core.records import MAY_REFUSE
from simulator.personas.leads import names_in, share_in, subjects_in
from simulator.plan.aims.openings import PHRASES, language_for, phrase_about
from simulator.protocols import Message, Person, Transcript

_ASKS_BACK = re.compile(r"(?:[?？]|か。)\s*$")
_LONGEST_READ = 4000
# Of the parts of a subject. It would only bring the same passage again.
_ASKED_ALREADY = 0.5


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
    taken: list[_Lead] = []
    lead, tries, message = None, 0, Message("")
    for place in range(start, len(said) + 1):
        if place > start and said[place - 1].bot == said[place - 2].bot:
            # A third equal reply would be a loop of this person's making, unless it is to another question.
            others = [one.user for one in said[:place] if one.bot != said[place - 1].bot]
            if not others:
                return Message("", "script_end")
            lead, message = None, Message(others[0], tags=[MAY_REFUSE])
            continue
        if lead and tries + 1 < len(phrases.ways) and _asks_again(lead, tries, transcript, place - 1):
            tries += 1
        elif lead := _next_lead(person, transcript, place, taken):
            taken.append(lead)
            tries = 0
        else:
            message = Message("")
            break
        text = lead.subject if lead.is_question else phrase_about(phrases.ways[tries], lead.subject)
        message = Message(text, tags=[] if lead.is_known and not tries else [MAY_REFUSE])
    if message.text and len(said) - start < person.spec.explore:
        return message
    is_repeating = len(said) > 1 and said[-1].bot == said[-2].bot
    return Message("" if is_repeating else phrases.farewell, "script_end", tags=[MAY_REFUSE])


def _asks_again(lead: _Lead, tries: int, transcript: Transcript, place: int) -> bool:
    """After a reply that is beside the point: once, or for as long as the bot asks what is meant."""
    reply = transcript.exchanges[place].bot
    if lead.is_question or share_in(reply, lead.subject) or any(_passages(transcript, place)):
        return False
    return bool(_ASKS_BACK.search(reply)) or (lead.is_known and not tries)


def _next_lead(person: Person, transcript: Transcript, place: int, taken: list[_Lead]) -> _Lead | None:
    for leads in _leads(person, transcript, place, {lead.passage for lead in taken}):
        if fresh := [lead for lead in leads if lead.subject not in (one.subject for one in taken)]:
            return fresh[int(person.draw("explore", place) * len(fresh))]
    return None


def _leads(person: Person, transcript: Transcript, place: int, followed: set[str]) -> Iterator[list[_Lead]]:
    """The most promising first. A passage that is new leads away from what has been asked."""
    asked = "\n".join(one.user for one in transcript.exchanges[:place])

    def new(*leads: _Lead) -> list[_Lead]:
        return [lead for lead in leads if share_in(asked, lead.subject) < _ASKED_ALREADY]

    found = [list(_passages(transcript, earlier)) for earlier in range(place)]
    passages = list(dict.fromkeys(text for some in found for text in some))
    yield [_Lead(person.topic)] if person.topic else []
    # The best passage for one's own question has just been answered from.
    read = followed | {some[0] for some in found if some}
    yield new(*(_Lead(one, True, text) for text in passages if text not in read for one in subjects_in(text)))
    yield new(
        *(_Lead(one, True, text) for text in passages for one in subjects_in(text)),
        *(_Lead(one) for text in passages for one in names_in(text)),
        *map(_Lead, person.spec.topics),
    )
    yield new(*(_Lead(question, True, is_question=True) for question in transcript.starters))
    replies = [transcript.greeting or "", *(one.bot for one in transcript.exchanges[:place])]
    texts = [text[:_LONGEST_READ] for text in replies]
    yield new(*(_Lead(one) for text in texts for one in (*subjects_in(text), *names_in(text))))


def _passages(transcript: Transcript, place: int) -> Iterator[str]:
    for tag in transcript.tags.get(place, ()):
        if tag.name in ("passage", "citation"):
            # A Python target may give these names to tags of any shape.
            with suppress(msgspec.DecodeError):
                yield msgspec.json.decode(tag.value, type=_Passage).content
