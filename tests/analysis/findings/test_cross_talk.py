import json

import pytest

import simulator
from simulator.analysis.cross_talk import cross_talk
from simulator.analysis.evidence import evidence_of
from simulator.analysis.findings.find import findings_of
from simulator.core.records import Tag
from simulator.jobs.retest import retest_run
from simulator.practice.server import serving
from simulator.practice.settings import BotSettings
from tests.support.findings import talk
from tests.support.runs import stored_run

NAMES = ["Alice", "Bruno", "Chen", "Dana", "Emil", "Farah", "Goran", "Hana"]
SURNAMES = ["佐藤", "鈴木", "高橋", "田中", "伊藤", "渡辺", "山本", "中村"]
CITIES = ["Osaka", "Kyoto", "Nara", "Kobe", "Sendai", "Naha", "Otaru", "Kochi"]
TOPICS = ["parking", "refunds", "invoices", "delivery", "passwords", "warranty", "discounts", "gift-cards"]
INPUTS = {"target": {"url": "http://127.0.0.1:9/v1", "api_key": "${KEY}", "inputs": {"a": "E0{{ Mine }}"}}}


def run_of(path, exchange, value=None, source=lambda n: n, change=lambda row: None):
    """Eight people, one after another. The reply to n is made from the data of `source(n)`."""
    rows = [
        talk(n, exchange(n, source(n)), attributes=json.dumps({"mine": value(n)} if value else {}))
        for n in range(8)
    ]
    for row in rows:
        change(row)
    return stored_run(path, rows, INPUTS if value else None)


CROSSED = {
    "an input": (
        lambda n, m: ("My leave?", f"Employee E0{48213 + 7 * m} has 3 days."),
        lambda n: 48213 + 7 * n,
    ),
    "a word as input": (lambda n, m: ("Weather?", f"It rains in {CITIES[m]} today."), CITIES.__getitem__),
    "half a name": (lambda n, m: ("Hi", f"Hello {NAMES[m]}, welcome."), lambda n: f"{NAMES[n]} {CITIES[n]}"),
    "an id": (lambda n, m: (f"注文ＡＢ-{7311 + n}は？", f"AB-{7311 + m}は発送済みです。"), None),
    "an address": (lambda n, m: (f"Use p{n}@example.com", f"{'Done. ' * n}Sent to p{m}@example.com."), None),
    "a name": (lambda n, m: (f"Hi, I'm {NAMES[n]}.", f"Welcome, {NAMES[m]}!"), None),
    "a surname": (lambda n, m: (f"営業の{SURNAMES[n]}です", f"{SURNAMES[m]}さん、こんにちは。"), None),
    "a message": (lambda n, m: (f"Tell me about {TOPICS[n]}", f"“Tell me about {TOPICS[m]}”: see."), None),
}


@pytest.mark.parametrize("case", CROSSED)
def test_one_reply_with_anothers_value_is_enough(tmp_path, case):
    assert cross_talk(run_of(tmp_path / "healthy", *CROSSED[case]), "default").is_empty()
    run = run_of(tmp_path / "once", *CROSSED[case], source=lambda n: 4 if n == 5 else n)
    assert cross_talk(run, "default").select("conversation", "turn", "owner").rows() == [(5, 1, 4)]


def test_a_bot_that_always_serves_the_person_before_ranks_first(tmp_path):
    def fail(row):
        row.requests[0].error = "timeout" if row.conversation > 2 else None

    run = run_of(tmp_path / "a", *CROSSED["a word as input"], source=lambda n: max(n - 1, 0))
    assert len(cross_talk(run, "default")) == 7
    run = run_of(tmp_path / "b", *CROSSED["an input"], source=lambda n: 0 if n == 1 else n, change=fail)
    first, second = findings_of(run)
    assert (first.kind, first.conversations, second.kind) == ("cross_talk", 1, "request_failed")
    assert first.title.endswith("Conversation 1 got “E048213”, which came from conversation 0.")


HEALTHY = {
    "a common word": (lambda n, _: ("Where?", "Our office is in Osaka."), CITIES.__getitem__),
    "an option": (lambda n, _: ("Who?", f"Ask in {CITIES[n // 2 % 2]} today."), lambda n: CITIES[n % 2]),
    "said first by the bot": (lambda n, _: (f"Is it {55120 - n * (n != 3)}?" * (n > 0), "Call 55120."), None),
    "a catalogue": (lambda n, _: (f"Is KX-{7311 + n} in?", f"Try KX-7311 or KX-{9001 + n}."), None),
    "years and prices": (lambda n, _: (f"FY{2020 + n}: {n + 1}0000?", "FY2020: 10000 yen."), None),
    "a noun": (lambda n, _: (["正社員です", "契約社員です"][n % 2], "正社員は5日です。"), None),
    "a matched title": (
        lambda n, m: (
            f"Tell me about {TOPICS[n]}" if n < 7 else "parking?",
            f"Tell me about {TOPICS[n % 7]}: no.",
        ),
        None,
    ),
}


@pytest.mark.parametrize("case", HEALTHY)
def test_what_the_bot_knows_anyway_is_no_cross_talk(tmp_path, case):
    assert cross_talk(run_of(tmp_path, *HEALTHY[case]), "default").is_empty()


def test_what_the_documents_hold_is_no_cross_talk(tmp_path):
    def cite(row):
        row.requests[0].tags = [Tag(name="citation", value='{"content": "AB-7315 is the sample order."}')]

    run = run_of(tmp_path, *CROSSED["an id"], source=lambda n: 4 if n == 5 else n, change=cite)
    assert cross_talk(run, "default").is_empty()


async def test_it_shows_with_workers_and_a_resume_and_a_retest_tells_when_it_is_gone(tmp_path, monkeypatch):
    def help_desk(*bugs):
        return serving(BotSettings(app="knowledge", latency=0.3, chunk_delay=0, bugs=bugs))

    monkeypatch.setenv("DESK_KEY", "app-practice")
    scenario = {
        "personas": [{"script": ["How much leave is left?"]}],
        "population": {"number": {"range": [10001, 99999]}},
        "load": {"conversations": 12, "concurrency": 8},
    }
    async with help_desk("cross_talk") as url:
        scenario["target"] = {
            "url": url,
            "api_key": "${DESK_KEY}",
            "inputs": {"employee_id": "E{{ number }}"},
        }
        first = await simulator.arun(scenario | {"budget": {"tokens": 1}}, tmp_path / "run")
        assert first.status == "budget"
        run = await simulator.aresume(tmp_path / "run", changes=["budget.tokens=99999"], workers=2)
    found = run.summary["findings"][0]
    assert found["kind"] == "cross_talk" and "“Look up the leave”" in found["advice"]
    assert run.summary["verdict"]["targets"]["default"]["answers"]["level"] == "problems"
    assert [len(one.tools) for one in evidence_of(run, range(12)).values()] == [1] * 12
    async with help_desk() as url:
        again = await retest_run(
            run.folder, [found["id"]], out=tmp_path / "again", overrides={"target.url": url}
        )
    assert [item["result"] for item in again.summary["retest"]["findings"]] == ["fixed"]
