"""Conversations in the terminal, and the estimate that `check` prints after one."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.table import Table
from rich.text import Text

from simulator.analysis.coverage.paths import PathStep
from simulator.analysis.transcripts.notes import Note
from simulator.core.language import tr, tr_plural, translate
from simulator.core.records import RunEstimate
from simulator.scenario.model import DEFAULT_TARGET, BudgetSettings
from simulator.views.names import ending_with_code, listed
from simulator.views.text import money, not_measured, number, one_line, safe, timespan

Row = Mapping[str, Any]
_LONGEST_SHOWN = 20_000
_BEFORE_REPLY = ("input", "sent", "behaviour", "raw_message")
_NOTE_STYLES = {"met": "green", "unmet": "red", "unchecked": "yellow"}


def print_opening(conversation: Row, screen: Console) -> None:
    attributes = ", ".join(
        f"{name}: {value}" for name, value in json.loads(conversation["attributes"]).items()
    )
    who = conversation["persona"]
    if conversation["target"] != DEFAULT_TARGET:
        who = tr("{persona} with {target}", persona=who, target=conversation["target"])
    heading = safe(f"#{conversation['conversation']} {who}", "bold")
    screen.print(Text.assemble(heading, "  ", one_line(attributes, 200, "dim")))
    if conversation["greeting"]:
        _print_said(tr("bot"), "green", _clipped(conversation["greeting"]), screen)


def print_turn(turn: Row, screen: Console) -> None:
    _print_said(
        tr("user") if turn["attempt"] == 1 else tr("again"), "cyan", _clipped(turn["user_message"]), screen
    )
    _print_notes(turn.get("notes", ()), screen, before_reply=True)
    # A message whose upload failed was never sent.
    timing = Text("" if turn["latency_ms"] is None else f"  ({_timing(turn)})", "dim")
    if turn["error"]:
        said = safe(_with_detail(ending_with_code(turn["error"]), turn["detail"]), "red")
    else:
        said = _clipped(turn["bot_message"] or translate(turn["detail"]))
    _print_said(tr("bot"), "green", Text.assemble(said, timing), screen)
    _print_notes(turn.get("notes", ()), screen)
    if path := turn.get("path"):
        _print_said(tr("path"), "dim", _path(path, turn["detail"] or ""), screen)


def print_ending(conversation: Row, screen: Console) -> None:
    _print_notes(conversation.get("notes", ()), screen)
    # A failure of the bot has been told with its turn.
    ending = tr_plural(
        "Ended after {n:,} turn: {ending}",
        "Ended after {n:,} turns: {ending}",
        conversation["turns"],
        ending=ending_with_code(conversation["termination"]),
    )
    said = _with_detail(ending, None if conversation["fault"] == "bot" else conversation["detail"])
    screen.print(safe(said, "red" if conversation["fault"] else "dim"), end="\n\n")


def print_transcript(conversation: Row, screen: Console) -> None:
    print_opening(conversation, screen)
    for turn in conversation["requests"]:
        print_turn(turn, screen)
    if label := conversation.get("label"):
        verdict = {True: tr("Good"), False: tr("Bad"), None: ""}[label["passed"]]
        _print_said(tr("label"), "magenta", safe(f"{verdict} {label['note'] or ''}".strip()), screen)
    print_ending(conversation, screen)


def print_estimate(estimate: RunEstimate, budget: BudgetSettings, screen: Console) -> None:
    screen.print(Text(tr("Estimate for the whole run, if its conversations go like this one"), "bold"))
    for label, text in _estimate_lines(estimate):
        screen.print(Text.assemble((set_cell_size(label, 14), "dim"), text))
    tokens = (estimate.bot_tokens or 0) + (estimate.persona_tokens or 0) + (estimate.judge_tokens or 0)
    for key, expected, limit in (("tokens", tokens, budget.tokens), ("usd", estimate.usd or 0, budget.usd)):
        if limit and expected > limit:
            said = tr(
                "`budget.{key}` would stop it about {share:.0%} of the way.", key=key, share=limit / expected
            )
            screen.print(Text(said, "yellow"))


def _estimate_lines(estimate: RunEstimate) -> Iterator[tuple[str, str]]:
    yield tr("Conversations"), f"{estimate.conversations:,}"
    yield tr("Requests"), f"{estimate.requests:,}"
    tokens = [tr("bot {tokens}", tokens=number(estimate.bot_tokens, not_measured()))]
    if estimate.persona_tokens is not None:
        tokens.append(tr("personas {tokens}", tokens=number(estimate.persona_tokens)))
    if estimate.judge_tokens:
        tokens.append(tr("reading the replies {tokens}", tokens=number(estimate.judge_tokens)))
    yield tr("Tokens"), listed(tokens)
    cost = money(estimate.usd, missing=not_measured())
    is_whole = estimate.cost_complete or estimate.usd is None
    yield tr("Cost"), cost if is_whole else tr("{cost} or more (cost_incomplete)", cost=cost)
    yield tr("Time"), tr("{time}, or more if load slows the bot", time=timespan(estimate.seconds))


def _timing(turn: Row) -> str:
    whole = number(turn["latency_ms"])
    if turn["ttft_ms"] is None:
        return f"{whole} ms"
    return tr("first token {first} ms, {whole} ms", first=number(turn["ttft_ms"]), whole=whole)


def _with_detail(said: str, detail: str | None) -> str:
    return f"{said}: {translate(detail)}" if detail else said


def _print_said(speaker: str, style: str, words: Text, screen: Console) -> None:
    width = max(5, cell_len(tr("user")))
    if not screen.is_terminal:
        # Unwrapped, so that grep finds a sentence whole.
        label = " " * (width - cell_len(speaker)) + speaker
        screen.print(f"{label} " + words.plain.replace("\n", "\n " + " " * width), soft_wrap=True)
        return
    line = Table.grid(padding=(0, 1))
    line.add_column(width=width, justify="right", style=style)
    line.add_column(overflow="fold")
    line.add_row(speaker, words)
    screen.print(line)


def _print_notes(notes: Sequence[Note], screen: Console, *, before_reply: bool = False) -> None:
    for note in notes:
        if (note.kind in _BEFORE_REPLY) == before_reply:
            style = _NOTE_STYLES.get(note.kind, "dim")
            _print_said(_note_label(note.kind), style, safe(note.text, style), screen)


def _note_label(kind: str) -> str:
    return {
        "input": tr("input"),
        "sent": tr("file"),
        "received": tr("file"),
        "behaviour": tr("shows"),
        "raw_message": tr("draft"),
        "finish_reason": tr("ended"),
        "tool_call": tr("tool"),
        "class_name": tr("class"),
        "search": tr("query"),
        "passage": tr("found"),
        "citation": tr("cites"),
        "form": tr("asks"),
        "trace_id": tr("trace"),
        "variables": tr("vars"),
        "met": tr("met"),
        "unmet": tr("unmet"),
        "unchecked": tr("n/a"),
    }.get(kind, kind)


def _path(steps: Sequence[PathStep], told: str) -> Text:
    """With each node's error, unless the turn's own failure has told it."""
    names = (
        safe(
            step.title + f" ×{step.runs}" * (step.runs > 1) + (" " + tr("(failed)")) * step.failed,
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
        text
        if more <= 0
        else tr("{text}… ({more:,} more characters in turns.parquet)", text=text[:_LONGEST_SHOWN], more=more)
    )
