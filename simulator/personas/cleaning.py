"""Removes from a model's output what is surely not the person's, and says where it is in doubt.

Every repeat in these patterns is bounded or possessive, so the time is linear in the text.
"""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from simulator.core.text.letters import HIRAGANA
from simulator.core.text.reasoning import without_reasoning
from simulator.personas.words import SENTENCE_END
from simulator.protocols import Leaving

_OWN_LABELS = re.compile(
    r"(?:the |simulated )?(?:user|customer|client|human|respondent|participant|persona|assistant)|me|you"
    r"|(?:my |next |user |customer )?(?:message|reply|response)|conversation so far"
    r"|ユーザー?|利用者|顧客|お?客(?:様|さま|さん)?|回答者|参加者|ペルソナ|アシスタント|私|わたし|自分|あなた|返信|返答"
)
_BOT = (
    r"(?:survey |support )?(?:chat ?)?bot|assistant|interviewer"
    r"|(?:チャット|アンケート)?ボット|アシスタント|インタビュアー"
)
_SURELY_BOT = re.compile(_BOT)
_BOT_LABELS = re.compile(rf"{_BOT}|ai|agent|オペレーター?|質問者")
# These name a part of a text, and no speaker.
_PART_LABELS = re.compile(r"message|reply|response|返信|返答")
_LABEL = re.compile(
    r"\s{0,9}(?:\*{0,2}\[?(?P<colon>[^\n:：*()（）\[\]]{1,40})(?:[(（][^\n()（）]{1,40}[)）])?\]?\*{0,2}"
    r"[:：](?![/)(])(?:\*\*)?|[\[【](?P<bracket>[^\n\]】]{1,40})[\]】]|(?P<quote>[^\n「]{1,20})(?=「[^「」]{0,999}」$))"
)
_MOST_LABELS = 12
_CLOSING_NOTE = re.compile(
    r"(?:(?<=[.!?\n])[ (\[]{0,3}End (?:of )?message|\n[(\[]?End of (?:the )?conversation)(?:[.:)\]]|$)",
    re.MULTILINE,
)
_TEMPLATE_TOKEN = re.compile(r"<\|\w{1,20}\|>")
_ANNOUNCEMENT = re.compile(
    r"\A(?:\w{2,12}[!,.] )?here(?:['’]s| is) my (?:next |first )?(?:message|reply|response):\s*+", re.I
)
_FENCED = re.compile(r"```(?:text|plaintext)?\n([^`]*+)```")
_JSON_HEAD = re.compile(r'(?:```(?:json)?)?(?:(?:\s|\\++n|\\++|["{])*+message\\*+"\s*+:)++[\s\\]*+"')
_JSON_TEXT = re.compile(r'(?:[^"\\]|\\.)*+', re.DOTALL)

# A stage direction is between sentences. A bracket inside a sentence is part of the message.
_ASIDE = re.compile(
    r"(?:^|(?<=[.!?…。！？)）*\]\n])|(?<=,)(?= \*)|(?= \*\w{2,12}s\b))[ \u3000]{0,3}"
    r"(?:[(（\[](?P<bracketed>[^()（）\[\]\n]{1,150})(?:[)）\]]|\Z)|\*(?P<starred>[^*\n]{1,150})(?:\*|\Z))"
)
# Every aside starts with one of these. Most messages have none, and skip the slow search.
_OPENS_ASIDE = re.compile(r"[(（\[*]")
# The grammar of a stage direction: "sighs", "looking down", "sarcastically", "ため息をつきながら".
_NARRATES = re.compile(
    r"[^\W\d]{2,20}(?:s|ing|ly|ed)\b[^\d.!?]*+|[^\d。！？]{2,40}(?:ながら|[てでにくる])", re.IGNORECASE
)
_NEXT_SENTENCE = re.compile(rf"\s{{0,9}}(?:\Z|[^\sa-z.,!?;:{HIRAGANA}。、])|\s{{1,9}}[{HIRAGANA}]|\n")
_QUOTES = {'"': '"', "“": "”", "「": "」", "『": "』", "'": "'", "‘": "’"}
_APOSTROPHE = re.compile(r"(?<=\w)['’](?=\w)")

_GAVE_UP = r"G[AI]VE[ _-]?UP"
_MARKER = re.compile(
    rf"[*`]{{0,2}}(?:(?:[\[<【［{{]{{1,2}}|#{{2,3}}) ?(?i:(?:GOAL[ _])?(?:DONE|{_GAVE_UP})) ?"
    rf"(?:[\]>】］}}]{{1,2}}|#{{2,3}}|\Z)|[(（](?:DONE|{_GAVE_UP})[)）]|G[AI]VE_UP"
    rf"|(?:^|(?<=[.!?] )|(?<=[。！？]))(?:DONE|{_GAVE_UP})(?=[*`.]{{0,2}}\s{{0,9}}\Z))[*`]{{0,2}}"
    r"(?:[.。]\Z)?",
    re.MULTILINE,
)


class Cleaned(NamedTuple):
    text: str
    leaving: Leaving | None = None
    # Something was left in that may not be the person's.
    doubtful: bool = False


def clean(raw: str, names: Collection[str] = (), *, truncated: bool = False) -> Cleaned:
    """The message, which may be empty, and what its goal marker said. `names` are the persona's own."""
    own_names = {name.casefold() for name in names}
    whole = without_reasoning(raw).replace("\r\n", "\n").strip()
    first, *later = _TEMPLATE_TOKEN.split(whole)
    written, is_closed = _out_of_json(first)
    text, _ = _own_lines(_without_announcement(written), own_names)
    # If cleaning removed the end of the output, the rest was not cut by the token limit.
    truncated = truncated and not (later or is_closed) and written.rstrip().endswith(text[-20:])
    markers = _MARKER.findall(text)
    text, _ = _without_directions((_MARKER.sub("", text) if markers else text).strip(), own_names)
    text, odd_aside = _without_directions(_unquoted(text), own_names)
    text, odd_label = _own_lines(text, own_names)
    if truncated and not markers:
        text = text[: max((end.end() for end in SENTENCE_END.finditer(text)), default=0)]
    leaving: Leaving | None = None
    if markers:
        leaving = "persona_done" if "DONE" in markers[-1].upper() else "persona_gave_up"
    return Cleaned(text, leaving, odd_aside or odd_label)


def _out_of_json(text: str) -> tuple[str, bool]:
    """The text of {"message": ...}, even where that is nested or cut short; and whether its quote closes."""
    head = _JSON_HEAD.match(text) if text.startswith(("{", "```")) else None
    body = head and _JSON_TEXT.match(text, head.end())
    if not body:
        return text, False
    with suppress(ValueError):
        inner = str(json.loads(f'"{body[0]}"', strict=False)).encode(errors="replace").decode()
        message, more, _ = inner.partition('", "done"')
        return "" if inner.startswith("{") else message, bool(more) or text.startswith('"', body.end())
    return "", False


def _without_announcement(text: str) -> str:
    """Without a line that announces the message, or a fence that holds all of it."""
    text = _ANNOUNCEMENT.sub("", text, count=1)
    fenced = _FENCED.fullmatch(text)
    return fenced[1] if fenced else text


def _own_lines(text: str, names: set[str]) -> tuple[str, bool]:
    """The persona's first speech, without its labels and without what it wrote for the bot; and any doubt.

    A label on a later line starts another speech if the first had one too. Otherwise it may belong to a form,
    or to an error that the person pastes.
    """
    kept: list[str] = []
    bot_speaks = labelled = quoting = doubtful = False
    for line in _CLOSING_NOTE.split(text, maxsplit=1)[0].split("\n"):
        label, rest = _split_labels(line, names)
        if label and kept:
            if not (quoting or _PART_LABELS.fullmatch(label)):
                if labelled or _SURELY_BOT.fullmatch(label):
                    break
                doubtful = True
            rest = line
        elif label:
            labelled = True
            bot_speaks = not (label in names or _OWN_LABELS.fullmatch(label))
        if not bot_speaks and (kept or rest.strip()):
            kept.append(rest)
            quoting = quoting or rest.rstrip().endswith((":", "："))
    return "\n".join(kept).strip(), doubtful


def _split_labels(line: str, names: set[str]) -> tuple[str | None, str]:
    """The last speaker's label that leads the line, if any, and what follows."""
    last, position = None, 0
    for _ in range(_MOST_LABELS):
        match = _LABEL.match(line, position)
        label = (match["colon"] or match["bracket"] or match["quote"]).strip().casefold() if match else ""
        if not (match and (label in names or _OWN_LABELS.fullmatch(label) or _BOT_LABELS.fullmatch(label))):
            break
        last, position = label, match.end()
    return last, line[position:]


def _without_directions(text: str, names: set[str]) -> tuple[str, bool]:
    """A direction is known by its place and its grammar. A later bracket may be the person's afterthought."""
    if not _OPENS_ASIDE.search(text):
        return text.strip(), False
    sure, likely = set(), set()
    for aside in _ASIDE.finditer(text):
        words = (aside["bracketed"] or aside["starred"]).strip()
        narrates, opens = _NARRATES.fullmatch(words), aside.start() == 0
        if aside["starred"]:
            # Stars inside a sentence are emphasis, unless they hold a verb such as *sighs*.
            apart = _NEXT_SENTENCE.match(text, aside.end()) and not re.search(r"[\d.!?]", words)
            is_sure = bool(apart or (narrates and not words.split()[0].endswith(("ly", "ed"))))
        else:
            # A bracket before a quoted speech, or on a line above the message, is not part of it.
            introduces = len(words) > 3 and text[aside.end() : aside.end() + 2] in (' "', " “", "\n\n")
            is_sure = opens and bool(introduces or narrates)
        if is_sure or words.casefold() in names:
            sure.add(aside.start())
        elif aside["bracketed"] and (narrates or (opens and len(words) > 1 and words.isalpha())):
            likely.add(aside.start())
    # A model that wrote one direction has written the others too.
    removed = sure and sure | likely
    kept = _ASIDE.sub(lambda aside: "" if aside.start() in removed else aside[0], text)
    return kept.strip(), bool(likely and not sure)


def _unquoted(text: str) -> str:
    """Quotes are removed only if they wrap the whole message, or open it and never close."""
    closing = _QUOTES.get(text[:1])
    if not closing:
        return text
    inner = text[1:].removesuffix(closing)
    marks = _APOSTROPHE.sub("", inner)
    if closing == text[0]:
        wraps = closing not in marks and (closing == '"' or text.endswith(closing))
    else:
        nested = marks.count(text[0]) == marks.count(closing)
        wraps = nested and marks.find(text[0]) <= marks.find(closing)
    return inner.strip() if wraps else text
