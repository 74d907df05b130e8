"""Our sentences name keys, flags and commands. Here they name the web app's fields and buttons instead."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from aiohttp import web
from aiohttp.typedefs import Handler

from simulator.core.language import english, plain, tr, translate, worded
from simulator.errors import InputError
from simulator.scenario.model import PersonaSpec, Scenario
from simulator.web.setup.fields import OF_SEARCH
from simulator.web.setup.labels import LABELS, WITH_A_FIELD, general

_ON_THE_PAGE = {
    "findings --with-model": english("Judge with a model"),
    "judge": english("Judge with a model"),
    "resume": english("Resume"),
    "resume --retry": english("Hold them again"),
    "retest": english("Retest the findings"),
    "compare": english("Compare"),
    "show --cause": english("Transcripts"),
    "answer: none": english("Expected answer: none"),
    "--step-duration": OF_SEARCH["step"].label,
    "--max": OF_SEARCH["most"].label,
}
_TERM = re.compile(r"`(?:doppelsim )?([^`]+)`|(?<![\w-])(--[a-z][a-z-]*)", re.ASCII)
_KEY = re.compile(rf"({'|'.join({*Scenario.model_fields, *PersonaSpec.model_fields, 'expect'})})([.:]|$)")
# A model's failure has `llm` or `judge.llm` as a value.
_OF_A_MODEL = re.compile(r"^\{key\}(?=\.(url|model|api_key)$)")
_FLAG = re.compile(r"(?<![\w-])--[a-z]", re.ASCII)
_SENTENCE = re.compile(r"(?<=。)|(?<=\. )")
# Japanese has spaces around code, and none around brackets.
_SPACE = re.compile(r" (?=「)|(?<=」) ")


def in_page_words(text: str) -> str:
    """Advice that only a file or a flag can follow is left out."""
    if not _TERM.search(text):
        return text
    first, *rest = _SENTENCE.split(text)
    kept = "".join([first, *(part for part in rest if all(map(_can_be_followed, _TERM.finditer(part))))])
    named = _TERM.sub(_named, kept)
    return text if named == text else _SPACE.sub("", named).rstrip()


def with_remedy(text: str) -> str:
    """As `in_page_words`, for an error. Where only a key can mend it, that advice stays as it is written."""
    first, *rest = _SENTENCE.split(text)
    advice = [part for part in rest if part and not _FLAG.search(part)]
    if not advice or any(all(map(_can_be_followed, _TERM.finditer(part))) for part in advice):
        return in_page_words(text)
    return f"{in_page_words(first).rstrip()}\n" + tr("In the set-up's file:") + f" {''.join(advice).rstrip()}"


@web.middleware
async def page_words(request: web.Request, handler: Handler) -> web.StreamResponse:
    with worded(in_page_words):
        return await handler(request)


@contextmanager
def naming_keys() -> Iterator[None]:
    """A mistake in a scenario file is mended in that file, so its message keeps the keys."""
    try:
        yield
    except InputError as error:
        with worded(None):
            raise InputError(plain(translate(str(error)))) from None


def _named(found: re.Match[str]) -> str:
    term = found[1] or found[2]
    label = _ON_THE_PAGE.get(term) or LABELS.get(_key_of(term))
    return tr("“{label}”", label=translate(label)) if label else found[0]


def _can_be_followed(found: re.Match[str]) -> bool:
    term = found[1] or found[2]
    is_on_the_page = term in _ON_THE_PAGE or _key_of(term) in WITH_A_FIELD
    is_to_be_written = _KEY.match(term) or (":" in term and _key_of(term) in LABELS)
    return is_on_the_page or not (is_to_be_written or _FLAG.search(term))


def _key_of(term: str) -> str:
    """A sentence about a bot leaves `target.` out."""
    key = general(_OF_A_MODEL.sub("llm", term.partition(":")[0]))
    return key if key in LABELS else f"target.{key}"
