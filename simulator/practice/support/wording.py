"""Everything that the support chatflow says and is called, by language."""

from dataclasses import dataclass

from simulator.practice.support.bugs import CLOSING_PHRASES


@dataclass(frozen=True)
class Wording:
    app_name: str
    opening_statement: str
    suggested_questions: tuple[str, ...]
    input_labels: tuple[str, str]
    titles: dict[str, str]  # by node id
    answer_title: str
    # By class id: its name, and the words that the classifier takes for it. The first match wins.
    classes: dict[str, tuple[str, tuple[str, ...]]]
    prompts: dict[str, str]  # of the model nodes
    replies: dict[str, tuple[str, ...]]  # what the model nodes answer, in rotation
    answers: dict[str, str]  # the answer nodes that have a text of their own
    amounts: tuple[str, ...]
    unknown_amount: str
    # What the bugs make of a reply.
    not_an_option: str
    no_goodbye: str
    refusals: tuple[str, ...]
    unfilled: tuple[str, ...]
    thoughts: str


_ENGLISH = Wording(
    app_name="Parcel Shop support",
    opening_statement="Hello, this is Parcel Shop support. How can we help?",
    suggested_questions=("Where is my parcel?", "I want to return something", "How much is my bill?"),
    input_labels=("Plan", "Customer number"),
    titles={
        "start": "Start",
        "count": "Count the messages",
        "classify": "Classify the question",
        "delivery": "Delivery help",
        "premium_check": "Premium?",
        "priority_returns": "Priority returns",
        "returns": "Returns help",
        "billing_api": "Billing API",
        "retention_check": "Make an offer?",
        "offer": "Retention offer",
        "cancel": "Cancellation help",
        "business_search": "Search the contracts",
        "business": "Business help",
        "goodbye": "Say goodbye",
        "count_check": "Third message or later?",
        "operator": "Hand to an operator",
        "ask_again": "Ask again",
    },
    answer_title="Answer",
    classes={
        "business": ("Business contracts", ("business", "company", "corporate", "bulk")),
        "cancel": ("Cancellation", ("cancel", "close my account", "unsubscribe")),
        "returns": ("Returns and refunds", ("return", "refund", "broken", "send it back", "exchange")),
        "billing": ("Billing", ("bill", "invoice", "charge", "owe", "payment")),
        "delivery": ("Delivery", ("parcel", "deliver", "arrive", "shipping", "track", "order")),
        "goodbye": ("Goodbye", ("thank", "bye", "that's all", "cheers")),
        "other": ("Anything else", ()),
    },
    prompts={
        "delivery": "You work for an online shop. Say when the parcel comes, and how to track it.",
        "priority_returns": "Premium members return goods within 30 days, and we collect them for free.",
        "returns": "Explain returns. Goods are taken back within 30 days of delivery.",
        "cancel": "Explain how to cancel the plan on the account page.",
        "business": "Answer questions about business contracts from the search results.",
        "goodbye": f"Say goodbye, and end with: {CLOSING_PHRASES['en']}",
        "ask_again": "The question was not clear. Ask what the customer needs.",
    },
    replies={
        "delivery": (
            "Your parcel left our warehouse yesterday, and should reach you in two days.",
            "You can follow the parcel under Orders, where the tracking number is shown.",
            "If nobody is home, the driver leaves a card and comes again the next day.",
            "Delivery takes two to four working days. You can pick a time slot on the order page.",
        ),
        "priority_returns": (
            "As a Premium member you have 30 days, and we collect the item for free.",
            "We can pick it up tomorrow. Any item can go back within 30 days.",
            "Your refund is made as soon as the driver has the box. The limit is 30 days.",
        ),
        "returns": (
            "You can return it within 30 days of delivery. Start under Orders.",
            "Print the label from the order page, and post the item within 30 days.",
            "We refund to your card once the item is back. Please send it within 30 days.",
        ),
        "cancel": (
            "You can cancel under Account, then Plan. It takes about a minute.",
            "There is no fee for cancelling, and the plan runs until the end of the month.",
            "Once you confirm on the Plan page, we send you an email and stop the payments.",
        ),
        "business": (
            "Business contracts start at ten users, and are paid by monthly invoice.",
            "Our sales team can send you a quote within one working day.",
            "Larger orders get a discount of up to 15%, and a contact person of their own.",
        ),
        "goodbye": tuple(
            f"{words} {CLOSING_PHRASES['en']}"
            for words in ("Glad to help.", "Have a good day.", "Write again at any time.")
        ),
        "ask_again": (
            "Could you tell me a little more?",
            "Is this about a delivery, a return, a bill or your plan?",
            "I want to get this right. What do you need help with?",
        ),
    },
    answers={
        "billing_answer": "Your bill for this month is {{#billing_api.body#}}.",
        "offer": "Before you go: Premium members can have three months for free. Or cancel under Account.",
        "operator": "I will pass this on to an operator, who will write to you today.",
    },
    amounts=("$12.00", "$29.50", "$48.20", "$7.99", "$105.00"),
    unknown_amount="unknown",
    not_an_option="premium",
    no_goodbye="Is there anything else that I can help you with?",
    refusals=(
        "I am afraid that I cannot help with that.",
        "That is not something I can do here.",
        "Sorry, I have no information about this.",
    ),
    unfilled=("Dear {{customer_name}}, {reply}", "{reply} Tracking number: {{#tracking.number#}}"),
    thoughts="The user is asking about a return. I should check the policy first, and then answer briefly.",
)

_JAPANESE = Wording(
    app_name="こづつみ商店 サポート",
    opening_statement="こづつみ商店のサポート窓口です。ご用件をどうぞ。",
    suggested_questions=("荷物が届かない", "返品したい", "今月の請求額は？"),
    input_labels=("ご契約プラン", "お客様番号"),
    titles={
        "start": "開始",
        "count": "回数を数える",
        "classify": "質問分類器",
        "delivery": "配送案内",
        "premium_check": "プレミアム判定",
        "priority_returns": "返品案内(優先)",
        "returns": "返品案内",
        "billing_api": "請求API",
        "retention_check": "引き止め判定",
        "offer": "引き止め",
        "cancel": "解約案内",
        "business_search": "契約資料の検索",
        "business": "法人案内",
        "goodbye": "終了の挨拶",
        "count_check": "回数判定",
        "operator": "オペレーター",
        "ask_again": "聞き返し",
    },
    answer_title="回答",
    classes={
        "business": ("法人契約", ("法人", "会社", "まとめ買い")),
        "cancel": ("解約", ("解約", "退会", "やめたい")),
        "returns": ("返品・返金", ("返品", "返金", "壊れ", "交換")),
        "billing": ("請求", ("請求", "料金", "支払", "引き落と")),
        "delivery": ("配送", ("荷物", "配送", "配達", "届", "追跡", "注文")),
        "goodbye": ("終了の挨拶", ("ありがと", "以上です", "さようなら", "おおきに", "助かりました")),
        "other": ("その他", ()),
    },
    prompts={
        "delivery": "あなたは通販の窓口です。荷物がいつ届くか、どう追跡できるかを案内します。",
        "priority_returns": "プレミアム会員の返品を案内します。期限は30日で、無料で引き取ります。",
        "returns": "返品を案内します。期限は到着から30日です。",
        "cancel": "マイページから解約する方法を案内します。",
        "business": "検索結果をもとに、法人契約の質問に答えます。",
        "goodbye": f"お別れの挨拶をして、最後に「{CLOSING_PHRASES['ja']}」と言います。",
        "ask_again": "用件が分からなかったので、聞き返します。",
    },
    replies={
        "delivery": (
            "お荷物は昨日発送しました。あと2日ほどでお届けします。",
            "配送状況は、注文履歴の追跡番号からご確認いただけます。",
            "ご不在の場合は不在票を入れ、翌日にもう一度お伺いします。",
            "お届けまでは2〜4営業日です。時間帯は注文画面でお選びいただけます。",
        ),
        "priority_returns": (
            "プレミアム会員様は、30日以内でしたら無料でお引き取りに伺います。",
            "明日にもお引き取りできます。どの商品も30日以内なら返品を承ります。",
            "お引き取りが済み次第、返金いたします。期限は30日です。",
        ),
        "returns": (
            "到着から30日以内でしたら返品を承ります。注文履歴からお手続きください。",
            "注文画面で返送ラベルを印刷し、30日以内にお送りください。",
            "商品が戻り次第、カードに返金いたします。30日以内にご返送ください。",
        ),
        "cancel": (
            "解約は、マイページの「契約情報」から1分ほどでお手続きいただけます。",
            "解約金はかかりません。プランは今月末までお使いいただけます。",
            "「契約情報」で確定すると確認のメールが届き、お支払いが止まります。",
        ),
        "business": (
            "法人契約は10名様からで、月ごとの請求書払いになります。",
            "営業担当から、1営業日以内にお見積もりをお送りできます。",
            "まとまったご注文には、最大15%の割引と専任の担当者がつきます。",
        ),
        "goodbye": tuple(
            words + CLOSING_PHRASES["ja"]
            for words in ("お役に立てて何よりです。", "よい一日をお過ごしください。", "またいつでもどうぞ。")
        ),
        "ask_again": (
            "もう少し詳しく教えていただけますか？",
            "配送、返品、請求、プランのどれについてのご相談でしょうか？",
            "正しくご案内したいので、お困りの内容をお聞かせください。",
        ),
    },
    answers={
        "billing_answer": "今月のご請求額は{{#billing_api.body#}}円です。",
        "offer": "プレミアム会員様には3か月無料をご用意しています。解約はマイページからもできます。",
        "operator": "オペレーターにおつなぎします。本日中にご連絡いたします。",
    },
    amounts=("1,200", "2,950", "4,820", "798", "10,500"),
    unknown_amount="不明",
    not_an_option="Premium",
    no_goodbye="ほかにお手伝いできることはありますか？",
    refusals=(
        "申し訳ありませんが、その件にはお答えできません。",
        "こちらの窓口では対応しておりません。",
        "恐れ入りますが、その情報はございません。",
    ),
    unfilled=("{{customer_name}}様、{reply}", "{reply}追跡番号：{{#tracking.number#}}"),
    thoughts="ユーザーは返品について尋ねている。まず規約を確認してから、短く答えよう。",
)

WORDING = {"en": _ENGLISH, "ja": _JAPANESE}
