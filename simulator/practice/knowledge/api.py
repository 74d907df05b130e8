"""The help desk behind Dify's Service API, and the read side of Dify's knowledge API."""

import asyncio
from dataclasses import replace

from aiohttp import web

from simulator.practice.bot import PracticeBot
from simulator.practice.dify_api import ChatRequest, RunRequest, refusal
from simulator.practice.dify_replies import EARLIER_WORKFLOW_ID, DifyReply
from simulator.practice.dsl import DESCRIPTION, Json
from simulator.practice.flow_api import FlowApi
from simulator.practice.knowledge.documents import Passage, id_of
from simulator.practice.knowledge.flow import KnowledgeFlow, Request
from simulator.practice.steps import FlowRun
from simulator.practice.wire import json_response

_PAGE, _LARGEST_PAGE = 20, 100
_SIGN_IN_TIME = 0.1  # as a share of the `latency` setting


class KnowledgeApi(FlowApi):
    def __init__(self, bot: PracticeBot) -> None:
        self._flow = KnowledgeFlow(bot.settings)
        self._earlier = KnowledgeFlow(replace(bot.settings, bugs=()))
        super().__init__(bot, self._flow.dsl)
        self._signed_in, self._serving = "", 0
        self._documents: dict[str, list[Passage]] = {}
        for passage in self._flow.library.passages:
            self._documents.setdefault(id_of(passage.document), []).append(passage)

    def routes(self) -> list[web.RouteDef]:
        return [
            *super().routes(),
            web.get("/v1/datasets", self._list_datasets),
            web.get("/v1/datasets/{dataset}/documents", self._list_documents),
            web.get("/v1/datasets/{dataset}/documents/{document}/segments", self._list_segments),
        ]

    async def _run(self, state: str | None, payload: ChatRequest) -> tuple[FlowRun, str]:
        flow = self._earlier if payload.workflow_id == EARLIER_WORKFLOW_ID else self._flow
        bugs, employee = flow.bugs, str(payload.inputs.get("employee_id") or "")
        if "cross_talk" in bugs and employee:
            self._signed_in = employee
            await asyncio.sleep(self._bot.settings.latency * _SIGN_IN_TIME)
            employee = self._signed_in
        is_crowded = "busy" in bugs and self._serving >= bugs["busy"]
        return flow.reply(Request(payload.query, state or "", employee, is_crowded))

    async def _respond(
        self, request: web.Request, payload: RunRequest, reply: DifyReply
    ) -> web.StreamResponse:
        # An apology takes nobody's place.
        takes_place = self._serving < self._flow.bugs.get("busy", 0)
        self._serving += takes_place
        try:
            return await super()._respond(request, payload, reply)
        finally:
            self._serving -= takes_place

    async def _list_datasets(self, request: web.Request) -> web.Response:
        self._check(request)
        name = self._flow.library.name
        dataset = {"id": id_of(name), "name": name, "description": DESCRIPTION, "provider": "vendor"}
        facts = {"document_count": len(self._documents), "doc_form": "text_model", "enable_api": True}
        return _page(request, [dataset | facts])

    async def _list_documents(self, request: web.Request) -> web.Response:
        self._check(request)
        documents = [
            {
                "id": key,
                "position": position,
                "name": (name := passages[0].document),
                "indexing_status": "completed",
                "enabled": self._flow.is_enabled(name),
                "archived": False,
                "display_status": "available" if self._flow.is_enabled(name) else "disabled",
                "word_count": sum(len(passage.content) for passage in passages),
                "doc_form": "text_model",
            }
            for position, (key, passages) in enumerate(self._documents.items(), 1)
        ]
        return _page(request, documents[::-1])

    async def _list_segments(self, request: web.Request) -> web.Response:
        self._check(request)
        if not (passages := self._documents.get(request.match_info["document"])):
            raise refusal("Document not found.", "not_found", web.HTTPNotFound)
        segments = [
            {
                "id": id_of(passage.document, passage.position),
                "position": passage.position,
                "document_id": id_of(passage.document),
                "content": passage.content,
                "answer": None,
                "word_count": len(passage.content),
                "enabled": True,
                "status": "completed",
            }
            for passage in passages
        ]
        return _page(request, segments, doc_form="text_model")

    def _check(self, request: web.Request) -> None:
        """As in Dify, an app's key does not open a knowledge base."""
        if not request.headers.get("Authorization", "").startswith("Bearer dataset-"):
            raise refusal("Access token is invalid", "unauthorized", web.HTTPUnauthorized)
        if request.match_info.get("dataset") not in (None, id_of(self._flow.library.name)):
            raise refusal("Dataset not found.", "not_found", web.HTTPNotFound)


def _page(request: web.Request, items: list[Json], **more: str) -> web.Response:
    try:
        page, limit = (
            max(int(request.query.get(key, usual)), 1) for key, usual in (("page", 1), ("limit", _PAGE))
        )
    except ValueError:
        raise refusal("page and limit must be whole numbers") from None
    limit = min(limit, _LARGEST_PAGE)
    facts = {"has_more": page * limit < len(items), "limit": limit, "total": len(items), "page": page}
    return json_response({"data": items[(page - 1) * limit : page * limit], **facts, **more})
