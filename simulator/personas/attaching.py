"""How a played persona attaches a file: its model names it in a field, or writes a marker."""

import re
from difflib import SequenceMatcher

from simulator.core.text.lazy import lazy_regex
from simulator.protocols import Attachment, Transcript

_MARKER = lazy_regex(
    r"[*`]{0,2}(?:[\[【［<{]{1,2} ?(?i:attach(?:ed|ment|ing)?(?: file)?\b|添付(?:ファイル)?)[ :：=]{0,3}"
    r"(?P<square>[^\n\]】］>}]{0,300})(?:[\]】］>}]{1,2}|$)"
    r"|[(（] ?(?i:attach(?:ed|ment|ing)?|添付(?:ファイル)?) ?[:：]"
    r"(?P<round>[^\n]{0,300}?)(?:[)）](?![^ \n]*\.\w)|$)"
    r"|\bATTACH ?[:：] ?(?P<bare>\S{0,300}))[*`]{0,2}",
    re.MULTILINE,
)


def marker_for(file: Attachment) -> str:
    return f"[ATTACH: {_label(file)}]"


def instruction(transcript: Transcript, *, as_fields: bool) -> str:
    when = (
        "You have files that you can send. When the chatbot asks for one, or when it would show what you mean"
    )
    if as_fields:
        names = ", ".join(file.name for file in transcript.files)
        return f'{when}, put its name in "file". Otherwise "file" is "none". The files: {names}'
    markers = " ".join(map(marker_for, transcript.files))
    return f"{when}, add its marker to your message. Otherwise write no marker. The markers: {markers}"


def take_marker(text: str, transcript: Transcript) -> tuple[str, tuple[Attachment, ...]]:
    """The text without markers, and the file that the first one names."""
    marker = _MARKER.search(text) if transcript.files else None
    if not marker:
        return text, ()
    return _MARKER.sub("", text), named(
        marker["square"] or marker["round"] or marker["bare"] or "", transcript
    )


def named(name: str, transcript: Transcript) -> tuple[Attachment, ...]:
    """The file with the most similar name. Of equals, an unsent one wins."""
    sent = [file for files in transcript.attached.values() for file in files]

    def fit(file: Attachment) -> tuple[float, bool]:
        return SequenceMatcher(
            None, name.strip().casefold(), _label(file).casefold()
        ).ratio(), file not in sent

    return (max(transcript.files, key=fit),) if transcript.files else ()


def _label(file: Attachment) -> str:
    """A bracket in a name would end the marker early."""
    return re.sub(r"[\[\]【】［］<>{}\n]", "_", file.name)
