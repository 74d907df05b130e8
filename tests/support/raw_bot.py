"""A bot on plain sockets, with a thread for each connection, that closes connections in many ways."""

import json
import re
import socket
import struct
import threading
import time
from collections import Counter
from contextlib import suppress

_BODY = json.dumps({"choices": [{"message": {"content": "ok"}, "finish_reason": "stop"}]}).encode()


class RawBot:
    """`drop` is "close" or "reset": the answer to a connection's second message.

    After `most` replies it reads nothing more, and closes `linger` seconds later.
    """

    def __init__(
        self, idle=30.0, most=None, drop=None, delay=0.0, headers="", tls=None, threads=10**6, linger=0.0
    ):
        self.linger = linger
        self.idle, self.most, self.drop, self.delay, self.tls = idle, most, drop, delay, tls
        self.headers = headers.encode()
        self.connections, self.messages, self.heads = 0, Counter(), []
        self._threads = threading.Semaphore(threads)
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._listener.getsockname()[1]}/v1"

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def scenario(self, turns, target=None, **load):
        """No two messages are alike, so that one that arrives twice is seen."""
        body = {"who": "{{ user }}", "text": "{{ message }}"}
        answer = "choices[0].message.content"
        return {
            "target": {"type": "http", "url": self.url, "body": body, "answer": answer, **(target or {})},
            "personas": [{"script": [f"line {number}" for number in range(turns)]}],
            "stop": {"max_turns": turns, "repeats": 0},
            "load": load,
        }

    def _accept(self):
        with suppress(OSError):
            while self._threads.acquire():
                connection, _ = self._listener.accept()
                self.connections += 1
                threading.Thread(target=self._serve, args=(connection,), daemon=True).start()

    def _serve(self, connection):
        with suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self.tls:
                connection = self.tls.wrap_socket(connection, server_side=True)
            served = 0
            while served != self.most and self._read(connection):
                if self.drop and served:
                    if self.drop == "reset":
                        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                    break
                time.sleep(self.delay)
                head = b"HTTP/1.1 200 OK\r\n%sContent-Length: %d\r\n\r\n" % (self.headers, len(_BODY))
                connection.sendall(head + _BODY)
                connection.settimeout(self.idle)
                served += 1
        time.sleep(self.linger)
        connection.close()
        self._threads.release()

    def _read(self, connection):
        data = b""
        while piece := connection.recv(2**16):
            connection.settimeout(30)
            head, blank_line, body = (data := data + piece).partition(b"\r\n\r\n")
            length = re.search(rb"(?i)content-length: (\d+)", head)
            if blank_line and len(body) >= int(length[1] if length else 0):
                self.messages[body] += 1
                self.heads.append(head)
                return True
        return False
