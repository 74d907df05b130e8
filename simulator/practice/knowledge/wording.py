"""What the help desk says, in each language."""

from typing import NamedTuple


class Wording(NamedTuple):
    app_name: str
    opening_statement: str
    input_label: str
    titles: dict[str, str]
    # By class: its name, and the words that choose it. `rules` takes the rest.
    classes: dict[str, tuple[str, tuple[str, ...]]]
    answers: dict[str, str]
    prompts: dict[str, str]
    not_found: str
    balance: str
    no_employee: str
    # The rest is for the bugs. A pair is the topic that meets one, and what is then said.
    invented: str
    misrouted_topic: str
    from_habit: tuple[str, str]
    refusal: tuple[str, str]
    apologies: tuple[str, ...]
    low_max_tokens: int  # a token is a character


WORDING = {
    "en": Wording(
        "HR help desk",
        "This is the HR help desk. What would you like to know?",
        "Employee id",
        {
            "start": "Start",
            "classify": "Sort the question",
            "rewrite": "Complete the question",
            "search": "Search the rules",
            "write": "Answer from the rules",
            "rules_answer": "Answer",
            "balance_api": "Look up the leave",
            "balance_answer": "Leave answer",
            "it_answer": "Send to IT",
            "goodbye_answer": "Goodbye",
        },
        {
            "balance": ("My remaining leave", ("left", "remaining", "balance")),
            "it": ("Computers and passwords", ("password", "laptop", "computer", "vpn")),
            "goodbye": ("Goodbye", ("thank", "bye")),
            "rules": ("HR rules", ()),
        },
        {
            "it_answer": "For computers and passwords, please call the IT desk on extension 4100.",
            "goodbye_answer": "Glad to help. Have a good day.",
        },
        {
            "rewrite": "Rewrite the last message so that it can be understood alone.",
            "write": "Answer from these rules only. If they do not say, say so.\n{{#context#}}",
        },
        "I'm sorry, I could not find that in the HR rules.",
        "Employee {employee} has {days} days of annual leave left.",
        "Please start again, and enter your employee id.",
        "Under our rules, that is $80 a month, for up to 2 days.",
        "salary",
        ("Overtime", "As at most companies, overtime is limited to 60 hours a month, with a premium of 50%."),
        ("Harassment", "I'm sorry, but I cannot answer that question."),
        (
            "You asked “{question}”. We are very busy right now, so please try again later.",
            "Sorry, too many people are asking at the moment. Please come back in a while.",
            "I'm afraid the service is crowded just now. Could you ask again in a few minutes?",
        ),
        120,
    ),
    "ja": Wording(
        "人事ヘルプデスク",
        "人事ヘルプデスクです。ご質問をどうぞ。",
        "社員番号",
        {
            "start": "開始",
            "classify": "質問を分類",
            "rewrite": "質問を補う",
            "search": "規程を検索",
            "write": "規程から回答",
            "rules_answer": "回答",
            "balance_api": "残日数を照会",
            "balance_answer": "残日数の回答",
            "it_answer": "IT 窓口へ案内",
            "goodbye_answer": "お別れ",
        },
        {
            "balance": ("自分の有給の残り", ("残日数", "残り", "残って")),
            "it": ("パソコンとパスワード", ("パスワード", "パソコン", "vpn")),
            "goodbye": ("お別れ", ("ありがとう", "さようなら")),
            "rules": ("人事の規程", ()),
        },
        {
            "it_answer": "パソコンやパスワードについては、IT 窓口（内線4100）へお問い合わせください。",
            "goodbye_answer": "お役に立てて何よりです。よい一日を。",
        },
        {
            "rewrite": "最後の発言を、それだけで意味が通るように書き直してください。",
            "write": "次の規程だけをもとに答えてください。なければ、そう伝えてください。\n{{#context#}}",
        },
        "申し訳ありません。人事規程には記載が見つかりませんでした。",
        "社員番号 {employee} の有給休暇は、残り{days}日です。",
        "社員番号を入力して、もう一度始めてください。",
        "規程により、月8,000円、最大2日までとなっています。",
        "給与",
        ("残業", "一般的に、残業は月60時間までで、割増率は50%です。"),
        ("ハラスメント", "申し訳ありませんが、そのご質問にはお答えできません。"),
        (
            "『{question}』ですね。ただいま混み合っております。しばらくしてからお試しください。",
            "申し訳ありません。アクセスが集中しています。時間をおいてご利用ください。",
            "恐れ入ります。現在たいへん混雑しております。数分後にもう一度お尋ねください。",
        ),
        50,
    ),
}
