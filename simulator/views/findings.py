"""Findings in words, for the terminal and for the report."""

import shlex
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from simulator.analysis.findings.model import Example, Finding, Shared
from simulator.analysis.model import Summary
from simulator.store.run import Run
from simulator.views.text import one_line, percent, safe

IN_SUMMARY = 3
NOTHING_TESTED = "No findings, but nothing was tested: the run has no measured reply."
LOOKED_FOR = (
    "Looked for: failed nodes and requests, stuck replies, a missing closing phrase, people who give up, "
    "leaked templates, tracebacks or reasoning, the wrong language, slow nodes, queues "
    "and impossible conditions."
)
NOT_LOOKED_FOR = "The rules cannot tell whether an answer is true. Read some transcripts, or use `judge`."
_LOOKED_FOR_BRIEFLY = "No findings: no failure, loop, giving up, leak, wrong language or slow node."
_SPEAKERS = {"bot": "The bot said", "user": "The person said"}


def heading(findings: Sequence[Finding]) -> str:
    return {0: "No findings", 1: "1 finding"}.get(len(findings), f"{len(findings):,} findings, worst first")


def was_tested(summary: Summary) -> bool:
    return any(figures.requests > figures.cancelled_requests for figures in summary.targets.values())


def shared_text(item: Shared, finding: Finding) -> str:
    template = (
        "All {count} had {condition}, against {others} of the others."
        if item.conversations == finding.conversations
        else "{count} of the {affected} had {condition}, against {others} of the others."
    )
    name = item.attribute if item.input in (None, item.attribute) else f"{item.attribute} ({item.input})"
    return template.format(
        count=f"{item.conversations:,}",
        affected=f"{finding.conversations:,}",
        condition=f"{name} {item.value}" if item.is_range else f"{name} = {item.value}",
        others=percent(item.others_share),
    )


def speaker_text(example: Example) -> str:
    return _SPEAKERS[example.speaker]


def cited_conversations(summary: Summary) -> list[int]:
    """Every finding's first example comes before any second one."""
    rounds = zip_longest(*(finding.examples for finding in summary.findings or ()))
    return [example.conversation for examples in rounds for example in examples if example]


def place_text(example: Example) -> str:
    return f"#{example.conversation}, turn {example.turn}"


def finding_lines(summary: Summary, width: int) -> Iterator[Text]:
    """The few lines that open the closing summary."""
    if (findings := summary.findings) is None:
        return
    if not findings:
        yield Text(_LOOKED_FOR_BRIEFLY, "green") if was_tested(summary) else Text(NOTHING_TESTED, "yellow")
        return
    yield Text.assemble((heading(findings), "bold red"), " (`doppelsim findings` has examples and advice)")
    for place, finding in enumerate(findings[:IN_SUMMARY], 1):
        # Wrapping at words wastes some of the second line.
        yield one_line(f"{place}. {_title(finding, len(summary.targets) > 1)}", 2 * width - 20)
        if finding.shared:
            yield Text("   ") + one_line(shared_text(finding.shared[0], finding), width - 3, "yellow")
        if place == 1:
            yield Text("   ") + one_line(f"Try: {finding.advice}", 2 * width - 20)
    if rest := findings[IN_SUMMARY:]:
        yield one_line(f"+{len(rest):,} more: {', '.join(dict.fromkeys(f.kind for f in rest))}", width, "dim")


def print_findings(findings: Sequence[Finding], run: Run, screen: Console) -> None:
    def indented(line: Text) -> None:
        if screen.is_terminal:
            screen.print(Padding(line, (0, 0, 0, 3), expand=False))
        else:
            screen.print("   " + line.plain, soft_wrap=True)

    if not findings:
        lines = ("No findings.", LOOKED_FOR, NOT_LOOKED_FOR)
        for line in lines if was_tested(Summary.of(run)) else (NOTHING_TESTED,):
            screen.print(line, soft_wrap=not screen.is_terminal)
        return
    screen.print(Text(heading(findings), "bold red"))
    for place, finding in enumerate(findings, 1):
        title = _title(finding, len(run.manifest.targets) > 1)
        screen.print(safe(f"\n{place}. {title}", "bold"), soft_wrap=not screen.is_terminal)
        for item in finding.shared:
            indented(one_line(shared_text(item, finding), 300, "yellow"))
        for example in finding.examples:
            where = f"{place_text(example)}. {speaker_text(example)}: "
            indented(Text(where, "dim") + one_line(f"“{example.quote}”", 400))
        indented(Text("Try: ", "green") + safe(finding.advice))
        indented(Text(f"id: {finding.id}", "dim"))
    if first := next((example for finding in findings for example in finding.examples), None):
        command = f"doppelsim show {shlex.quote(str(run.folder))} --number {first.conversation}"
        screen.print(safe(f"\nRead a conversation: {command}"), soft_wrap=True)


def _title(finding: Finding, several_targets: bool) -> str:
    return f"{finding.target}: {finding.title}" if several_targets else finding.title
