"""A fast and punctual server, so that any time beyond the set delay is caused by the client.

It plays the bot and the personas' model. It prints its URL, serves until standard input closes, then prints
its own figures as JSON: turns served, the most streams at once, its share of a core, and how late first
tokens were once written. The delay counts from when it reads a request, so time spent unread in the kernel is
not in that lateness; it polls every 0.1 ms while any reply is open, and that is part of its CPU share.

It uses epoll directly: an event loop's timers are only good to a millisecond, and its TLS fills the core.
With no gap, a reply's chunks go in one write. Arguments: the workload as JSON, and for TLS a PEM file.
"""

import gc
import json
import re
import select
import socket
import ssl
import sys
import time
from collections import deque

from benchmarks import frames
from benchmarks.workload import MODEL_DELAY, MODEL_PATH, Workload, percentiles_ms

CONTENT_LENGTH = re.compile(rb"(?i)\r\ncontent-length: *(\d+)")
CONVERSATION_ID = re.compile(rb'"conversation_id": ?"([^"]{36})"')
MODEL_REQUEST = f"POST {MODEL_PATH}/chat/completions ".encode()
LONGEST_NAP = 0.0001
WRITES_BETWEEN_POLLS = 16
# Larger than any reply, so that a write never has to wait.
SEND_BUFFER = 2**18


class Stream:
    __slots__ = ("bounds", "connection", "content", "due", "sent")

    def __init__(
        self, connection: socket.socket, content: bytes, bounds: tuple[int, ...], due: float
    ) -> None:
        self.connection = connection
        self.content = content
        self.bounds = bounds
        self.due = due
        self.sent = 0


class Streamer:
    """Delays are constant, so plain queues stay in order of time. First tokens have priority."""

    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        self.dify = (frames.chatflow_template if workload.chatflow else frames.dify_template)(workload.events)
        self.openai = frames.openai_template(workload.events)
        self.waiting: deque[Stream] = deque()
        self.flowing: deque[Stream] = deque()
        self.completions: deque[tuple[float, socket.socket]] = deque()
        self.lateness: list[float] = []
        self.started = self.finished = self.most_streams = self.model_calls = self.connections = 0
        self.first_clocks = self.last_clocks = (0.0, 0.0)

    def answer(self, connection: socket.socket, head: bytes, body: bytes) -> None:
        if head.startswith(b"POST /v1/chat-messages "):
            self.start(connection, self.dify, body)
        elif head.startswith(b"POST /v1/chat/completions "):
            self.start(connection, self.openai, body)
        elif head.startswith(MODEL_REQUEST):
            self.completions.append((time.perf_counter() + MODEL_DELAY, connection))
        else:
            write(connection, frames.page(head, self.workload.chatflow))

    def start(self, connection: socket.socket, template: frames.ReplyTemplate, body: bytes) -> None:
        due = time.perf_counter() + self.workload.first_token
        if not self.started:
            self.first_clocks = clocks()
        self.started += 1
        known = CONVERSATION_ID.search(body)
        conversation_id = known[1] if known else b"00000000-0000-4000-8000-%012d" % self.started
        content = template.fill(conversation_id, self.started)
        bounds = template.bounds if self.workload.gap else (0, len(content))
        self.waiting.append(Stream(connection, content, bounds, due))
        self.most_streams = max(self.most_streams, len(self.waiting) + len(self.flowing))

    @property
    def is_busy(self) -> bool:
        return bool(self.waiting or self.flowing or self.completions)

    def send_what_is_due(self) -> int:
        for written in range(WRITES_BETWEEN_POLLS):
            now = time.perf_counter()
            if self.waiting and self.waiting[0].due <= now:
                self.send(self.waiting.popleft())
            elif self.flowing and self.flowing[0].due <= now:
                self.send(self.flowing.popleft())
            elif self.completions and self.completions[0][0] <= now:
                self.model_calls += 1
                write(self.completions.popleft()[1], frames.completion(self.model_calls))
            else:
                return written
        return WRITES_BETWEEN_POLLS

    def send(self, stream: Stream) -> None:
        content = stream.content[stream.bounds[stream.sent] : stream.bounds[stream.sent + 1]]
        if not write(stream.connection, content):
            return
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
            "model_calls": self.model_calls,
            "connections": self.connections,
            "most_streams": self.most_streams,
            "seconds": wall,
            "cpu_share": cpu / wall,
            "late_p50_ms": late["p50"],
            "late_p99_ms": late["p99"],
        }


class Server:
    def __init__(self, streamer: Streamer, tls: ssl.SSLContext | None) -> None:
        self.streamer, self.tls = streamer, tls
        self.listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
        self.connections: dict[int, socket.socket] = {}
        self.unfinished: dict[int, bytes] = {}
        self.poll = select.epoll()
        self.poll.register(self.listener, select.EPOLLIN)
        self.poll.register(sys.stdin, select.EPOLLIN)

    def serve(self) -> None:
        while True:
            written = self.streamer.send_what_is_due()
            ready = self.poll.poll(0 if self.streamer.is_busy else -1, WRITES_BETWEEN_POLLS)
            for descriptor, _ in ready:
                if descriptor in self.connections:
                    self.read(descriptor)
                elif descriptor == self.listener.fileno():
                    self.accept()
                else:
                    return
            if not (written or ready):
                time.sleep(LONGEST_NAP)

    def accept(self) -> None:
        connection = self.listener.accept()[0]
        self.streamer.connections += 1
        connection.setblocking(False)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SEND_BUFFER)
        if self.tls:
            # The first reads do the handshake.
            connection = self.tls.wrap_socket(connection, server_side=True, do_handshake_on_connect=False)
        self.connections[connection.fileno()] = connection
        self.poll.register(connection, select.EPOLLIN)

    def read(self, descriptor: int) -> None:
        connection = self.connections[descriptor]
        try:
            data = connection.recv(2**16)
        except (BlockingIOError, ssl.SSLWantReadError):
            return
        except OSError:
            data = b""
        if not data:
            self.unfinished.pop(descriptor, None)
            self.connections.pop(descriptor).close()
            return
        # None of the clients pipelines.
        data = self.unfinished.pop(descriptor, b"") + data
        head, head_is_complete, body = data.partition(b"\r\n\r\n")
        length = CONTENT_LENGTH.search(head)
        if not head_is_complete or (length and len(body) < int(length[1])):
            self.unfinished[descriptor] = data
        else:
            self.streamer.answer(connection, head, body)


def write(connection: socket.socket, content: bytes) -> bool:
    """False if the client has gone. The turn is then not counted, and the run fails."""
    try:
        connection.sendall(content)
    except OSError:
        return False
    return True


def clocks() -> tuple[float, float]:
    return time.perf_counter(), time.process_time()


def main() -> None:
    gc.disable()  # a collection would make tokens late
    workload, tls = Workload.from_json(sys.argv[1]), None
    if workload.tls:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(sys.argv[2])
    server = Server(Streamer(workload), tls)
    print(f"{'https' if tls else 'http'}://127.0.0.1:{server.listener.getsockname()[1]}/v1", flush=True)
    server.serve()
    print(json.dumps(server.streamer.figures()))


if __name__ == "__main__":
    main()
