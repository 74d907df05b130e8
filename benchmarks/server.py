"""A fast and punctual server, so that any time beyond the set delay is caused by the client.

It prints its URL, serves until standard input closes, then prints its own figures as JSON: turns served, the
most streams at once, its share of a core, and how late first tokens were once written. The delay counts from
when it reads a request, so time spent unread in the kernel is not in that lateness; it polls every 0.1 ms
while any reply is open, and that polling is part of its CPU share.

It runs on asyncio's own loop, where a write reaches the socket at once (uvloop defers it), and keeps its own
schedule, since loop timers are only good to a millisecond. With no gap, a reply's chunks go in one write.
"""

import asyncio
import gc
import json
import re
import sys
import time
from collections import deque
from typing import cast

from benchmarks import frames
from benchmarks.workload import Workload, percentiles_ms

CONTENT_LENGTH = re.compile(rb"(?i)\r\ncontent-length: *(\d+)")
CONVERSATION_ID = re.compile(rb'"conversation_id": ?"([^"]{36})"')
LONGEST_NAP = 0.0001
WRITES_BETWEEN_POLLS = 16


class Stream:
    __slots__ = ("bounds", "content", "due", "sent", "transport")

    def __init__(
        self, transport: asyncio.Transport, content: bytes, bounds: tuple[int, ...], due: float
    ) -> None:
        self.transport = transport
        self.content = content
        self.bounds = bounds
        self.due = due
        self.sent = 0


class Streamer:
    """Delays are constant, so two plain queues stay in order of time. First tokens have priority."""

    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        self.dify = frames.dify_template(workload.events)
        self.openai = frames.openai_template(workload.events)
        self.waiting: deque[Stream] = deque()
        self.flowing: deque[Stream] = deque()
        self.lateness: list[float] = []
        self.started = self.finished = self.most_streams = 0
        self.first_clocks = self.last_clocks = (0.0, 0.0)

    def start(self, transport: asyncio.Transport, template: frames.ReplyTemplate, body: bytes) -> None:
        due = time.perf_counter() + self.workload.first_token
        if not self.started:
            self.first_clocks = clocks()
        self.started += 1
        known = CONVERSATION_ID.search(body)
        conversation_id = known[1] if known else b"00000000-0000-4000-8000-%012d" % self.started
        content = template.fill(conversation_id, self.started)
        bounds = template.bounds if self.workload.gap else (0, len(content))
        if not self.waiting and not self.flowing:
            asyncio.get_running_loop().call_soon(self.pump)
        self.waiting.append(Stream(transport, content, bounds, due))
        self.most_streams = max(self.most_streams, len(self.waiting) + len(self.flowing))

    def pump(self) -> None:
        for written in range(WRITES_BETWEEN_POLLS):
            now = time.perf_counter()
            if self.waiting and self.waiting[0].due <= now:
                self.send(self.waiting.popleft())
            elif self.flowing and self.flowing[0].due <= now:
                self.send(self.flowing.popleft())
            else:
                if not written:
                    time.sleep(LONGEST_NAP)
                break
        if self.waiting or self.flowing:
            asyncio.get_running_loop().call_soon(self.pump)

    def send(self, stream: Stream) -> None:
        if stream.transport.is_closing():
            return
        stream.transport.write(stream.content[stream.bounds[stream.sent] : stream.bounds[stream.sent + 1]])
        if not stream.sent:
            self.lateness.append(time.perf_counter() - stream.due)
        stream.sent += 1
        if stream.sent + 1 < len(stream.bounds):
            stream.due += self.workload.gap
            self.flowing.append(stream)
        else:
            self.finished += 1
            self.last_clocks = clocks()

    def figures(self) -> dict[str, float]:
        if self.finished < 2:
            return {"turns": self.finished}
        wall, cpu = (last - first for first, last in zip(self.first_clocks, self.last_clocks, strict=True))
        late = percentiles_ms(self.lateness)
        return {
            "turns": self.finished,
            "most_streams": self.most_streams,
            "cpu_share": cpu / wall,
            "late_p50_ms": late["p50"],
            "late_p99_ms": late["p99"],
        }


class Connection(asyncio.Protocol):
    def __init__(self, streamer: Streamer) -> None:
        self.streamer = streamer
        self.received = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self.received += data
        head, head_is_complete, body = self.received.partition(b"\r\n\r\n")
        length = CONTENT_LENGTH.search(head)
        if not head_is_complete or (length and len(body) < int(length[1])):
            return
        self.received = b""  # none of the clients pipelines
        if head.startswith(b"POST /v1/chat-messages "):
            self.streamer.start(self.transport, self.streamer.dify, body)
        elif head.startswith(b"POST /v1/chat/completions "):
            self.streamer.start(self.transport, self.streamer.openai, body)
        else:
            self.transport.write(frames.page(head))


def clocks() -> tuple[float, float]:
    return time.perf_counter(), time.process_time()


async def serve(workload: Workload) -> None:
    loop = asyncio.get_running_loop()
    streamer = Streamer(workload)
    server = await loop.create_server(lambda: Connection(streamer), "127.0.0.1", 0, backlog=4096)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1", flush=True)
    input_closed = asyncio.Event()
    loop.add_reader(sys.stdin, input_closed.set)
    await input_closed.wait()
    print(json.dumps(streamer.figures()))


if __name__ == "__main__":
    gc.disable()  # a collection would make tokens late
    asyncio.run(serve(Workload.from_json(sys.argv[1])))
