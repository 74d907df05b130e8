"""The typed form of `answers` in summary.json, and of the table of questions. See docs/answers.md."""

from msgspec import Struct


class FormFigures(Struct):
    """One form of asking."""

    form: str
    n: int
    right: float
    # Of the same questions as they are written. None for that form itself, and where it was not asked.
    as_written: float | None = None
    dropped: bool = False  # it does worse than as written, and chance does not explain that
    # Of most of its failures. `last_message_only` is a `not_retrieved` whose search saw no earlier message.
    cause: str | None = None


class AnswerFigures(Struct, kw_only=True):
    """The first four shares are of the `n` askings, and `always_right` is of the `questions`."""

    n: int
    right: float
    wrong: float
    no_answer: float
    unchecked: float
    always_right: float
    questions: int
    counts: dict[str, int]  # by result
    no_reply: int  # of the unchecked ones
    never_failed: int  # questions whose askings were all right, or had a reply that is unchecked
    never_replied: int  # questions
    never_asked: int  # questions
    causes: dict[str, int]
    forms: list[FormFigures]


class Reply(Struct):
    """One distinct reply to a question."""

    text: str
    count: int
    result: str | None
    conversation: int  # the first that got it
    message: str  # as it was sent there
    turn: int | None = None


class QuestionRow(Struct, kw_only=True):
    question: str
    target: str
    ask: str
    answer: str | None
    topic: str | None
    source: str | None
    asked: int
    right: int
    # The worst of its askings. None for a message that is no question of the sheet, and got an answer.
    result: str | None
    cause: str | None
    reason: str | None
    failed_forms: list[str]
    distinct_replies: int
    replies: list[Reply]  # a few, the worst first
    routes: dict[str, int]  # the commonest first
    document: str | None  # the one that most often ranked first
    found_nothing: int  # askings whose searches were all empty


class TopicRow(Struct):
    target: str
    topic: str
    asked: int
    right: int
    unchecked: int
    misrouted: int
    routes: dict[str, int]


class QuestionTable(Struct):
    total: int  # more than there are rows where the table is cut
    questions: list[QuestionRow]
    topics: list[TopicRow]
    # By target: the sheet's sources that no search returned. Only targets that show their searches.
    never_retrieved: dict[str, list[str]]
