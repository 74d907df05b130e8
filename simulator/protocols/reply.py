"""A reply as it arrives. Pieces are only stamped and kept; text and timings are worked out afterwards."""

import asyncio
from collections.abc import Callable
from operator import sub

from simulator.core.language import english
from simulator.core.records import File, Node, Tag, Turn
from simulator.core.text.reasoning import Separated, separate
from simulator.core.timing import clock
from simulator.errors import BotError
from simulator.protocols.form import Form

MAX_BYTES = 16 * 2**20
MAX_PIECES = 500_000


class Reply:
    """What a session fills in. The clock starts when the engine makes it."""

    http_status: int | None = None
    message_id: str | None = None
    remote_id: str | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    cost: float | None = None
    currency: str | None = None
    # False for a reply that came as one body: it has no first token to time.
    streamed = True
    # The bot waits for a human's input.
    paused = False
    # What it waits at, if a persona can answer that.
    form: Form | None = None
    connected_at: float | None = None
    # A Python target has no `connected_at` either, but its request may well have left.
    never_connected = False
    queued_until: float | None = None
    completed_at: float | None = None
    closed_at = 0.0
    # Reads on in a stream that the bot holds open after the reply is complete.
    rest: "asyncio.Future[None] | None" = None
    # When the first file of the answer arrived, if it has one.
    file_at: float | None = None

    def __init__(self, loop_lag: Callable[[], float] = float) -> None:
        self.started_at = self.sent_at = clock.now()
        self._loop_lag = loop_lag
        self._lag = 0.0
        self._pieces: list[str] = []
        self._times: list[float] = []
        self._size = 0
        self._reasoning: list[str] = []
        self._first_reasoning_at: float | None = None
        self._replacement: tuple[str, float, int] | None = None
        self.nodes: list[Node] = []
        self.tags: list[Tag] = []
        self.files: list[File] = []

    def add(self, text: str, at: float | None = None) -> None:
        """A piece of the answer, which arrived now or at the `clock.now()` time `at`."""
        if text:
            if not self._pieces:
                self._lag = self._loop_lag()
            self._pieces.append(text)
            self._times.append(at or clock.now())
            self._size += len(text)
            # Nearly every reply stays too small for bytes and characters to need telling apart.
            if self._size > MAX_PIECES:
                self._size += len(text.encode(errors="replace")) - len(text)
                self._check_size()

    def add_reasoning(self, text: str, at: float | None = None) -> None:
        if text:
            if self._first_reasoning_at is None and not text.isspace():
                self._first_reasoning_at = at or clock.now()
            self._reasoning.append(text)
            self._size += len(text)
            self._check_size()

    def add_node(self, node: Node) -> None:
        self.nodes.append(node)
        self._size += 50 + len(f"{node.node_id}{node.title}{node.type}{node.status}")
        self._check_size()

    def add_tag(self, name: str, value: str, node_id: str | None = None) -> None:
        """A fact about this request, or about a node that ran in it, for the `tags` table."""
        self.tags.append(Tag(node_id=node_id, name=name, value=value))
        self._size += 50 + len(value)
        self._check_size()

    def add_file(
        self,
        name: str,
        *,
        url: str | None = None,
        type: str | None = None,
        size: int | None = None,
        at: float | None = None,
    ) -> None:
        """A file in the answer, for the `files` table. A reply that has one needs no text."""
        self.file_at = self.file_at or at or clock.now()
        self.files.append(File(direction="received", name=name, type=type, bytes=size, url=url))
        self._size += 2000 + len(name) + len(url or "")
        self._check_size()

    def replace(self, text: str, at: float | None = None) -> None:
        """Replaces the answer so far. The first token stays the first that a person saw."""
        self._replacement = (text, at or clock.now(), len(self._pieces))

    def complete(self, at: float | None = None) -> None:
        """Marks the event that completes the reply; without it, that is when `send` returns."""
        if self.completed_at is None:
            self.completed_at = at or clock.now()
            self._lag = max(self._lag, self._loop_lag())

    def write_to(self, turn: Turn) -> None:
        """Fills in the row's text and timings; a failed reply keeps those that it got as far as."""
        self.closed_at = clock.now()
        self.complete(self.closed_at)

        def since_sent(moment: float | None) -> float | None:
            return None if moment is None else milliseconds(moment - self.sent_at)

        answer, reasoning, shown, first_reasoning = self._assemble()
        turn.bot_message = _whole_characters(answer)
        turn.reasoning = _whole_characters("".join(self._reasoning) or reasoning).strip() or None
        if reasoning.strip() and not _is_folded(self.as_streamed):
            self.tags.append(Tag(name="shown_reasoning", value="true"))
        turn.latency_ms = since_sent(self.completed_at)
        turn.queue_ms = since_sent(self.queued_until)
        turn.lag_ms = milliseconds(self._lag)
        if self.connected_at:
            turn.connect_ms = milliseconds(self.connected_at - self.started_at)
        if self.streamed:
            turn.first_reasoning_ms = since_sent(self._first_reasoning_at or first_reasoning)
            if shown:
                turn.ttft_ms = since_sent(shown[0])
                turn.chunks = len(shown)
            elif self.file_at:
                turn.ttft_ms = since_sent(self.file_at)
            if len(shown) > 1:
                turn.max_gap_ms = milliseconds(max(map(sub, shown[1:], shown)))
        turn.http_status = self.http_status
        turn.message_id = self.message_id
        if self.files:
            turn.files = [*(turn.files or ()), *self.files]
        self.write_usage_and_nodes_to(turn)

    def write_usage_and_nodes_to(self, turn: Turn) -> None:
        """These may still grow after the reply is complete."""
        turn.bot_prompt_tokens = self.prompt_tokens
        turn.bot_completion_tokens = self.completion_tokens
        turn.bot_tokens = self.total_tokens
        if self.total_tokens is None and (self.prompt_tokens, self.completion_tokens) != (None, None):
            turn.bot_tokens = (self.prompt_tokens or 0) + (self.completion_tokens or 0)
        turn.bot_cost = self.cost
        turn.bot_currency = self.currency
        turn.nodes = self.nodes or None
        turn.tags = self.tags or None

    @property
    def text(self) -> str:
        """The answer so far, as a person sees it."""
        return _whole_characters(self._assemble().answer)

    @property
    def as_streamed(self) -> str:
        """All pieces, with any reasoning in them."""
        return "".join(self._pieces)

    def _assemble(self) -> Separated:
        streamed = separate(self._pieces, self._times)
        if self._replacement is None:
            return streamed
        text, at, later = self._replacement
        final = separate([text, *self._pieces[later:]], [at, *self._times[later:]])
        return streamed._replace(
            answer=final.answer,
            reasoning=streamed.reasoning or final.reasoning,
            shown_at=streamed.shown_at or final.shown_at,
        )

    def _check_size(self) -> None:
        if self._size > MAX_BYTES or len(self._pieces) + len(self._reasoning) > MAX_PIECES:
            raise too_large("reply")


def milliseconds(seconds: float) -> float:
    return int(seconds * 1e6 + 0.5) / 1000


def too_large(what: str) -> BotError:
    return BotError(
        english(
            "The {what} is over the limit of 16 MiB or {max_pieces:,} pieces.",
            what=what,
            max_pieces=MAX_PIECES,
        ),
        "invalid_response",
    )


def _is_folded(text: str) -> bool:
    """Whether the reasoning in an answer has a form that chat windows fold away. They show any other."""
    return "<details" in text or ("<think>" in text and "</think>" in text)


def _whole_characters(text: str) -> str:
    """Joins an emoji whose two JSON escapes came in different events."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text
