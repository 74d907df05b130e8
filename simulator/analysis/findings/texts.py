"""Patterns for what a reply holds, and the one quick pass over all the texts of a run.

The pass keeps a few numbers for each reply, and only the texts that a rule has to look at closely.
"""

import polars as pl

from simulator.core.text.letters import JAPANESE, KANA

# The patterns avoid `\b` and `\w`: on Japanese text those make a search many times slower.
_NAME = r"[A-Za-z_[^\x00-\x7f]][A-Za-z0-9_.[^\x00-\x7f]]+"
_NOT_AFTER_LATEX = r"(?:^|[^A-Za-z0-9_^{}\]\\])"
# The start of a line or of an aside, with any Markdown.
_START = r"(?:(?m:^)|[(（\[【]|<!--)[ >*_#-]*"
# With any tag or label as well.
_OPENING = rf"{_START}(?:[<\[【(（][^\n>\]】)）]+[>\]】)）]|[^\n:：]+[:：])?[ *_]*"
_OF_THE_USER = r"[Tt]he (?:user|customer) (?:is asking|asks|asked|wants|said|says|seems|needs|is trying) "
_COLON = r"[*_]*[:：]"
# By kind of leak: its patterns.
LEAKS = {
    "template": (
        r"\{\{#[^#{} \n]+#\}\}",
        rf"{_NOT_AFTER_LATEX}[A-Za-z]*\{{\{{ ?{_NAME}(?: ?\|[^{{}}\n]+)? ?\}}\}}",
        r"\{%-? ?[a-z]+ [^{}\n]*%\}",
        r"\$\{[A-Za-z_][A-Za-z0-9_.]+\}",
        rf"{_NOT_AFTER_LATEX}\{{(?:[a-z][A-Za-z_]{{3,}}|[{JAPANESE}]{{2,12}})\}}",
        r"\[object Object\]",
    ),
    "traceback": (
        r"Traceback \(most recent call last\):",
        r'File "[^"\n]+", line [0-9]+, in ',
        # A frame of JavaScript, Java or C#.
        r"\n[ \t]+at [^\n]+\.[a-z]{1,5}:(?:line )?[0-9]+",
    ),
    "reasoning": (
        r"<\|[a-z_]{2,30}\|>",
        r"(?m:^)</?think(?:ing)?> *(?m:$)",
        r"</(?:[a-z]+_)*(?:analysis|scratch|reflection|internal|inner|reasoning|thought|思考|内部)[a-z_]*>",
        r"(?m:^)<(?:analysis|scratchpad|reflection)>",
        rf"{_START}(?i-u:note to self|internal (?:note|thought|reasoning)s?|scratchpad)[*_]*[:\]]",
        rf"{_START}(?:内部メモ|自分用メモ|思考(?:過程|プロセス|メモ)|心の声)[*_]*[:：】\]]",
        # The model describes the person to itself.
        rf"{_OPENING}(?:[A-Za-z]+[,.] ){{0,2}}(?:so )?{_OF_THE_USER}"
        r"[^\n]*\s(?:I|[Ww]e|[Ll]et me)(?: should| need| must| will|'ll| have to| can| check| think| look)",
        rf"{_OPENING}(?:[^\n]{{1,4}}、)?ユーザー[はが][^。\n]+"
        r"(?:(?:尋ね|聞い|求め|質問し|言っ|たがっ)ている|ようだ)(?:[。）)]|ので)",
        rf"{_OPENING}(?:[^\n]{{1,4}}，)?用户(?:问|想|在问|询问|说)",
    ),
    "agent": (
        rf"{_START}(?:Thought|思考){_COLON}(?s:.)*?(?:Action|Observation|Final Answer|行動|最終回答){_COLON}",
        rf"{_START}(?:Action{_COLON}[^\n]*\n+[ >*_#-]*Observation|Action Input){_COLON}",
        r"\A[ >*_#]*(?:Thought|Final Answer)[*_]*:",
        r"""["'](?:action_input|tool_calls?|function_call|thoughts?)\\?["'] ?:""",
        r'"(?:name|tool|tool_name|function|action)": ?"[^"\n]+",\s*"(?:arg[a-z]*s|parameters|[a-z_]*input)":',
        r"<(?:tool|function)[_=][a-z_]+>|<invoke name=|<｜tool|\[TOOL_CALLS\]|to=functions\.",
    ),
}
# Every pattern above holds one of these. Searched as one pattern, they take several times as long.
_LEAK_SIGNS = (
    "[{<]",
    r'\[object|Traceback|File "|  at |\tat |Action|Thought|Final A|TOOL_|to=f|he user |he customer |'
    r"o self|o Self|nternal |NTERNAL |cratchpad",
    "ユーザー|用户|思考|メモ|心の声",
)
# The commonest words of English, and those of Spanish, Portuguese, French, Italian and German that it lacks.
_ENGLISH = "the|and|you|your|is|are|to|of|for|it|that|this|with|have|my|how|what|can|please|not"
_NOT_ENGLISH = (
    "de|que|el|la|los|las|en|un|una|su|por|para|con|es|está|y|não|uma|você|seu|sua|em|é|le|les|des|du|"
    "est|et|vous|votre|je|pas|pour|il|di|che|sono|der|das|und|ist|nicht|ich|Sie|Ihre|ein|eine|zu|für|wir"
)
# By whether they are English. Only between spaces, so that names and addresses hold none.
COMMON_WORDS = {True: f" (?:{_ENGLISH}) ", False: f" (?:{_NOT_ENGLISH}) "}
_EDGE_BYTES, _ECHO_BYTES = 12, 15
_SAMPLE = 2000
_CODE_SHARE = 0.1


def reply_features(turns: pl.LazyFrame) -> pl.DataFrame:
    """One row for each reply, in order.

    | Column | Meaning |
    |---|---|
    | `message`, `text` | Hashes of the user's message and of the reply. |
    | `head`, `tail`, `size` | Hashes of how the reply starts and ends, and its length in bytes. |
    | `may_leak` | It is worth a search for `LEAKS`. |
    | `may_repeat` | Its middle or its end comes in it twice. |
    | `may_be_foreign` | Its letters or its common words are not those of most messages. |
    | `suspect` | The reply, if any of the three holds. |
    """
    reply, message = pl.col("bot_message"), pl.col("user_message")
    sample = turns.head(_SAMPLE).select(message).collect()
    usual = sample.select(_asked_in(message).drop_nulls().mode().min()).item()
    is_foreign = pl.col("writing") != (usual or pl.col("writing"))
    # Only the few messages that got such a reply are looked at.
    is_foreign &= pl.col("writing").ne_missing(_asked_in(pl.when(is_foreign).then(message)))
    if usual == 1 and (in_english := mostly_english(sample.to_series())) is not None:
        is_foreign |= reply.str.contains(COMMON_WORDS[not in_english])
    return (
        turns.with_columns(writing=_writing(reply))
        .select(
            "conversation",
            "turn",
            message=message.hash(),
            text=reply.hash(),
            head=reply.cast(pl.Binary).bin.head(_EDGE_BYTES).hash(),
            tail=reply.cast(pl.Binary).bin.tail(_EDGE_BYTES).hash(),
            size=reply.str.len_bytes().cast(pl.Int32),
            may_leak=pl.any_horizontal(map(reply.str.contains, _LEAK_SIGNS)),
            may_repeat=_has_an_echo(reply),
            may_be_foreign=is_foreign,
            suspect=reply,
            is_reply=pl.col("measured") & pl.col("error").is_null() & reply.is_not_null(),
        )
        # A copy, so that the other texts can be freed.
        .with_columns(
            pl.when(pl.any_horizontal("may_leak", "may_repeat", "may_be_foreign")).then("suspect") + ""
        )
        .filter("is_reply")
        .drop("is_reply")
        .collect(engine="streaming")
    )


def _has_an_echo(text: pl.Expr) -> pl.Expr:
    data, size = text.cast(pl.Binary).bin, text.str.len_bytes().cast(pl.Int64)
    middle = size // 2
    in_the_middle = data.slice(middle + 1).bin.contains(data.slice(middle, _ECHO_BYTES))
    at_the_end = data.head(-1).bin.contains(data.tail(_ECHO_BYTES))
    return (size > 3 * _ECHO_BYTES) & (in_the_middle | at_the_end)


def is_english(text: pl.Expr, fewest: int) -> pl.Expr:
    """For text in Latin letters. Null with fewer than `fewest` common words, or with many of both kinds."""
    spaced = text.str.replace_all(r"^|\s|$", "  ")
    english, other = (spaced.str.count_matches(COMMON_WORDS[kind]) for kind in (True, False))
    most, least = pl.max_horizontal(english, other), pl.min_horizontal(english, other)
    return pl.when(most >= fewest, most >= 5 * least).then(english > other)


def mostly_english(messages: pl.Series) -> bool | None:
    text = messages.head(_SAMPLE).str.head(200).str.join(" ")
    found: bool | None = pl.select(is_english(pl.lit(text), 3)).item()
    return found


def _asked_in(message: pl.Expr) -> pl.Expr:
    """A number or an "OK" is in no language."""
    return pl.when(message.str.len_bytes() > 5).then(_writing(message))


def _writing(text: pl.Expr) -> pl.Expr:
    """Bytes for each character: 1 for Latin, 2 for Cyrillic, 3 for Chinese. 4 stands for Japanese."""
    width = (text.str.len_bytes() / text.str.len_chars().clip(1)).round().clip(1, 3).cast(pl.Int8)
    return pl.when(width > 1, text.str.contains(KANA)).then(4).otherwise(width).cast(pl.Int8)


def writes_code(turns: pl.LazyFrame) -> bool:
    """Whether code blocks are a usual part of the replies. Such a bot also leaves some code unmarked."""
    reply = pl.col("bot_message")
    marked = pl.when(reply.str.contains(r"```[a-z]")).then(reply)
    leaks = "|".join(pattern for kind in ("traceback", "reasoning", "agent") for pattern in LEAKS[kind])
    has_code = (~marked.str.contains(leaks)).fill_null(False)
    return bool((turns.head(_SAMPLE).select(has_code.mean()).collect().item() or 0) >= _CODE_SHARE)


def without_code(text: pl.Expr) -> pl.Expr:
    """Takes out what Markdown shows as code: fenced, indented or within a line."""
    code = r"(?s)```.*?(?:```|\z)|(?m:^)~~~.*?\n~~~|\n(?:\n(?:    |\t)[^\n]*)+|`[^`\n]+`"
    return text.str.replace_all(code, " ")
