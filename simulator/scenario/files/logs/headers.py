"""Which column of a log holds what."""

import re
from collections.abc import Sequence

from simulator.scenario.files.columns import MAX_COLUMNS
from simulator.scenario.files.expected import is_expected
from simulator.scenario.values import plain

# In order of preference, without spaces and underscores.
_NAMES = {
    "conversation": "conversationid conversation sessionid session threadid chatid dialogueid dialogid "
    "会話id 会話 会話番号 セッションid セッション スレッドid チャットid 対話id",
    "query": "query usermessage userquery userinput question prompt "
    "質問 質問内容 クエリ ユーザーメッセージ ユーザー発言 ユーザー発話 "
    "ユーザー入力 ユーザー質問 問い合わせ 問い合わせ内容",
    "answer": "answer botmessage botresponse response reply assistant bot "
    "回答 回答内容 応答 返答 ボット回答 ボット応答 ボット発言 ai回答 ボット アシスタント",
    "role": "role speaker sender from author 役割 ロール 話者 発言者 発話者 送信者",
    "text": "content message text utterance value body 内容 メッセージ 本文 "
    "発言 発言内容 発話 発話内容 テキスト",
    "user": "user human input ユーザー ユーザ お客様 入力",
    "time": "createdat timestamp datetime sentat created time "
    "作成日時 送信日時 日時 タイムスタンプ 時刻 時間",
    "date": "date 日付 作成日",
    "turn": "turn turnindex ターン",
    "id": "messageid id メッセージid",
    "latency": "providerresponselatency",
    "inputs": "inputs attributes 入力フィールド 入力値 入力変数 入力 変数 属性",
    "persona": "persona ペルソナ",
    "target": "target",
    "termination": "termination",
    "files": "userfiles messagefiles",
}
_FIELDS = {field: names.split() for field, names in _NAMES.items()}
_KNOWN = {name for names in _FIELDS.values() for name in names}
_ONE_INPUT = re.compile(r"(?:inputs|attributes)\.(.+)", re.IGNORECASE)


def known_log_headers(cells: Sequence[str]) -> int:
    """How strongly a row looks like the header."""
    return len({_folded(cell) for cell in cells[:MAX_COLUMNS] if len(cell) < 40} & _KNOWN)


class LogColumns:
    """`places` has `query` for a row per turn, `role` and `text` for a row per message, or neither."""

    def __init__(self, headers: Sequence[str]) -> None:
        folded = [_folded(header[:40]) for header in headers[:MAX_COLUMNS]]
        self.places = places = {
            field: folded.index(found[0])
            for field, names in _FIELDS.items()
            if (found := [name for name in names if name in folded])
        }
        if expected := [at for at, header in enumerate(headers[:MAX_COLUMNS]) if is_expected(header)]:
            places["expected"] = expected[0]
        # `user` is usually an id, and Dify's `message` is the whole prompt. Each is the query only if
        # nothing else is.
        if not ({"role", "text"} <= places.keys() or "query" in places) and "answer" in places:
            if (place := places.get("text", places.get("user"))) is not None:
                places["query"] = place
            if places.get("inputs") == place:
                places.pop("inputs", None)
        self.per_turn = "query" in places
        self.usable = self.per_turn or {"role", "text"} <= places.keys()
        needed = (places.get(field) for field in ("conversation", "query" if self.per_turn else "text"))
        self.doubled = [headers[at] for at in needed if at is not None and folded.count(folded[at]) > 1]
        self.inputs = {one[1]: at for at, header in enumerate(headers) if (one := _ONE_INPUT.match(header))}


def _folded(header: str) -> str:
    return re.sub(r"[ _\-の]", "", plain(header).casefold())
