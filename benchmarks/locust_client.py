"""Locust's FastHttpUser, reading the stream line by line and parsing each event with `json`.

Locust's own figure for a stream is the time to the headers, so the first token is timed here, from when
the request has its connection and is about to be written. It spawns users
in batches once a second; to start like the other clients, all are spawned first and wait for their offsets.
Arguments: the URL, the workload as JSON, and the file to write the percentiles to.
"""

import json
import sys
import time
from pathlib import Path

import gevent
from gevent.event import AsyncResult
from locust import FastHttpUser, task
from locust.env import Environment
from locust.exception import StopUser

from benchmarks.workload import API_KEY, Workload, chat_request, percentiles_ms

workload = Workload.from_json(sys.argv[2])
users, conversations = iter(range(workload.concurrency)), iter(range(workload.conversations))
start_time = AsyncResult()
first_token_times: list[float] = []


class Respondent(FastHttpUser):
    host = sys.argv[1]

    @task
    def run_conversations(self) -> None:
        due = start_time.get() + workload.start_offset(next(users))
        gevent.sleep(max(0, due - time.perf_counter()))
        script = workload.script
        self.note_when_sent()
        for number in conversations:
            conversation_id = ""
            for query in script:
                if conversation_id and workload.think:
                    gevent.sleep(workload.think)
                _, conversation_id = self.take_turn(chat_request(query, f"user-{number}", conversation_id))
        raise StopUser

    def note_when_sent(self) -> None:
        pool = self.client.client.clientpool.get_client(self.host)._connection_pool
        get_socket = pool.get_socket

        def get_timed_socket() -> object:
            connection = get_socket()
            self.sent = time.perf_counter()
            return connection

        pool.get_socket = get_timed_socket

    def take_turn(self, body: dict[str, object]) -> tuple[str, str]:
        pieces: list[str] = []
        headers = {"Authorization": f"Bearer {API_KEY}"}
        stream = self.client.post("/chat-messages", json=body, headers=headers, stream=True)._response
        while line := stream.readline(b"\n"):
            if line.startswith(b"data: "):
                event = json.loads(line[6:])
                if answer := event.get("answer"):
                    if not pieces:
                        first_token_times.append(time.perf_counter() - self.sent)
                    pieces.append(answer)
        stream.release()
        return "".join(pieces), event["conversation_id"]


if __name__ == "__main__":
    runner = Environment(user_classes=[Respondent], catch_exceptions=False).create_local_runner()
    runner.start(workload.concurrency, spawn_rate=workload.concurrency)
    runner.spawning_greenlet.join()
    gevent.sleep(0.1)  # lets every user begin to wait for its offset
    # Waking 10,000 users takes a while, and must be over before the first is due.
    start_time.set(time.perf_counter() + workload.concurrency / 10_000)
    runner.user_greenlets.join()
    runner.quit()
    Path(sys.argv[3]).write_text(json.dumps(percentiles_ms(first_token_times)))
