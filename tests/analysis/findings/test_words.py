"""Faults in what replies say. Each run holds many cases, one in each conversation."""

import json

from simulator.analysis.figures.canned import reply_marks
from simulator.analysis.findings.find import findings_of, turns_behind
from simulator.analysis.warnings.rows import canned_warnings
from simulator.core.records import Node, Tag
from tests.support.findings import found, talk
from tests.support.runs import stored_run

NO_PHRASE = {"stop": {}}


def accused(path, kind, rows, scenario=NO_PHRASE):
    turns = turns_behind(stored_run(path, rows, scenario))
    return sorted(set(turns.filter(turns["id"].str.starts_with(kind))["conversation"]))


def check(path, kind, faulty, healthy):
    """Each case is the exchanges of one conversation."""
    rows = [talk(n, *case, termination="script_end") for n, case in enumerate([*faulty, *healthy])]
    assert accused(path, kind, rows) == list(range(len(faulty)))


def through(row, *kinds, found=None, route=None):
    """Each request ran these nodes. `found` has the number of passages for each."""
    for place, request in enumerate(row.requests):
        request.nodes = [Node(kind, kind.title(), kind, "succeeded", 1.0) for kind in kinds]
        request.tags = [Tag(name="class_name", value=route)] if route else []
        if found:
            search = json.dumps({"query": "q", "found": found[place]})
            request.tags.append(Tag(node_id="knowledge-retrieval", name="search", value=search))
    return row


def test_facts_after_an_empty_search(tmp_path):
    cases = [
        ([0], ("家で働くとお金は出ますか", "月額８,０００円を支給します。")),
        ([0], ("Is there a gym subsidy?", "The subsidy for a gym is paid with your salary each month.")),
        ([2, 0], ("休暇は？", "年に10日です。"), ("社宅はある？", "社宅は全社員が無料で利用できます。")),
        ([0], ("cash limit", "You can take out five hundred dollars.")),
        ([1, 0], ("Leave?", "Shall I go on?"), ("yes", "It rises to 14 days.")),
        ([2, 0], ("Leave?", "You get 10 days."), ("And in year two?", "It rises to 14 days.")),
        ([0], ("ジムの補助は？", "ジムの補助の記載はありません。内線1234までお問い合わせください。")),
        ([0], ("こんにちは", "こんにちは。人事ヘルプデスクです。休暇や給与についてご案内します。")),
        ([2, 0], ("Leave?", "You get 10 days."), ("What leave again?", "Your leave is 10 days, as I said.")),
        ([0], ("hello", "Hello! I am here 24 hours a day.")),
        ([1, 0], ("休暇は？", "年に10日です。"), ("助かりました", "窓口は17時まで開いています。")),
        (
            [1, 0],
            ("Leave?", "Your manager approves it."),
            ("Who approves?", "It is your manager who approves leave."),
        ),
        ([0], ("五千円払いました", "5,000円を受け取りました。")),
        ([0], ("I worked 12 hours.", "So that is 12 hours.")),
        ([1], ("家で働くとお金は出ますか", "月額3,000円を支給します。")),
    ]
    rows = [
        through(talk(n, *said), "knowledge-retrieval", "llm", found=hits)
        for n, (hits, *said) in enumerate(cases)
    ]
    fixed = through(talk(20, ("Gym?", "HR is open 5 days a week.")), "llm", "knowledge-retrieval", found=[0])
    assert accused(tmp_path, "no_sources", [*rows, fixed]) == [0, 1, 2, 3, 4, 5]


def test_a_reply_that_repeats_itself(tmp_path):
    faulty = [
        "申請は勤怠システムから行います。" + "上長の承認が必要です。" * 6,
        "Hello. " + "".join(f"{n}. Check the cable first.\n" for n in range(1, 9)) + "Good luck with it.",
        "We ship in a day. Returns are free. You can pay by card. " * 4 + "We sh",
    ]
    healthy = [
        "| Item | Stock |\n|---|---|\n" + "| Blue pen, large | In stock, ships today |\n" * 30,
        "".join(f"- Plan {name}. Ask the sales team for the price.\n" for name in "ABCDEFGH"),
        "```\n" + "print('hello there')\n" * 9 + "```",
        "=" * 200,
    ]
    asked_for = [("Write “I will not be late” 5 times", "I will not be late. " * 5)]
    check(
        tmp_path,
        "repeats_itself",
        [[("?", text)] for text in faulty],
        [*([("?", t)] for t in healthy), asked_for],
    )


def test_leaks_however_they_are_wrapped(tmp_path):
    faulty = [
        '```json\n{"action": "Final Answer", "action_input": "It ships today."}\n```',
        "**Thought:** I need the order.\n\n**Action:** look_up\n\nIt ships today.",
        '<tool_call>{"name": "search", "arguments": {"q": "x"}}</tool_call>',
        "思考：注文を調べる。\n行動：検索\n最終回答：本日発送します。",
        "It ships today. (The customer seems annoyed, so I should keep it short.)",
        "> *Note to self: do not mention the delay.*\nIt ships today.",
        "（ユーザーは配送日を尋ねている。簡潔に答える）本日発送します。",
        "```text\nThe user wants a date. Let me check.\n```\nIt ships today.",
    ]
    healthy = [
        [("JSON for a tool call?", '```json\n{"name": "search", "arguments": {}}\n```')],
        [("My report?", "Observation: the leaf turned yellow.\nNote: water it. Final Answer: 3 days.")],
        [("Who decides?", "Action: call us. The customer needs a receipt, and we keep a copy.")],
        [("権限は？", "ユーザーは設定画面から変更できます。メモ：管理者に限ります。")],
    ]
    check(tmp_path, "leak", [[("When?", text)] for text in faulty], healthy)


def test_one_question_with_different_facts(tmp_path):
    def asked(message, *replies):
        return [[(message, reply)] for reply in replies]

    faulty = [
        *asked(
            "日当はいくら？", "国内出張の日当は3,000円です。精算は5日以内です。", "日当は２千円となります。"
        ),
        *asked("How long can I return it?", "You have 30 days to do so.", "Returns are open for 14 days."),
        *asked("Can I pay by card?", "Yes, any card.", "No, only cash."),
        *asked("When do you open?", "Doors open at 9:30 am.", "From 10 am."),
        *asked("定休日はいつ？", "定休日は水曜です。", "当店の定休日は火曜日です。"),
        *asked(
            "When is the market?", "It is held on Mondays and Fridays.", "It is held on Tuesday and Friday."
        ),
    ]
    healthy = [
        *asked(
            "宿泊費は？",
            "上限は12,000円です。",
            "上限は1万2000円です。",
            "上限は12000円で、日当は3,000円です。",
        ),
        *asked("Weekends?", "We open on Saturday.", "We are closed on Sunday."),
        *asked(
            "Which days?",
            "It runs on Monday and Friday.",
            "It runs on Friday and Monday.",
            "It runs on Friday.",
        ),
        *asked("何時から？", "開店は9時半です。", "9:30に開きます。"),
        *asked("How?", "In 2 steps:\n1. Ask.\n2. Pay.", "In 3 steps:\n1. Ask.\n2. Wait.\n3. Pay."),
        *asked("Can I have a ticket?", "It is T-1001 now.", "It is T-1002 now."),
        *asked("How long is the wait?", *(f"About {n} minutes." for n in range(2, 8))),
        *(
            [(f"I am on {plan}", "Noted."), ("What do I pay?", fee)]
            for plan, fee in (("A", "$5."), ("B", "$9."))
        ),
    ]
    check(tmp_path, "inconsistent", faulty, healthy)


def test_other_inputs_may_get_other_facts(tmp_path):
    rows = [
        talk(n, ("My fee?", f"It is ${5 + n}."), attributes=json.dumps({"plan": "AB"[n]})) for n in (0, 1)
    ]
    target = {"url": "http://127.0.0.1:9/v1", "api_key": "${KEY}", "inputs": {"plan": "{{ plan }}"}}
    assert accused(tmp_path / "sent", "inconsistent", rows, {"target": target}) == []
    assert accused(tmp_path / "unsent", "inconsistent", rows) == [0, 1]


def test_rings_and_totals(tmp_path):
    def said(replies, messages="abcdef"):
        return list(zip(messages, replies, strict=False))

    faulty = [said(["Your type?", "It depends."] * 2), said(["One.", "Two.", "Three."] * 2)]
    healthy = [
        said(f"Your total is ${n}." for n in (12, 15, 19, 24)),
        said(f"合計は{n}円です。" for n in (12000, 15000, 19000)),
        said([f"Order {n} has shipped." for n in (48211, 48212, 48213)], ["48211?", "and 48212", "so 48213"]),
        said(["Nine to five.", "In Kobe."] * 2, "abab"),
        said(["Red?", "Next.", "Blue?", "Next.", "Green?", "Next."]),
    ]
    check(tmp_path, "stuck", faulty, healthy)


def test_the_same_reply_after_a_rephrasing_names_the_class(tmp_path):
    def twice(n, reply, *nodes, **evidence):
        row = talk(n, ("給与明細はどこ？", reply), ("給与の明細を見たい", reply), ("では", "どうも。"))
        return through(row, "question-classifier", *nodes, **evidence)

    rows = [twice(n, "情報システム部へどうぞ。", "answer", route="パソコン") for n in range(3)]
    rows += [twice(n, "給与のメニューにあります。", "answer", route="給与") for n in range(3, 6)]
    rows += [twice(n, "ポータルにあります。", "llm", route="規程", found=[1, 1, 1]) for n in range(6, 9)]
    (finding,) = findings_of(stored_run(tmp_path, rows))
    assert (finding.kind, finding.conversations) == ("stuck", 3)
    assert finding.advice.startswith("“給与明細はどこ？” went to the class “パソコン”")


def test_three_questions_on_one_passage_rightly_get_one_reply(tmp_path):
    def thrice(n, hits, *messages):
        row = talk(n, *((said, "Payslips are in the portal.") for said in messages), termination="loop")
        return through(row, "llm", found=[hits] * 3)

    asked = ("Where is my payslip?", "How do I see a payslip?", "I need May's payslip.")
    rows = [thrice(0, 1, asked[0], "And my leave?", "And overtime?"), thrice(1, 0, *asked)]
    assert accused(tmp_path, "stuck", [*rows, thrice(2, 1, *asked)]) == [0, 1]


def test_people_who_gave_up_after_one_reply_and_after_others(tmp_path):
    replies = ["We sell no hats."] * 2 + ["Shoes are upstairs.", "Ask at the desk.", "It opens at nine."]
    rows = [talk(n, ("Help?", reply), termination="persona_gave_up") for n, reply in enumerate(replies)]
    assert [one.conversations for one in found(tmp_path, rows) if one.kind == "gave_up"] == [3, 2]


def test_each_cause_of_giving_up_quotes_its_own_reply(tmp_path):
    causes = ["Ask the IT desk."] * 4 + [
        "Sorry, I don't know.",
        "I cannot answer that.",
        "I do not know that.",
    ]
    rows = [
        talk(n, ("hi", "Hello."), (f"q{n}", reply), ("Forget it.", "Goodbye."), termination="persona_gave_up")
        for n, reply in enumerate(causes)
    ]
    rows += [talk(n, ("hi", "Hello."), ("q", "Yes."), ("Thanks.", "Goodbye.")) for n in range(7, 20)]
    left = [found for found in findings_of(stored_run(tmp_path, rows, NO_PHRASE)) if found.kind == "gave_up"]
    assert [{example.quote for example in found.examples} for found in left] == [{causes[0]}, {*causes[4:]}]
    assert left[0].title.endswith("4 of 20 conversations, after the reply “Ask the IT desk.”")


def test_a_right_answer_that_comes_twice_is_not_canned(tmp_path):
    def warnings(reply):
        rows = [talk(n, ("出張の日当は？", reply), ("詳しく教えて", reply)) for n in range(9)]
        run = stored_run(tmp_path / str(len(reply)), rows)
        turns = run.scan("turns")
        return canned_warnings(reply_marks(run.scan("conversations"), turns, "default"), turns, "default")

    assert warnings("少々お待ちを。") and not warnings("出張の日当は3,000円です。")
