"""`doppelsim demo` and `doppelsim bot`, which use the practice bot."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

from simulator.cli.language import choose_language
from simulator.cli.options import Out, parse_flag_duration
from simulator.core.endings import BOT_FAILURES
from simulator.core.language import VARIABLE, current_language, english, tr
from simulator.errors import RunError, bad_input
from simulator.practice.knowledge import bugs as knowledge
from simulator.practice.settings import CLOSING_PHRASES, USUAL_BUGS, BotSettings
from simulator.practice.support.bugs import BUGS

_DEMO_LOAD = {
    "conversations": 300,
    "concurrency": 150,
    "ramp_up": "1s",
    "think_time": {"min": 0.3, "max": 0.7},
}
# Both bots are on this machine, so they take turns.
_COMPARISON_LOAD = {
    "conversations": 300,
    "concurrency": 75,
    "think_time": 0.1,
    "order": "alternate",
    "block": 75,
}

App = Annotated[
    str,
    typer.Option(
        metavar="survey|support|knowledge|expense|photo",
        help="A survey, a support chatflow with branches, a help desk that searches documents, expense "
        "claims with forms, or, for `bot`, one that takes photos.",
    ),
]
Bugs = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME",
        help=f"A bug for the support app, also as NAME=20% or NAME=PLAN. One of: {', '.join(BUGS)}. "
        f"For the knowledge app: {', '.join(knowledge.BUGS)}=N.",
    ),
]


def demo(
    out: Out = None,
    lang: Annotated[
        str,
        typer.Option(metavar="en|ja", envvar=VARIABLE, help="The language of the bot and of the results."),
    ] = "en",
    compare: Annotated[
        bool, typer.Option("--compare", help="Compare the bot with a slower version.")
    ] = False,
    app: App = "survey",
    bug: Bugs = None,
) -> None:
    """Run 300 conversations with the practice bot. No key, no network.

    Example: doppelsim demo --lang ja
    """
    import os
    from tempfile import TemporaryDirectory

    from simulator.cli.terminal import print_and_exit, run_in_terminal
    from simulator.jobs.run import run_scenario
    from simulator.practice.apps import SCENARIOS
    from simulator.practice.survey_scripts import demo_personas
    from simulator.practice.variables import BOT, FIXED_BOT, practice_target, practice_variables
    from simulator.runner.executor import RunOptions

    choose_language(lang)
    lang = current_language()
    if app == "photo":
        raise bad_input(
            "--app photo: has no demo. Start `doppelsim bot --app photo`, then run scenarios/photo.yaml."
        )
    is_flow = app in USUAL_BUGS
    bugs = tuple(bug or USUAL_BUGS.get(app, ()))
    versions = {"v1": _bot_settings(lang=lang, app=app, bugs=bugs)}
    if compare and is_flow:
        versions = {"v1": BotSettings(lang=lang, app=app), "v2": versions["v1"]}
    elif compare:
        versions["v2"] = BotSettings(lang=lang, latency=0.3, fault_rate=0.03, faults=("bot_error",), seed=1)
    with ExitStack() as bots:
        survey = {"personas": demo_personas(lang), "stop": {"phrases": [CLOSING_PHRASES[lang]]}}
        keys: dict[str, Any] = SCENARIOS[app](lang) if is_flow else survey
        shared, urls = keys.pop("target", {}), {"v1": FIXED_BOT if compare else BOT, "v2": BOT}
        targets = {name: shared | practice_target(urls[name], own) for name, own in versions.items()}
        for name, settings in versions.items() if is_flow else ():
            targets[name]["dsl"] = str(file := Path(bots.enter_context(TemporaryDirectory()), f"{app}.yml"))
            _save_dsl(file, settings)
        scenario = {
            "name": "demo",
            "language": lang,
            **({"targets": targets} if compare else {"target": targets["v1"]}),
            **keys,
            "load": _COMPARISON_LOAD if compare else _DEMO_LOAD,
        }
        os.environ.update(bots.enter_context(practice_variables(scenario)))
        ended = run_in_terminal(
            lambda given, _: run_scenario(scenario, out, None, given), RunOptions(), notices=False
        )
        print_and_exit(*ended)


def bot(
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any free port.")] = 8400,
    lang: Annotated[str, typer.Option(metavar="en|ja", help="The bot's language.")] = "en",
    turns: Annotated[int, typer.Option(metavar="N", help="The reply that closes the survey.")] = 5,
    latency: Annotated[str, typer.Option(metavar="D", help="Median time to the first token.")] = "200ms",
    chunk_delay: Annotated[str, typer.Option(metavar="D", help="Time between chunks.")] = "20ms",
    jitter: Annotated[float, typer.Option(metavar="SIGMA", help="Spread of the latency; 0 is exact.")] = 0.2,
    slots: Annotated[
        int, typer.Option(metavar="N", help="Serve N at once and queue the rest; 0 is all.")
    ] = 0,
    max_active: Annotated[
        int, typer.Option(metavar="N", help="Refuse requests past N at once; 0 never.")
    ] = 0,
    fault_rate: Annotated[
        float, typer.Option(metavar="SHARE", help="Share of requests that fail, 0 to 1.")
    ] = 0,
    fault: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help=f"How they fail. Default, any of: {', '.join(BOT_FAILURES)}."),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Decides the jitter and the faults.")] = 0,
    app: App = "survey",
    bug: Bugs = None,
    save_dsl: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a chatflow's DSL, then serve.")
    ] = None,
) -> None:
    """Serve a practice bot on loopback, with Dify's API. The survey also has OpenAI's.

    Example: doppelsim bot --lang ja --slots 32 --fault-rate 0.02
    """
    import asyncio

    from simulator.core.timing.eventloop import run_sync
    from simulator.core.timing.tuning import tuned_for_load
    from simulator.practice.server import serving

    settings = _bot_settings(
        lang=lang,
        turns=turns,
        latency=parse_flag_duration("--latency", latency),
        chunk_delay=parse_flag_duration("--chunk-delay", chunk_delay),
        jitter=jitter,
        slots=slots,
        max_active=max_active,
        fault_rate=fault_rate,
        faults=tuple(fault or BOT_FAILURES),
        seed=seed,
        app=app,
        bugs=tuple(bug or ()),
    )
    if save_dsl:
        existed = save_dsl.is_file()
        _save_dsl(save_dsl, settings)
        if existed:
            typer.echo(tr("Replaced the earlier {file}.", file=save_dsl), err=True)

    async def serve() -> None:
        async with serving(settings, port) as url:
            print(f"The practice bot is at {url} and takes any key. Ctrl-C stops it.", flush=True)
            with tuned_for_load():
                await asyncio.Event().wait()

    try:
        run_sync(serve())
    except OSError as error:
        raise RunError(
            english(
                "--port {port}: cannot be opened ({strerror}). Choose another.",
                port=port,
                strerror=error.strerror,
            )
        ) from None


def _save_dsl(path: Path, settings: BotSettings) -> None:
    from simulator.practice.apps import dsl_of
    from simulator.practice.dsl import write_dsl

    if settings.app not in USUAL_BUGS:
        raise bad_input("--save-dsl: this app has no DSL. Add --app support or --app knowledge.")
    write_dsl(path, dsl_of(settings.app, settings.lang, settings.bugs))


def _bot_settings(**values: Any) -> BotSettings:
    try:
        return BotSettings(**values)
    except ValueError as error:
        raise bad_input("The practice bot's {error}.", error=error) from None
