"""Sends the answer to a form, and listens to the rest of the workflow's run."""

import asyncio
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from simulator.core.net.connections import Response
from simulator.core.timing import clock
from simulator.errors import BotError
from simulator.protocols import Attachment, Reply
from simulator.protocols.form import Form
from simulator.targets.base import encode_json
from simulator.targets.dify.chat_reader import ChatReader
from simulator.targets.dify.events import Data, DifyReader, Event
from simulator.targets.dify.forms import Pause
from simulator.targets.dify.nodes import NodeData
from simulator.targets.dify.workflow_reader import WorkflowReader
from simulator.targets.wire.client import BotClient, Reader

# Dify keeps no events, so the stream is opened first. But stock Dify serves 10 requests at a time: streams
# in all places would wait for answers that queue behind them. So few are ever ahead, and only briefly.
_MOST_AHEAD, _LONGEST_HEAD_START = 3, 0.5
_LAST_EVENTS = ("message_end", "workflow_finished", "workflow_paused")


class ResumedReader(DifyReader):
    """Dify first streams the text from before the form again. That is left out."""

    def resume(self, pause: Pause) -> None:
        self.before, self._went_on = pause, False
        self.opened: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def read_headers(self, response: Response) -> None:
        if response.status == 200 and not self.opened.done():
            self.opened.set_result(None)

    def _read_node(self, node: NodeData | None, at: float) -> None:
        self._went_on = True
        super()._read_node(node, at)

    def _read(self, event: Event, at: float) -> None:
        if self._went_on or event.event not in ("message", "text_chunk"):
            super()._read(event, at)


class ResumedWorkflowReader(ResumedReader, WorkflowReader):
    pass


class ResumedChatReader(ResumedReader, ChatReader):
    """The new text may not be streamed at all, so it is taken from the answer nodes."""

    _answers = ""

    def _read_node(self, node: NodeData | None, at: float) -> None:
        super()._read_node(node, at)
        text = node and node.node_type == "answer" and node.outputs and node.outputs.answer
        if text and isinstance(text, str):
            self._answers += text
            if not (self.reply.as_streamed or self._moderated):
                self.reply.add(text, at)

    def _read(self, event: Event, at: float) -> None:
        if self._answers and not self._moderated and event.event in _LAST_EVENTS and not self.over:
            self.reply.replace(self._answers, at)
        super()._read(event, at)

    def _read_own(self, event: Event, data: Data, at: float) -> None:
        if event.event == "message_end":
            # Its usage is that of the whole run. The nodes have told this part's.
            self._read_attached(event, at)
            self._whole_at = at
        elif event.event != "workflow_finished" or data.status != "failed" or not self._whole_at:
            super()._read_own(event, data, at)
        if event.event == "workflow_finished" and self._whole_at:
            self._end_whole()

    @property
    def _as_answered(self) -> str:
        return self._answers or super()._as_answered


class Resumer:
    def __init__(self, client: BotClient) -> None:
        self._client = client
        self._ahead = asyncio.Semaphore(_MOST_AHEAD)

    async def submit(self, pause: Pause, body: dict[str, Any], reader: ResumedReader) -> None:
        """The reply is timed from the moment that the answer leaves."""
        client, reply, listening = self._client, reader.reply, None
        events = client.endpoint(f"workflow/{quote(pause.run_id, safe='')}/events")
        form = client.endpoint(f"form/human_input/{quote(pause.shown.token or '', safe='')}")
        reader.resume(pause)
        try:
            async with self._ahead:
                reply.started_at = clock.now()
                request = client.send(events.update_query(user=body["user"]), None, reader, "GET")
                listening = asyncio.create_task(request)
                await asyncio.wait(
                    [listening, reader.opened],
                    timeout=_LONGEST_HEAD_START,
                    return_when=asyncio.FIRST_COMPLETED,
                )
            if listening.done():
                listening.result()
            receipt = _Receipt(Reply())
            try:
                await client.send(form, encode_json(body), receipt)
            except BotError:
                reply.http_status, reply.completed_at = receipt.reply.http_status, None
                raise
            await asyncio.wait([listening])
            reply.sent_at = receipt.reply.sent_at
            if isinstance(failure := listening.exception(), BotError):
                # A form takes only one answer.
                failure.untaken = False
            listening.result()
        finally:
            if listening and not listening.cancel() and not listening.cancelled():
                listening.exception()


def files_by_input(form: Form, files: Sequence[Attachment]) -> dict[str, Attachment | list[Attachment]]:
    """Each input for one file takes the next one, and the first list takes the rest."""
    left = list(files)
    singles = [item.name for item in form.inputs if item.kind == "file"]
    found: dict[str, Attachment | list[Attachment]] = {name: left.pop(0) for name in singles[: len(left)]}
    for item in form.inputs:
        if item.kind == "file-list":
            found[item.name], left = left, []
    return found


class _Receipt(Reader):
    """The status says all."""

    def read_frames(self, frames: list[bytes], at: float) -> None:
        self.over = True

    def read_body(self, body: bytes) -> None:
        self.over = True
