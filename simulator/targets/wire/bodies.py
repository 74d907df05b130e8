"""A response that does not call itself an event stream: one document, or a stream under another type."""

from typing import NamedTuple

from simulator.core.net.connections import Response
from simulator.core.timing import clock
from simulator.protocols.reply import MAX_BYTES, too_large
from simulator.targets.wire.frames import FrameSplitter, splitter_for

# A stream shows itself within its first line or two.
_LONGEST_START = 2**16


class StreamStart(NamedTuple):
    splitter: FrameSplitter
    pieces: list[tuple[bytes, float]]  # with when each arrived


async def read_body_or_stream_start(response: Response) -> bytes | StreamStart:
    content_type, body = response.headers.get("Content-Type", ""), bytearray()
    pieces: list[tuple[bytes, float]] = []
    while data := await response.content.readany():
        undecided = len(body) < _LONGEST_START
        body += data
        if len(body) > MAX_BYTES:
            raise too_large("reply")
        if undecided:
            pieces.append((data, clock.now()))
            if splitter := splitter_for(content_type, body):
                return StreamStart(splitter, pieces)
    return bytes(body)
