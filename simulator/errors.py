"""The errors that users see, and their exit codes."""

from collections.abc import Iterable
from difflib import get_close_matches
from enum import IntEnum

from simulator.core.language import english
from simulator.core.language.sentence import filled


class ExitCode(IntEnum):
    DONE = 0
    MISSED = 1
    BAD_INPUT = 2
    COULD_NOT_RUN = 3
    INTERRUPTED = 130

    @classmethod
    def of_verdicts(cls, passed: Iterable[bool | None]) -> "ExitCode":
        verdicts = set(passed)
        if False in verdicts:
            return cls.MISSED
        return cls.COULD_NOT_RUN if None in verdicts else cls.DONE


class DoppelsimError(Exception):
    """The message names what is wrong and how to fix it, so no traceback is shown."""

    exit_code = ExitCode.COULD_NOT_RUN


class InputError(DoppelsimError):
    """A scenario, file or argument is wrong."""

    exit_code = ExitCode.BAD_INPUT


class FolderInUse(InputError):
    """Another process is writing to the run folder."""


class RunError(DoppelsimError):
    """The input is valid, but the job cannot be done: no bot, a refused key, a full disk."""


class BudgetSpent(RunError):
    """Raised in place of a call that the budget no longer covers."""


class QuotaSpent(RunError):
    """The bot's plan allows no more requests, and waiting does not help."""


class LocalShortage(RunError):
    """This machine has no more files, ports or memory for a connection."""


class BotError(Exception):
    """One request failed through the bot's fault. `cause` is one of `endings.BOT_FAILURES`."""

    def __init__(
        self,
        detail: str,
        cause: str = "bot_error",
        *,
        untaken: bool = False,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(detail)
        self.cause = cause
        # True only where the bot cannot have stored the message, which makes a resend safe.
        self.untaken = untaken
        self.retry_after = retry_after


class ModelError(Exception):
    """The persona or judge model gave nothing usable this time; other calls may still work."""


def bad_input(template: str, /, **values: object) -> InputError:
    """The error with the sentence that `english` would make."""
    return InputError(filled(template, values))


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence with a leading space that names the nearest known word, or "" if none is near."""
    by_folded = {name.casefold(): name for name in known}
    nearest = get_close_matches(word[:100].casefold(), by_folded, n=1)
    return (" " + english("Did you mean `{word}`?", word=by_folded[nearest[0]])) if nearest else ""
