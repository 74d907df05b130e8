"""Conversations in the terminal, and the estimate that `check` prints after one."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from simulator.analysis.coverage.paths import PathStep
from simulator.analysis.notes import Note
from simulator.core.records import RunEstimate
from simulator.scenario.model import DEFAULT_TARGET, BudgetSettings
from simulator.views.text import NOT_MEASURED, money, number, one_line, safe, timespan

Row = Mapping[str, Any]
_LONGEST_SHOWN = 20_000
_BEFORE_REPLY = {"input": "input", "sent": "file"}
_AFTER_REPLY = {
    "received": "file",
    "finish_reason": "ended",
    "tool_call": "tool",
    "citation": "cites",
    "trace_id": "trace",
    "variables": "vars",
    "met": "met",
    "unmet": "unmet",
    "unchecked": "n/a",
}
_NOTE_STYLES = {"met": "green", "unmet": "red", "unchecked": "yellow"}


def print_opening(conversation: Row, screen: Console) -> None:
    attributes = ", ".join(
        f"{name}: {value}" for name, value in json.loads(conversation["attributes"]).items()
    )
    target = "" if conversation["target"] == DEFAULT_TARGET else f" with {conversation['target']}"
    heading = safe(f"#{conversation['conversation']} {conversation['persona']}{target}", "bold")
    screen.print(Text.assemble(heading, "  ", one_line(attributes, 200, "dim")))
    if conversation["greeting"]:
        _print_said("bot", "green", _clipped(conversation["greeting"]), screen)


def print_turn(turn: Row, screen: Console) -> None:
    _print_said("user" if turn["attempt"] == 1 else "again", "cyan", _clipped(turn["user_message"]), screen)
    _print_notes(turn.get("notes", ()), _BEFORE_REPLY, screen)
    first = "" if turn["ttft_ms"] is None else f"first token {number(turn['ttft_ms'])} ms, "
    # A message whose upload failed was never sent.
    timing = Text("" if turn["latency_ms"] is None else f"  ({first}{number(turn['latency_ms'])} ms)", "dim")
    if turn["error"]:
        said = safe(f"{turn['error']}: {turn['detail']}" if turn["detail"] else turn["error"], "red")
    else:
        said = _clipped(turn["bot_message"] or turn["detail"] or "")
    _print_said("bot", "green", Text.assemble(said, timing), screen)
    _print_notes(turn.get("notes", ()), _AFTER_REPLY, screen)
    if path := turn.get("path"):
        _print_said("path", "dim", _path(path, turn["detail"] or ""), screen)


def print_ending(conversation: Row, screen: Console) -> None:
    _print_notes(conversation.get("notes", ()), _AFTER_REPLY, screen)
    # A failure of the bot has been told with its turn.
    why = f": {conversation['detail']}" if conversation["detail"] and conversation["fault"] != "bot" else ""
    said = f"Ended as {conversation['termination']} after {conversation['turns']} turns{why}"
    screen.print(safe(said, "red" if conversation["fault"] else "dim"), end="\n\n")


def print_transcript(conversation: Row, screen: Console) -> None:
    print_opening(conversation, screen)
    for turn in conversation["requests"]:
        print_turn(turn, screen)
    print_ending(conversation, screen)


def print_estimate(estimate: RunEstimate, budget: BudgetSettings, screen: Console) -> None:
    screen.print(Text("Estimate for the whole run, if its conversations go like this one", "bold"))
    for label, text in _estimate_lines(estimate):
        screen.print(Text.assemble((f"{label:<14}", "dim"), text))
    tokens = (estimate.bot_tokens or 0) + (estimate.persona_tokens or 0)
    for key, expected, limit in (("tokens", tokens, budget.tokens), ("usd", estimate.usd or 0, budget.usd)):
        if limit and expected > limit:
            screen.print(
                Text(f"`budget.{key}` would stop it about {limit / expected:.0%} of the way.", "yellow")
            )


def _estimate_lines(estimate: RunEstimate) -> Iterator[tuple[str, str]]:
    yield "Conversations", f"{estimate.conversations:,}"
    yield "Requests", f"{estimate.requests:,}"
    personas = "" if estimate.persona_tokens is None else f", personas {estimate.persona_tokens:,}"
    yield "Tokens", f"bot {number(estimate.bot_tokens, NOT_MEASURED)}{personas}"
    partial = "" if estimate.cost_complete or estimate.usd is None else " or more (cost_incomplete)"
    yield "Cost", money(estimate.usd, missing=NOT_MEASURED) + partial
    yield "Time", f"{timespan(estimate.seconds)}, or more if load slows the bot"


def _print_said(speaker: str, style: str, words: Text, screen: Console) -> None:
    if not screen.is_terminal:
        # Unwrapped, so that grep finds a sentence whole.
        screen.print(f"{speaker:>5} " + words.plain.replace("\n", "\n      "), soft_wrap=True)
        return
    line = Table.grid(padding=(0, 1))
    line.add_column(width=5, justify="right", style=style)
    line.add_column(overflow="fold")
    line.add_row(speaker, words)
    screen.print(line)


def _print_notes(notes: Sequence[Note], labels: Mapping[str, str], screen: Console) -> None:
    for note in notes:
        if note.kind in labels:
            style = _NOTE_STYLES.get(note.kind, "dim")
            _print_said(labels[note.kind], style, safe(note.text, style), screen)


def _path(steps: Sequence[PathStep], told: str) -> Text:
    """With each node's error, unless the turn's own failure has told it."""
    names = (
        safe(
            step.title + f" ×{step.runs}" * (step.runs > 1) + " (failed)" * step.failed,
            "red" if step.failed else "dim",
        )
        for step in steps
    )
    errors = (
        safe(f"{step.title}: {step.error}", "red")
        for step in steps
        if step.error and step.error[:100] not in told
    )
    return Text("\n").join([Text(" › ", "dim").join(names), *errors])


def _clipped(text: str) -> Text:
    more = len(text) - _LONGEST_SHOWN
    return safe(
        text if more <= 0 else f"{text[:_LONGEST_SHOWN]}… ({more:,} more characters in turns.parquet)"
    )
