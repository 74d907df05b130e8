"""The `questions` command: documents in, and a sheet out that `run` reads back."""

import json
from collections import Counter
from itertools import islice
from pathlib import Path

import docx
import pytest
from aiohttp import web
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from simulator.core.asking import agree, refuse
from simulator.core.language import in_language
from simulator.errors import InputError, RunError
from simulator.jobs.questions import QuestionRequest, write_question_sheet
from simulator.jobs.questions.passages import holds, passages_of, spread
from simulator.practice.server import serving
from simulator.practice.settings import BotSettings
from simulator.scenario.files.prose import Document, read_documents
from simulator.scenario.files.questions import read_questions
from tests.support.commands import doppelsim
from tests.support.models import FakeModel
from tests.support.servers import serve
from tests.support.virtual import in_virtual_time

EXAMPLE = Path(__file__).parents[2] / "scenarios" / "documents"
RULES = "宿泊費の上限は１１，０００円です。倉庫は-5°Cに保ちます。合計は=SUM(A1)で出します。手数料はnoneです。"


def pdf_of(*pages):
    objects = [
        f"<</Type/Pages/Count {len(pages)}/Kids[{' '.join(f'{3 + 2 * n} 0 R' for n in range(len(pages)))}]>>"
    ]
    font = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    for number, text in enumerate(pages):
        drawn = f"BT /F 9 Tf 9 99 Td ({text}) Tj ET"
        objects.append(
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 200]/Contents {4 + 2 * number} 0 R{font}>>"
        )
        objects.append(f"<</Length {len(drawn)}>>stream\n{drawn}\nendstream")
    body = "".join(
        f"{n} 0 obj{o}\nendobj\n" for n, o in enumerate(["<</Type/Catalog/Pages 2 0 R>>", *objects], 1)
    )
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF".encode()


async def written_by(model, out, ask=agree, **request):
    notices = []
    async with serve(model.handle) as url:
        asked = QuestionRequest(out, model="fake", model_url=url, **request)
        return await write_question_sheet(asked, lambda *_: None, notices.append, ask), notices


def fact(ask, answer, quote):
    return {"ask": ask, "answer": answer, "quote": quote, "topic": "規程"}


@pytest.mark.parametrize(("name", "lang"), [("faq.csv", "ja"), ("faq.XLSX", "en")])
async def test_only_what_the_documents_bear_out_is_kept_and_it_reads_back_the_same(tmp_path, name, lang):
    (tmp_path / "規程.txt").write_text(RULES + "鍵は sk-proj-4fQ9zLm27XcVb81NsKd03TgHy65R", "cp932")
    good = [
        fact("ホテル代はいくらまで？", "11,000円", "宿泊費の上限は11,000円です。"),
        fact("倉庫の温度は？", "-5°C", "倉庫は-5°Cに保ちます。"),
        fact('=合計の "式" は?', "=SUM(A1)", "合計は=SUM(A1)で出します。"),
    ]
    bad = [
        fact("宿泊費は？", "1,000円", "宿泊費の上限は１１，０００円です。"),
        fact("日当は？", "3,000円", "日当は3,000円です。"),
        fact("倉庫は-5°Cですか？", "-5°C", "倉庫は-5°Cに保ちます。"),
        fact("手数料は？", "none", "手数料はnoneです。"),
    ]
    unanswered = [{"ask": "宿泊費の上限はいくら？", "topic": ""}, {"ask": "倉庫の住所は？", "topic": ""}]

    def answer(body):
        asked = json.loads(body["messages"][-1]["content"])
        if "question" in asked:
            return json.dumps({"other_answer": RULES[:18] if "上限" in asked["question"] else ""})
        if asked["already_asked"]:
            return json.dumps({"questions": good, "unanswered": unanswered[1:]})
        return json.dumps({"questions": good + bad, "unanswered": unanswered[:1]})

    with in_language(lang):
        written, _ = await written_by(model := FakeModel(answer), tmp_path / name, paths=[tmp_path], count=9)
    assert [(q.ask, q.answer, q.source) for q in read_questions(tmp_path / name)] == [
        *((one["ask"], one["answer"], "規程.txt") for one in good),
        ("倉庫の住所は？", "none", None),
    ]
    assert (written.questions, written.unanswered, written.failure) == (4, 1, "")
    assert "5 questions were dropped" in written.notes[0] and "only 4 of 9" in written.notes[1]
    assert "4fQ9zLm27" not in json.dumps(model.bodies)


async def test_the_command_needs_no_key_with_the_practice_bot(tmp_path):
    async with serving(BotSettings(app="knowledge")) as url:
        model = ("--model", "stand-in", "--model-url", url.replace("/v1", "/stand-in/v1"))
        ended = await doppelsim("questions", EXAMPLE, "--count", 12, "--out", tmp_path / "faq.xlsx", *model)
    assert ended.code == 0 and "Wrote 12 questions" in ended.out
    assert ended.err.startswith("Passages of 2 documents (handbook-2026.md, travel-rules-2021.md; ")
    answers = {question.ask: question.answer for question in read_questions(tmp_path / "faq.xlsx")}
    assert answers["The overtime premium is what?"] == "25%"
    # The two documents give different amounts, so neither is the key.
    assert answers["The daily allowance on a business trip is what?"] is None
    assert "The documents disagree" in ended.err


async def test_nothing_is_sent_or_replaced_unasked_and_paid_work_is_saved(tmp_path):
    (rules := tmp_path / "rules.md").write_text(RULES, "utf-8")
    first = json.dumps({"questions": [fact("倉庫の温度は？", "-5°C", "倉庫は-5°Cに保ちます。")]})
    model, out = FakeModel(first, lambda _: web.json_response({}, status=401)), tmp_path / "faq.csv"
    with pytest.raises(InputError, match="Nothing was sent"):
        await written_by(model, out, refuse, paths=[rules])
    assert not model.bodies
    (scenario := tmp_path / "scenario.json").write_text('{"budget": {"tokens": 40}}')
    written, _ = await written_by(model, out, paths=[rules], scenario=scenario)
    assert "budget.tokens" in written.failure and len(read_questions(out)) == 1
    with pytest.raises(InputError, match="never overwritten"):
        await written_by(model, out, paths=[rules])


def test_each_kind_of_file_is_read_and_what_is_left_out_is_named(tmp_path):
    word = docx.Document()
    word.add_heading("Leave", 1)
    inserted = f'<w:ins {nsdecls("w")} w:id="1" w:author="a"><w:r><w:t>10 days.</w:t></w:r></w:ins>'
    word.add_paragraph("You get ")._p.append(parse_xml(inserted))
    for cell, text in zip(word.add_table(2, 2)._cells, ["Grade", "Limit", "A", "$90"], strict=True):
        cell.text = text
    (tmp_path / "hr").mkdir()
    word.save(tmp_path / "hr" / "leave.DOCX")
    files = {"mixed.pdf": pdf_of("The hotel limit is $160 a night.", "2"), "scan.pdf": pdf_of("", "p. 2")}
    files |= {"broken.docx": b"\xd0\xcf", "broken.pdf": b"x", "old.doc": b"x", "~$leave.docx": b"x"}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    assert read_documents([tmp_path], None, (notices := []).append) == [
        Document("leave.DOCX", "# Leave\n\nYou get 10 days.\n\n| Grade | Limit |\n| A | $90 |"),
        Document("mixed.pdf", "The hotel limit is $160 a night.\n\n2"),
    ]
    said = ["(.doc)", "is not a Word file", "is not a PDF", "1 of its 2 pages", "as a scan does"]
    assert all(part in notice for part, notice in zip(said, notices, strict=True))
    for name, problem in (
        ("scan.pdf", "Run OCR"),
        ("old.doc", "Save it as .docx"),
        ("no.md", "no such file"),
    ):
        with pytest.raises(InputError, match=problem):
            read_documents([tmp_path / name], None, print)


def test_questions_are_spread_over_every_document_and_through_each():
    sections = [f"## Part {n}\n\n{'Words and more words. ' * 20}" for n in range(100)]
    long = passages_of(Document("long", "# Manual\n\n" + "\n\n".join(sections)))
    assert len(long) == 100 and long[7].text.startswith("# Manual\n## Part 7\nWords")
    short = [passages_of(Document(str(n), "One short rule.")) for n in range(5)]
    chosen = list(islice(spread([long, *short]), 15))
    assert Counter(passage.document for passage in chosen) == {"long": 10, **dict.fromkeys("01234", 1)}
    assert {long.index(passage) // 20 for passage in chosen if passage in long} == set(range(5))
    table = passages_of(Document("table", "| Grade | Limit |\n" + "| A | $90 |\n" * 300))
    assert all(passage.text.startswith("| Grade") and len(passage.text) < 1600 for passage in table)
    assert sum(passage.text.count("| A | $90 |") for passage in table) == 300
    assert holds("上限は**12,000\n円**です", "１２０００円") and not holds("It is 2.5 days", "5 days")


@in_virtual_time
async def test_a_knowledge_base_is_only_read_page_by_page_within_its_limit(tmp_path, monkeypatch):
    pages = {
        "datasets": [{"id": "a", "name": "Sales"}, {"id": "b", "name": "ＨＲ"}],
        "documents": [{"id": "old", "name": "old.md", "archived": True}, {"id": "new", "name": "faq.csv"}],
        "segments": [{"content": "Off.", "enabled": False}, {"content": "Pay day?", "answer": "The 25th."}],
    }
    seen = []

    async def dify(request):
        seen.append((request.method, request.path))
        if (key := request.headers["Authorization"]) != "Bearer dataset-right":
            return web.json_response({"message": f"{key} is invalid"}, status=401)
        if len(seen) == 3:
            return web.json_response({"message": "the knowledge base request rate limit"}, status=403)
        page = int(request.query["page"])
        return web.json_response(
            {"data": [pages[request.path.split("/")[-1]][page - 1]], "has_more": page < 2}
        )

    model = FakeModel(json.dumps({"questions": [fact("When am I paid?", "The 25th", "The 25th.")]}))
    async with serve(dify) as url:
        monkeypatch.setenv("DIFY_KNOWLEDGE_KEY", "dataset-right")
        _, notices = await written_by(model, tmp_path / "faq.csv", knowledge="hr", url=url, count=1)
        with pytest.raises(InputError, match="It opens: Sales, ＨＲ"):
            await written_by(model, tmp_path / "other.csv", knowledge="Legal", url=url)
        monkeypatch.setenv("DIFY_KNOWLEDGE_KEY", "app-wrong-kind")
        with pytest.raises(RunError, match="An app's key does not work") as refused:
            await written_by(model, tmp_path / "other.csv", knowledge="hr", url=url)
    assert "app-wrong-kind" not in str(refused.value)
    assert json.loads(model.bodies[0]["messages"][-1]["content"])["passage"] == "Pay day?\nThe 25th."
    assert {method for method, _ in seen} == {"GET"} and not any("/old/" in path for _, path in seen)
    assert "rate limit" in notices[0] and "1 document is left out" in notices[1]
    assert read_questions(tmp_path / "faq.csv")[0].source == "faq.csv"
