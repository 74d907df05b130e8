"""Scripted personas for the demo. A script greets, then answers: age, visits, usual order, one change."""

import copy
from typing import Any

_ENGLISH: list[dict[str, Any]] = [
    {
        "name": "commuter",
        "weight": 3,
        "attributes": {"age": 34, "drink": "flat white"},
        "script": [
            ["Sure, but make it quick.", "OK. My train's in five minutes.", "Go ahead."],
            ["{{ age }}", "{{ age }}. Next?"],
            ["Every weekday.", "Most mornings, on the way to work.", "Four or five times a week."],
            ["A {{ drink }} to go.", "Large {{ drink }}, nothing else."],
            ["The queue at eight.", "Let me order ahead.", "A second till, please."],
        ],
    },
    {
        "name": "student",
        "weight": 2,
        "attributes": {"age": 20, "drink": "iced latte"},
        "script": [
            ["hey! sure", "yeah ok, beats revising", "hi 👋"],
            ["{{ age }}", "just turned {{ age }} 🎉"],
            ["basically live here during exams lol", "twice a week maybe", "whenever the library's full"],
            ["one {{ drink }} and i make it last 3 hours", "{{ drink }}, plus a cookie if i got paid"],
            ["more sockets pls 🙏", "student discount!!", "the wifi, it dies upstairs"],
        ],
    },
    {
        "name": "retired regular",
        "weight": 2,
        "attributes": {"age": 72, "drink": "Earl Grey"},
        "script": [
            ["Good morning. I should be glad to help.", "Hello there. I have all the time in the world."],
            ["I am {{ age }}, though I don't feel it.", "{{ age }} last March, since you ask."],
            [
                "Tuesdays and Fridays, after my walk. I have done since you opened.",
                "Nearly every day. The window table is practically mine.",
            ],
            ["A pot of {{ drink }}, and a scone if they are still warm.", "{{ drink }}, with a toasted bun."],
            ["The music, which is rather loud.", "Larger print on the menu would be a kindness."],
        ],
    },
    {
        "name": "unhappy customer",
        "weight": 1,
        "attributes": {"age": 47, "drink": "americano"},
        "script": [
            ["Good, I have a few things to say.", "Does anyone actually read these?"],
            ["{{ age }}, not that it matters.", "Why do you need that? {{ age }}."],
            ["Less than I used to.", "Once a month, and I regret it."],
            ["An {{ drink }}. It was cold last time.", 'The so-called "large" {{ drink }}.'],
            ["The prices. Up twice this year!", "Wipe the tables.\nAnd answer your emails."],
        ],
    },
    {
        "name": "distracted parent",
        "weight": 1,
        "attributes": {"age": 38, "drink": "cappuccino"},
        "script": [
            ["Hi, typing one-handed here.", "Yes, while the baby's asleep."],
            ["{{ age }}", "I'm {{ age }}."],
            ["?", "Huh?", "Sorry?"],
            ["Oh, about once a week.", "Saturdays, after swimming lessons."],
            [
                "A {{ drink }} and a juice for the little one.",
                "Decaf {{ drink }}, and whatever has sprinkles.",
            ],
            ["Room for a pushchair.", "A changing table would be a lifesaver."],
        ],
    },
    {
        "name": "passer-by",
        "weight": 1,
        "attributes": {"age": 26},
        "script": [
            ["Is there a voucher in this for me?", "How long will it take?"],
            ["{{ age }}. Actually I have to run, sorry.", "I'd rather not say. Bye."],
        ],
    },
]

_JAPANESE: list[dict[str, Any]] = [
    {
        "name": "会社員",
        "weight": 3,
        "attributes": {"age": 34, "drink": "ブレンド"},
        "script": [
            ["手短にお願いします。", "電車まで5分なら。", "はい、どうぞ。"],
            ["{{ age }}です。", "{{ age }}歳。"],
            ["平日はほぼ毎日。", "週4回くらい、出勤前に。", "週3です。"],
            ["{{ drink }}を持ち帰りで。", "{{ drink }}のLだけです。"],
            ["朝の行列ですね。", "事前に注文できると助かります。", "レジを増やしてほしい。"],
        ],
    },
    {
        "name": "大学生",
        "weight": 2,
        "attributes": {"age": 20, "drink": "アイスラテ"},
        "script": [
            ["いいよー", "ひまだしやります笑", "こんにちは👋"],
            ["{{ age }}！", "こないだ{{ age }}になった🎉"],
            ["テスト前は住んでる笑", "週2くらいかな", "図書館が混んでるとき"],
            ["{{ drink }}1杯で3時間ねばる", "{{ drink }}！バイト代入ったらケーキも"],
            ["コンセント増やして🙏", "学割ほしい！！", "2階のWi-Fiが弱い"],
        ],
    },
    {
        "name": "常連さん",
        "weight": 2,
        "attributes": {"age": 72, "drink": "ミックスジュース"},
        "script": [
            ["はいはい、なんでも聞いてや。", "おはようさん。時間はなんぼでもあるで。"],
            ["{{ age }}や。まだまだ若いもんには負けへんで。", "この春で{{ age }}になりましたわ。"],
            ["毎朝や。散歩の帰りに寄るんが日課でな。", "火曜と金曜、先代のころからずっとやで。"],
            ["{{ drink }}に決まっとるがな。", "モーニングと、あとは{{ drink }}やな。"],
            ["音楽がちょっとやかましいなあ。", "品書きの字、もうちょい大きしてくれへんか。"],
        ],
    },
    {
        "name": "不満のある客",
        "weight": 1,
        "attributes": {"age": 47, "drink": "アメリカン"},
        "script": [
            ["ちょうど言いたいことがありました。", "これ、本当に誰か読むんですか。"],
            ["{{ age }}ですが、関係ありますか。", "{{ age }}。必要な質問ですか？"],
            ["前より減りました。", "月に1回、行くかどうかです。"],
            ["{{ drink }}。この前はぬるかったです。", '"大きめ"とは名ばかりの{{ drink }}です。'],
            [
                "値段です。今年2回も上がりましたよね。",
                "テーブルを拭いてください。\nそれと問い合わせへの返事も。",
            ],
        ],
    },
    {
        "name": "子育て中",
        "weight": 1,
        "attributes": {"age": 38, "drink": "カフェオレ"},
        "script": [
            ["片手で失礼します。", "子どもが寝ている間なら。"],
            ["{{ age }}です。", "{{ age }}歳になりました。"],
            ["？", "え？", "ん？"],
            ["すみません、週1回くらいです。", "土曜日、スイミングの帰りに。"],
            ["{{ drink }}と、子どもにジュースを。", "デカフェの{{ drink }}です。"],
            ["ベビーカーで入りやすくしてほしいです。", "おむつ替えの台があると助かります。"],
        ],
    },
    {
        "name": "通りすがり",
        "weight": 1,
        "attributes": {"age": 26},
        "script": [
            ["クーポンもらえます？", "どれくらいかかりますか？"],
            ["{{ age }}です。あ、もう行かないと。", "それはちょっと。やめておきます。"],
        ],
    },
]


def demo_personas(lang: str) -> list[dict[str, Any]]:
    """Personas in the scenario format. The last one leaves before the survey ends."""
    return copy.deepcopy({"en": _ENGLISH, "ja": _JAPANESE}[lang])
