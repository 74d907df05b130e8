"""Which column of a log is which, as its owner says."""

from simulator.scenario.forms import Section
from simulator.scenario.values import Words

# As `conversation_id`: the table has no id, and is one person's chat.
WHOLE_FILE = "file"


class LogColumnNames(Section):
    """The headers of a log, where they are not the usual ones."""

    conversation_id: Words | None = None
    """The header of the column that groups the rows. Or `file`, if each file is one person's chat."""
    query: Words | None = None
    """With a row for each turn: the user's message."""
    answer: Words | None = None
    """With a row for each turn: the bot's reply."""
    role: Words | None = None
    """With a row for each message: who wrote it."""
    content: Words | None = None
    """With a row for each message: its text."""
    created_at: Words | None = None
    """The time, which orders the rows."""
    user_role: Words | None = None
    """What `role` says for the user. Any other value is then the bot."""


USUAL_NAMES = LogColumnNames()
