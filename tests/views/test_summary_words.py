import io
import json
import re

import pytest
from rich.cells import cell_len
from rich.console import Console
from typer.testing import CliRunner

from simulator.analysis.model import CapacityStep, Distribution, ThresholdResult
from simulator.analysis.summary import summarise
from simulator.cli.commands import app
from simulator.core.language import english, in_language, translate
from simulator.errors import InputError
from simulator.views.limits import limit_sentence
from simulator.views.names import short_names
from simulator.views.summary import print_summary
from simulator.views.wrapping import WrappingConsole
from tests.support.runs import conversation, stored_run, turn


def rows(good=0, failed=0, lost=0):
    timeout = {"error": "timeout", "detail": english("No whole reply in {timeout:g} s.", timeout=3)}
    made = [([turn()], {"termination": "stop_phrase"})] * good + [([turn(**timeout)], {})] * failed
    made += [([], {"termination": "persona_error"})] * lost
    return [conversation(number, requests, **fields) for number, (requests, fields) in enumerate(made)]


def printed(summary):
    screen = Console(file=io.StringIO(), width=80, height=60)
    print_summary(summary, screen)
    return screen.file.getvalue()


def test_a_run_that_was_mostly_lost_reads_no_100_percent(tmp_path):
    text = printed(summarise(stored_run(tmp_path, rows(good=5, lost=35))))
    assert "(stop_phrase): 5 (12.5%)" in text and "The persona model failed 87.5%" in text
    assert not re.search(r"phrase.*100%", text)


def test_a_stored_run_is_shown_in_japanese_and_its_json_stays_english(tmp_path, monkeypatch):
    folder = str(stored_run(tmp_path, rows(3, 2, 1), {"language": "日本語"}).folder)

    def report(*flags):
        return CliRunner().invoke(app, ["report", folder, *flags], catch_exceptions=False)

    japanese = report().output
    assert "会話 5 件のうち 2 件（40%）が失敗しました。" in japanese
    assert (
        "3 秒以内に応答が終わりませんでした。" in japanese and "注意（persona_failed）: 会話 6 件" in japanese
    )
    stored = json.loads(report("--json").stdout)
    assert stored == json.loads(report("--json", "--lang", "en").stdout)
    assert "No whole reply in 3 s." in stored["findings"][0]["title"]
    monkeypatch.setenv("DOPPELSIM_LANG", "en")
    assert report().output.startswith("There were problems")
    assert report("--lang", "ja").output == japanese
    with pytest.raises(InputError, match="--lang fr: choose en or ja"):
        report("--lang", "fr")


def test_a_wrong_scenario_is_explained_in_its_own_language(tmp_path):
    (file := tmp_path / "s.yaml").write_text("language: ja\nload: {concurency: 3, warm_up: x}\nseed: a\n")
    said = translate(str(CliRunner().invoke(app, ["run", str(file)]).exception))
    assert "load.concurency: そのような項目はありません。`concurrency` の間違いではありませんか？" in said
    assert "seed: 1000 のような整数で書いてください。" in said and "時間として読めません" in said


def test_japanese_tables_stay_aligned(tmp_path):
    with in_language("ja"):
        lines = printed(summarise(stored_run(tmp_path, rows(good=30)))).splitlines()
    table = [line.rstrip() for line in lines if line.startswith(("ms ", "最初の文字", "応答完了"))]
    assert len(table) == 3 and len(set(map(cell_len, table))) == 1
    assert max(map(cell_len, lines)) <= 80


@pytest.mark.parametrize(
    ("rule", "value", "said"),
    [
        (
            "ttft_ms.p95 < 500ms",
            525.2,
            "the first token took 525 ms; the limit is 500 ms for 95% of the replies.",
        ),
        ("latency_ms.mean < 2s", 2000.3, "a whole reply took 2,000.3 ms; the limit is 2,000 ms on average."),
        ("error_rate <= 1%", 0.0104, "1.04% of the requests failed; the limit is 1%."),
        ("ttft_ms.p95 < 500ms", 300.0, "“First token, p95” missed its limit of 500 ms."),
    ],
)
def test_the_limit_of_a_search_is_a_sentence(rule, value, said):
    missed = ThresholdResult(rule, "default", rule.split()[0], value, False, None)
    step = CapacityStep(
        **dict.fromkeys(("detail", "requests_per_second", "in_flight", "error_rate")),
        **dict.fromkeys(("ttft_ms", "latency_ms"), Distribution()),
        stage=1,
        concurrency=16,
        passed=False,
        limited_by=rule,
        requests=9,
        thresholds=[missed],
        warnings=[],
    )
    assert limit_sentence(step) == f"At 16 people {said}"


def test_japanese_fills_its_lines_and_no_line_begins_with_a_full_stop():
    screen = WrappingConsole(file=io.StringIO(), width=20)
    screen.print("応答の 23% を計測できませんでした、注意。--workers を使います。")
    assert screen.file.getvalue().split("\n") == [
        "応答の 23% を計測で",
        "きませんでした、注",
        "意。--workers を使い",
        "ます。",
        "",
    ]


def test_short_names_stay_distinct():
    names = [
        "support-bot-gpt-4o",
        "support-bot-gpt-4o-mini",
        "返品したい客・関西・とても丁寧",
        "返品したい客・関東・とても丁寧",
    ]
    short = short_names([*names, "x" * 99], 12)
    assert len(set(short.values())) == 5 and cell_len(short["x" * 99]) == 12
