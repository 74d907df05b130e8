"""The events of a workflow app, and which of its outputs is the reply."""

import json
from collections.abc import Collection
from typing import Any

from simulator.core.language import english
from simulator.errors import BotError
from simulator.protocols.reply import Reply
from simulator.targets.dify.events import Data, DifyReader, Event
from simulator.targets.wire.frames import decode

_FILE_MARK = "dify_model_identity"
_USUAL_OUTPUTS = ("answer", "text", "output", "result")


class WorkflowReader(DifyReader):
    def __init__(self, reply: Reply, answer_output: str | None, sent_files: Collection[str] = ()) -> None:
        super().__init__(reply, sent_files)
        self._answer_output = answer_output

    def read_body(self, body: bytes) -> None:
        event = decode(body, Event)
        self._note_ids(event)
        if not (event.data and event.data.status):
            raise self._refuse_body(event, body)
        self._finish(event, event.data, None)

    def _read_own(self, event: Event, data: Data, at: float) -> None:
        if event.event == "text_chunk":
            self.reply.add(data.text or "", at)
        elif event.event == "text_replace":
            self.reply.replace(data.text or "", at)
        elif event.event == "workflow_finished" and not self.over:
            self._finish(event, data, at)

    def _finish(self, event: Event, data: Data, at: float | None) -> None:
        self._note_total(data)
        if data.status in ("failed", "stopped"):
            return self._end(
                at, english("The workflow {status}: {error}", status=data.status, error=data.error)
            )
        if data.status == "paused":
            self._pause(event, data, at)
        outputs = self._without_files(data.outputs or {}, at)
        if not self.reply.paused and (answer := self._answer_in(outputs)) is not None:
            self.reply.replace(
                answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False), at
            )
        return self._end(at)

    def _without_files(self, outputs: dict[str, Any], at: float | None) -> dict[str, Any]:
        """An output that holds files is recorded as files, and is no text."""
        rest = {}
        for name, value in outputs.items():
            items = value if isinstance(value, list) else [value]
            if items and all(isinstance(item, dict) and _FILE_MARK in item for item in items):
                self._details.read_files(items, at)
                if name == self._answer_output:
                    return {}
            else:
                rest[name] = value
        return rest

    def _answer_in(self, outputs: dict[str, Any]) -> Any:
        """None leaves the streamed text as the answer."""
        if self._answer_output:
            names = [self._answer_output] if self._answer_output in outputs else []
        else:
            texts = [name for name, value in outputs.items() if isinstance(value, str)]
            names = [name for name in _USUAL_OUTPUTS if name in texts][:1] or texts or list(outputs)
        if len(names) == 1:
            return outputs[names[0]]
        if not outputs or (self.reply.text and not self._answer_output):
            return None
        detail = english(
            "Set `answer_output` to the output that holds the reply: {outputs}.", outputs=", ".join(outputs)
        )
        raise BotError(detail, "invalid_response")
