"""`doppelsim serve`."""

from pathlib import Path
from typing import Annotated

import typer

from simulator.cli.language import choose_language
from simulator.cli.options import Lang
from simulator.core.language import tr


def serve(
    host: Annotated[str, typer.Option(metavar="H", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any free port.")] = 8401,
    folder: Annotated[
        Path, typer.Option("--dir", metavar="DIR", help="Holds the runs, saved set-ups and uploads.")
    ] = Path("reports"),
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the URL.")] = False,
    lang: Lang = None,
) -> None:
    """Open the web app: type a persona, press a button, read the logs.

    Example: doppelsim serve
    """
    import asyncio
    import sys
    import threading
    import webbrowser
    from contextlib import suppress

    from simulator.core.net.proxies import is_loopback
    from simulator.core.timing.eventloop import run_sync
    from simulator.web.server import serving

    choose_language(lang)

    async def listen() -> None:
        async with serving(folder, host, port) as server:
            if not is_loopback(host):
                warning = tr(
                    "Warning: --host {host} opens the web app to the network, without encryption. Others "
                    "there can see the token, your keys and the conversations as they travel. Whoever has "
                    "the token can read every run, and send requests from this computer with your keys.",
                    host=host,
                )
                print(warning, file=sys.stderr)
            print(server.url, flush=True)
            print(tr("Open this URL in a browser. Ctrl-C stops the web app; runs go on."), file=sys.stderr)
            if not no_browser:
                threading.Thread(target=webbrowser.open, args=[server.single_use_url], daemon=True).start()
            await asyncio.Event().wait()

    with suppress(KeyboardInterrupt):
        run_sync(listen())
