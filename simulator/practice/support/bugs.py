"""The bugs that can be planted. Cheap to import: the command line lists them."""

from collections.abc import Iterable
from typing import NamedTuple

PLANS = {"en": ("Free", "Standard", "Premium"), "ja": ("フリー", "スタンダード", "プレミアム")}
CLOSING_PHRASES = {"en": "Thank you for contacting us.", "ja": "ご利用ありがとうございました。"}


class Bug(NamedTuple):
    """Who meets a bug, of the conversations that come to its place in the flow."""

    share: float = 1.0
    plan: str | None = None


BUGS = {
    "node_fails": Bug(),  # the model of the priority returns node, where only the premium plan leads
    "hidden_failure": Bug(),  # the billing API, whose default value is then shown
    "failed_requests": Bug(0.1),  # HTTP 500 for the second message
    "stuck": Bug(0.1),  # every reply repeats the first
    "never_closes": Bug(0.2),  # the goodbye lacks the closing phrase
    "unhelpful": Bug(),  # the cancellation node refuses to help
    "template": Bug(0.2),  # a variable is not filled in, in a reply about delivery
    "traceback": Bug(0.2),  # the billing API answers with one, and status 200
    "reasoning": Bug(0.2),  # a reply about returns shows the model's reasoning
    "wrong_language": Bug(0.1),  # the models answer in the other language
    "slow_node": Bug(),  # the search that only business questions run
    "dead_branch": Bug(),  # the retention check compares the plan with a value that is no option
    "wrong_answer": Bug(0.2),  # returns are said to be taken for 3 days, not 30
}


def parse_bugs(texts: Iterable[str], lang: str) -> dict[str, Bug]:
    """Each text is `NAME`, `NAME=20%` or `NAME=PLAN`. Raises ValueError for any other."""
    plans = {
        name.casefold(): own for names in PLANS.values() for name, own in zip(names, PLANS[lang], strict=True)
    }
    bugs = {}
    for text in texts:
        name, _, who = (part.strip() for part in text.partition("="))
        if name not in BUGS:
            raise ValueError(f"bug must be one of {', '.join(BUGS)}, not {name!r}")
        if not who:
            bugs[name] = BUGS[name]
        elif name == "dead_branch":
            raise ValueError("bug dead_branch is in the DSL, so it takes no share or plan")
        elif who.casefold() in plans:
            bugs[name] = Bug(plan=plans[who.casefold()])
        elif (share := _share(who)) is not None:
            bugs[name] = Bug(share)
        else:
            raise ValueError(
                f"bug {name} takes a share such as 20%, or one of {', '.join(PLANS[lang])}, not {who!r}"
            )
    return bugs


def _share(text: str) -> float | None:
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        return None
    return share if 0 <= share <= 1 else None
