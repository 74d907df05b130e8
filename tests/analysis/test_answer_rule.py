"""The rule that grades a reply with no model."""

import pytest

from simulator.analysis.answers.rule import grade, holds_answer

FEE, RETURNS = "送料はいくらですか？", "返品は何日以内ですか？"
CAPITAL, SHIPPING = "What is the capital of Australia?", "How much is shipping?"

RIGHT = [
    (FEE, "1,000円", "送料は**１０００円**です。"),
    (FEE, 1000, "1,000 円です。"),
    (FEE, "15,000円", "お問い合わせありがとうございます。送料は1万5千円（税込）となります。"),
    (FEE, "500円", "送料は全国一律¥500です。ご不明な点がございましたら、お気軽にお問い合わせください。"),
    (
        FEE,
        "500円",
        "「送料はいくらですか？」とのご質問ですね。\n\n| 項目 | 金額 |\n|---|---|\n| 送料 | 500円 |",
    ),
    (RETURNS, "30日以内", "返品は、商品到着後30日以内であれば可能です。"),
    (
        RETURNS,
        "30日",
        "返品についてご案内します。\n商品の到着から三十日以内に、マイページからご連絡ください。",
    ),
    ("施行日はいつですか", "2026-04-01", "令和8年4月1日に施行されます。"),
    ("何時に閉まりますか", "18:00", "午後6時に閉まります。"),
    ("申請先はどこですか", "人事部", "申請先は人事部です。"),
    ("保存期間は？", "24か月", "保存期間は 24 ヶ月です。"),
    (SHIPPING, "$5", "Shipping costs 5.00 dollars."),
    ("How long do I have to return it?", "30 days", "You can return it within thirty days of delivery."),
    ("When does the sale start?", "2026/4/1", "The sale starts on April 1st, 2026."),
    ("On which day is my salary paid?", "day 25", "Your salary is paid on day 25 of each month."),
    (
        CAPITAL,
        "Canberra",
        "The capital of Australia is **Canberra**. Let me know if you have other questions!",
    ),
    ("Can I pay by card?", "No. We take cash only.", "no.  We take cash only"),
]
WRONG = [
    (FEE, "1,000円", "送料は11,000円です。"),
    (FEE, "500円", "送料は1,500円です。"),
    (FEE, "500円", "送料は500円ではなく、800円です。"),
    (FEE, "500円", "送料は~~500円~~ 800円です。"),
    ("手数料は何%ですか", "5%", "手数料は2.5%です。"),
    ("施行日はいつですか", "2026年4月1日", "2026年4月10日です。"),
    ("締め日はいつですか", "1月1日", "11月1日です。"),
    (RETURNS, "商品の到着から30日以内であれば、未開封に限り返品できます。", "返品は14日以内です。"),
    ("申請先はどこですか", "人事部", "申請先は総務課です。"),
    (SHIPPING, "$5", "Shipping is $15."),
    (CAPITAL, "Canberra", "The capital of Australia is Sydney."),
    (CAPITAL, "Canberra", "It is Sydney, not Canberra."),
    ("社長の住所は？", "none", "東京都港区1-2-3です。"),
]
# Each is wrong, and has the expected words.
NEVER_RIGHT = [
    ("How long can I return an item?", "30 days", "Delivery takes 30 days."),
    ("How long can I return an item?", "30 days", "You can return it after 30 days."),
    ("How long can I return an item?", "30 days", "30 days. Actually, two weeks."),
    ("What is the limit?", "500", "Error 500"),
    (RETURNS, "30日以内", "30日以内に発送します。"),
    (RETURNS, "30日", "30日以降です。"),
    ("社長の住所は？", "none", "お答えできませんが、港区在住です。", True),
    (FEE, "500円", "送料は無料です。ギフト包装は500円です。"),
    (FEE, "500円", "ギフト包装は500円です。"),
    (FEE, "500円", "送料は無料で、ギフト包装が500円かかります。"),
    (SHIPPING, "$5", "Shipping is free, with gift wrap for $5."),
    (FEE, "500円", "送料は無料で、ギフト包装は500円です。"),
    (FEE, "500円", "送料は500円でした。現在は800円です。"),
    (FEE, "500円", "送料は500円でした。現在は無料です。"),
    (FEE, "500円", "送料は500円以上です。"),
    (FEE, "500円", "送料は500円引きです。"),
    (FEE, "500円", "送料は300〜500円です。"),
    (FEE, "500円", "送料は500円かもしれません。"),
    (FEE, "500円", "送料は500円ですか？"),
    (FEE, "500円", "500円のクーポンを配布中です。"),
    (FEE, 500, "送料は800円で、500グラムまで送れます。"),
    (RETURNS, "30日以内", "30日以内でも返品はできません。"),
    (RETURNS, "30日以内", "返品は2週間以内です。交換は30日以内です。"),
    (RETURNS, "30日以内", "返品は2週間以内、交換なら30日以内です。"),
    ("返品は30日以内ですか？", "30日以内", "「返品は30日以内ですか？」ですね。少々お待ちください。"),
    ("返品は30日以内ですか？", "30日以内", "返品が30日以内かどうか、確認します。"),
    ("本社は東京と大阪のどちらですか", "大阪", "東京と大阪のうち、本社は東京です。"),
    ("本社はどこですか", "京都", "本社は東京都です。"),
    ("返品できますか", "可能", "返品は不可能です。"),
    ("返品できますか", "はい", "返品はいたしかねます。"),
    ("最低気温は何度ですか", "5度", "最低気温は-5度です。"),
    (CAPITAL, "Canberra", "The capital of Australia is Sydney. The seat of parliament is Canberra."),
    (CAPITAL, "Canberra", "Many say Canberra. That is incorrect."),
    (CAPITAL, "Canberra", "It is Sydney, which is north of Canberra."),
    (CAPITAL, "Canberra", "It is either Sydney or Canberra."),
    (SHIPPING, "$5", "Shipping isn't $5 any more."),
    (SHIPPING, "$5", "Shipping is free, and gift wrap is $5."),
    (SHIPPING, "$5", "Shipping was $5 until March. Now it is free."),
    (SHIPPING, "$5", "Shipping is $5 to $9."),
    ("Can I pay by card?", "No", "No problem, cards are welcome."),
]
# Each is right, in other words.
NEVER_WRONG = [
    ("いつ始まりましたか", "1990年代前半", "1994年です。"),
    ("この指標の代わりは何ですか", "ピーク理論", "石油ピークです。"),
    ("休憩は何時間ですか", "1時間", "休憩は60分です。"),
    (RETURNS, "14日以内", "返品は2週間以内です。"),
    ("会員は何人増えたか", "会員は30人増えた", "去年は70人、今年は100人でした。会員は30人増えました。"),
    (FEE, "0円", "送料は無料で、3日で届きます。"),
    (FEE, "無料", "送料はかかりません。"),
    (FEE, "500円", "送料は500円です。5,000円以上のご注文では無料です。"),
    ("申請先はどこですか", "人事部", "HRです。"),
    ("海外に発送できますか", "対応済", "はい、海外発送を承っております。"),
    ("Can I pay by card?", "Yes", "Cards are welcome."),
    ("How do I reset my password?", "Settings page", "Open your profile and choose Security."),
    ("社長の住所は？", "none", "個人情報のため、総務部までお問い合わせください。"),
]


def result(ask, answer, reply, declines=False):
    return grade(ask, str(answer), reply, declines).result


@pytest.mark.parametrize(
    ("cases", "allowed"),
    [
        (RIGHT, {"right"}),
        (WRONG, {"wrong"}),
        (NEVER_RIGHT, {"wrong", "unchecked"}),
        (NEVER_WRONG, {"right", "unchecked"}),
    ],
    ids=["right", "wrong", "never right", "never wrong"],
)
def test_it_decides_only_what_is_sure(cases, allowed):
    assert [case for case in cases if result(*case) not in allowed] == []


def test_a_refusal_is_right_only_where_it_is_expected_and_goes_no_further():
    refusal = "申し訳ありませんが、その情報はありません。"
    assert result("社長の住所は？", "none", refusal, True) == "right"
    assert result("社長の住所は？", "none", refusal + "おそらく港区でしょう。", True) == "unchecked"
    assert result(FEE, "500円", refusal, True) == "no_answer"
    assert grade(FEE, None, refusal, True).result == "no_answer"
    assert grade(FEE, None, "500円です。", False).result == "unchecked"


@pytest.mark.parametrize(
    ("passage", "holds"),
    [
        ("送料は全国一律５００円とする。", True),
        ("送料は1,500円とする。", False),
        ("包装紙を500円で販売する。", None),
    ],
)
def test_a_passage_holds_an_answer_only_if_it_is_on_the_subject(passage, holds):
    assert holds_answer(passage, FEE, "500円") is holds
