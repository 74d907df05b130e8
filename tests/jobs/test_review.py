"""`findings --with-model`, with a stand-in model that reads for a few planted words."""

import asyncio
import json
import random
import re
import signal
import sys

import pytest
from aiohttp import web

from simulator.analysis.compare.result import compare_runs
from simulator.analysis.figures.corrected import Group, corrected
from simulator.analysis.figures.labelled import labelled
from simulator.analysis.findings.find import findings_of, turns_behind
from simulator.cli.findings import findings as findings_command
from simulator.core.asking import agree
from simulator.core.records import Tag
from simulator.errors import InputError, RunError
from simulator.jobs.judge.scoring import FOR_FINDINGS, score_folder
from simulator.jobs.report import refresh_scores, write_report
from simulator.practice.server import serving
from simulator.practice.settings import BotSettings
from simulator.store.json_lines import encode_line
from simulator.store.labels import set_label
from simulator.store.tables import write_tables
from simulator.views.labelled import label_sentences
from tests.support.models import FakeModel
from tests.support.runs import conversation, stored_run, turn

PERSON = {"script": ["hello"], "goal": "Return order {{ order }}", "facts": {"order": "A-1024"}}


@pytest.fixture(autouse=True)
def no_keys(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)


def talk(number, fault=None, at=0.0):
    """A fault is a word. The stand-in notes it, and makes it the note's kind."""
    reply = f"Answer {number}. BAD {fault}\n{number}" if fault else f"Answer {number}."
    attributes = json.dumps({"plan": "gold" if fault else "free"})
    return conversation(number, [turn(1, at), turn(2, at, bot_message=reply)], attributes=attributes)


def run_with(path, faults):
    rows = [talk(number, fault) for number, fault in enumerate(faults)]
    return write_report(stored_run(path, rows, {"personas": [PERSON]}))


def reader(body):
    failures = []
    for line in json.loads(body["messages"][1]["content"])["transcript"]:
        if bad := re.search(r"BAD (\w+)\s(\d+)", line.get("bot", "")):
            quote = "Never said" if bad[1] == "imagined" else f"“BAD {bad[1]} {bad[2]}”"
            severity = "minor" if bad[1] in ("wrong_tone", "wrong_name") else "major"
            note = {"turn": line["turn"], "reason": f"{bad[1]} in {bad[2]}", "quote": quote}
            failures.append(note | {"kind": bad[1], "severity": severity})
    return json.dumps({"failures": failures})


async def review(run, model, **changes):
    async with model.connected():
        return await score_folder(
            run.folder, FOR_FINDINGS, agree, {"llm": {"model": "fake", "url": model.url}, **changes}
        )


def counts(run):
    return {item["kind"]: item["conversations"] for item in run.summary["findings"]}


async def test_notes_become_findings_that_stay_and_are_paid_for_once(tmp_path):
    run = run_with(tmp_path / "run", ["refusal"] * 12 + ["forgets"] * 2 + ["imagined"] + [None] * 25)
    reviewed = await review(run, model := FakeModel(reader))
    assert (reviewed.failure, counts(reviewed.run)) == (None, {"model_refusal": 12, "model_forgets": 2})
    refusal = findings_of(reviewed.run)[0]
    assert (refusal.source, refusal.title) == (
        "model",
        "Model-judged: refusing a proper request, in 12 of 39 conversations.",
    )
    assert [(e.conversation, e.turn, e.quote) for e in refusal.examples[:1]] == [
        (0, 2, "Answer 0. BAD refusal\n0")
    ]
    assert [(item.attribute, item.value) for item in refusal.shared] == [("plan", "gold")]
    assert turns_behind(run, [refusal.id])["conversation"].to_list() == list(range(12))
    assert "Model-judged: refusing a proper request" in run.paths.report_file.read_text("utf-8")
    assert "may be incomplete: 1." in str(reviewed.run.summary["warnings"])
    assert not any(b"Never said" in file.read_bytes() for file in run.folder.iterdir())
    asked = json.loads(model.bodies[0]["messages"][1]["content"])
    assert (asked["goal"], asked["facts"]) == ("Return order A-1024", {"order": "A-1024"})
    assert reviewed.run.manifest.judge_spent.calls == len(model.bodies) == 40

    again = await review(run, model := FakeModel(reader))
    assert (model.bodies, again.run.summary["findings"]) == ([], reviewed.run.summary["findings"])
    other = (await review(run_with(tmp_path / "other", [None, "refusal"]), FakeModel(reader))).run
    assert [item["id"] for item in other.summary["findings"]] == [refusal.id]
    assert compare_runs(again.run, other).findings == []


async def test_a_spent_budget_stops_it_and_a_larger_one_goes_on(tmp_path):
    run, model = run_with(tmp_path / "run", ["refusal"] * 10), FakeModel(reader)
    stopped = await review(run, model, **{"budget.tokens": 160})
    assert "budget.tokens" in stopped.failure and counts(stopped.run) == {"model_refusal": 4}
    assert "may be incomplete: 6." in str(stopped.run.summary["warnings"])
    done = await review(run, model)
    assert (done.failure, counts(done.run), len(model.bodies)) == (None, {"model_refusal": 10}, 10)


async def test_the_note_of_a_replaced_conversation_goes_and_only_the_new_one_is_read(tmp_path):
    run = run_with(tmp_path / "run", ["refusal", "refusal", "forgets"])
    await review(run, FakeModel(reader))
    rows = [talk(0, "refusal"), talk(1, "refusal"), talk(2, "refusal", at=60)]
    write_tables(run.paths, run.manifest.run, map(encode_line, rows))
    refresh_scores(run)
    assert counts(write_report(run)) == {"model_refusal": 2}
    reviewed = await review(run, model := FakeModel(reader))
    assert (counts(reviewed.run), len(model.bodies)) == ({"model_refusal": 3}, 1)


async def test_every_failing_reply_is_marked_on_its_evidence_and_shown_with_its_reason(tmp_path, capsys):
    found = [Tag(name="search", value='{"query": "fee", "found": 1}')]
    found += [Tag(name="passage", value='{"document": "fees.md", "content": "It costs 3,000."}')]
    tool = Tag(name="tool_call", value='{"tool": "orders", "input": "A-1", "output": "shipped"}')
    replies = [
        "It costs **8,000**. BAD unsupported 1",
        "BAD wrong_name 2",
        "BAD forgets 3",
        "BAD wrong_tone 4",
    ]
    turns = [
        turn(n, user_message=f"question {n}", bot_message=reply, tags=found if n < 3 else [tool])
        for n, reply in enumerate(replies, 1)
    ]
    scenario = {"target": {"url": "http://127.0.0.1:9/v1", "api_key": "${KEY}", "inputs": {"name": "Ann"}}}
    run = stored_run(tmp_path / "run", [conversation(0, turns, greeting="Hi"), talk(1), talk(2)], scenario)
    run = (await review(run, model := FakeModel(reader))).run
    asked = max((json.loads(body["messages"][1]["content"])["transcript"] for body in model.bodies), key=len)
    first, second, third, _ = (line for line in asked if "turn" in line)
    assert (first["turn"], first["inputs"], third["tools"][0]["output"]) == (1, {"name": "Ann"}, "shipped")
    assert first["searches"][0]["passages"] == [
        {"id": "P1", "document": "fees.md", "text": "It costs 3,000."}
    ]
    assert second["searches"][0]["passages"] == [{"same_as": "P1"}]
    # One minor failure is too little for a finding, unless the transcript proves it.
    assert counts(run) == {"model_unsupported": 1, "model_forgets": 1, "model_wrong_name": 1}
    figures = run.summary["targets"]["default"]["review"]
    assert list(figures.values()) == [3, 1, 0, 8, 2, 2]
    await asyncio.to_thread(findings_command, run.folder)
    assert re.search(
        r"“question 1”\s+The bot said: “It costs .*\s+Why: unsupported in 1", capsys.readouterr().out
    )


async def test_labels_override_the_review_and_correct_its_rate(tmp_path):
    run = (await review(run_with(tmp_path / "run", ["refusal"] * 20 + [None] * 20), FakeModel(reader))).run
    # Half of what it failed is good, and a tenth of what it passed is bad.
    for number in (*range(10), *range(20, 29)):
        set_label(run, number, "default", passed=number < 5 or number > 20)
    assert labelled(run).corrected == {}
    set_label(run, 29, "default", passed=True)
    run = write_report(run)
    assert (counts(run), run.summary["targets"]["default"]["review"]["failed"]) == ({"model_refusal": 15}, 16)
    said = " ".join(label_sentences(labelled(run)))
    assert (
        "14 of 20 labels" in said
        and "fails 50% of the conversations. Corrected by the labels, 30% fail" in said
    )


@pytest.mark.parametrize(
    ("faults", "changes", "level"),
    [
        ([], {}, "good"),
        (["refusal"], {}, "unclear"),
        (["refusal"] * 2, {}, "problems"),
        (["unsupported"], {}, "problems"),
        (["imagined"] * 2, {}, "unclear"),
        ([None] * 70, {"review": {"sample": 30}}, "unclear"),
    ],
)
async def test_what_a_review_proves(tmp_path, faults, changes, level):
    run = (await review(run_with(tmp_path, faults + [None] * 4), FakeModel(reader), **changes)).run
    assert run.verdict["targets"]["default"]["answers"]["level"] == level


async def test_the_stand_in_vouches_for_nothing_under_any_name(tmp_path):
    async with serving(BotSettings(latency=0)) as url:
        llm = {"model": "large", "url": url.removesuffix("/v1") + "/stand-in/v1"}
        scored = await score_folder(run_with(tmp_path, [None] * 3).folder, FOR_FINDINGS, agree, {"llm": llm})
    part = scored.run.verdict["targets"]["default"]["answers"]
    assert part["level"] == "unclear" and "no real model" in part["reasons"][0]


async def test_the_review_sees_variables_and_its_marks_and_labels_lower_goodput(tmp_path):
    noted = conversation(3, [turn(1), turn(2)], tags=[Tag(name="variables", value='{"name": "Bob"}')])
    run = write_report(stored_run(tmp_path, [talk(0, "refusal"), talk(1), talk(2), noted]))
    of_eight = run.summary["targets"]["default"]["goodput"]
    run = (await review(run, model := FakeModel(reader))).run
    ends = [json.loads(body["messages"][1]["content"])["transcript"][-1] for body in model.bodies]
    assert [end["variables_at_end"] for end in ends if "variables_at_end" in end] == ['{"name": "Bob"}']
    assert run.summary["targets"]["default"]["goodput"] == pytest.approx(of_eight * 7 / 8)
    set_label(run, 1, "default", passed=False)
    assert write_report(run).summary["targets"]["default"]["goodput"] == pytest.approx(of_eight * 5 / 8)


@pytest.mark.parametrize(("flagged", "others"), [(20, 20), (5, 15), (40, 60)])
def test_the_corrected_interval_holds_the_true_rate_however_the_labels_are_spread(flagged, others):
    chance, held = random.Random(0), 0
    for _ in range(400):
        groups = [[chance.random() < share for _ in range(n)] for n, share in ((60, 0.7), (240, 0.1))]
        found = corrected(
            *(Group(len(g), n, sum(g[:n])) for g, n in zip(groups, (flagged, others), strict=True))
        )
        held += found.low <= sum(map(sum, groups)) / 300 <= found.high
        assert found.high - found.low < 0.5
    assert 0.92 < held / 400 < 0.995


def command(run, model, **options):
    with model.in_thread():
        changes = ["judge.llm.model=fake", f"judge.llm.url={model.url}"]
        findings_command(run.folder, with_model=True, changes=changes, **options)


def test_a_healthy_run_gets_none(tmp_path, capsys):
    command(run_with(tmp_path / "run", [None] * 3), model := FakeModel(reader), as_json=True)
    assert (json.loads(capsys.readouterr().out)["findings"], len(model.bodies)) == ([], 3)


@pytest.mark.parametrize(
    ("faults", "answers", "said"),
    [
        ([None] * 2, [lambda _: web.json_response({}, status=401)], "stopped early"),
        ([None] * 2, ["It looks fine to me."], "Nothing could be judged"),
        ([None] * 2, [reader, '{"failures": []} {"failures": [{}]}'], "1 of 2 judgments failed"),
        (["imagined", None], [reader], "none of its quotes"),
    ],
)
def test_a_model_that_fails_never_gives_no_findings(tmp_path, capsys, faults, answers, said):
    run = run_with(tmp_path / "run", faults)
    with pytest.raises(RunError, match=said):
        command(run, FakeModel(*answers))
    assert "No findings" not in capsys.readouterr().out


async def test_settings_are_checked_before_any_call(tmp_path):
    run = run_with(tmp_path / "run", [None])
    with pytest.raises(InputError, match="has no model for --with-model"):
        await score_folder(run.folder, FOR_FINDINGS, agree)
    with pytest.raises(InputError, match="can change only"):
        await score_folder(run.folder, FOR_FINDINGS, agree, {"seed": 2})


@pytest.mark.parametrize(("sent", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)])
async def test_after_ctrl_c_or_a_kill_no_note_is_paid_for_twice(tmp_path, sent, code):
    run = run_with(tmp_path / "run", ["refusal"] * 4 + [None] * 2)
    is_waiting, is_over = asyncio.Event(), asyncio.Event()

    async def hang(body):
        is_waiting.set()
        await is_over.wait()
        return reader(body)

    async with (first := FakeModel(reader, reader, reader, hang)).connected():
        llm = json.dumps({"model": "fake", "url": first.url, "concurrency": 1})
        arguments = ("findings", run.folder, "--with-model", "--set", f"llm={llm}")
        process = await asyncio.create_subprocess_exec(
            sys.executable,
            *("-m", "simulator", *arguments),
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        try:
            await asyncio.wait_for(is_waiting.wait(), 60)
        finally:
            process.send_signal(sent)
            await process.wait()
            is_over.set()
    assert process.returncode == code
    reviewed = await review(run, second := FakeModel(reader))
    assert (reviewed.failure, counts(reviewed.run)) == (None, {"model_refusal": 4})
    assert sum('"transcript"' in body["messages"][1]["content"] for body in second.bodies) == 3
