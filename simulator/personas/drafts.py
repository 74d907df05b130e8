"""What one answer of the persona model holds, and whether it is better to ask again."""

import re
from dataclasses import dataclass, field

from simulator.core.language import english
from simulator.core.text.reasoning import without_reasoning
from simulator.llm.client import Completion
from simulator.llm.structured import after_reasoning
from simulator.personas import attaching, fields, prompt
from simulator.personas.cleaning import clean
from simulator.personas.doubts import is_out_of_character, speaks_of_the_user
from simulator.personas.words import UNSPACED, copies, length_of, letters_of, words_of
from simulator.protocols import Message, Person, Transcript

# "Ken, 34, a nurse" or "田中。34歳"
_LEADING_NAME = re.compile(r"(?:You are |I am |あなたは)?([^\n,.、。:：(（]{1,20})[,.、。:：(（]")
_OUTER_TAGS = re.compile(r"\A<\w{3,7}>|</\w{3,7}>\Z")
# A shorter value, such as "2" or "yes", may be in any message by chance.
_SHORTEST_TELLING_FACT = 4
_FEWEST_REPEATED_WORDS = 4
_NEVER_LONG = 6


@dataclass
class Draft:
    # As the model wrote it; of JSON or a lone frame, the message.
    raw: str
    # What can be sent, if anything.
    message: Message | None
    # Why it is better to ask again.
    flaw: str | None = None
    # It may be right as it is, so it is worth only one more call.
    doubtful: bool = False
    reminder: str = prompt.REMINDER
    copied: list[str] = field(default_factory=list)


def read_draft(
    answer: Completion, person: Person, transcript: Transcript, example: str | None, *, as_json: bool
) -> Draft:
    """`example` is the one whose length was asked for."""
    whole = after_reasoning(answer.text)
    given = fields.read(whole) if as_json else None
    raw, is_whole = (given.message, True) if given else (answer.text, False)
    written, files = attaching.take_marker(without_reasoning(raw), transcript)
    marked = None
    if as_json and not given and fields.starts_as_json(whole):
        written = fields.from_message_on(written)
    elif not given:
        given, after = fields.read_frame(written)
        if given:
            # A prompt of the user's own may ask for a marker, which then follows the frame.
            marked, written, is_whole = clean(after or "").leaving, given.message, after is not None
            raw = written if _OUTER_TAGS.sub("", raw.strip()) == written else raw
    text, leaving, doubtful = clean(written, _names_of(person), truncated=answer.truncated and not is_whole)
    # Before the bot's first reply, nothing can have been met or given up.
    leaving = (leaving or marked or (given and given.leaving)) if transcript.exchanges else None
    files = attaching.named(given.file, transcript) if given and given.file else files
    if is_out_of_character(text, f"{person.description} {person.goal}", prompt.OWN_WORDS):
        return Draft(raw, None, english("discussed its instructions"))
    if copied := [one for one in map(person.fill, person.spec.examples) if copies(text, one)]:
        flaw = english("copied one of its `examples`")
        return Draft(raw, None, flaw, reminder=prompt.OWN_MESSAGE, copied=copied)
    if not (text or leaving or files):
        if answer.truncated:
            cut = english("reached its token limit before any message (raise it in `llm.params`)")
            return Draft(raw, None, cut, reminder=prompt.SHORTER)
        return Draft(raw, None, english("wrote no usable message"))
    # Dify takes no file without a text.
    message = Message(text or "".join(file.name for file in files), leaving, files)
    if not fits(text, transcript):
        return Draft(raw, message, english("wrote too much"), reminder=prompt.SHORTER)
    # With no frame around it, a later line may be the model's own note.
    if doubtful or speaks_of_the_user(text) or ("\n" in text and not is_whole):
        return Draft(raw, message, english("may have written more than the message"), doubtful=True)
    if _repeats_the_bot(text, transcript):
        return Draft(raw, message, english("repeated the bot"), doubtful=True, reminder=prompt.OWN_MESSAGE)
    if _tells_a_fact_unasked(text, person, transcript):
        return Draft(
            raw, message, english("told a fact unasked"), doubtful=True, reminder=prompt.NOT_ASKED_YET
        )
    if example and _is_much_longer(text, example):
        return Draft(raw, message, english("wrote too much"), doubtful=True, reminder=prompt.SHORTER)
    return Draft(raw, message)


def fits(text: str, transcript: Transcript) -> bool:
    return len(text) <= (transcript.longest_message or len(text))


def _is_much_longer(text: str, example: str) -> bool:
    same_unit = bool(UNSPACED.search(text)) == bool(UNSPACED.search(example))
    # Several lines may be a list or a pasted error.
    return same_unit and "\n" not in text and length_of(text) > max(2 * length_of(example), _NEVER_LONG)


def _repeats_the_bot(text: str, transcript: Transcript) -> bool:
    last = transcript.exchanges[-1].bot if transcript.exchanges else transcript.greeting or ""
    return letters_of(text).startswith(letters_of(last)) and len(words_of(last)) >= _FEWEST_REPEATED_WORDS


def _tells_a_fact_unasked(text: str, person: Person, transcript: Transcript) -> bool:
    """Code can be sure of this only for the first message."""
    if transcript.exchanges or not person.spec.facts:
        return False
    said, greeting, goal = map(letters_of, (text, transcript.greeting or "", person.goal))
    return any(
        len(value := letters_of(fact)) >= _SHORTEST_TELLING_FACT
        and value in said
        and value not in goal
        and letters_of(name) not in greeting
        for name, fact in person.facts.items()
    )


def _names_of(person: Person) -> list[str]:
    """What the model might put before its message."""
    leading = _LEADING_NAME.match(person.description)
    names = [person.name, str(person.values["name"]), *(leading.groups() if leading else ())]
    return names + [word for name in names if name.istitle() for word in name.split()]
