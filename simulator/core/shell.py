"""Commands that a user can paste into their own shell."""

import re
import shlex
import sys
from pathlib import PurePath

_PLAIN = re.compile(r"[\w./:=+-]+")
# Inside double quotes, PowerShell and bash act on these, and cmd does not.
_ACTIVE = re.compile("[$`“”„]")


def command_line(*arguments: object) -> str:
    return " ".join(["doppelsim", *map(_quoted, arguments)])


def _quoted(argument: object) -> str:
    text = str(argument)
    if isinstance(argument, PurePath):
        # Every shell leaves a forward slash alone, and Windows takes it.
        text = "./" * text.startswith("-") + argument.as_posix()
    if _PLAIN.fullmatch(text):
        return text
    if not sys.platform.startswith("win"):
        return shlex.quote(text)
    if not _ACTIVE.search(text) or (shell := _shell()) == "cmd":
        return f'"{text}"'
    return shlex.quote(text) if shell == "bash" else "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", text) + "'"


def _shell() -> str:
    import shellingham

    try:
        return str(shellingham.detect_shell()[0])
    except OSError:
        return "powershell"
