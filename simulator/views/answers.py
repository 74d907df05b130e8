"""The answers and the table of questions in words, for the terminal, the report and Excel."""

from collections.abc import Iterator, Mapping

from rich.console import Console, Group, RenderableType
from rich.text import Text

from simulator.analysis.answers.model import AnswerFigures, FormFigures, QuestionRow, QuestionTable, TopicRow
from simulator.analysis.model import Summary
from simulator.core.language import english, tr, tr_plural, translate
from simulator.scenario.questions import NO_ANSWER
from simulator.views.names import listed, sentences
from simulator.views.text import one_line, percent, plain_table, print_line, safe

IN_TERMINAL = 50
TONES = {"right": "good", "wrong": "bad", "no_answer": "bad", "unchecked": "warn"}
_STYLES = {"good": "green", "bad": "red", "warn": "yellow"}
_RESULTS = {
    "right": english("right"),
    "wrong": english("wrong"),
    "no_answer": english("no answer"),
    "unchecked": english("unchecked"),
}
_FORMS = {
    "as_written": english("as written"),
    "retyped": english("retyped"),
    "after_another": english("after another question"),
    "reworded": english("reworded"),
    "follow_up": english("as a follow-up"),
}
_CAUSES = {
    "not_retrieved": english("the search did not find the answer"),
    "not_used": english("the answer was found, but not used"),
    "misrouted": english("the question took another route"),
    "last_message_only": english("the search sees only the last message"),
}


def result_name(result: str | None) -> str:
    return translate(_RESULTS[result]) if result else ""


def form_name(form: str) -> str:
    return translate(_FORMS[form])


def cause_name(cause: str | None) -> str:
    return translate(_CAUSES[cause]) if cause else ""


def expected_text(answer: str | None) -> str:
    return tr("(no answer)") if answer == NO_ANSWER else answer or ""


def routes_text(routes: Mapping[str, int]) -> str:
    return listed(f"{route} ×{count:,}" if len(routes) > 1 else route for route, count in routes.items())


def count_text(row: QuestionRow) -> str:
    """Beside its result: how often it was asked, or how often it was right where that varied."""
    if 0 < row.right < row.asked:
        return tr("({right:,} of {asked:,} right)", right=row.right, asked=row.asked)
    return f"×{row.asked:,}"


def topic_count_text(row: TopicRow) -> str:
    unchecked = tr("({n:,} unchecked)", n=row.unchecked) if row.unchecked else ""
    return f"{row.right:,}/{row.asked:,} {unchecked}".strip()


def shares_text(answers: AnswerFigures) -> str:
    if (unread := answers.counts["unchecked"]) > answers.no_reply:
        # A share of all askings would read as if the unchecked ones were wrong.
        return tr(
            "Checked {checked:,} of {n:,} askings: {right:,} right. Unchecked: {unread:,}.",
            checked=answers.n - unread,
            n=answers.n,
            right=answers.counts["right"],
            unread=unread,
        )
    text = tr_plural(
        "{share} right, of {n:,} asking.",
        "{share} right, of {n:,} askings.",
        answers.n,
        share=percent(answers.right),
    )
    if answers.n == answers.questions:
        return text
    always = tr_plural(
        "Right every time: {share} of {n:,} question.",
        "Right every time: {share} of {n:,} questions.",
        answers.questions,
        share=percent(answers.always_right),
    )
    return sentences(text, always)


def drop_text(form: FormFigures) -> str:
    values = {"written": percent(form.as_written), "form": form_name(form.form), "share": percent(form.right)}
    if not form.cause:
        return tr("Right as written in {written}, {form} in {share}.", **values)
    return tr(
        "Right as written in {written}, {form} in {share}: {cause}.", cause=cause_name(form.cause), **values
    )


def causes_text(answers: AnswerFigures) -> str:
    causes = listed(f"{cause_name(cause)} ({count:,})" for cause, count in answers.causes.items())
    return causes and tr("Why answers failed: {causes}.", causes=causes)


def never_retrieved_text(sources: list[str]) -> str:
    return tr("Never retrieved: {documents}.", documents=listed(sources))


def row_remarks(row: QuestionRow) -> list[str]:
    """What sets a question's failures apart."""
    remarks = [cause_name(row.cause)] if row.cause else []
    if row.failed_forms and "as_written" not in row.failed_forms:
        remarks.append(tr("fails only {forms}", forms=listed(map(form_name, row.failed_forms))))
    if row.found_nothing:
        remarks.append(
            tr_plural("{n:,} search found nothing", "{n:,} searches found nothing", row.found_nothing)
        )
    return remarks


def sheet_columns() -> list[tuple[str, int]]:
    """With their widths. The first four are those of a question sheet, so this one can be run again."""
    return [
        *((tr("Question"), 40), (tr("Expected answer"), 30), (tr("Source"), 20), (tr("Topic"), 14)),
        *((tr("Target"), 14), (tr("Result"), 12), (tr("Asked"), 10), (tr("Right"), 10), (tr("Why"), 40)),
        *(
            (tr("Distinct replies"), 12),
            (tr("What the bot said"), 70),
            (tr("Route"), 24),
            (tr("Top document"), 24),
        ),
        ("id", 14),
    ]


def sheet_row(row: QuestionRow) -> Iterator[object]:
    yield from (row.ask, expected_text(row.answer), row.source, row.topic)
    yield from (row.target, result_name(row.result), row.asked, row.right if row.answer else None)
    yield "\n".join(filter(None, (translate(row.reason), *row_remarks(row))))
    yield row.distinct_replies
    yield "\n".join(f"×{reply.count:,} {reply.text}" for reply in row.replies)
    yield from (routes_text(row.routes), row.document, row.question)


def answer_lines(summary: Summary) -> Iterator[Text]:
    """For the closing summary."""
    for name, figures in summary.targets.items():
        if not (answers := figures.answers):
            continue
        prefix = f"{name}: " if len(summary.targets) > 1 else ""
        hint = tr("(`doppelsim answers` lists them)") if name == next(reversed(summary.targets)) else None
        yield safe(prefix + sentences(shares_text(answers), hint))
        yield from (safe(prefix + drop_text(form), "red") for form in answers.forms if form.dropped)


def print_answers(table: QuestionTable, summary: Summary, screen: Console) -> None:
    several = len(summary.targets) > 1
    for name, figures in summary.targets.items():
        if answers := figures.answers:
            drops = (drop_text(form) for form in answers.forms if form.dropped)
            for line in filter(None, (shares_text(answers), causes_text(answers), *drops)):
                print_line(screen, f"{name}: " * several + line)
    if len({row.topic for row in table.topics}) > 1:
        screen.print()
        screen.print(_topics(table, several))
    for row in table.questions:
        screen.print()
        screen.print(Group(*_question(row, several, screen.width)))
    screen.print()
    if not table.questions:
        screen.print(tr("No message was sent."))
    if rest := table.total - len({row.question for row in table.questions}):
        screen.print(safe(tr("+{count:,} more. `--json` and the Excel export have all.", count=rest), "dim"))
    for name, sources in table.never_retrieved.items():
        if sources:
            screen.print(safe(f"{name}: " * several + never_retrieved_text(sources), "yellow"))


def _topics(table: QuestionTable, several: bool) -> RenderableType:
    shown = plain_table(tr("Topic"), tr("Right"), tr("Route"), left=3)
    for row in table.topics[:IN_TERMINAL]:
        shown.add_row(
            one_line(f"{row.target}: " * several + row.topic, 30),
            topic_count_text(row),
            safe(routes_text(row.routes), "red" if row.misrouted else ""),
        )
    return shown


def _question(row: QuestionRow, several: bool, width: int) -> Iterator[Text]:
    def detail(label: str, text: str, style: str = "") -> Text:
        return one_line(f"{label} {text}", width - 2, style)

    count = count_text(row)
    badge = Text(
        f"{result_name(row.result)} {count} ".lstrip(), _STYLES[TONES[row.result]] if row.result else ""
    )
    yield badge + one_line(f"{row.target}: " * several + row.ask, width - badge.cell_len, "bold")
    details = []
    if row.answer and row.result != "right":
        details.append(detail(tr("Expected:"), expected_text(row.answer)))
    details += [detail(f"×{reply.count:,}", reply.text) for reply in row.replies]
    if more := row.distinct_replies - len(row.replies):
        details.append(Text(tr("+{count:,} more", count=more), "dim"))
    if place := " › ".join(filter(None, (routes_text(row.routes), row.document))):
        details.append(detail(tr("Route:"), place, "red" if row.cause == "misrouted" else "dim"))
    if remarks := row_remarks(row):
        details.append(safe(tr("; ").join(remarks), "yellow"))
    yield from (Text("  ") + line for line in details)
