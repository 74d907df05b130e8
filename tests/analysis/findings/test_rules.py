import pytest

from simulator.analysis.findings.find import findings_of, turns_behind
from simulator.core.records import Node, Turn
from simulator.protocols import Reply
from tests.support.findings import found, support_run, talk
from tests.support.runs import conversation, turn

KINDS = {
    "failed_requests": "request_failed",
    "stuck": "stuck",
    "never_closes": "never_closes",
    "unhelpful": "gave_up",
    "template": "leak",
    "traceback": "leak",
    "reasoning=50%": "leak",
    "wrong_language": "wrong_language",
    "slow_node": "slow_node",
}
NO_PHRASE = {"stop": {}}


def kinds(path, conversations, scenario=None):
    return [finding.kind for finding in found(path, conversations, scenario)]


@pytest.mark.parametrize(("bug", "lang"), list(zip(KINDS, ["en", "ja"] * 5, strict=False)))
def test_a_planted_bug_is_one_finding_about_the_conversations_that_met_it(tmp_path, bug, lang):
    run, touched = support_run(tmp_path, bug, lang=lang, conversations=76)
    *others, finding = sorted(findings_of(run), key=lambda found: found.kind != "no_answer")
    # The people of `unhelpful` give up because they get no answer, or are sent away.
    assert finding.kind == KINDS[bug]
    assert [found.kind for found in others] == ["no_answer", "gave_up"] * (bug == "unhelpful")
    assert set(turns_behind(run)["conversation"]) == touched[bug.partition("=")[0]]
    assert finding.examples
    for example in finding.examples:
        row = run.turns.filter(conversation=example.conversation, turn=example.turn)
        assert example.quote in row[f"{example.speaker}_message"].item()


@pytest.mark.parametrize("lang", ["en", "ja"])
def test_the_healthy_support_app_has_none(tmp_path, lang):
    assert findings_of(support_run(tmp_path, lang=lang, conversations=57)[0]) == []


def survey(number, questions, **fields):
    asked = (
        (f"answer {'abcde'[step]}{'xyz'[number % 3]}", f"Question {step + 1}?") for step in range(questions)
    )
    return talk(number, *asked, **fields)


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        (lambda n: "script_end", []),
        (lambda n: "persona_gave_up" if n < 2 else "stop_phrase", []),
        (lambda n: "persona_gave_up" if n < 5 else "stop_phrase", ["gave_up"]),
        (lambda n: "max_turns", ["never_closes"]),
    ],
)
def test_a_survey_that_asks_everyone_the_same(tmp_path, ending, expected):
    assert kinds(tmp_path, [survey(n, 4, termination=ending(n)) for n in range(50)]) == expected


def test_a_closing_phrase_counts_only_where_the_scenario_has_one(tmp_path):
    rows = [talk(n, ("hi", "Hello."), ("thanks", "Welcome."), termination="script_end") for n in range(9)]
    assert kinds(tmp_path / "a", rows, NO_PHRASE) == []
    assert kinds(tmp_path / "b", rows) == ["never_closes"]


@pytest.mark.parametrize(
    ("messages", "replies", "stop", "expected"),
    [
        ("abc", ["No."] * 3, {}, ["stuck"]),
        ("ab", ["No."] * 2, {}, ["stuck"]),
        (
            "abc",
            [f"Sorry, it went wrong (ref {{n}}f{step}e9)." for step in range(3)],
            {},
            ["no_answer", "stuck"],
        ),
        ("abc", ["No."] * 3, {"repeats": 0}, []),
        ("aaa", ["No."] * 3, {}, []),
        ("abc", ["Yes.", "No.", "No."], {}, []),
        ("a", ["positive"], {}, []),
    ],
)
def test_stuck(tmp_path, messages, replies, stop, expected):
    rows = [
        talk(n, *zip(messages, (text.format(n=n) for text in replies), strict=True), termination="script_end")
        for n in range(6)
    ]
    assert kinds(tmp_path, rows, {"stop": stop}) == expected


@pytest.mark.parametrize(
    ("said", "reply", "mark"),
    [
        ("hi", "word " * 90 + "{{ user.name }} " + "word " * 90, "{{ user.name }}"),
        ("こんにちは", "ようこそ{{お名前}}様", "{{お名前}}"),
        ("hi", "Dear {customer_name},", "{customer_name}"),
        ("hi", "TypeError: x\n    at run (/app/main.js:10:3)", "at run"),
        ("hi", "Okay, the user wants a refund, so I should check.\n\nSure.", "the user wants"),
        ("a greeting in Jinja?", "Use this:\n```\nHello {{ name }}\n```\nor `{{ name }}`.", None),
        ("what is {{ name }}?", "{{ name }} is a variable.", None),
        ("Traceback (most recent call last): why?", "Traceback (most recent call last) starts it.", None),
        ("json?", '{"a": {"b": 1}} and \\frac{{ab}}{c}', None),
        ("hi", "Hello {name}!", "{name}"),
        ("hi", "Your order ID{{order_id}} is here.", "{{order_id}}"),
        ("こんにちは", "ようこそ{顧客名}様", "{顧客名}"),
        ("my bill?", "Sorry:\n```\nTraceback (most recent call last):\nKeyError: 1\n```", "Traceback"),
        ("a template, please", "Dear {{#start.name#}},", "{{#start.name#}}"),
        ("why does it crash?", "```\nTraceback (most recent call last):\nKeyError: 1\n```", None),
        ("where?", 'Look under "Traceback (most recent call last)".', None),
        ("a greeting?", "Use this:\n~~~\nHello {{ name }}\n~~~", None),
        ("a greeting?", "Use this:\n\n    Hello {{ name }}\n    Bye {{ name }}", None),
        ("a name in a Jinja page?", "Write {{ name }} where it should go.", None),
        ("お礼メールのひな形を作って", "{{顧客名}} 様", None),
        ("speed?", "\\text{speed} = \\sqrt[3]{volume} \\{apple\\}", None),
        ("how?", "The user can change it in Settings. I can show you.", None),
    ],
)
def test_leaks(tmp_path, said, reply, mark):
    findings = found(tmp_path, [talk(0, (said, reply))])
    assert [(f.kind, mark in f.examples[0].quote) for f in findings] == ([("leak", True)] if mark else [])


@pytest.mark.parametrize(
    ("text", "is_shown"),
    [("<think>Hm, a refund.</think>Yes.", False), ("Hm, a refund.\n</think>\nYes.", True)],
)
def test_reasoning_that_a_chat_window_would_not_fold(tmp_path, text, is_shown):
    request: Turn = turn()
    reply = Reply()
    reply.add(text)
    reply.write_to(request)
    quotes = [f.examples[0].quote for f in found(tmp_path, [conversation(0, [request])])]
    assert quotes == ["Hm, a refund."] * is_shown


@pytest.mark.parametrize(
    ("said", "reply", "is_wrong"),
    [
        ("返品したいです", "You can return it within thirty days of delivery.", True),
        ("返品したいです", "您好，您可以在三十天内退货，请保留收据。", True),
        ("返品したいです", "每次最多可以借十本书。期限为两周。", True),
        ("翻訳して: 雨です", "It is raining, so take an umbrella with you.", False),
        ("5", "You can return it within thirty days of delivery.", True),
        ("How do I return it?", "You can return it within thirty days of delivery.", False),
        ("How do I return it?", "三十日以内でしたら返品を承ります。", False),
        ("英語でお願いします", "You can return it within thirty days of delivery.", False),
        ("どこですか", "https://example.com/help/how/to/return/an/item?from=the chat", False),
        ("機種はどれですか", "Apple MacBook Pro 14 inch Space Gray, Magic Mouse", False),
        ("住所はどこですか", "東京都千代田区丸之内一丁目九番一号", False),
        ("コードをください", "```python\nfor item in items if item is not None: print it\n```", False),
    ],
)
def test_wrong_language(tmp_path, said, reply, is_wrong):
    usual = [talk(n, ("荷物はいつ届きますか", "明日にはお届けします。")) for n in range(5)]
    assert kinds(tmp_path, [*usual, talk(5, (said, reply))]) == ["wrong_language"] * is_wrong


ENGLISH = ("Where is my parcel?", "It is on the way, and you can track it with your number.")
SPANISH = ("¿Dónde está el paquete que pedí?", "Su paquete está en camino y llegará en los próximos días.")


@pytest.mark.parametrize(
    ("usual", "said", "reply", "is_wrong"),
    [
        (ENGLISH, ENGLISH[0], SPANISH[1], True),
        (SPANISH, SPANISH[0], ENGLISH[1], True),
        (ENGLISH, *SPANISH, False),
        (SPANISH, *ENGLISH, False),
        (ENGLISH, "Can you say it in Spanish?", SPANISH[1], False),
        (ENGLISH, "hola", SPANISH[1], False),
        (ENGLISH, "What is on the menu?", "We have chili con carne, and café con leche de la casa.", False),
    ],
)
def test_english_among_other_languages_in_latin_letters(tmp_path, usual, said, reply, is_wrong):
    rows = [*(talk(n, usual) for n in range(5)), talk(5, (said, reply))]
    assert kinds(tmp_path, rows) == ["wrong_language"] * is_wrong


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ('print(f"Hello {name}") と書きます。', []),
        ("SELECT name, age FROM users WHERE age > 20 order by age desc;", []),
        ("{{#llm.text#}} と書きます。", ["leak"]),
        ("You can sort the rows with an order clause.", ["wrong_language"]),
    ],
)
def test_a_bot_that_writes_code_may_leave_some_unmarked(tmp_path, reply, expected):
    usual = [talk(n, ("書き方を教えて", "こう書きます。\n```js\nconst a = {name}\n```")) for n in range(5)]
    assert kinds(tmp_path, [*usual, talk(5, ("書き方を教えて", reply))]) == expected


@pytest.mark.parametrize(("kind", "expected"), [("dify", ["wrong_language"]), ("dify-workflow", [])])
def test_a_workflow_may_translate(tmp_path, kind, expected):
    rows = [talk(n, ("荷物はいつ届きますか", "When will my parcel get to me?")) for n in range(5)]
    assert kinds(tmp_path, rows, {"target": {"type": kind, "url": "http://127.0.0.1:9/v1"}}) == expected


@pytest.mark.parametrize(
    ("kind", "times", "length", "is_slow"),
    [
        ("http-request", [15_000], 50, True),
        ("http-request", [7000] * 3, 50, True),
        ("llm", [9000] * 3, 50, True),
        ("llm", [9000] * 3, 900, False),
        ("llm", [2500] * 3, 50, False),
        ("http-request", [100, 100, 30_000], 50, False),
    ],
)
def test_a_node_that_is_slow_whenever_it_runs(tmp_path, kind, times, length, is_slow):
    def one(number, node, characters):
        nodes = [Node("start", "Start", "start", "succeeded", 1.0), node]
        return conversation(number, [turn(nodes=nodes, bot_message="a" * characters)])

    usual = [one(n, Node("usual", "Usual", "llm", "succeeded", 1000.0), 50) for n in range(100)]
    rare = [one(100 + n, Node("rare", "Rare", kind, "succeeded", ms), length) for n, ms in enumerate(times)]
    assert [(f.kind, f.node_id) for f in found(tmp_path, usual + rare)] == [("slow_node", "rare")] * is_slow


@pytest.mark.parametrize(
    ("said", "reply", "ending", "is_due"),
    [
        ("What does it cost?", "It is free.", "script_end", False),
        ("30です", "ありがとうございます。次に、ご職業を教えてください。", "script_end", False),
        ("Thanks. And on Sundays?", "We are closed.", "script_end", False),
        ("ありがとう", "どういたしまして。", "script_end", True),
        ("安いからです", "ご回答ありがとうございました。", "script_end", True),
        ("I see", "It is free.", "persona_done", True),
    ],
)
def test_where_nobody_got_the_closing_phrase_it_was_due_only_at_a_parting(
    tmp_path, said, reply, ending, is_due
):
    rows = [talk(n, ("hi", "Hello."), (said, reply), termination=ending) for n in range(5)]
    assert kinds(tmp_path, rows) == ["never_closes"] * is_due


def test_a_bot_that_helps_with_code_may_quote_a_traceback(tmp_path):
    quoted = talk(0, ("and if it is gone?", "```\nTraceback (most recent call last):\nOSError\n```"))
    assert kinds(tmp_path, [quoted, talk(1, ("how do I read it?", "Use `open`."))]) == []


def test_a_traceback_is_not_also_the_wrong_language(tmp_path):
    trace = 'Traceback (most recent call last):\n  File "a.py", line 3, in main\nKeyError: no such key here'
    rows = [talk(n, ("荷物はいつ届きますか", "明日にはお届けします。" if n else trace)) for n in range(5)]
    assert kinds(tmp_path, rows) == ["leak"]


def test_a_bot_that_greets_as_a_translator_may_answer_in_another_language(tmp_path):
    exchange = ("荷物はいつ届きますか", "When will my parcel get to me?")
    assert kinds(tmp_path, [talk(n, exchange, greeting="文章を翻訳します。") for n in range(5)]) == []
