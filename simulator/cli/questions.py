"""`doppelsim questions`."""

from pathlib import Path
from typing import Annotated

import typer

from simulator.cli.language import choose_language
from simulator.cli.options import Calls, Lang, Writer, Yes
from simulator.cli.practice_scenario import start_practice
from simulator.cli.printing import say, warn
from simulator.core.language import english, tr


def questions(
    out: Annotated[Path, typer.Option(metavar="FILE", help="A new .xlsx or .csv file.")],
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH]...", help="Markdown, text, PDF or Word files, or folders of them."),
    ] = None,
    count: Annotated[int, typer.Option(metavar="N", help="How many questions.")] = 30,
    knowledge: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="A Dify knowledge base instead. Its key is DIFY_KNOWLEDGE_KEY."),
    ] = None,
    url: Annotated[str | None, typer.Option("--url", metavar="URL", help="Dify's API.")] = None,
    model: Writer = None,
    model_url: Annotated[
        str | None, typer.Option(metavar="URL", help="The model's API. Default: OPENAI_BASE_URL.")
    ] = None,
    scenario: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Take `llm` and `budget` from this scenario.")
    ] = None,
    concurrency: Calls = None,
    lang: Lang = None,
    yes: Yes = False,
) -> None:
    """Have a model write a question sheet from your documents.

    Example: doppelsim questions manuals --count 50 --model gpt-6-luna --out faq.xlsx
    """
    from simulator.cli.asking import asker
    from simulator.core.timing.eventloop import run_sync
    from simulator.errors import RunError
    from simulator.jobs.questions import QuestionRequest, write_question_sheet
    from simulator.views.progress_bar import progress_bar

    choose_language(lang, scenario=scenario)
    start_practice(scenario)
    request = QuestionRequest(
        out,
        paths or (),
        count,
        knowledge,
        url,
        scenario=scenario,
        model=model,
        model_url=model_url,
        concurrency=concurrency,
    )

    with progress_bar(tr("Questions")) as on_progress:
        written = run_sync(write_question_sheet(request, on_progress, warn, asker(yes, unattended=True)))
    if written.questions:
        said = tr(
            "Wrote {questions:,} questions to {out} ({tokens:,} tokens). The bot should not answer "
            "{unanswered:,} of them. A model wrote them, so read the sheet before you use it as `questions`.",
            questions=written.questions,
            out=out,
            tokens=written.tokens,
            unanswered=written.unanswered,
        )
        say(said)
    warn(*written.notes)
    if written.interrupted:
        raise typer.Exit(130)
    if written.failure or not written.questions:
        raise RunError(written.failure or english("The model wrote no usable question."))
