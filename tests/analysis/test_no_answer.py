"""Which replies only say that there is no answer."""

import polars as pl
import pytest

from simulator.analysis.no_answer import no_answer_reason

REPLIES = {
    "unknown": [
        "I’m sorry, I don’t know. Is there anything else I can help with?",
        "The provided documents do not mention parking. Please contact HR at extension 12.",
        "That is outside my scope.",
        "We couldn't find any information about that.",
        "**申し訳ありませんが、そのご質問にはお答えできません。**",
        "資料には「駐車場」の記載がありません。したがって、料金を示すことはできません。",
        "すみません、わかりかねます。総務部までお問い合わせください。",
    ],
    "error": [
        "Sorry, an error occurred.",
        "Oops! Something went wrong on our end.",
        "We're experiencing high demand. Please try again in a few minutes.",
        "『返品は何日以内？』ですね。ただいま混み合っております",
        "システムエラーが発生しました。時間をおいて再度お試しください。",
    ],
    None: [
        "Sorry, we cannot take returns after the sale.",
        "I am sorry to hear that. Please send a photo of the damage.",
        "I don't know the fee, but it opens at 9.",
        "If an error occurred, restart the router.",
        'The message "an error occurred" means that the card was declined.',
        "Sorry, I didn't catch that.",
        "申し訳ありませんが、セール品は返品できません。",
        "パスワードがわからない場合は、再設定してください。",
        "2021年の記載はありませんが、2022年は3,000円です。",
        "エラーが発生した場合は、再起動してください。",
        "",
        None,
    ],
}


@pytest.mark.parametrize("reason", REPLIES)
def test_an_apology_or_a_negation_alone_decides_nothing(reason):
    replies = pl.DataFrame({"reply": REPLIES[reason]}).with_columns(found=no_answer_reason(pl.col("reply")))
    assert replies.filter(pl.col("found").ne_missing(reason)).rows() == []


def test_a_servers_own_error_is_an_error_and_its_explanation_is_none():
    raw = ['{"error": {"message": "Rate limit"}}', "<h1>502 Bad Gateway</h1>", "Error 503: upstream is gone"]
    answers = [
        '{"error": null, "days": 5}',
        "Error 503 means a restart.",
        "502 Bad Gateway is a proxy's reply.",
    ]
    found = pl.DataFrame({"reply": raw + answers}).select(no_answer_reason(pl.col("reply"))).to_series()
    assert found.to_list() == ["error"] * 3 + [None] * 3
