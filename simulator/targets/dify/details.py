"""What a Dify reply holds besides its text: tool calls, searches and files. An odd one costs only itself."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from simulator.core.masking.scanning import has_secret_name, masked_json
from simulator.core.records import Tag
from simulator.errors import BotError
from simulator.protocols.reply import Reply
from simulator.targets.wire.frames import decode

DETAIL_EVENTS = ("agent_thought", "agent_log", "message_file")
_MOST_CHARS = 4000
# Of one request. A search's `found` still counts the passages that are left out.
_MOST_SEARCHES, _MOST_PASSAGES, _MOST_RESULTS = 100, 100, 20
_LAST_WORD = re.compile(r"[!-~]{0,500}\Z")
_CITED = {"dataset": "dataset_name", "document": "document_name", "score": "score", "content": "content"}


class Details:
    """`sent` holds the ids and URLs of the user's own files, which some versions list with the reply."""

    def __init__(self, reply: Reply, sent: Collection[str] = ()) -> None:
        self._reply, self._sent = reply, sent
        self._calls: dict[tuple[str, int], Tag] = {}
        self._seen: set[str] = set()
        self._searches = self._passages = self._results = 0
        # By step: when its thought began, and all of it so far.
        self._thoughts: dict[str, tuple[float, str]] = {}

    def read_event(self, kind: str, frame: bytes, at: float) -> None:
        event: Any = None
        with suppress(BotError):
            event = decode(frame, object)
        if not isinstance(event, dict):
            return
        if kind == "agent_thought":
            self._read_thought(event, at)
        elif kind == "agent_log":
            self._read_log(_mapping(event.get("data")))
        else:
            self.read_files([event], at)

    def add_thoughts(self) -> None:
        """As reasoning, but for what the agent also said."""
        said, gap = self._reply.as_streamed, ""
        for at, thought in self._thoughts.values():
            if thought.strip() not in said:
                self._reply.add_reasoning(gap + thought, at)
                gap = "\n\n"

    def read_citations(self, resources: Any) -> None:
        for resource in map(_mapping, resources if isinstance(resources, list) else ()):
            if cited := _passage(resource):
                self._reply.add_tag("citation", as_json(cited))

    def read_search(self, node_id: str | None, query: Any, result: Any) -> None:
        """Only the node tells that a search found nothing. Citations also miss those of an iteration."""
        self._searches += 1
        if not isinstance(result, list) or self._searches > _MOST_SEARCHES:
            return
        self._reply.add_tag("search", as_json({"query": _text(query), "found": len(result)}), node_id)
        for found in map(_mapping, result[: _MOST_PASSAGES - self._passages]):
            self._passages += 1
            fields = {"document_name": found.get("title"), **_mapping(found.get("metadata")), **found}
            self._reply.add_tag("passage", as_json(_passage(fields)), node_id)

    def read_result(self, node_id: str | None, title: str | None, result: Any) -> None:
        """Of a tool or HTTP node. JSON is parsed, since its escapes would hide words and keys."""
        self._results += 1
        if self._results <= _MOST_RESULTS:
            self._note_call(("node", self._results), title or node_id or "", None, _parsed(result), node_id)

    def read_files(self, files: Any, at: float | None) -> None:
        for file in map(_mapping, files if isinstance(files, list) else ()):
            url, name, kind = (_text(file.get(key)) for key in ("url", "filename", "type"))
            url = url or _text(file.get("remote_url"))
            ids = (url, *(_text(file.get(key)) for key in ("upload_file_id", "related_id")))
            if not url or file.get("belongs_to") == "user" or any(key in self._sent for key in ids):
                continue
            # A file can come as an event and again at the end, with a new signature.
            address = url.partition("?")[0] if "sign=" in url else url
            if address not in self._seen:
                self._seen.add(address)
                size = file.get("size")
                self._reply.add_file(
                    name or unquote(url.partition("?")[0].rpartition("/")[2]),
                    url=url,
                    type=kind or None,
                    size=size if type(size) is int and 0 < size < 2**63 else None,
                    at=at,
                )

    def _read_thought(self, thought: dict[str, Any], at: float) -> None:
        """An agent app sends each step again as it fills it in. One step may call several tools."""
        given, returned = _parsed(thought.get("tool_input")), _parsed(thought.get("observation"))
        step = str(thought.get("id") or thought.get("position"))
        if text := _text(thought.get("thought")):
            self._thoughts[step] = (self._thoughts.get(step, (at,))[0], text)
        for place, tool in enumerate(filter(None, _text(thought.get("tool")).split(";"))):
            tool_input, output = (_mapping(part).get(tool, part) for part in (given, returned))
            self._note_call((step, place), tool, tool_input, output)

    def _read_log(self, log: dict[str, Any]) -> None:
        """An agent node logs a call under the label `CALL tool`, as it starts and as it ends."""
        verb, _, tool = _text(log.get("label")).partition(" ")
        if verb != "CALL" or not tool:
            return
        data = _mapping(log.get("data"))
        # The function-calling strategy nests what the ReAct strategy has at the top.
        nested = _mapping(data.get("output"))
        tool_input = nested.get("tool_call_input", data.get("tool_call_args"))
        output = nested.get("tool_response", data.get("output")) or log.get("error")
        step = f"{log.get('node_execution_id')}/{log.get('id') or log.get('message_id')}"
        self._note_call((step, 0), tool, tool_input, output, _text(log.get("node_id")) or None)

    def _note_call(
        self, key: tuple[str, int], tool: str, tool_input: Any, output: Any, node_id: str | None = None
    ) -> None:
        value = as_json({"tool": tool, "input": tool_input, "output": output})
        if key in self._calls:
            self._calls[key].value = value
        else:
            self._reply.add_tag("tool_call", value, node_id)
            self._calls[key] = self._reply.tags[-1]


def _passage(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: fields[key] for name, key in _CITED.items() if fields.get(key) is not None}


def as_json(fields: dict[str, Any]) -> str:
    """A JSON object whose long values are cut."""
    return _text(json.dumps({name: shortened(value) for name, value in fields.items()}, ensure_ascii=False))


def shortened(value: Any) -> Any:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if len(text) <= _MOST_CHARS:
        return value
    if has_secret_name(text[:_MOST_CHARS]):
        # Once it is cut it is no JSON, and nothing could tell which fields are secret.
        text = masked_json(text, str, by_name=True)
    # Keys are masked later, and half of one would not be found. So the word at the cut goes whole.
    kept, end = text[: _MOST_CHARS - 500], text[_MOST_CHARS - 500 : _MOST_CHARS]
    return kept + _LAST_WORD.sub("", end, count=1) + "…"


def _parsed(value: Any) -> Any:
    with suppress(ValueError, TypeError, RecursionError):
        return json.loads(value, parse_constant=str)
    return value or None


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _text(value: Any) -> str:
    """Half an emoji cannot be stored."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else ""
