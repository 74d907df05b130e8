"""The form as the page sends it. It never holds a key, only a `${VARIABLE}`."""

import math
import re
from contextlib import suppress

from msgspec import Struct
from yarl import URL

from simulator.core.language import tr
from simulator.scenario.values import plain
from simulator.web.pages import FieldErrors

_API_ROUTE = re.compile(r"/(chat-messages|workflows/run|chat/completions)/?$")
# As a host name, it would be sent to a name server.
_KEY = re.compile(r"(app|sk)-[\w-]{16,}")
_DIFY_PAGE = re.compile(r"/(apps/?$|app/[0-9a-f-]{36}(/|$)|(chat|chatbot|workflow)/\w{16}/?$)")
_DIFY_CLOUD = ("cloud.dify.ai", "udify.app")
_LOCAL = re.compile(r"(localhost|[\d.]+|[\w-]+)(:\d+)?(/|$)")
# The lowest and the highest cap on spending, by its unit.
CAPS = {"usd": (0.0001, 1e9), "tokens": (1, 10**15)}


class FormPersona(Struct):
    name: str = ""
    description: str = ""
    goal: str = ""
    script: str = ""  # a line for each message
    # The persona as it was loaded, in JSON. It has the keys that the form does not show.
    loaded: str = ""


class FormQuestion(Struct):
    ask: str = ""
    answer: str = ""
    source: str = ""
    topic: str = ""
    attributes: str = ""  # in JSON
    remark: str = ""  # for the reader of the form only


class Offer(Struct):
    """A value that one click puts into a field."""

    field: str
    value: str
    text: str


class Form(Struct):
    values: dict[str, str] = {}  # by the name of the field, as typed
    personas: list[FormPersona] = []
    inputs: dict[str, str] = {}
    # The values behind an input that is `{{ name }}`.
    population: dict[str, list[str | int | float | bool] | dict[str, list[int]]] = {}
    # The scenario that was opened, in JSON. As text, since a browser would reorder keys and round numbers.
    base: str = ""
    questions: list[FormQuestion] = []
    inputs2: dict[str, str] = {}  # where version B differs from A
    dropped: list[list[str]] = []  # the paths of settings that the user took out of `base`
    offers: list[Offer] = []

    def __getitem__(self, field: str) -> str:
        return self.values.get(field, "").strip()


class Reader:
    """Reads the fields, and collects their mistakes so that all are shown at once."""

    def __init__(self, form: Form) -> None:
        self.form = form
        self.errors: dict[str, str] = {}

    def finish(self) -> None:
        if self.errors:
            raise FieldErrors(self.errors)

    def text(self, field: str, if_empty: str) -> str:
        if not self.form[field]:
            self.errors[field] = if_empty
        return self.form[field]

    def number(self, field: str, lowest: float, highest: float, *, optional: bool = False) -> float | None:
        text = plain(self.form[field]).removeprefix("$").removesuffix("%")
        if re.fullmatch(r"\d{1,3}(,\d{3})+", text):
            text = text.replace(",", "")
        if optional and not text:
            return None
        value = math.nan
        with suppress(ValueError):
            value = float(text)
        if isinstance(lowest, int) and not (value.is_integer() and lowest <= value <= highest):
            self.errors[field] = tr(
                "Enter a whole number from {low:,} to {high:,}.", low=lowest, high=highest
            )
        elif not lowest <= value <= highest:
            self.errors[field] = tr("Enter a number from {low:g} to {high:,.0f}.", low=lowest, high=highest)
        else:
            return int(value) if value.is_integer() else value
        return None

    def caps(self) -> dict[str, float | None]:
        """Of the units that the form has a field for. None is no cap."""
        return {
            unit: self.number(unit, *CAPS[unit], optional=True) for unit in CAPS if unit in self.form.values
        }

    def url(self, field: str) -> str:
        url = api_url(self.form[field])
        if not self.form[field]:
            self.errors[field] = tr("Paste the URL here.")
        elif api_behind_page(url):
            self.errors[field] = tr("This is the address of a page of Dify, not of its API.")
        elif not url:
            self.errors[field] = tr("This is not a URL. It should look like https://example.com/v1.")
        return url


def api_url(typed: str) -> str:
    """The API's base URL from what people paste, or "" if it is no URL."""
    text = plain(typed)
    if "${" in text or not text:
        return text
    if _KEY.fullmatch(text):
        return ""
    if "://" not in text:
        text = f"{'http' if _LOCAL.match(text) else 'https'}://{text}"
    try:
        url = URL(text)
        if url.scheme not in ("http", "https") or not url.host or not url.port or re.search(r"\s", text):
            return ""
    except ValueError:
        return ""
    if url.path == "/" and not url.query:
        return f"{text.rstrip('/')}/v1"
    return _API_ROUTE.sub("", text)


def api_behind_page(url: str) -> str:
    """The API's URL, if `url` is a page of Dify's console or of a shared app."""
    if "${" in url or not (found := _DIFY_PAGE.search((page := URL(url)).path)):
        return ""
    if page.host in _DIFY_CLOUD:
        return "https://api.dify.ai/v1"
    return f"{page.origin()}{page.path[: found.start()]}/v1"
