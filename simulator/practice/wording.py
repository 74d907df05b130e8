"""Everything the practice bot can say, by language."""

from dataclasses import dataclass

from simulator.practice.settings import CLOSING_PHRASES


@dataclass(frozen=True)
class Wording:
    app_name: str
    opening_statement: str
    suggested_questions: tuple[str, ...]
    welcome: str
    welcome_by_name: str
    questions: tuple[str, ...]
    acknowledgements: tuple[str, ...]
    quoting_acknowledgements: tuple[str, ...]
    quote_length: int
    non_answers: frozenset[str]  # lower case, without punctuation
    ask_again: str
    move_on: str
    closing: str
    after_closing: tuple[str, ...]
    space: str  # between sentences


WORDING = {
    "en": Wording(
        app_name="Corner Café survey",
        opening_statement="Hello! This is the Corner Café survey. Have you got a minute for a few questions?",
        suggested_questions=("Sure, go ahead.", "How long will it take?"),
        welcome="Thanks for stopping by! This won't take long.",
        welcome_by_name="Thanks for stopping by, {nickname}! This won't take long.",
        questions=(
            "To start, how old are you?",
            "How often do you come to the café?",
            "What do you usually order?",
            "If you could change one thing about the place, what would it be?",
            "What time of day do you tend to visit?",
            "Who do you usually come with?",
            "How do you find our prices?",
            "How did you first hear about us?",
            "Is there anything you wish we had on the menu?",
            "How have our staff treated you?",
            "From 0 to 10, how likely are you to recommend us to a friend?",
        ),
        acknowledgements=("Got it.", "Thanks, that helps.", "Good to know.", "I see, thank you."),
        quoting_acknowledgements=('"{quote}", noted.', 'I\'ve put down "{quote}".', '"{quote}", got it.'),
        quote_length=40,
        non_answers=frozenset({"huh", "what", "eh", "hm", "hmm", "um", "sorry", "pardon"}),
        ask_again="Sorry, I didn't catch that.",
        move_on="No problem, we can skip that one.",
        closing=f"That's all my questions. Thank you for your time. {CLOSING_PHRASES['en']}",
        after_closing=("The survey is over, but thanks for the extra thought.", "We're all done here."),
        space=" ",
    ),
    "ja": Wording(
        app_name="喫茶まちかど アンケート",
        opening_statement="まいど！喫茶まちかどのアンケートやで。ちょっとだけ付き合うてくれへん？",
        suggested_questions=("いいですよ。", "どれくらいかかりますか？"),
        welcome="来てくれておおきに！すぐ終わるさかいな。",
        welcome_by_name="{nickname}さん、来てくれておおきに！すぐ終わるさかいな。",
        questions=(
            "まずは年齢を教えてくれへん？",
            "うちの店にはどれくらい来てくれてるん？",
            "いつも何を頼むん？",
            "ひとつだけ店を変えられるとしたら、どこを変えたい？",
            "来るんは何時ごろが多いん？",
            "だれと来ることが多いん？",
            "値段は正直どう思う？",
            "うちのことはどこで知ったん？",
            "メニューに足してほしいもんはある？",
            "店員の感じはどうやった？",
            "友だちに勧めたい気持ちは、10点満点で何点くらいや？",
        ),
        acknowledgements=("なるほどなあ。", "おおきに、助かるわ。", "そうなんや。", "よう分かったで。"),
        quoting_acknowledgements=(
            "「{quote}」やな。",
            "「{quote}」て書いとくわ。",
            "ほう、「{quote}」かいな。",
        ),
        quote_length=20,
        non_answers=frozenset({"え", "えっ", "ん", "は", "なに", "何", "えーと", "うーん"}),
        ask_again="ごめん、よう分からんかったわ。もっぺん聞くで。",
        move_on="かまへん、これは飛ばそか。",
        closing=f"質問はこれでおしまいや。ほんまおおきに。{CLOSING_PHRASES['ja']}",
        after_closing=("アンケートは終わったけど、聞かせてくれておおきに。", "もう全部済んだで。"),
        space="",
    ),
}
