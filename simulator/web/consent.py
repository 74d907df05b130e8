"""The page asks before real users' messages go to a model, and then repeats its request with `?yes`."""

from collections.abc import Collection
from typing import Any

from aiohttp import web

from simulator.jobs.consent import question_about, server_of
from simulator.practice.variables import has_stand_in


class ConsentNeeded(Exception):
    """Its text is the question."""


def need_consent(
    request: web.Request, logs: str | None, llm: dict[str, Any], allowed_for: Collection[str] = ()
) -> None:
    server = server_of(llm.get("url"))
    if logs and not ("yes" in request.query or server in allowed_for or has_stand_in({"llm": llm})):
        raise ConsentNeeded(question_about(logs, llm["model"], server))
