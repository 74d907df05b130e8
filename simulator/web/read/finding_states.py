"""Follows each finding through a check's runs. To be absent is not to be fixed: that takes evidence."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from simulator.analysis.retest.model import LUCK
from simulator.web.read.history import Seen, Visit
from simulator.web.read.listing import Entry

State = Literal["back", "open", "unproven", "fixed"]


@dataclass
class Followed:
    finding: Seen
    state: State
    since: Entry  # the run in which it got this state
    last_seen: Entry
    visit: Visit  # of `last_seen`
    clean: int = 0  # chances to show itself since then
    was_fixed: bool = False


def follow(visits: Iterable[tuple[Entry, Visit]]) -> list[Followed]:
    """The oldest run first."""
    followed: dict[str, Followed] = {}
    for entry, visit in visits:
        present = {found.id: found for found in visit.findings}
        if "model" in visit.looked_at and not entry.is_retest:
            # A model names its findings anew each time, so only its latest reading can be listed.
            followed = {name: one for name, one in followed.items() if one.finding.needs != "model"}
        for one in followed.values():
            if one.finding.id not in present or visit.retested.get(one.finding.id) == "fixed":
                _look_again(one, entry, visit)
        # A retest sends only the people who met a fault, so its shares say nothing of the check.
        for name, found in ({} if entry.is_retest else present).items():
            one = followed.setdefault(name, Followed(found, "open", entry, entry, visit))
            one.finding, one.last_seen, one.visit = found, entry, visit
        for name, one in followed.items():
            result = visit.retested.get(name)
            if result == "still_failing" or (name in present and result != "fixed"):
                _see(one, entry)
    return list(followed.values())


def _see(one: Followed, entry: Entry) -> None:
    if one.state == "fixed":
        one.was_fixed, one.since = True, entry
    one.state, one.clean = "back" if one.was_fixed else "open", 0


def _look_again(one: Followed, entry: Entry, visit: Visit) -> None:
    if one.state == "fixed":
        return
    if entry.is_retest:
        is_fixed = visit.retested.get(one.finding.id) == "fixed"
    else:
        one.state, one.clean = "unproven", one.clean + _chances(one, visit)
        is_fixed = (1 - one.finding.rate) ** one.clean < LUCK
    if is_fixed:
        one.state, one.since = "fixed", entry


def _chances(one: Followed, visit: Visit) -> int:
    """How often this run would have shown the fault."""
    found = one.finding
    if found.kind == "wrong_answer":
        return visit.right.get(found.id, 0)
    before = {old.id for old in one.visit.findings}
    # A failure or an apology in the place of a reply hides whatever was wrong with that reply.
    is_hidden = found.examples & visit.failed or any(
        new.kind == "no_answer" and new.id not in before for new in visit.findings
    )
    is_looked_for = visit.plan == one.visit.plan and found.needs in visit.looked_at
    return visit.whole if is_looked_for and not is_hidden else 0
