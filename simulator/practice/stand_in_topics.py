"""The stand-in model's plan of topics. It knows only the subjects of the practice bots."""

from typing import Any

from simulator.practice.knowledge.documents import LIBRARIES
from simulator.practice.knowledge.wording import WORDING

_ERRAND = {"en": "Ask about {}.", "ja": "{}について尋ねる。"}
_QUESTION = {"en": "Tell me about {}.", "ja": "{}について教えてください。"}
_THANKS = {"en": "Thanks, that is all.", "ja": "ありがとうございました。"}
_OF_A_SHOP = {"en": ["delivery", "returns", "my bill"], "ja": ["配送", "返品", "請求"]}


def subjects_for(request: dict[str, Any], lang: str) -> list[str]:
    return (
        _of_the_help_desk(lang)
        if request["chatbot"].get("name") == WORDING[lang].app_name
        else _OF_A_SHOP[lang]
    )


def errands_for(request: dict[str, Any], lang: str) -> list[dict[str, Any]]:
    """Only the number keeps two of one subject apart."""
    subjects = subjects_for(request, lang)
    errands = []
    for number, line in request["lines"].items():
        subject = next(
            (one for one in subjects if f"; {one};" in line), subjects[int(number) % len(subjects)]
        )
        errands.append({"line": int(number), "errand": f"{_ERRAND[lang].format(subject)} ({number})"})
    return errands


def line_on_errand(prompt: str, said: int, lang: str) -> str | None:
    """For someone whose prompt has an errand for the help desk."""
    subject = next((one for one in _of_the_help_desk(lang) if _ERRAND[lang].format(one) in prompt), None)
    return subject and (f"<done>{_THANKS[lang]}</done>" if said else _QUESTION[lang].format(subject))


def _of_the_help_desk(lang: str) -> list[str]:
    library = LIBRARIES[lang]
    return [passage.heading.lower() for passage in library.passages if passage.document != library.outdated]
