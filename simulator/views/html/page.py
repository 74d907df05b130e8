"""Puts the page together from its templates, its assets and plotly.js."""

import base64
import hashlib
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from simulator.analysis.model import Summary
from simulator.core.endings import FAULT_OF
from simulator.errors import RunError
from simulator.store.run import Run
from simulator.views import compare, coverage, findings, retest, text
from simulator.views.diversity import diversity_line
from simulator.views.html import tables, verdicts, wording
from simulator.views.html.charts import chart_data
from simulator.views.html.embedding import fitted_transcripts, script_json
from simulator.views.html.flow import FlowView

_HERE = Path(__file__).parent
_SCRIPTS = ("shared.js", "plotting.js", "charts.js", "paths.js", "transcripts.js", "canvas.js")
_STYLES = ("page.css", "transcripts.css", "flow.css", "findings.css")


def render_report(run: Run, summary: Summary) -> bytes:
    comparison = summary.comparison
    charts = chart_data(run, summary)
    cited = verdicts.cited_conversations(comparison) if comparison else []
    for item in summary.retest.findings if summary.retest else ():
        cited += [pair.conversation for pair in item.replies if pair.conversation is not None]
    flow = FlowView(run, summary)
    transcripts = fitted_transcripts(run, [*findings.cited_conversations(summary), *cited, *flow.examples()])
    has_charts = any(data for name, data in charts.items() if name != "targets")
    scripts = [_plotly_source(), _assets(_SCRIPTS)] if has_charts else [_assets(_SCRIPTS)]
    parts = (
        _environment()
        .get_template("report.html")
        .generate(
            summary=summary,
            targets=summary.targets,
            several=len(summary.targets) > 1,
            comparison=comparison,
            capacity=summary.capacity,
            manifest=run.manifest,
            load=run.scenario.load,
            charts=charts,
            chart_json=script_json(charts).decode(),
            transcripts=transcripts,
            flow=flow,
            flow_json=script_json(flow.page_data(sorted(transcripts.numbers))).decode(),
            style=_assets(_STYLES),
            scripts=scripts,
            script_hashes=list(map(_hash, scripts)),
        )
    )
    # As one text, a single emoji would make every character of the page take four bytes.
    return b"".join(part.encode() for part in parts)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # each template is compiled to be rendered once
    )
    environment.filters.update(
        clip=wording.clip,
        with_code=wording.with_code,
        number=wording.number,
        percent=wording.percent,
        ms=wording.milliseconds,
        money=wording.money,
        counted=wording.counted,
        timespan=text.timespan,
    )
    environment.globals.update(
        wording=wording,
        coverage_words=coverage,
        retest_words=retest,
        finding_words=findings,
        tables=tables,
        compare=compare,
        verdicts=verdicts,
        diversity_line=diversity_line,
        fault_of=FAULT_OF,
    )
    return environment


def _assets(names: tuple[str, ...]) -> str:
    return "\n".join((_HERE / "assets" / name).read_text(encoding="utf-8") for name in names)


def _plotly_source() -> str:
    """Found without importing plotly, of which only this file is used."""
    spec = find_spec("plotly")
    file = Path(spec.origin).parent / "package_data" / "plotly.min.js" if spec and spec.origin else None
    if file is None or not file.is_file():
        raise RunError("report.html needs plotly.min.js from the plotly package. Reinstall plotly.")
    return file.read_text(encoding="utf-8")


def _hash(script: str) -> str:
    """The page's policy lets only scripts with these hashes run."""
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
