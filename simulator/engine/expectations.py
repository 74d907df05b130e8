"""Holds replies against the `expect` of script steps. Only a persona that has one pays for this."""

import re
from collections.abc import Iterator
from typing import Self

from simulator.core.language import english
from simulator.core.records import Check, Conversation, Node, Turn
from simulator.core.text.letters import folded
from simulator.core.text.patterns import Patterns
from simulator.protocols import Person, Reply
from simulator.protocols.form import Form
from simulator.scenario.steps import Expect, ScriptStep, expectations_of, label_of
from simulator.scenario.template import fill_text
from simulator.scenario.values import plain

_LONGEST_MATCH = 100


class Expectations:
    """Of one conversation. `passed` is None where there was no reply to check."""

    def __init__(self, person: Person, by_turn: dict[int, Expect], patterns: Patterns) -> None:
        self._patterns = patterns
        self._person, self._waiting = person, by_turn

    @classmethod
    def of(cls, person: Person, patterns: Patterns) -> Self | None:
        script = person.spec.script
        if not script or ScriptStep not in map(type, script):
            return None
        by_turn = expectations_of(script, person.spec.opening)
        return cls(person, by_turn, patterns) if by_turn else None

    def check(self, turn: Turn, reply: Reply, text: str) -> None:
        """For a request that was answered. `text` is not masked, so that `not_contains` can find a key."""
        if not (expect := self._waiting.pop(turn.turn, None)):
            return
        turn.checks = list(self._of_text(expect, text, turn.bot_message or "", reply.form))

        def check_nodes(_: object = None) -> None:
            turn.checks = [*(turn.checks or ()), *(self._of_node(name, turn) for name in expect.node)]

        if reply.rest:
            # Node events may still come in a stream that the bot holds open.
            reply.rest.add_done_callback(check_nodes)
        else:
            check_nodes()

    def close(self, row: Conversation) -> None:
        """What was never checked is stored with the last request."""
        if not (self._waiting and row.requests):
            return
        last = row.requests[-1]
        unchecked = [
            Check(check=label_of(kind, value), passed=None, detail=_why_unchecked(turn, last, row))
            for turn, expect in self._waiting.items()
            for kind, value in expect.items()
        ]
        last.checks = [*(last.checks or ()), *unchecked]

    def _of_text(self, expect: Expect, text: str, masked: str, form: Form | None) -> Iterator[Check]:
        # An exported scenario quotes the reply as it was stored.
        reply = folded(text if masked == text else f"{text}\n{masked}")
        for kind, written in expect.items():
            if kind == "matches":
                pattern = fill_text(written, self._person.values, re.escape)
                passed = self._patterns.found(pattern, text)
                detail = english(
                    "Nothing in the reply matches “{pattern}”.", pattern=pattern[:_LONGEST_MATCH]
                )
            elif kind == "form":
                detail = _why_no_action(fill_text(written, self._person.values), form)
                passed = not detail
            elif kind != "node":
                phrase = fill_text(written, self._person.values)
                passed = (folded(phrase) in reply) == (kind == "contains")
                detail = (
                    english("The reply does not contain “{phrase}”.", phrase=phrase[:_LONGEST_MATCH])
                    if kind == "contains"
                    else english("The reply contains “{phrase}”.", phrase=phrase[:_LONGEST_MATCH])
                )
                if not phrase.strip():
                    passed, detail = (
                        False,
                        english("The attribute is empty, so there is nothing to look for."),
                    )
            else:
                continue
            yield Check(check=label_of(kind, written), passed=passed, detail=None if passed else detail)

    def _of_node(self, written: str, turn: Turn) -> Check:
        name = fill_text(written, self._person.values)
        detail = _why_not_run(name, turn.nodes or [])
        return Check(check=label_of("node", written), passed=detail is None, detail=detail)


def _why_no_action(name: str, form: Form | None) -> str:
    if not form:
        return english("The reply has no form.")
    if form.action_named(name):
        return ""
    return english("The form has no action “{name}”.", name=name[:_LONGEST_MATCH])


def _why_not_run(name: str, nodes: list[Node]) -> str | None:
    if not nodes:
        return english("The bot reported no nodes.")
    runs = [node for node in nodes if plain(name) in (node.node_id, plain(node.title or ""))]
    if not runs:
        return english("The node “{name}” did not run.", name=name)
    if any(node.status in ("failed", "exception") for node in runs):
        return english("The node “{name}” ran, but it failed.", name=name)
    return None


def _why_unchecked(turn: int, last: Turn, row: Conversation) -> str:
    if turn == last.turn:
        return english(
            "There was no reply to check: the conversation ended as `{termination}`.",
            termination=row.termination,
        )
    return english(
        "Message {turn} was never sent: the conversation ended as `{termination}`.",
        turn=turn,
        termination=row.termination,
    )
