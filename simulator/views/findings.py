"""Findings in words, for the terminal and for the report."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from simulator.analysis.findings.kinds import kind_named
from simulator.analysis.findings.model import Example, Finding, Shared
from simulator.analysis.model import Summary
from simulator.analysis.transcripts.notes import behaviour_name
from simulator.core.finding_kinds import FINDING_KINDS
from simulator.core.language import english, tr, tr_plural, translate
from simulator.core.shell import command_line
from simulator.scenario.behaviours import Behaviours
from simulator.store.run import Run
from simulator.views.capacity import queue_sentences
from simulator.views.names import listed
from simulator.views.text import one_line, percent, print_line, safe
from simulator.views.verdict import print_verdict

IN_SUMMARY = 3
NOTHING_TESTED = english("No findings, but nothing was tested: the run has no measured reply.")
NOT_LOOKED_FOR = english(
    "The rules cannot tell whether an answer is true. Read some transcripts, or have a model read them "
    "with `findings --with-model`. A script can also have an `expect`."
)


def heading(findings: Sequence[Finding]) -> str:
    if not findings:
        return tr("No findings")
    return tr_plural("{n:,} finding", "{n:,} findings, worst first", len(findings))


def looked_for() -> str:
    """Not the kinds that need expected answers or a DSL, which a run may lack."""
    names = (name for kind, name in FINDING_KINDS.items() if kind_named(kind).needs == "requests")
    return tr("Looked for: {kinds}.", kinds=listed(map(translate, names)))


def beside_the_queue(findings: Sequence[Finding]) -> list[Finding]:
    """A capacity search tells of its queue itself."""
    return [finding for finding in findings if finding.kind != "queueing"]


def was_tested(summary: Summary) -> bool:
    return any(figures.requests > figures.cancelled_requests for figures in summary.targets.values())


def shared_text(item: Shared, finding: Finding) -> str:
    if item.attribute == "behaviour" and item.value in Behaviours.model_fields:
        return _behaviour_text(item, finding)
    name = item.attribute if item.input in (None, item.attribute) else f"{item.attribute} ({item.input})"
    name = tr("persona") if name == "persona" else name
    values = {
        "count": item.conversations,
        "condition": f"{name} {item.value}" if item.is_range else f"{name} = {item.value}",
        "others": percent(item.others_share),
    }
    if item.conversations == finding.conversations:
        return tr("All {count:,} had {condition}, against {others} of the others.", **values)
    return tr(
        "{count:,} of the {affected:,} had {condition}, against {others} of the others.",
        affected=finding.conversations,
        **values,
    )


def _behaviour_text(item: Shared, finding: Finding) -> str:
    values = {
        "count": item.conversations,
        "affected": finding.conversations,
        "behaviour": behaviour_name(item.value),
        "others": percent(item.others_share),
    }
    if item.turns_before:
        return tr(
            "In {count:,} of the {affected:,}, it came one turn after {behaviour}, "
            "against {others} of the others.",
            **values,
        )
    return tr(
        "In {count:,} of the {affected:,}, it came in reply to {behaviour}, against {others} of the others.",
        **values,
    )


def not_looked_for(summary: Summary) -> str:
    if read := sum(figures.review.conversations for figures in summary.targets.values() if figures.review):
        return english("Conversations that a model also reviewed: {n:,}.", n=read)
    return NOT_LOOKED_FOR


def speaker_text(example: Example) -> str:
    return tr("The bot said") if example.speaker == "bot" else tr("The person said")


def cited_conversations(summary: Summary) -> list[int]:
    """Every finding's first example comes before any second one."""
    rounds = zip_longest(*(finding.examples for finding in summary.findings or ()))
    return [example.conversation for examples in rounds for example in examples if example]


def place_text(example: Example) -> str:
    return tr("#{conversation}, turn {turn}", conversation=example.conversation, turn=example.turn)


def finding_lines(summary: Summary, width: int) -> Iterator[Text]:
    """The few lines that open the closing summary."""
    if not (findings := summary.findings):
        return
    yield Text.assemble(
        (heading(findings), "bold red"), " ", tr("(`doppelsim findings` has examples and advice)")
    )
    for place, finding in enumerate(findings[:IN_SUMMARY], 1):
        # Whole, since a title ends with the error.
        yield safe(f"{place}. {_title(finding, len(summary.targets) > 1)}")
        if finding.shared:
            yield Text("   ") + one_line(shared_text(finding.shared[0], finding), width - 3, "yellow")
        if place == 1:
            yield Text("   ") + safe(tr("Try:") + f" {translate(finding.advice)}")
    if rest := findings[IN_SUMMARY:]:
        kinds = listed(
            dict.fromkeys(translate(FINDING_KINDS.get(f.kind, english("model-judged"))) for f in rest)
        )
        yield one_line(tr("+{count:,} more: {kinds}", count=len(rest), kinds=kinds), width, "dim")


def print_findings(findings: Sequence[Finding], run: Run, screen: Console) -> None:
    def indented(line: Text) -> None:
        if screen.is_terminal:
            screen.print(Padding(line, (0, 0, 0, 3), expand=False))
        else:
            screen.print("   " + line.plain, soft_wrap=True)

    summary = Summary.of(run)
    print_verdict(summary.verdict, screen)
    screen.print()
    if summary.capacity and (queue := queue_sentences(summary.capacity)):
        print_line(screen, queue)
        if not (findings := beside_the_queue(findings)):
            return
    if not findings:
        lines = (english("No findings."), looked_for(), not_looked_for(summary))
        for line in lines if was_tested(summary) else (NOTHING_TESTED,):
            print_line(screen, translate(line))
        return
    screen.print(Text(heading(findings), "bold red"))
    for place, finding in enumerate(findings, 1):
        title = _title(finding, len(run.manifest.targets) > 1)
        print_line(screen, f"\n{place}. {title}", "bold")
        for item in finding.shared:
            indented(one_line(shared_text(item, finding), 300, "yellow"))
        for example in finding.examples:
            said = one_line(tr("“{quote}”", quote=example.quote), 810)
            if example.reason is None:
                indented(_speaker_at(example, speaker_text(example)) + said)
                continue
            asked = one_line(tr("“{quote}”", quote=example.question), 400)
            indented(_speaker_at(example, tr("The person said")) + asked)
            indented(Text("  " + speaker_text(example) + ": ", "dim") + said)
            indented(Text("  " + tr("Why") + ": ", "dim") + one_line(translate(example.reason), 810))
        indented(Text(tr("Try:") + " ", "green") + safe(translate(finding.advice)))
        indented(Text(f"id: {finding.id}", "dim"))
    if first := next((example for finding in findings for example in finding.examples), None):
        command = command_line("show", run.folder, "--number", first.conversation)
        screen.print(safe("\n" + tr("Read a conversation: {command}", command=command)), soft_wrap=True)


def _speaker_at(example: Example, speaker: str) -> Text:
    return Text(tr("{place}. {speaker}:", place=place_text(example), speaker=speaker) + " ", "dim")


def _title(finding: Finding, several_targets: bool) -> str:
    title = " ".join(translate(finding.title).split())
    return f"{finding.target}: {title}" if several_targets else title
