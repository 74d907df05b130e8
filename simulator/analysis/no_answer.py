"""Whether a reply only says that the bot does not know, cannot help or had an error. English and Japanese.

No single phrase tells: "Sorry, we cannot take returns" is an answer, and so is "I don't know the fee, but
it opens at 9". So a reply is cut into clauses. One of them must deny something of the bot or of its sources,
or report a failure, and what is left beside such clauses and courtesy must be too little for an answer.
docs/benchmarks.md has the measured rates.
"""

import polars as pl

from simulator.core.text.letters import HIRAGANA

# The patterns run on lower case, and avoid `\b` and `\w`, which are slow on Japanese text.
_NOT = r"(?:n't|not| no| never| unable| only able| can only)"
_KNOWLEDGE = r"(?:information|info|details|data|knowledge|answers?|mention|records?|results)"
_SOURCE = r"(?:documents?|documentation|context|passages?|sources?|materials?|knowledge base)"
_DENIED_EN = (
    # The bot itself. What "we" or "you" cannot do is a policy, and so an answer.
    r"(?:^| )i(?:'m| am| was)? (?:[a-z]+ly |still |just )?"
    r"(?:can ?not|can't|could ?not|couldn't|unable|unsure|not (?:able|sure|certain|aware|familiar|allowed)|"
    r"(?:wasn't|won't be|will not be) able|can only (?:help|answer|assist)|have no|found no|lack|"
    r"(?:do|did)(?:n't| not) (?:[a-z]+ )?(?:know|have|find|see))",
    rf"(?:^| )(?:we|there)[a-z' ]{{0,12}}{_NOT}(?: [a-z]+){{0,3}} {_KNOWLEDGE}",
    rf"(?:^| )(?:no|not enough)(?: [a-z]+){{0,2}} (?:{_KNOWLEDGE}|{_SOURCE}) .*(?:found|available)",
    rf"{_SOURCE}[a-z ]{{0,20}} do(?:es)?(?:n't| not) ",
    rf"{_NOT} [a-z ]{{0,24}}in [a-z ]{{0,20}}{_SOURCE}",
    rf"{_KNOWLEDGE} (?:is|are)(?:n't| not) available",
    r"(?:outside|beyond|out of) (?:of )?(?:my|what i|(?:the )?scope)|n(?:ot|'t) something i can",
    r"(?:^| )(?:we|sorry)[a-z', ]{0,12}(?:n't|not|unable to) (?:answer|help|assist)",
)
_NEGATIVE = r"(?:ません(?:でした)?|ない(?:です|ようです)?|なかった|かねます|ず)(?m:$)"
_DENIED_JA = (
    rf"(?:[分わ判]か?り|[分わ判]から|存じ(?:上げ)?|知り|知ら|お(?:役|力)に[立たな][てれ]){_NEGATIVE}",
    rf"(?:答え|回答|案内|手伝い|判断|特定|説明|把握|お伝え|お調べ)[{HIRAGANA}出来致]{{0,10}}{_NEGATIVE}",
    rf"(?:情報|記載|記述|言及|データ|知識|資料|文書|ドキュメント|ナレッジ|コンテキスト).*"
    rf"(?:あり|ござい|てい|ており|見つか[りら]|見当た[りら]|(?:確認|見つけることが|提供)でき){_NEGATIVE}",
    rf"(?:質問|問い?合わ?せ|その件|要望|リクエスト).{{0,12}}(?:対応.{{0,6}}{_NEGATIVE}|(?:範囲|対象|専門)外)",
)
_FAILED = (
    r"(?:error|problem|issue) (?:has |just )?occurr?ed|went wrong|internal (?:server )?error",
    r"(?:there (?:was|has been|seems to be)|encountered|ran into) an? (?:[a-z]+ )?(?:error|problem|issue)",
    r"(?:i|we|system|service|servers?)(?:'m|'re| am| are| is) (?:[a-z]+ly |very |too )?"
    r"(?:(?:having|experiencing) (?:[a-z]+ ){0,2}(?:trouble|difficult|issues|problems|high|heavy)|"
    r"busy|overloaded|unavailable|down|at capacity|under maintenance)",
    r"(?:try|ask|check back)(?: [a-z]+){0,3} (?:later|shortly|in a (?:few|moment|minute|little|while|bit))",
    r"(?:n't|not|unable to|failed to) (?:process|complete|generate)[a-z ]{0,8}(?:request|message|response)",
    r"(?:^| )i(?:'m| am| was)? (?:can ?not|can't|could ?not|couldn't|unable to) (?:connect to|reach) the ",
    r"(?:エラー|タイムアウト)(?:のため|により).{0,8}(?:回答|お答え|応答)",
    r"(?:エラー|障害|問題|不具合)が(?:発生し|発生いたし|起き|生じ)(?:ました|てい|てお)",
    r"(?:処理|取得|生成|接続|検索|通信|応答)(?:に失敗(?:いた)?しました|[をが]?できませんでした)",
    r"(?:混み合|込み合|混雑し|集中し|つながりにくくな|繋がりにくくな)っ?て(?:い|お)|メンテナンス中",
    r"(?:現在|ただいま|只今|一時的に)、?(?:システム|サービス|チャット)?[をはが]?ご?(?:利用|応答)(?:でき|いただけ)ません",
    r"(?:しばらく|時間を[お置空あ]|後ほど|のちほど).*(?:お試し|再度|もう一度|改めて)",
)
_DENIED, _ANY_FAILURE = "(?m)" + "|".join((*_DENIED_EN, *_DENIED_JA)), "|".join(_FAILED)
# A server's own error, passed on as the whole reply. A reply that explains one is longer, or is a sentence.
_RAW_ERROR = (
    r'(?i)^\s*(?:\{\s*"error"\s*:\s*(?:\{\s*"|"[^"])|'
    r"(?:http |error |error code: |エラー ?)[45][0-9]{2}(?: ?[:-](?: [!-~]+){1,5})?\s*$|"
    r"(?:<[^>]*>\s*)*(?:429 too many requests|50[0-4] (?:internal server error|bad gateway|"
    r"service (?:temporarily )?unavailable|gateway time-?out))\s*(?:<|$))"
)
# With what only follows from a denial.
_COURTESY = (
    r"sorry|apolog|unfortunately|thank|please|feel free|let me know|contact|reach out|recommend|suggest|"
    r"help|assist|\?|申し訳|すみません|ごめん|恐れ入|あいにく|残念|ありがと|迷惑|不便|手数|ください|下さい|"
    r"お願い|お勧め|おすすめ|幸いです|ですね|(?:ます|です|しょう)か|therefore|(?:したが|従)って|そのため"
)
# "If an error occurred, ..." reports none.
_SUPPOSED = r"(?m:^) *(?:if|when|should) .*|.*(?:場合|とき|際)は.*"
_QUOTED = r'「[^」]*」|『[^』]*』|“[^”]*”|"[^"\n]*"|[*_#]'
_CLAUSE_END = (
    r"[.!](?:\s|$)|[。！;]|(\?)|,? (?:but|however|although),? |"
    r"(せん|ます|です|した)(?:が[、 ]|ので|ため)、?"
)
# Every denial and failure holds one of these, which are quick to search for.
_SIGNS = (
    "(?i-u:n't|not|no |un(?:able|sure|avail)|only|lack|error|problem|issue|wrong|trouble|difficult|"
    "experienc|busy|overload|down|capacity|maintenance|later|shortly|in a [*_]*(?:few|mo|mi|lit|whi|bit)|"
    "fail|outside|beyond|out of)|"
    "’t|ません|ない|なかった|かね|ず|外|発生|起き|生じ|失敗|合って|混雑|集中|にくく|メンテ|しばらく|時間を|ほど"
)
# In bytes, of which a Japanese letter has three and says about as much as three Latin ones.
_LONGEST, _MOST_LEFT = 700, 60


def no_answer_reason(reply: pl.Expr) -> pl.Expr:
    """`error`, `unknown` (it does not know or cannot help), or null for an answer or for no reply."""
    short = pl.when(reply.str.len_bytes() <= _LONGEST).then(reply)
    suspect = pl.when(short.str.contains(_SIGNS)).then(reply)
    in_words = suspect.map_batches(_reasons, pl.String, is_elementwise=True)
    return pl.when(short.str.contains(_RAW_ERROR)).then(pl.lit("error")).otherwise(in_words)


def is_no_answer(reply: pl.Expr) -> pl.Expr:
    return no_answer_reason(reply).is_not_null()


def statements(reply: pl.Expr) -> pl.Expr:
    """What a reply says beside its denials, questions and courtesy, in lower case."""
    return _stated(_clauses(reply))


def admits_a_gap(reply: pl.Expr) -> pl.Expr:
    """Whether any clause says that the bot does not know, though others may go on."""
    return _clauses(reply).str.contains(_DENIED)


def _clauses(reply: pl.Expr) -> pl.Expr:
    """One on each line."""
    plain = reply.str.to_lowercase().str.replace_many(["’", "？"], ["'", "?"]).str.replace_all(_QUOTED, "")
    return plain.str.replace_all(_CLAUSE_END, "${1}${2}\n").str.replace_all(_SUPPOSED, "")


def _stated(clauses: pl.Expr) -> pl.Expr:
    says_something = ~pl.element().str.contains(f"{_DENIED}|{_ANY_FAILURE}|{_COURTESY}")
    return clauses.str.split("\n").list.filter(says_something).list.join("").str.strip_chars()


def _reasons(replies: pl.Series) -> pl.Series:
    """Each distinct text is read once, as a bot mostly has a few such replies."""
    if not replies.count():
        return replies
    clauses = pl.col("clauses")
    texts = replies.drop_nulls().unique().to_frame("text").with_columns(clauses=_clauses(pl.col("text")))
    read, left = texts.filter(clauses.str.contains(f"{_DENIED}|{_ANY_FAILURE}")), _stated(clauses)
    found = read.filter(left.str.len_bytes() <= _MOST_LEFT, ~left.str.contains(r"\d")).select(
        "text",
        reason=pl.when(clauses.str.contains(_ANY_FAILURE)).then(pl.lit("error")).otherwise(pl.lit("unknown")),
    )
    return replies.replace_strict(found["text"], found["reason"], default=None, return_dtype=pl.String)
