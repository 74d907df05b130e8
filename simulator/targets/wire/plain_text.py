"""An event stream whose data is the answer's own text, not JSON."""

from collections import defaultdict

from simulator.core.text.json_bodies import decode_leniently
from simulator.protocols.reply import MAX_BYTES, MAX_PIECES, Reply, too_large

UNNAMED_EVENTS = (b"", b"message")


class PlainText:
    """Holds the pieces until the stream ends, since JSON that follows may yet show them to be no answer."""

    def __init__(self) -> None:
        self._pieces: defaultdict[bytes, list[tuple[str, float]]] = defaultdict(list)
        self._size = self.count = 0

    def takes(self, data: bytes) -> bool:
        """A piece of text can happen to be JSON, such as 42, or to look like it, such as [1]."""
        if data.startswith(b'{"') and b":" in data:
            return False
        if self.count or not data.startswith((b"{", b"[", b'"')):
            return True
        try:
            decode_leniently(data, object)
        except ValueError:
            return not data.startswith(b"{")
        return False

    def keep(self, text: str, event: bytes, at: float) -> None:
        if text:
            self._pieces[b"" if event in UNNAMED_EVENTS else event].append((text, at))
            self._size += len(text) + len(event)
            self.count += 1
            if self._size > MAX_BYTES or self.count > MAX_PIECES:
                raise too_large("reply")

    def clear(self) -> None:
        self._pieces.clear()
        self.count = 0

    def add_to(self, reply: Reply) -> None:
        """The answer is in the events with no name, or else in the commonest. Others tell of progress."""
        pieces, self._pieces = self._pieces, defaultdict(list)
        for name in [name for name in pieces if b"think" in name or b"reason" in name]:
            for text, at in pieces.pop(name):
                reply.add_reasoning(text, at)
        for text, at in pieces.get(b"") or max(reversed(pieces.values()), key=len, default=[]):
            reply.add(text, at)
