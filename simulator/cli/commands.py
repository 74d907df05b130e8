"""The list of commands. Each imports what it needs when it runs, which keeps `--help` quick."""

import sys
from typing import Annotated

import typer

from simulator.cli import (
    answers,
    capacity,
    check,
    compare,
    coverage,
    export,
    findings,
    init,
    judge,
    personas,
    practice,
    questions,
    report,
    retest,
    run,
    serve,
    show,
)
from simulator.cli.streams import protect_streams
from simulator.core.language import tr, translate
from simulator.errors import DoppelsimError, ExitCode, bad_input
from simulator.version import __version__

app = typer.Typer(
    no_args_is_help=True,
    # Help drawn with rich takes three times as long, and its tracebacks could show keys among the locals.
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (
    serve.serve,
    practice.demo,
    init.init,
    check.check,
    run.run,
    run.resume,
    report.report,
    findings.findings,
    answers.answers,
    retest.retest,
    show.show,
    coverage.coverage,
    capacity.capacity,
    compare.compare,
    personas.personas,
    questions.questions,
    judge.judge,
    export.export,
    practice.bot,
    init.schema,
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"doppelsim {__version__}")
        raise typer.Exit


@app.callback()
def doppelsim(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Hundreds of personas talk to your chatbot at once.

    \b
    Examples:
      doppelsim serve
      doppelsim demo
      doppelsim init --url http://localhost/v1
      doppelsim run scenario.yaml

    Exit codes: 0 done, 1 a threshold missed or a regression, 2 bad input, 3 could not do the job,
    130 interrupted.
    """


def run_command() -> None:
    protect_streams()
    try:
        if any("\ud800" <= character <= "\udfff" for argument in sys.argv for character in argument):
            raise bad_input("An argument is not valid text. Set the terminal's encoding to UTF-8.")
        app(prog_name="doppelsim")
    except DoppelsimError as error:
        _fail(translate(str(error)), error.exit_code)
    except OSError as error:
        _fail(f"{error.filename or tr('The system')}: {error.strerror or error}", ExitCode.COULD_NOT_RUN)
    except Exception:
        # Python's own exit code, 1, would tell CI that a threshold was missed.
        sys.excepthook(*sys.exc_info())
        _fail(tr("This is a bug in doppelsim. Finished conversations are on disk."), ExitCode.COULD_NOT_RUN)


def _fail(message: str, code: ExitCode) -> None:
    from simulator.views.text import console, safe

    console(stderr=True).print(safe(tr("Error") + ": ", "bold red") + safe(message), soft_wrap=True)
    sys.exit(code)
