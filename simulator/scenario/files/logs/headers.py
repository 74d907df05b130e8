"""Which column of a log holds what."""

import re
from collections.abc import Sequence
from itertools import chain, repeat

from simulator.core.language import about, english
from simulator.errors import InputError
from simulator.scenario.files.columns import MAX_COLUMNS
from simulator.scenario.files.expected import is_expected
from simulator.scenario.log_columns import USUAL_NAMES, WHOLE_FILE, LogColumnNames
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
    "role": "role speaker sendertype sender from author 役割 ロール 話者 発言者 発話者 送信者タイプ 送信者",
    "text": "content message text utterance value body 内容 メッセージ 本文 "
    "発言 発言内容 発話 発話内容 テキスト",
    "user": "user human input ユーザー ユーザ お客様 入力",
    "time": "createdat timestamp datetime sentat created time "
    "作成日時 送信日時 日時 タイムスタンプ 送信時刻 時刻 時間",
    "date": "date 日付 作成日 送信日",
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
# The field that each key of `log_columns` names.
_FIELD_OF_KEY = {
    "conversation_id": "conversation",
    "query": "query",
    "answer": "answer",
    "role": "role",
    "content": "text",
    "created_at": "time",
}
# LINE's chat CSV, in Japanese and in English.
_LINE_HEADERS = ({"送信者タイプ", "送信者名"}, {"sendertype", "sendername"})
_MOST_SHOWN = 30


def known_log_headers(cells: Sequence[str], names: LogColumnNames = USUAL_NAMES) -> int:
    """How strongly a row looks like the header."""
    known = _KNOWN | set(map(_folded, _named(names).values()))
    return len({_folded(cell) for cell in cells[:MAX_COLUMNS]} & known)


class LogColumns:
    """`places` has `query` for a row per turn, `role` and `text` for a row per message, or neither."""

    def __init__(self, headers: Sequence[str], names: LogColumnNames = USUAL_NAMES) -> None:
        self.headers = headers
        folded = [_folded(header) for header in headers[:MAX_COLUMNS]]
        named = _named(names)
        given = {
            _FIELD_OF_KEY[key]: folded.index(_folded(h)) for key, h in named.items() if _folded(h) in folded
        }
        self.missing = {key: header for key, header in named.items() if _FIELD_OF_KEY[key] not in given}
        # Logs of two kinds may be used together, as `replay` and `reference`.
        self.ignores_names = bool(named) and not given
        # What the user says replaces any guess, and decides what a row is.
        ruled_out = {"query"} if given.keys() & {"role", "text"} else {"role"} if "query" in given else set()
        free = set(folded) - {folded[at] for at in given.values()}
        guesses = {field: next(filter(free.__contains__, usual), None) for field, usual in _FIELDS.items()}
        guessed = {
            field: folded.index(name) for field, name in guesses.items() if name and field not in ruled_out
        }
        self.places = places = guessed | given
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
        is_line = any(pair <= set(folded) for pair in _LINE_HEADERS)
        if names.conversation_id == WHOLE_FILE:
            places.pop("conversation", None)
        self.is_one_chat = "conversation" not in places and (is_line or names.conversation_id == WHOLE_FILE)
        self.has_message_ids = "id" in places and folded[places["id"]] != "id"
        needed = (places.get(field) for field in ("conversation", "query" if self.per_turn else "text"))
        self.doubled = [headers[at] for at in needed if at is not None and folded.count(folded[at]) > 1]
        self.inputs = {one[1]: at for at, header in enumerate(headers) if (one := _ONE_INPUT.match(header))}


class ColumnsUnclear(InputError):
    """Shows the headers, so that the user can say which is which. The web app asks with its attributes."""

    def __init__(
        self, where: str, problem: str, columns: LogColumns, row: Sequence[object], *keys: str
    ) -> None:
        """`row` is any row below the headers, and `keys` are those of `log_columns` that would help."""
        headers = columns.headers[:MAX_COLUMNS]
        self.problem = problem
        cells = (str(cell)[:40] for cell in chain(row, repeat("")))
        self.examples = {header: cell for header, cell in zip(headers, cells, strict=False) if header}
        self.known = {
            key: headers[columns.places[f]] for key, f in _FIELD_OF_KEY.items() if f in columns.places
        }
        fix = english(
            "Its headers are {headers}. Say which is which in the scenario, as in `log_columns: {example}`. "
            "`personas` takes them as --column KEY=HEADER. The keys are {keys}.",
            headers=", ".join(f"`{header[:40]}`" for header in list(self.examples)[:_MOST_SHOWN]),
            example="{" + ", ".join(f"{key}: ..." for key in keys) + "}",
            keys=", ".join(LogColumnNames.model_fields),
        )
        super().__init__(about(where, problem + " " + fix))


def _named(names: LogColumnNames) -> dict[str, str]:
    named = {key: header for key in _FIELD_OF_KEY if (header := getattr(names, key))}
    return {key: header for key, header in named.items() if (key, header) != ("conversation_id", WHOLE_FILE)}


def _folded(header: str) -> str:
    return re.sub(r"[ _\-の]", "", plain(header[:200]).casefold())
