"""Puts the page together from its templates and its assets."""

import base64
import hashlib
import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from simulator.analysis.answers.table import question_table
from simulator.analysis.model import Summary
from simulator.analysis.transcripts.error_links import ErrorLinks
from simulator.core.endings import CAUSES, FAULT_OF
from simulator.store.run import Run
from simulator.views import (
    answers,
    compare,
    coverage,
    diversity,
    findings,
    limits,
    names,
    realism,
    retest,
    text,
    verdict,
)
from simulator.views.capacity import limit_sentences
from simulator.views.html import comparison as verdicts
from simulator.views.html import endings, tables, wording
from simulator.views.html.charts import chart_data
from simulator.views.html.compiled import CompiledTemplates
from simulator.views.html.embedding import fitted_transcripts, script_json, served_transcripts
from simulator.views.html.flow import FlowView
from simulator.views.html.messages import install_messages, script_messages
from simulator.views.labelled import label_sentences

_HERE = Path(__file__).parent
CHART_LIBRARY = "echarts-6.1.0/echarts.common.min.js"
_SCRIPTS = (
    *("shared.js", "plotting.js", "charts.js", "paths.js"),
    *("search.js", "transcript-view.js", "transcript-list.js", "canvas.js"),
)
_MOST_QUESTIONS, _MOST_MESSAGES = 500, 50
_STYLES = (
    "page.css",
    "bars.css",
    "transcripts.css",
    "flow.css",
    "findings.css",
    "questions.css",
    "print.css",
)


@dataclass(frozen=True)
class Extension:
    """Makes the page a server's: it embeds no transcript, and may link to any."""

    # It extends "report.html", loads `script_files`, and calls `startTranscripts` with its source.
    template: Path
    context: Mapping[str, object] = field(default_factory=dict)


def render_report(run: Run, summary: Summary, extension: Extension | None = None) -> bytes:
    charts, flow, errors = chart_data(run, summary), FlowView(run, summary), ErrorLinks(run, summary)
    if extension:
        transcripts, embedded = served_transcripts(run), []
        template = _environment(extension.template.parent).get_template(extension.template.name)
    else:
        cited = [*_cited_conversations(summary), *errors.examples(), *flow.examples()]
        transcripts = fitted_transcripts(run, errors, cited)
        embedded, template = sorted(transcripts.numbers), _environment().get_template("report.html")
    scripts = [] if extension else _inline_scripts(with_charts=any(charts.values()))
    data = {"run": _run_data(summary), "chart": charts, "flow": flow.page_data(embedded)}
    parts = template.generate(
        summary=summary,
        targets=summary.targets,
        several=len(summary.targets) > 1,
        comparison=summary.comparison,
        capacity=summary.capacity,
        manifest=run.manifest,
        load=run.scenario.load,
        charts=charts,
        transcripts=transcripts,
        errors=errors,
        flow=flow,
        questions=question_table(run, _MOST_QUESTIONS if run.questions.height else _MOST_MESSAGES),
        data={name: script_json(value).decode() for name, value in data.items()},
        style=_assets(*_STYLES),
        scripts=scripts,
        script_files=_SCRIPTS,
        script_hashes=list(map(_hash, scripts)),
        **(extension.context if extension else {}),
    )
    # As one text, a single emoji would make every character of the page take four bytes.
    page = io.BytesIO()
    page.writelines(part.encode() for part in parts)
    return page.getvalue()


def render_template(template: Path, **context: object) -> bytes:
    """Another page that is made of the report's parts."""
    return _environment(template.parent).get_template(template.name).render(context).encode(errors="replace")


def _inline_scripts(*, with_charts: bool) -> list[str]:
    own = _assets(*_SCRIPTS, "transcript-sample.js")
    return [*([_assets(CHART_LIBRARY)] if with_charts else []), script_messages(own), own]


def _cited_conversations(summary: Summary) -> Iterator[int]:
    """Those that the page's sections link to, so that the sample holds them."""
    yield from findings.cited_conversations(summary)
    if summary.comparison:
        yield from verdicts.cited_conversations(summary.comparison)
    for item in summary.retest.findings if summary.retest else ():
        yield from (pair.conversation for pair in item.replies if pair.conversation is not None)


def _run_data(summary: Summary) -> dict[str, object]:
    causes = {
        cause: {
            "label": names.ending_name(cause),
            "tone": endings.tone(cause),
            "explanation": endings.explanation(cause),
        }
        for cause in CAUSES
    }
    return {"targets": list(summary.targets), "causes": causes}


@cache
def _environment(*more_templates: Path) -> Environment:
    environment = Environment(
        loader=FileSystemLoader([_HERE / "templates", *more_templates]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,
        bytecode_cache=CompiledTemplates(),
    )
    install_messages(environment)
    environment.filters.update(
        clip=wording.clip,
        script_json=lambda value: script_json(value).decode(),
        with_code=wording.with_code,
        number=wording.number,
        percent=wording.percent,
        ms=wording.milliseconds,
        money=wording.money,
        timespan=text.timespan,
    )
    environment.globals.update(
        wording=wording,
        plain=names,
        endings=endings,
        limits=limits,
        limit_sentences=limit_sentences,
        verdict_words=verdict,
        coverage_words=coverage,
        answer_words=answers,
        retest_words=retest,
        finding_words=findings,
        tables=tables,
        compare=compare,
        verdicts=verdicts,
        diversity_words=diversity,
        realism_words=realism,
        label_sentences=label_sentences,
        fault_of=FAULT_OF,
    )
    return environment


def _assets(*files: str) -> str:
    return "".join((_HERE / "assets" / name).read_text(encoding="utf-8") for name in files)


def _hash(script: str) -> str:
    """The page's policy lets only scripts with these hashes run."""
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
