import io
import json
import re

import msgspec
import pytest
import typer
from markdown_it import MarkdownIt
from rich.console import Console
from typer.testing import CliRunner

from simulator.analysis.compare.model import ComparedMetric
from simulator.analysis.compare.result import compare_runs
from simulator.analysis.model import Comparison
from simulator.cli.compare import compare
from simulator.errors import InputError, RunError
from simulator.jobs.report import write_report
from simulator.views.compare import difference_text, interval_text, markdown, print_comparison, value_text
from tests.analysis.test_compare import version
from tests.analysis.test_compare_details import with_nodes
from tests.support.plain import as_data
from tests.support.runs import stored_run

MARKUP = "[red]a|*b* <img src=x> `c`\x1b[2J"


@pytest.fixture(scope="module")
def regressed(tmp_path_factory):
    rows = version("v1") + version("v2", slow=1.5, fails=lambda number: number % 3 == 0)
    for row in rows:
        row.persona = row.persona.replace("p0", MARKUP)
    return stored_run(tmp_path_factory.mktemp("regressed"), rows, shared_host=True)


def printed(result, **options):
    console = Console(file=io.StringIO(), width=80)
    print_comparison(result, console, **options)
    return console.file.getvalue()


def invoke(*arguments):
    app = typer.Typer()
    app.command()(compare)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize(
    ("kind", "values", "texts"),
    [
        ("ms", (1500.4, 312.2, -7.31, 1200), ("1,500 ms", "+312 ms", "-7.3 to +1,200")),
        ("share", (0.125, -0.05, -0.1, 0.00004), ("12.5%", "-5 pt", "-10 to +0.004")),
        ("money", (0.0006, 0.00003, 0, 0.00006), ("$0.0006", "+5%", "0 to +10")),
        ("number", (None, None, None, None), ("-", "-", "-")),
    ],
)
def test_values_read_in_their_units(kind, values, texts):
    row = dict(zip(("baseline_value", "difference", "low", "high"), values, strict=True))
    row = ComparedMetric(
        **dict.fromkeys(ComparedMetric.__struct_fields__) | row | {"kind": kind, "currency": "USD"}
    )
    assert (value_text(row, row.baseline_value), difference_text(row), interval_text(row)) == texts


def test_no_number_folds_at_80_columns_and_names_stay_text(regressed):
    result = compare_runs(regressed)
    text = printed(result)
    assert text.startswith("v2 has a problem that v1 does not: The bot reported an error in 20 of 60")
    assert "Against v1, v2 is worse in errors (+12.5 points)" in result.headline
    table = [line for line in text.split("\n\n")[1].splitlines()[1:] if line[40:].strip()]
    for row, line in zip(result.comparisons, table, strict=False):
        assert line.rstrip().endswith(f"{interval_text(row)} {row.verdict}")
    assert "[red]a|*b* <img src=x> `c`\\x1b[2J: Reached the closing phrase 100% → 0%" in text
    assert "\x1b" not in text


def test_brief_shows_only_what_moved(regressed):
    text = printed(compare_runs(regressed), brief=True)
    assert "Whole reply, p50" in text
    assert not any(word in text for word in ("inconclusive", "Characters", "Personas"))


def test_markdown_renders_outside_text_as_text(tmp_path, regressed):
    result = msgspec.json.decode(
        msgspec.json.encode(as_data(compare_runs(regressed))).replace(b"v2", b"_v|2_ @team"), type=Comparison
    )
    html = MarkdownIt("commonmark").enable("table").render(markdown(result))
    assert "<li>[red]a|*b* &lt;img src=x&gt; `c`\\x1b[2J: Reached the closing" in html
    assert ">_v|2_ @\u200bteam</th>" in html
    assert html.count("<tr>") == len(result.comparisons) + 1
    assert "<li>shared_server: " in html


def test_the_command_prints_only_json_and_fails_on_a_regression(regressed):
    assert invoke(regressed.folder).exit_code == 0
    done = invoke(regressed.folder, "--json", "--fail-on-regression")
    assert done.exit_code == 1
    data = json.loads(done.stdout)
    assert data.pop("verdict")["level"] == "problems" and data == as_data(compare_runs(regressed))
    assert "shared_server" in done.stderr
    lenient = "--metric", "latency_ms.p50", "--margin", "90%", "--fail-on-regression", "--markdown"
    done = invoke(regressed.folder, *lenient)
    assert done.exit_code == 0
    assert "| Whole reply, p50 (latency_ms.p50) |" in done.stdout


def test_nothing_measured_does_not_pass_in_ci(regressed):
    with pytest.raises(RunError, match="cannot be ruled out"):
        invoke(regressed.folder, "--metric", "queue_ms.p50", "--fail-on-regression")


@pytest.mark.parametrize(
    "options", [["--margin", "5"], ["--margin=-5%"], ["--margin", "nan"], ["--json", "--markdown"]]
)
def test_bad_options_are_bad_input(regressed, options):
    with pytest.raises(InputError, match=options[0].partition("=")[0]):
        invoke(regressed.folder, *options)


def test_nodes_and_changed_replies_show_everywhere_as_text(tmp_path):
    rows = with_nodes("v1") + with_nodes("v2", search_ms=1674)
    rows[-1].requests[0].bot_message = MARKUP
    run = stored_run(tmp_path, rows)
    done = invoke(run.folder, "--fail-on-regression")
    assert done.exit_code == 1
    assert re.search(r"検索: mean time .* worse", done.stdout)
    assert "1 of 360 replies changed" in done.stdout
    assert "v2: [red]a|*b* <img src=x> `c`\\x1b[2J" in done.stdout
    html = MarkdownIt("commonmark").enable("table").render(markdown(compare_runs(run)))
    for page in (html, write_report(run).paths.report_file.read_text(encoding="utf-8")):
        assert "検索: mean time" in page
        assert "[red]a|*b* &lt;img src=x&gt;" in page
        assert "<img src=x>" not in page


@pytest.mark.parametrize(
    ("metrics", "topic"),
    [
        (["conversation_error_rate"], "failed conversations"),
        (["termination.http_error", "conversation_error_rate"], "failed conversations"),
        (["termination.http_error"], "the ending “HTTP error”"),
    ],
)
def test_the_headline_names_the_figure_that_it_quotes(regressed, metrics, topic):
    result = compare_runs(regressed, metrics=metrics)
    points = result.comparisons[-1].difference * 100
    assert result.headline.startswith(f"Against v1, v2 is worse in {topic} (+{int(points)}")
