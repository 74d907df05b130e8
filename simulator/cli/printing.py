"""What a command prints outside a view. Its libraries are imported late, which keeps `--help` quick."""

import json

from simulator.core.language import plain, translate


def say(text: str, style: str = "", *, stderr: bool = False) -> None:
    """Unwrapped, so that a path or a command can be copied."""
    from simulator.views.text import console, safe

    console(stderr=stderr).print(safe(text, style), soft_wrap=True)


def warn(*sentences: str) -> None:
    for sentence in sentences:
        say(translate(sentence), "yellow", stderr=True)


def print_json(data: object, **more: object) -> None:
    import msgspec

    fields, added = (msgspec.to_builtins(part, enc_hook=plain) for part in (data, more))
    print(json.dumps(fields | added, indent=2))
