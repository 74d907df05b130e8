"""Patterns for what a reply holds, and the one quick pass over all the texts of a run.

The pass keeps a few numbers for each reply, and only the texts that a rule has to look at closely.
"""

import polars as pl

from simulator.core.text.letters import KANA

# The patterns avoid `\b` and `\w`: on Japanese text those make a search many times slower.
_NAME = r"[A-Za-z_[^\x00-\x7f]][A-Za-z0-9_.[^\x00-\x7f]]+"
_NOT_AFTER_LATEX = r"(?:^|[^A-Za-z0-9_^{}\]\\])"
# The start of a line, with any tag or label.
_OPENING = r"(?m:^)(?:[<\[【(（][^\n>\]】)）]+[>\]】)）] *|[A-Za-z]+: *)?"
# By kind of leak: its patterns.
LEAKS = {
    "template": (
        r"\{\{#[^#{} \n]+#\}\}",
        rf"{_NOT_AFTER_LATEX}[A-Za-z]*\{{\{{ ?{_NAME}(?: ?\|[^{{}}\n]+)? ?\}}\}}",
        r"\{%-? ?[a-z]+ [^{}\n]*%\}",
        r"\$\{[A-Za-z_][A-Za-z0-9_.]+\}",
        rf"{_NOT_AFTER_LATEX}\{{(?:[a-z][A-Za-z_]{{3,}}|[ぁ-ヺー一-龥]{{2,12}})\}}",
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
        r"(?m:^)</?(?:think(?:ing)?> *(?m:$)|(?:analysis|scratchpad|reflection)>)",
        r'(?m:^)(?:Thought:[^\n]*\n+(?:Action|Final Answer):|Action Input:)|"action_input" ?:',
        # The model describes the person to itself.
        rf"{_OPENING}(?:[A-Za-z]+, ){{0,2}}(?:so )?[Tt]he user (?:is asking|asks|asked|wants|said|says) "
        r"[^\n]* (?:I|[Ww]e|[Ll]et me) ",
        rf"{_OPENING}(?:[^\n]{{1,4}}、)?ユーザー[はが][^。\n]+(?:(?:尋ね|聞い|求め|質問し|言っ|たがっ)ている|ようだ)。",
        rf"{_OPENING}(?:[^\n]{{1,4}}，)?用户(?:问|想|在问|询问|说)",
    ),
}
# Every pattern above holds one of these. They are quick to search for, as long as ASCII is kept apart.
_LEAK_SIGNS = r'[{<]|\[object|Traceback|File "|  at |\tat |Action|Thought:|he user '
_OTHER_LEAK_SIGNS = ("ユーザー", "用户")
# The commonest words of English, and those of Spanish, Portuguese, French, Italian and German that it lacks.
_ENGLISH = "the|and|you|your|is|are|to|of|for|it|that|this|with|have|my|how|what|can|please|not"
_NOT_ENGLISH = (
    "de|que|el|la|los|las|en|un|una|su|por|para|con|es|está|y|não|uma|você|seu|sua|em|é|le|les|des|du|"
    "est|et|vous|votre|je|pas|pour|il|di|che|sono|der|das|und|ist|nicht|ich|Sie|Ihre|ein|eine|zu|für|wir"
)
# By whether they are English. Only between spaces, so that names and addresses hold none.
COMMON_WORDS = {True: f" (?:{_ENGLISH}) ", False: f" (?:{_NOT_ENGLISH}) "}
_EDGE_BYTES = 12
_SAMPLE = 2000
_CODE_SHARE = 0.1


def reply_features(turns: pl.LazyFrame) -> pl.DataFrame:
    """One row for each reply, in order.

    | Column | Meaning |
    |---|---|
    | `message`, `text` | Hashes of the user's message and of the reply. |
    | `head`, `tail`, `size` | Hashes of how the reply starts and ends, and its length in bytes. |
    | `may_leak` | The reply, if it is worth a search for `LEAKS`. |
    | `may_be_foreign` | The reply, if its letters or its common words are not those of most messages. |
    """
    reply, message = pl.col("bot_message"), pl.col("user_message")
    sample = turns.head(_SAMPLE).select(message).collect()
    usual = sample.select(_asked_in(message).drop_nulls().mode().min()).item()
    others = (reply.str.contains(sign, literal=True) for sign in _OTHER_LEAK_SIGNS)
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
            may_leak=pl.when(pl.any_horizontal(reply.str.contains(_LEAK_SIGNS), *others)).then(reply),
            may_be_foreign=pl.when(is_foreign).then(reply),
            is_reply=pl.col("measured") & pl.col("error").is_null() & reply.is_not_null(),
        )
        .with_columns(
            pl.col("may_leak", "may_be_foreign") + ""
        )  # a copy, so that the other texts can be freed
        .filter("is_reply")
        .drop("is_reply")
        .collect(engine="streaming")
    )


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
    has_code = reply.str.contains(r"```[a-z]") & ~reply.str.contains("|".join(LEAKS["traceback"]))
    return bool((turns.head(_SAMPLE).select(has_code.mean()).collect().item() or 0) >= _CODE_SHARE)


def without_code(text: pl.Expr) -> pl.Expr:
    """Takes out what Markdown shows as code: fenced, indented or within a line."""
    code = r"(?s)```.*?(?:```|\z)|(?m:^)~~~.*?\n~~~|\n(?:\n(?:    |\t)[^\n]*)+|`[^`\n]+`"
    return text.str.replace_all(code, " ")
