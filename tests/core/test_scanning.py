"""Keys that nobody declared. They are put together here, so that no scanner takes them for real."""

import json

import pytest

from simulator.core.masking.redaction import MASK, Redactor
from simulator.core.masking.scanning import in_export, in_real_chat, masked_by

RANDOM = "Zq8Lm2Xv7Rt4Kp9Wd3Hs6Nb1"
UUID = "3f2a9c1e-7b4d-4e8a-9c21-5d6e7f8a9b0c"
SIGNED = f"https://dify.test/files/tools/{UUID}.png?timestamp=1700000000&nonce=ab12&sign=Qm9v_x9Z%3D"
redactor = Redactor()


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("Use {} for that.", f"sk-proj-{RANDOM}_a1"),
        ("キーは{}です。", f"app-{RANDOM}"),
        ("token {}", f"ghp_{RANDOM}"),
        ("{}", "AKIA" + "Q7RT4KP9WD3HS6NB"),
        ("Authorization: Bearer {}.", RANDOM),
        ("Our API key is {}, keep it safe.", RANDOM),
        ("**API Key**: `{}`", UUID),
        ("APIキーは{}です", RANDOM),
        ("GET https://crm.test/v1?api_key={}&q=1", RANDOM),
        ("postgres://shop:{}@db.test/shop", "hunter22"),
        ("It is {}", f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}"),
        ("-----BEGIN PRIVATE KEY-----{}-----END PRIVATE KEY-----", f"\n{RANDOM}\n{RANDOM}\n"),
    ],
)
def test_a_key_in_a_reply(text, key):
    assert redactor.text(text.format(key)) == text.format(MASK)
    passage = json.dumps({"content": "\n" + text.format(key)}, ensure_ascii=False)
    assert json.loads(redactor.prose(passage)) == {"content": "\n" + text.format(MASK)}


@pytest.mark.parametrize(
    "text",
    [
        f"![chart]({SIGNED})",
        f"Your order is {UUID}, and your licence key is ABCD-1234-EFGH-5678.",
        f"Reset it at https://shop.test/reset?token={RANDOM}",
        "Your first password is Welcome2026. The Wi-Fi password: guest1234",
        "Set api_key='sk-xxxxxxxxxxxxxxxxxxxxxxxx' or YOUR_API_KEY_GOES_HERE_1.",
        "Connect to postgres://user:password@localhost/db, or mail help@shop.test.",
        "See the app-internationalization guide and task-0123456789abcdef0123.",
        "Basic internationalization is enough.",
    ],
)
def test_an_answer_stays_whole(text):
    assert redactor.text(text) == text


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("Reached maximum retries for URL https://crm.test/a?key={}&q=shoes", "k3y-4711x"),
        ("Max retries exceeded with url: /data?q=Tokyo&appid={} (Caused by X)", "9f8e7d6c5b4a39281706f5e4"),
        ("POST https://hooks.chat.test/services/T01/B02/{} failed", RANDOM),
        ("headers: {{'X-Api-Key': '{}'}}", "plainword"),
        ("login failed: host=db user=shop password={} port=5432", "sunshine"),
        ("Incorrect API key provided: {}.", RANDOM),
    ],
)
def test_a_key_in_an_error(text, key):
    assert redactor.detail(text.format(key)) == text.format(MASK)


@pytest.mark.parametrize(
    "text",
    [
        "KeyError: 'customer_name'",
        f"DIFY_API_KEY_3FA9C1 is not set, and {RANDOM}.png is missing",
        "missing key: customer_name; password: required; max_tokens=4096",
        f"Request {UUID} to gpt-4o-mini-2024-07-18 failed: https://crm.test/a?keyword=shoes&author=Tanaka",
    ],
)
def test_an_error_stays_readable(text):
    assert redactor.detail(text) == text


def test_a_tools_fields():
    def call(key, pin):
        given = {"city": "Oslo", "accessToken": key, "headers": [{"name": "X-Api-Key", "value": key}]}
        kept = {"max_tokens": 100, "sort_key": "created_at", "token_type": "bearer", "order": UUID}
        return {"input": given | kept | {"暗証番号": pin}, "output": json.dumps({"a": 1, "password": key})}

    assert json.loads(redactor.data(json.dumps(call("abc12345", 4711)))) == call(MASK, MASK)


def test_a_link_is_exported_without_its_signature():
    assert masked_by(in_export, SIGNED) == SIGNED.replace("Qm9v_x9Z%3D", MASK)


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("my password is {} and it fails", "sunshine"),
        ("pwd: {}", "Tr0ub4dor!"),
        ("My PIN is {}.", "4711"),
        ("パスワードは{}です", "sakura"),
        ("暗証番号：{}", "4711"),
        ("合言葉は「{}」です", "ひらけごま"),
        ("here it is {}", RANDOM),
    ],
)
def test_what_a_person_gave_away(text, key):
    assert masked_by(in_real_chat, text.format(key)) == text.format(MASK)


def test_talk_about_a_password_stays():
    text = "My password is not working, and the shipping is slow. パスワードは忘れました"
    assert masked_by(in_real_chat, text) == text
