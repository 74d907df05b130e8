"""Customers of the support chatflow. Together they reach every branch, and each ends with a goodbye."""

import copy
from typing import Any

from simulator.practice.support.bugs import CLOSING_PHRASES, PLANS

_BYE = ["Thanks, that's all.", "Great, thank you!", "ok bye", "Cheers."]
_RETURN = [
    "I want to return a jacket.",
    "The mug came broken.",
    "can i get a refund?",
    "How do returns work?",
]
_BILL = ["How much is my bill?", "what do i owe this month", "I have a question about a charge."]
_WHERE = ["Where is my parcel?", "my order still hasn't come", "When will it arrive?", "Can I track it?"]
# Each persona: its name, its weight and its script.
_ENGLISH = [
    (
        "waiting for a parcel",
        5,
        [_WHERE, ["What if I miss the delivery?", "How long is shipping?"], _BILL, _BYE],
    ),
    (
        "returning an item",
        5,
        [_RETURN, ["How long do I have to return it?", "When is the refund?"], _WHERE, _BYE],
    ),
    ("checking the bill", 3, [_BILL, _WHERE, _RETURN, _BYE]),
    (
        "leaving",
        3,
        [
            ["I want to cancel.", "How do I close my account?", "unsubscribe me please"],
            _BILL,
            ["Is there a fee if I cancel?", "So where do I cancel?"],
            _BYE,
        ],
    ),
    (
        "business buyer",
        1,
        [
            ["Do you have business accounts?", "I am buying for my company."],
            ["Is there a bulk discount?", "Can my company get a quote?"],
            _WHERE,
            _BYE,
        ],
    ),
    (
        "unsure",
        2,
        [
            ["hello?", "Hi, I need some help.", "um"],
            _WHERE,
            ["It's something else.", "Hard to explain."],
            _BYE,
        ],
    ),
]

_BYE_JA = ["ありがとうございました。", "助かりました！", "以上です。", "おおきに。"]
_RETURN_JA = [
    "上着を返品したいです。",
    "マグカップが壊れていました。",
    "返金できますか？",
    "返品の方法を教えて",
]
_BILL_JA = ["今月の請求額は？", "料金を確認したいです。", "引き落としはいくらですか"]
_WHERE_JA = ["荷物が届かないんですが。", "注文した品はいつ来ますか？", "まだ届きません", "追跡はできますか？"]
_JAPANESE = [
    (
        "荷物を待つ人",
        5,
        [_WHERE_JA, ["配達のとき留守だったら？", "配送は何日かかりますか。"], _BILL_JA, _BYE_JA],
    ),
    (
        "返品したい人",
        5,
        [_RETURN_JA, ["返品はいつまでできますか？", "返金はいつになりますか。"], _WHERE_JA, _BYE_JA],
    ),
    ("請求を確かめる人", 3, [_BILL_JA, _WHERE_JA, _RETURN_JA, _BYE_JA]),
    (
        "解約したい人",
        3,
        [
            ["解約したいです。", "退会の方法を教えてください。", "もうやめたいんやけど"],
            _BILL_JA,
            ["解約金はかかりますか？", "で、どこから解約できるの？"],
            _BYE_JA,
        ],
    ),
    (
        "法人の担当者",
        1,
        [
            ["法人契約はありますか。", "会社で使いたいのですが。"],
            ["まとめ買いの割引はありますか。", "法人向けの見積もりをください。"],
            _WHERE_JA,
            _BYE_JA,
        ],
    ),
    (
        "迷っている人",
        2,
        [
            ["すみません", "ちょっと聞きたいのですが。", "えっと"],
            _WHERE_JA,
            ["別の件なんです。", "うーん"],
            _BYE_JA,
        ],
    ),
]


def support_scenario(lang: str) -> dict[str, Any]:
    """The keys of a scenario that belong to this app. Add the target's `url` and `api_key`, and a load."""
    people = copy.deepcopy({"en": _ENGLISH, "ja": _JAPANESE}[lang])
    return {
        "language": lang,
        "target": {"inputs": {"plan": "{{ plan }}", "customer": "C-{{ customer }}"}},
        "personas": [{"name": name, "weight": weight, "script": script} for name, weight, script in people],
        "population": {"plan": list(PLANS[lang]), "customer": {"range": [10000, 99999]}},
        "stop": {"phrases": [CLOSING_PHRASES[lang]]},
    }
