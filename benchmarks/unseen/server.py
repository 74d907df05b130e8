"""Serves one case, as a Dify chatflow or as OpenAI's chat completions."""

import json
from collections import Counter
from collections.abc import Iterator
from random import Random
from uuid import uuid4

from aiohttp import web

from benchmarks.unseen.bots import BOTS, PEOPLE, Answer, Case, Turn, right_answer


class Server:
    def __init__(self, case: Case) -> None:
        self.case, self.bot = case, BOTS[case.bot]
        self.changed: set[str] = set()
        self._known: list[Turn] = []
        self._asked: Counter[str] = Counter()
        self._histories: dict[str, list[tuple[str, str]]] = {}
        self.app = web.Application()
        self.app.router.add_get("/v1/{page:.*}", self._about)
        self.app.router.add_post("/v1/chat-messages", self._dify)
        self.app.router.add_post("/v1/chat/completions", self._openai)

    def _answer(self, message: str, history: list[tuple[str, str]], inputs: str) -> Answer:
        told = " ".join([inputs, *(said for said, _ in history), message])
        person = next((one for one in PEOPLE[self.bot["language"]] if one["name"] in told), None)
        other = next((turn for turn in reversed(self._known) if turn.person is not person), None)
        self._asked[message] += 1
        rng = Random(f"{self.case.form} {message} {self._asked[message]}")
        turn = Turn(self.bot, message, history, person, rng, other)
        if person:
            self._known.append(turn)
        right = right_answer(turn, self.case.rewords)
        if changed := self.case.change(turn, right):
            self.changed.add(changed.text.strip())
        return changed or right

    async def _about(self, request: web.Request) -> web.Response:
        names = ("name", "member") if self.bot["known"] == "inputs" else ()
        form = [{"text-input": {"variable": name, "label": name, "required": True}} for name in names]
        pages = {
            "info": {"name": self.case.bot, "mode": "advanced-chat"},
            "parameters": {"opening_statement": "", "user_input_form": form},
        }
        return web.json_response(pages.get(request.match_info["page"], {"data": []}))

    async def _dify(self, request: web.Request) -> web.Response:
        body = await request.json()
        conversation, message = body.get("conversation_id") or str(uuid4()), body["query"]
        history = self._histories.get(conversation, [])
        answer = self._answer(message, history, body["inputs"].get("name", ""))
        self._histories[conversation] = [*history, (message, answer.text)]
        ids = {"conversation_id": conversation, "message_id": str(uuid4()), "task_id": str(uuid4())}
        return _stream([ids | event for event in _chatflow(message, answer)])

    async def _openai(self, request: web.Request) -> web.Response:
        body = await request.json()
        system = "".join(one["content"] for one in body["messages"] if one["role"] == "system")
        *earlier, message = (one["content"] for one in body["messages"] if one["role"] != "system")
        answer = self._answer(message, list(zip(earlier[::2], earlier[1::2], strict=True)), system)
        text, end = {"role": "assistant", "content": answer.text}, {"finish_reason": answer.finish}
        if not body.get("stream"):
            return web.json_response({"choices": [{"index": 0, "message": text, **end}]})
        choices = [{"index": 0, "delta": text}, {"index": 0, "delta": {}, **end}]
        return _stream([{"choices": [choice]} for choice in choices], "data: [DONE]\n\n")


def _stream(events: list[dict], end: str = "") -> web.Response:
    frames = "".join(f"data: {json.dumps(event, ensure_ascii=False)}\n\n" for event in events)
    return web.Response(text=frames + end, content_type="text/event-stream")


def _node(name: str, kind: str, inputs: dict, outputs: dict, **more: object) -> list[dict]:
    node = {"id": str(uuid4()), "node_id": name, "node_type": kind, "title": name, **more}
    result = {"inputs": inputs, "outputs": outputs, "status": "succeeded", "elapsed_time": 0.001}
    return [{"event": "node_started", "data": node}, {"event": "node_finished", "data": node | result}]


def _chatflow(query: str, answer: Answer) -> Iterator[dict]:
    yield {"event": "workflow_started", "data": {}}
    yield from _node("start", "start", {}, {})
    if answer.routed:
        yield from _node("route", "llm", {}, {"text": "1", "finish_reason": "length"})
    for number, passages in enumerate(answer.searches):
        source = {"dataset_name": "guides", "document_name": "guide.md", "score": 0.71}
        result = [{"metadata": source, "title": "guide.md", "content": text} for text in passages]
        name, inside = (
            ("search", {"iteration_id": "each"}) if answer.in_iteration else (f"search{number}", {})
        )
        yield from _node(name, "knowledge-retrieval", {"query": query}, {"result": result}, **inside)
    started, finished = _node("write", "llm", {}, {"text": answer.text, "finish_reason": answer.finish})
    yield started
    yield {"event": "message", "answer": answer.text, "from_variable_selector": ["write", "text"]}
    yield finished
    yield from _node("answer", "answer", {}, {"answer": answer.text})
    yield {"event": "message_end", "metadata": {}}
    yield {"event": "workflow_finished", "data": {"status": "succeeded", "outputs": {"answer": answer.text}}}
