"""A conversation as the model reads it: JSON, so that no message can pass itself off as another's."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from simulator.analysis.evidence import Evidence, evidence_of
from simulator.store.dialogues import Dialogue
from simulator.store.run import Run

Line = dict[str, Any]
# By turn.
EvidenceOf = Callable[[Dialogue], Mapping[int, Evidence]]
_CONVERSATIONS_AT_ONCE = 200

ABOUT_EVIDENCE = (
    "Where known, a reply comes with what the chatbot had to go on, which the user did not see: its "
    "`inputs`, its `searches` with the passages found, its `tools` with their results, and its `route`. "
    "`variables_at_end` is what it had noted when the conversation ended."
)


def lines_of(dialogue: Dialogue, evidence: Mapping[int, Evidence] | None = None) -> list[Line]:
    """Without evidence, this is part of the key of a stored answer, so its form must stay."""
    lines: list[Line] = [{"bot": dialogue.greeting}] if dialogue.greeting else []
    shown: dict[str, str] = {}
    for turn, user, bot in dialogue.exchanges:
        for speaker, text, direction in (("user", user, "sent"), ("bot", bot, "received")):
            # Without the names, a reply that is only a file would be judged as no reply.
            files = ", ".join(file.name for file in dialogue.files_of(turn, direction))
            lines.append({speaker: text, "attached_files": files} if files else {speaker: text})
        if evidence and turn in evidence:
            lines[-1] |= _facts(evidence[turn], shown, is_first=turn == dialogue.exchanges[0][0])
    return lines


def stored_evidence(run: Run) -> EvidenceOf:
    """Read only for what is asked, and for many conversations at once."""

    @lru_cache(maxsize=2)
    def block(first: int) -> dict[tuple[int, str, int], Evidence]:
        return evidence_of(run, range(first, first + _CONVERSATIONS_AT_ONCE))

    def of(dialogue: Dialogue) -> dict[int, Evidence]:
        number = dialogue.conversation
        found = block(number - number % _CONVERSATIONS_AT_ONCE)
        return {turn: found[number, dialogue.target, turn] for turn, _, _ in dialogue.exchanges}

    return of


def _facts(evidence: Evidence, shown: dict[str, str], *, is_first: bool) -> Line:
    """`shown` has the id of each passage so far: one that is found again is not paid for again."""

    def passage(document: str | None, text: str) -> Line:
        if text in shown:
            return {"same_as": shown[text]}
        shown[text] = f"P{len(shown) + 1}"
        return {"id": shown[text], "document": document, "text": text}

    facts = {
        "inputs": is_first and evidence.inputs,
        "route": evidence.route,
        "searches": [
            {
                "query": search.query,
                "found": search.found,
                "passages": [
                    passage(each.document, each.content) for each in search.passages if each.content
                ],
            }
            for search in evidence.searches
        ],
        "tools": [call._asdict() for call in evidence.tools],
        "variables_at_end": evidence.variables,
    }
    return {name: value for name, value in facts.items() if value}
