"""Runs the DSL's graph for one message. It reads no clock: each step only says how long it takes."""

import math
import re
from collections.abc import Mapping
from functools import partial
from statistics import NormalDist
from typing import Any, NamedTuple

from simulator.core.seeded import draw
from simulator.core.text.letters import folded
from simulator.practice.dsl import Json, graph_of
from simulator.practice.settings import BotSettings
from simulator.practice.steps import FlowRun, Step
from simulator.practice.support.bugs import parse_bugs
from simulator.practice.support.dsl import support_dsl
from simulator.practice.support.wording import WORDING

_VARIABLE = re.compile(r"\{\{#(\w+)\.(\w+)#\}\}")
# How long a node of each type takes, as a share of the `latency` setting.
_TIME = {"question-classifier": 0.3, "llm": 0.7, "knowledge-retrieval": 0.3, "http-request": 0.25}
_OTHER_TIME, _SLOW_TIME = 0.005, 20.0
_RETIRED_MODEL = (
    "[models] Error: API request failed with status code 404: The model `support-v1` was retired."
)
_TRACEBACK = """Traceback (most recent call last):
  File "/srv/billing/views.py", line 42, in amount
    return invoices[customer]["total"]
KeyError: 'total'"""
# Forms that stay in `bot_message`. Reasoning in the usual tags would be moved to its own column.
_SHOWN_REASONING = (
    "Thought: {thoughts}\nFinal Answer: {reply}",
    "<analysis>{thoughts}</analysis>\n{reply}",
    "{thoughts}\n\n{reply}",
)


class FlowState(NamedTuple):
    """How far one conversation has got."""

    first_message: str = ""
    turn: int = 0


class SupportFlow:
    def __init__(self, settings: BotSettings) -> None:
        self.settings = settings
        self.wording = WORDING[settings.lang]
        self.bugs = parse_bugs(settings.bugs, settings.lang)
        self.dsl = support_dsl(settings.lang, self.bugs)
        self.nodes, self.edges = graph_of(self.dsl)

    def reply(self, state: FlowState, inputs: Mapping[str, Any], message: str) -> tuple[FlowRun, FlowState]:
        state = FlowState(state.first_message or message[:200], state.turn + 1)
        return _Walk(self, state, inputs, message).run(), state


class _Walk:
    def __init__(self, flow: SupportFlow, state: FlowState, inputs: Mapping[str, Any], message: str) -> None:
        self._flow, self._wording, self._state, self._message = flow, flow.wording, state, message
        self._run = FlowRun()
        self._variables: dict[str, Mapping[str, Any]] = {
            "start": inputs,
            "conversation": {"turn_count": state.turn},
        }
        # Chance depends only on what the person sends, so the same person meets the same bugs in every run.
        self._draw = partial(
            draw, flow.settings.seed, inputs.get("plan"), inputs.get("customer"), state.first_message
        )
        self._turn = state.turn
        if state.turn > 1 and self._meets("stuck"):
            self._message, self._turn = state.first_message, 1
            self._variables["conversation"] = {"turn_count": 1}

    def run(self) -> FlowRun:
        if self._state.turn == 2 and self._meets("failed_requests"):
            return self._run
        node_id: str | None = "start"
        while node_id:
            step = self._step(node_id, self._flow.nodes[node_id])
            self._run.steps.append(step)
            self._variables.setdefault(node_id, step.outputs)
            handle = step.branch or "source"
            node_id = None if step.status == "failed" else self._flow.edges.get((node_id, handle))
        return self._run

    def _meets(self, name: str) -> bool:
        bug = self._flow.bugs.get(name)
        if not bug or bug.plan not in (None, self._variables["start"].get("plan")):
            return False
        if met := self._draw(name) < bug.share:
            self._run.bugs.add(name)
        return met

    def _pick(self, choices: tuple[str, ...], label: str, offset: int = 0) -> str:
        return choices[(int(self._draw("pick", label) * len(choices)) + offset) % len(choices)]

    def _step(self, node_id: str, node: Json) -> Step:
        settings, kind = self._flow.settings, node["type"]
        slow = node_id == "business_search" and self._meets("slow_node")
        spread = math.exp(settings.jitter * NormalDist().inv_cdf(self._draw(node_id, self._state.turn)))
        seconds = settings.latency * (_SLOW_TIME if slow else _TIME.get(kind, _OTHER_TIME)) * spread
        step = Step(node_id, kind, node["title"], seconds)
        if kind == "question-classifier":
            step.branch = self._classify()
            step.outputs = {"class_id": step.branch, "class_name": self._wording.classes[step.branch][0]}
        elif kind == "if-else":
            case = next((case["case_id"] for case in node["cases"] if self._holds(case)), None)
            step.branch, step.outputs = case or "false", {"result": bool(case), "selected_case_id": case}
            if node_id == "retention_check" and self._holds(self._flow.nodes["premium_check"]["cases"][0]):
                self._meets("dead_branch")
        elif kind == "http-request":
            self._request_bill(step, node)
        elif node_id == "priority_returns" and self._meets("node_fails"):
            step.status, step.error = "failed", _RETIRED_MODEL
        elif kind == "llm":
            step.outputs = {"text": self._write(node_id), "finish_reason": "stop"}
        elif kind == "answer":
            self._run.answer = _VARIABLE.sub(lambda name: self._variables[name[1]][name[2]], node["answer"])
            step.outputs = {"answer": self._run.answer}
        return step

    def _classify(self) -> str:
        text = folded(self._message)
        classes = self._wording.classes.items()
        # As a model would, it also takes the name of a class for that class.
        found = (
            key for key, (name, words) in classes if any(word in text for word in (name.casefold(), *words))
        )
        return next(found, "other")

    def _holds(self, case: Json) -> bool:
        (condition,) = case["conditions"]
        owner, name = condition["variable_selector"]
        value = self._variables[owner].get(name)
        if condition["comparison_operator"] == "≥":
            return value is not None and bool(value >= int(condition["value"]))
        return bool(value == condition["value"])

    def _request_bill(self, step: Step, node: Json) -> None:
        if self._meets("hidden_failure"):
            step.status, step.error = "exception", "Request failed with status code 401"
            step.outputs = {default["key"]: default["value"] for default in node["default_value"]}
        else:
            body = _TRACEBACK if self._meets("traceback") else self._pick(self._wording.amounts, "amount")
            step.outputs = {"status_code": 200, "body": body}

    def _write(self, node_id: str) -> str:
        wording = self._wording
        if node_id == "goodbye" and self._meets("never_closes"):
            return wording.no_goodbye
        if node_id == "cancel" and self._meets("unhelpful"):
            return self._pick(wording.refusals, node_id, self._turn)
        if node_id != "goodbye" and self._meets("wrong_language"):
            wording = next(other for other in WORDING.values() if other is not wording)
        reply = self._pick(wording.replies[node_id], node_id, self._turn)
        if node_id.endswith("returns") and self._meets("wrong_answer"):
            reply = reply.replace("30", "3")
        if node_id.endswith("returns") and self._meets("reasoning"):
            reply = self._pick(_SHOWN_REASONING, "form").format(thoughts=wording.thoughts, reply=reply)
        if node_id == "delivery" and self._meets("template"):
            reply = self._pick(wording.unfilled, "form").replace("{reply}", reply)
        return reply
