"""How a job asks its user before a step that cannot be undone."""

from collections.abc import Callable

# Takes a question in the user's language, and returns whether to go on.
Ask = Callable[[str], bool]


def agree(_: str) -> bool:
    return True


def refuse(_: str) -> bool:
    return False
