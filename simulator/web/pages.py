"""Makes the responses: pages in the reader's language, JSON, and errors as either."""

import logging
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from simulator.core.language import in_language, language_named, plain, tr, translate
from simulator.errors import DoppelsimError, InputError, bad_input
from simulator.views.html.page import render_template
from simulator.web.consent import ConsentNeeded
from simulator.web.keys import KeysNeeded
from simulator.web.processes import Job

Body = TypeVar("Body")
TEMPLATES = Path(__file__).with_name("templates")
_LANGUAGE_COOKIE = "doppelsim-lang"
_YEAR = 365 * 24 * 3600


class FieldErrors(InputError):
    """Mistakes in a form, by the `name` of their field, in the reader's language."""

    def __init__(self, fields: dict[str, str]) -> None:
        super().__init__(" ".join(fields.values()))
        self.fields = fields


def page(request: web.Request, template: str, /, *, status: int = 200, **values: Any) -> web.Response:
    body = render_template(TEMPLATES / template, request=request, **values)
    return web.Response(body=body, status=status, content_type="text/html", charset="utf-8")


def json_response(value: object, status: int = 200) -> web.Response:
    body = msgspec.json.encode(value, enc_hook=plain)
    return web.Response(body=body, status=status, content_type="application/json")


def job_started(job: Job) -> web.Response:
    return json_response({"job": job.id, "url": f"/jobs/{job.id}"})


async def read_json(request: web.Request, shape: type[Body]) -> Body:
    try:
        return msgspec.json.decode(await request.read(), type=shape)
    except (ValueError, RecursionError):
        # The decoder's own message can quote a key.
        raise bad_input("The page sent something unexpected. Reload it and try again.") from None


def refusal(request: web.Request, text: str) -> web.Response:
    """Needs no other file, since those would be refused too."""
    if _wants_json(request):
        return json_response({"error": text}, 403)
    return page(request, "refused.html", status=403, text=text)


def language(default: str | None) -> Middleware:
    """The switch on the page, then `default`, then the browser's language."""

    @web.middleware
    async def choose(request: web.Request, handler: Handler) -> web.StreamResponse:
        switched = language_named(request.query.get("lang"))
        accepted = request.headers.get("Accept-Language", "").split(",")
        names = (switched, request.cookies.get(_LANGUAGE_COOKIE), default, *accepted, "en")
        with in_language(next(filter(None, map(language_named, names)))):
            response = await handler(request)
        if switched and not response.prepared:
            response.set_cookie(_LANGUAGE_COOKIE, switched, max_age=_YEAR, samesite="Lax")
        return response

    return choose


@web.middleware
async def errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except FieldErrors as error:
        return json_response({"error": str(error), "fields": error.fields}, 422)
    except ConsentNeeded as error:
        return json_response({"error": str(error), "consent": True}, 409)
    except KeysNeeded as error:
        return json_response({"error": translate(str(error)), "keys": error.needed}, 409)
    except DoppelsimError as error:
        status, text = 400 if isinstance(error, InputError) else 502, translate(str(error))
    except web.HTTPRequestEntityTooLarge:
        status, text = 413, tr("This is over the limit of {size} MB.", size=request.client_max_size // 2**20)
    except web.HTTPError as error:
        status, text = error.status, tr("There is nothing at this address. It may have been deleted.")
    except web.HTTPException:
        raise
    except OSError as error:
        status, text = 500, f"{error.filename or tr('The system')}: {error.strerror or error}"
    except Exception:
        logging.getLogger("simulator").exception("%s failed", request.path)
        status, text = 500, tr("This is a bug in doppelsim. Finished conversations are on disk.")
    if _wants_json(request):
        return json_response({"error": text}, status)
    return page(request, "error.html", status=status, text=text)


def _wants_json(request: web.Request) -> bool:
    return request.path.startswith("/api/")
