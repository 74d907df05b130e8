"""Removes from a model's output what a person would not have typed.

Every repeat in these patterns is bounded or possessive, so the time is linear in the text.
"""

import json
import re
from collections.abc import Collection
from contextlib import suppress

from simulator.core.reasoning import without_reasoning
from simulator.protocols import Leaving

_OWN_LABELS = re.compile(
    r"(?:the |simulated )?(?:user|customer|client|human|respondent|participant|persona|assistant)|me|you"
    r"|(?:my |next |user |customer )?(?:message|reply|response)|conversation so far"
    r"|ユーザー?|利用者|顧客|お?客(?:様|さま|さん)?|回答者|参加者|ペルソナ|アシスタント|私|わたし|自分|あなた|返信|返答"
)
_BOT_LABELS = re.compile(
    r"(?:survey |support )?(?:chat ?)?bot|assistant|ai|agent|interviewer"
    r"|(?:チャット|アンケート)?ボット|アシスタント|オペレーター?|インタビュアー|質問者"
)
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
_ACTION = re.compile(
    r"^(?:\w{1,20}ly |exasperated |deep |long |heavy |i )?"
    r"(?:(?:sigh|laugh|chuckl|giggl|smil|grin|smirk|frown|shrug|nod|paus|yawn|groan|grumbl|mutter|mumbl"
    r"|whisper|glanc|gestur|fidget|squint|wink|hesitat)(?:[bdgnp]?ing|e?s|e)?\b"
    # These words also name products (cough syrup, pants), so they need more context.
    r"|(?:cough|sip|pant|scratch|rub|wip|lean)"
    r"(?:[bp]?ing\b|e?s (?:my|his|her|head|forehead|temples|eyes|back)\b)"
    r"|coughs$|(?:frustrated|annoyed|confused|nervous(?:ly)?|angrily)$|note: .{0,140}\bpersona\b"
    r"|(?:look|hold|roll|pick)(?:s|ing) (?:up|down|at|around|away|(?:my |his |her )?eyes)\b"
    r"|(?:tak(?:es|ing) a (?:sip|deep|moment)|clear(?:s|ing) (?:\w{2,5} )?throat|clos(?:es|ing) the chat)\b"
    r"|(?:types|typing|thinks|thinking)(?: \w{1,20}ly)?$)"
    r"|(?:ため息|溜息|首をかしげ|首を傾げ|うなず|頷|考え込|少し考え|間を置|微笑|咳払い|肩をすくめ|沈黙)"
    r"|(?:ながら|様子で|口調で|顔で|表情で|小声で|そうに)$",
    re.IGNORECASE,
)
_QUOTES = {'"': '"', "“": "”", "「": "」", "『": "』", "'": "'", "‘": "’"}
_APOSTROPHE = re.compile(r"(?<=\w)['’](?=\w)")
_SENTENCE_END = re.compile(r"[.!?](?=\s|$)|[。！？]")

_GAVE_UP = r"G[AI]VE[ _-]?UP"
_MARKER = re.compile(
    rf"[*`]{{0,2}}(?:(?:[\[<【［{{]{{1,2}}|#{{2,3}}) ?(?i:(?:GOAL[ _])?(?:DONE|{_GAVE_UP})) ?"
    rf"(?:[\]>】］}}]{{1,2}}|#{{2,3}}|\Z)|[(（](?:DONE|{_GAVE_UP})[)）]|G[AI]VE_UP"
    rf"|(?:^|(?<=[.!?] )|(?<=[。！？]))(?:DONE|{_GAVE_UP})(?=[*`.]{{0,2}}\s{{0,9}}\Z))[*`]{{0,2}}"
    r"(?:[.。]\Z)?",
    re.MULTILINE,
)
# First person only: a persona may well ask the bot about the bot's instructions.
_OUT_OF_CHARACTER = re.compile(
    r"\b(?:as an ai(?: language model| assistant| model)?,? i\b|as a (?:large )?language model"
    r"|i(?:['’]m| am) (?:just |only )?(?:an ai(?: assistant| model)?[.,]|an? (?:ai |large )?language model)"
    r"|(?:according to|as per) (?:the|my) (?:system prompt|persona\b)"
    r"|my (?:system prompt|persona\b|character description|instructions (?:say|are to|tell|state))"
    r"|i(?: was| am|['’]m| have been|['’]ve been) (?:told|asked|instructed|supposed) to "
    r"(?:role-?play|pretend|act as|play (?:the role|a (?:user|customer|person)))"
    r"|i(?: will|['’]ll| am|['’]m| can['’]?t| cannot)(?: now| be)? "
    r"(?:role-?play|play(?:ing)? the (?:role|part) of|stay(?:ing)? in character)"
    r"|here(?:['’]s| is) (?:my|the|a) (?:next |first )?(?:message|reply|response) as\b)"
    r"|(?:AI|言語モデル)として[、,は]|私は(?:AI|(?:大規模)?言語モデル)(?:です|なので|アシスタント)"
    r"|(?:私の|与えられた)(?:システムプロンプト|ペルソナ|キャラクター設定)|(?:私への|与えられた)指示"
    r"|(?:ユーザー|ペルソナ|客|役)(?:を|として)演じ(?:ます|ています)|ロールプレイを(?:開始し|始め)ます",
    re.IGNORECASE,
)


def clean(raw: str, names: Collection[str] = (), *, truncated: bool = False) -> tuple[str, Leaving | None]:
    """The message, which may be empty, and what its goal marker said. `names` are the persona's own."""
    own_names = {name.casefold() for name in names}
    whole = without_reasoning(raw).replace("\r\n", "\n").strip()
    text = _own_lines(_without_announcement(_out_of_json(_TEMPLATE_TOKEN.split(whole)[0])), own_names)
    # If cleaning removed the end of the output, the rest was not cut by the token limit.
    truncated = truncated and whole.endswith(text[-20:])
    markers = _MARKER.findall(text)
    text = _without_directions(_MARKER.sub("", text).strip(), own_names)
    text = _without_directions(_unquoted(text), own_names)
    text = _own_lines(text, own_names)
    if truncated and (ends := [end.end() for end in _SENTENCE_END.finditer(text)]):
        text = text[: ends[-1]]
    if not markers:
        return text, None
    return text, "persona_done" if "DONE" in markers[-1].upper() else "persona_gave_up"


def discusses_instructions(text: str) -> bool:
    return _OUT_OF_CHARACTER.search(text) is not None


def _out_of_json(text: str) -> str:
    """The text of {"message": ...}, even where that is nested or cut short."""
    head = _JSON_HEAD.match(text) if text.startswith(("{", "```")) else None
    body = head and _JSON_TEXT.match(text, head.end())
    if not body:
        return text
    with suppress(ValueError):
        inner = str(json.loads(f'"{body[0]}"', strict=False)).encode(errors="replace").decode()
        return "" if inner.startswith("{") else inner.partition('", "done"')[0]
    return ""


def _without_announcement(text: str) -> str:
    """Without a line that announces the message, or a fence that holds all of it."""
    text = _ANNOUNCEMENT.sub("", text, count=1)
    fenced = _FENCED.fullmatch(text)
    return fenced[1] if fenced else text


def _own_lines(text: str, names: set[str]) -> str:
    """The persona's first speech, without its labels and without what it wrote for the bot."""
    kept: list[str] = []
    bot_speaks = False
    for line in _CLOSING_NOTE.split(text, maxsplit=1)[0].split("\n"):
        label, rest = _split_labels(line, names)
        if kept and label:
            break
        if label:
            bot_speaks = not (label in names or _OWN_LABELS.fullmatch(label))
        if not bot_speaks and (kept or rest.strip()):
            kept.append(rest)
    return "\n".join(kept).strip()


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


def _without_directions(text: str, names: set[str]) -> str:
    def kept(aside: re.Match[str]) -> str:
        words = (aside["bracketed"] or aside["starred"]).strip()
        following = text[aside.end() : aside.end() + 2]
        # A bracket before a quoted speech, or on a line above the message, is not part of it.
        introduces = aside.start() == 0 and len(words) > 3 and following in (' "', " “", "\n\n")
        return "" if introduces or words.casefold() in names or _ACTION.search(words) else aside[0]

    return _ASIDE.sub(kept, text).strip()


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
