"""Patterns for what a reply holds, and the one quick pass over all the texts of a run.

The pass keeps a few numbers for each reply. The rules then read again only the texts that these point to.
"""

import polars as pl

_NAME = r"[\p{L}_][\w.]+"
# The start of a line, with any tag or label.
_OPENING = r"(?m:^)(?:[<\[【(（][^\n]{1,20}?[>\]】)）]\s*|\w{1,12}[:：]\s*)?"
# By kind of leak: its patterns.
LEAKS = {
    "template": (
        r"\{\{#[\w.-]+#\}\}",
        # Not after a LaTeX command.
        rf"(?:^|[^\w^{{}}]|[^\x00-\x7f])\{{\{{ ?{_NAME}(?: ?\|[^{{}}\n]{{1,40}})? ?\}}\}}",
        r"\{%-? ?[a-z]+\b[^{}\n]{0,80}%\}",
        r"\$\{[A-Za-z_][\w.]+\}",
        r"(?:^|[^\w^{}]|[^\x00-\x7f])\{[a-z]{2,}(?:_[a-z]+)+\}",
        r"\[object Object\]",
    ),
    "traceback": (
        r"Traceback \(most recent call last\)",
        r'File "[^"\n]+", line \d+, in ',
        # A frame of JavaScript, Java or C#.
        r"\n[ \t]+at [^\n]{1,200}\.[a-z]{1,5}:(?:line )?\d+",
    ),
    "reasoning": (
        r"<\|[a-z_]{2,30}\|>",
        r"(?m:^)</?(?:think(?:ing)?>\s*(?m:$)|(?:analysis|scratchpad|reflection)>)",
        r'(?m:^)(?:Thought:[^\n]*\s+(?:Action|Final Answer):|Action Input:)|"action_input" ?:',
        # The model describes the person to itself.
        rf"{_OPENING}(?:\w{{2,8}}, ){{0,2}}(?:so )?[Tt]he user (?:is asking|asks|asked|wants|said|says)\b"
        r"[^\n]*\b(?:I|[Ww]e|[Ll]et me) ",
        rf"{_OPENING}(?:\w{{1,4}}、)?ユーザー[はが][^。\n]{{1,80}}(?:てい(?:る|るようだ)|たいようだ)。",
        rf"{_OPENING}(?:\w{{1,4}}，)?用户(?:问|想|在问|询问|说)",
    ),
}
# Every pattern above holds one of these, and a search for plain text is several times quicker.
_LEAK_SIGNS = (
    "{",
    "[object",
    "Traceback",
    'File "',
    "  at ",
    "\tat ",
    "<",
    "Action",
    "Thought:",
    "he user ",
    "ユーザー",
    "用户",
)
KANA, HANGUL = r"[ぁ-ゖァ-ヺｦ-ﾝ]", r"[가-힣]"
_EDGE_CHARS = 12


def reply_features(turns: pl.LazyFrame) -> pl.DataFrame:
    """One row for each reply, in order.

    | Column | Meaning |
    |---|---|
    | `message` | A hash of the user's message. |
    | `head`, `tail` | Hashes of how the reply starts and ends. |
    | `may_leak` | Whether it is worth a search for `LEAKS`. |
    | `writing`, `message_writing` | Equal for two texts that are probably in one writing system. |
    """
    reply, message = pl.col("bot_message"), pl.col("user_message")
    return (
        turns.filter("measured", pl.col("error").is_null(), reply.is_not_null())
        .select(
            "conversation",
            "turn",
            message=message.hash(),
            head=reply.str.head(_EDGE_CHARS).hash(),
            tail=reply.str.tail(_EDGE_CHARS).hash(),
            may_leak=reply.str.contains("|".join(map(pl.escape_regex, _LEAK_SIGNS))),
            writing=_writing(reply),
            # A number or an "OK" is in no language.
            message_writing=pl.when(message.str.len_bytes() > 5).then(_writing(message)),
        )
        .collect(engine="streaming")
    )


def _writing(text: pl.Expr) -> pl.Expr:
    """Bytes for each character: 1 for Latin, 2 for Cyrillic, 3 for Chinese. 4 stands for Japanese."""
    width = (text.str.len_bytes() / text.str.len_chars().clip(1)).round().clip(1, 3).cast(pl.Int8)
    return pl.when(width > 1, text.str.contains(KANA)).then(4).otherwise(width).cast(pl.Int8)


def without_code(text: pl.Expr) -> pl.Expr:
    return text.str.replace_all(r"(?s)```.*?(?:```|\z)|`[^`\n]+`", " ")
