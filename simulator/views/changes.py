"""The questions and replies that changed between two versions, and where the versions part."""

from collections.abc import Iterator
from itertools import takewhile

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table

from simulator.analysis.compare.model import ChangedQuestion, ChangedReply, ComparedQuestions, OfPair, Parting
from simulator.core.language import tr, translate
from simulator.views.answers import cause_name, expected_text, form_name
from simulator.views.markdown import bullets, escaped, table_line
from simulator.views.text import one_line, safe

_IN_SUMMARY, _IN_TERMINAL, _IN_MARKDOWN = 3, 10, 20
_REPLY_CELLS, _COLUMN_CELLS = 160, 240
# Characters kept before the first difference of two long replies.
_CONTEXT = 30


def question_groups(questions: ComparedQuestions) -> Iterator[tuple[str, int, list[ChangedQuestion]]]:
    """Those that broke, then those that were fixed: a title, how many there are, and the listed ones."""
    names = {"candidate": questions.candidate}
    groups = {
        "broke": (tr("Questions that broke in {candidate}", **names), questions.broke),
        "fixed": (tr("Questions that {candidate} fixed", **names), questions.fixed),
    }
    for change, (title, total) in groups.items():
        if total:
            yield title, total, [row for row in questions.changes if row.change == change]


def chance_text(questions: ComparedQuestions) -> str:
    """For a list that a reader could take for proof."""
    if not questions.broke or questions.regressions == questions.broke:
        return ""
    return tr("If replies vary, some questions break by chance. More repeats (`ask.times`) tell them apart.")


def sides_of(row: ChangedQuestion) -> list[tuple[str, str]]:
    """For each version, how often it was right, and its reply."""
    return [
        (tr("{right:,} of {asked:,} right", right=right, asked=asked), reply or tr("(no reply)"))
        for right, asked, reply in (
            (row.baseline_right, row.baseline_asked, row.baseline_reply),
            (row.candidate_right, row.candidate_asked, row.candidate_reply),
        )
    ]


def asked_texts(row: ChangedQuestion) -> Iterator[str]:
    yield f"{tr('Expected:')} {expected_text(row.answer)}"
    if row.form != "as_written" and row.message:
        yield f"{tr('Asked as:')} {row.message} ({form_name(row.form)})"


def why_texts(row: ChangedQuestion, names: OfPair) -> list[str]:
    name = names.candidate if row.change == "broke" else names.baseline
    why = f"{name}: {cause_name(row.cause) or translate(row.reason)}" if row.cause or row.reason else ""
    sure = tr("Chance does not explain it.") if row.regression else ""
    return list(filter(None, (why, parting_text(row.parting, names), sure)))


def parting_text(parting: Parting | None, names: OfPair) -> str:
    if parting is None:
        return ""
    node = one_line(parting.title or parting.node_id or tr("unnamed"), 80).plain
    if parting.how == "words":
        return tr("No route or passage differs. The node “{node}” wrote the reply.", node=node)
    if parting.how == "node" and not (parting.baseline and parting.candidate):
        name = names.candidate if parting.candidate else names.baseline
        return tr("They part at the node “{node}”, which only {name} ran.", node=node, name=name)
    how = {
        "branch": tr("another branch"),
        "node": tr("another node"),
        "status": tr("another status"),
        "query": tr("another search text"),
        "passages": tr("other passages"),
        "tools": tr("other tool calls or results"),
    }[parting.how]
    before, after = (
        one_line(text or tr("nothing"), 80).plain for text in (parting.baseline, parting.candidate)
    )
    change = before if before == after else f"{before} → {after}"
    return tr("They part at the node “{node}”: {how} ({change}).", node=node, how=how, change=change)


def print_questions(questions: ComparedQuestions, console: Console, *, brief: bool) -> None:
    """`brief` names only a few that broke."""
    for title, total, rows in question_groups(questions):
        if brief and rows[0].change == "fixed":
            continue
        shown = rows[: _IN_SUMMARY if brief else _IN_TERMINAL]
        console.print(safe(f"\n{title} ({total:,})", "bold"))
        for row in shown:
            style = "red" if row.change == "broke" else "green"
            console.print(Padding(one_line(row.ask, _REPLY_CELLS, style), (0, 0, 0, 2), expand=False))
            if not brief:
                _print_replies(row, questions, console)
        for remark in _remarks(questions, shown, total, brief=brief):
            console.print(Padding(safe(remark, "dim"), (0, 0, 0, 2), expand=False))


def _print_replies(row: ChangedQuestion, names: OfPair, console: Console) -> None:
    table, sides = Table(box=None, pad_edge=False, header_style="dim", expand=True), sides_of(row)
    for name, (count, _) in zip((names.baseline, names.candidate), sides, strict=True):
        table.add_column(safe(f"{name}: {count}"), ratio=1, overflow="fold")
    table.add_row(*(one_line(reply, _COLUMN_CELLS) for _, reply in sides))
    asked = (one_line(text, _REPLY_CELLS, "dim") for text in asked_texts(row))
    why = (one_line(text, 2 * _REPLY_CELLS, "yellow") for text in why_texts(row, names))
    parts: list[RenderableType] = [*asked, table, *why]
    for part in parts:
        console.print(Padding(part, (0, 0, 0, 4), expand=part is table))


def question_lines(questions: ComparedQuestions) -> Iterator[str]:
    """As Markdown."""

    def cell(*texts: str) -> str:
        return "<br>".join(escaped(one_line(text, _COLUMN_CELLS).plain) for text in texts)

    for title, total, rows in question_groups(questions):
        headers = tr("Question"), questions.baseline, questions.candidate, tr("Why")
        yield from ("", f"**{escaped(title)} ({total:,})**", "", table_line(map(escaped, headers)))
        yield "|---|---|---|---|"
        for row in (shown := rows[:_IN_MARKDOWN]):
            replies = (cell(*side) for side in sides_of(row))
            yield table_line([cell(row.ask, *asked_texts(row)), *replies, cell(*why_texts(row, questions))])
        yield from bullets(_remarks(questions, shown, total, brief=False))


def _remarks(
    questions: ComparedQuestions, shown: list[ChangedQuestion], total: int, *, brief: bool
) -> Iterator[str]:
    if brief:
        yield tr("`doppelsim compare` shows the old and the new replies.")
        return
    if rest := total - len(shown):
        yield tr("+{count:,} more. `--json` and the web app list up to 100.", count=rest)
    if shown[0].change == "broke" and (text := chance_text(questions)):
        yield text


def reply_lines(row: ChangedReply) -> list[str]:
    """The message, each reply from shortly before they first differ, and where the versions part."""
    equal = takewhile(bool, map(str.__eq__, row.baseline_reply, row.candidate_reply))
    start = max(0, sum(equal) - _CONTEXT)
    replies = ((row.baseline, row.baseline_reply), (row.candidate, row.candidate_reply))
    return [
        tr(
            "conversation {number}, turn {turn}: {message}",
            number=row.conversation,
            turn=row.turn,
            message=one_line(row.message, _REPLY_CELLS).plain,
        ),
        *(
            f"{name}: {'…' if start else ''}{one_line(text[start:], _REPLY_CELLS).plain}"
            for name, text in replies
        ),
        *filter(None, [parting_text(row.parting, row)]),
    ]
