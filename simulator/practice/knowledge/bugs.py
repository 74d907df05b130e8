"""The bugs that can be planted. Cheap to import: the command line lists them."""

from collections.abc import Iterable

BUGS = (
    "invents",  # the search knows no synonyms, and with no passage the model makes up an answer
    "outdated",  # last edition's travel rules are still switched on, and outrank the handbook
    "misrouted",  # questions about pay go to the IT desk
    "ignores_passage",  # the overtime passage is found, and the model answers from habit
    "last_message",  # the search sees only the last message, so a follow-up loses its subject
    "cut_off",  # max_tokens is too low for the longest answer
    "refuses",  # a question about harassment is refused
    "cross_talk",  # the leave system keeps the signed-in employee in a global
    "busy",  # past N requests at once, the reply is an apology in HTTP 200
)
# Those that show at any load.
DEMO_BUGS = BUGS[:7]
_SERVED_AT_ONCE = 4


def knowledge_bugs(texts: Iterable[str]) -> dict[str, int]:
    """Each text is `NAME` or `busy=N`. Raises ValueError for any other."""
    bugs = {}
    for text in texts:
        name, _, number = (part.strip() for part in text.partition("="))
        if name not in BUGS:
            raise ValueError(f"bug must be one of {', '.join(BUGS)}, not {name!r}")
        if number and not (name == "busy" and number.isdecimal()):
            takes = "a count such as 4" if name == "busy" else "no value"
            raise ValueError(f"bug {name} takes {takes}, not {number!r}")
        bugs[name] = int(number or _SERVED_AT_ONCE)
    return bugs
