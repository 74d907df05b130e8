"""Runs the help desk's graph for one message. It reads no clock: each step only says how long it takes."""

import random
import re
from typing import NamedTuple

from simulator.core.seeded import draw
from simulator.core.text.letters import folded
from simulator.practice.dsl import Json, graph_of
from simulator.practice.knowledge.bugs import knowledge_bugs
from simulator.practice.knowledge.documents import LIBRARIES, Passage, id_of
from simulator.practice.knowledge.dsl import knowledge_dsl
from simulator.practice.knowledge.search import Index, terms
from simulator.practice.knowledge.wording import WORDING
from simulator.practice.settings import BotSettings
from simulator.practice.steps import FlowRun, Step

# How long a node takes, as a share of the `latency` setting.
_TIME = {"classify": 0.2, "rewrite": 0.15, "search": 0.15, "write": 0.5, "balance_api": 0.25}
_VARIABLE = re.compile(r"\{\{#(\w+)\.(\w+)#\}\}")
_LONGEST_QUERY = 1000


class Request(NamedTuple):
    message: str
    subject: str = ""  # the heading of the passage that the last answer came from
    employee: str = ""
    is_crowded: bool = False


class KnowledgeFlow:
    def __init__(self, settings: BotSettings) -> None:
        self._settings, self._random = settings, random.Random(settings.seed)
        self._wording, self.library = WORDING[settings.lang], LIBRARIES[settings.lang]
        self.bugs = knowledge_bugs(settings.bugs)
        self.dsl = knowledge_dsl(settings.lang, self.bugs)
        self._nodes, self._edges = graph_of(self.dsl)
        self._index = Index(one for one in self.library.passages if self.is_enabled(one.document))

    def is_enabled(self, document: str) -> bool:
        return document != self.library.outdated or "outdated" in self.bugs

    def reply(self, request: Request) -> tuple[FlowRun, str]:
        """With the subject of the conversation from now on."""
        message, run, hits = request.message[:_LONGEST_QUERY], FlowRun(), []
        variables: dict[str, Json] = {"sys": {"query": message}}
        node_id: str | None = "start"
        while node_id:
            node, spread = self._nodes[node_id], self._random.lognormvariate(0, self._settings.jitter)
            step = Step(
                node_id, node["type"], node["title"], self._settings.latency * _TIME.get(node_id, 0) * spread
            )
            if node_id == "classify":
                step.branch = self._classify(message)
                step.outputs = {"class_id": step.branch, "class_name": self._wording.classes[step.branch][0]}
            elif node_id == "rewrite":
                has_subject = terms(self._in_our_words(message)) & self._index.subjects
                whole = message if has_subject else f"{request.subject} {message}".strip()
                step.outputs = {"text": whole, "finish_reason": "stop"}
            elif node_id == "search":
                owner, name = node["query_variable_selector"]
                step.inputs = {"query": variables[owner][name]}
                hits = self._index.search(self._in_our_words(variables[owner][name]))
                step.outputs = {"result": [self._found(*hit, rank) for rank, hit in enumerate(hits, 1)]}
            elif node_id == "write":
                text = self._apology(message) if request.is_crowded else self._write(message, hits)
                most = node["model"]["completion_params"]["max_tokens"]
                step.inputs = {"#context#": "\n".join(passage.content for passage, _ in hits)}
                step.outputs = {"text": text[:most], "finish_reason": "length" if text[most:] else "stop"}
            elif node_id == "balance_api":
                step.outputs = {"status_code": 200, "body": self._balance(request.employee)}
            elif step.type == "answer":
                run.answer = _VARIABLE.sub(lambda name: variables[name[1]][name[2]], node["answer"])
                step.outputs = {"answer": run.answer}
            run.steps.append(step)
            variables[node_id] = step.outputs
            node_id = self._edges.get((node_id, step.branch or "source"))
        return run, hits[0][0].heading if hits else ""

    def _classify(self, message: str) -> str:
        text = folded(message)
        if "misrouted" in self.bugs and self._wording.misrouted_topic in text:
            return "it"
        # As a model would, it also takes the name of a class for that class.
        found = (
            key
            for key, (name, words) in self._wording.classes.items()
            if any(word in text for word in (folded(name), *words))
        )
        return next(found, "rules")

    def _in_our_words(self, text: str) -> str:
        text = folded(text)
        for theirs, ours in () if "invents" in self.bugs else self.library.synonyms.items():
            text = text.replace(theirs, f" {ours} ")
        return text

    def _found(self, passage: Passage, score: float, rank: int) -> Json:
        metadata = {
            "dataset_id": id_of(self.library.name),
            "dataset_name": self.library.name,
            "document_id": id_of(passage.document),
            "document_name": passage.document,
            "segment_id": id_of(passage.document, passage.position),
            "segment_position": passage.position,
            "retriever_from": "workflow",
            "score": score,
            "position": rank,
        }
        return {"metadata": metadata, "title": passage.document, "content": passage.content}

    def _write(self, message: str, hits: list[tuple[Passage, float]]) -> str:
        """The sentence of the best passage that best fits what is asked about its subject."""
        wording, wanted = self._wording, terms(self._in_our_words(message))
        if not (hits and wanted & terms(hits[0][0].content)):
            return wording.invented if "invents" in self.bugs else wording.not_found
        best = hits[0][0]
        for bug, (topic, text) in (("ignores_passage", wording.from_habit), ("refuses", wording.refusal)):
            if bug in self.bugs and best.heading == topic:
                return text
        detail = wanted - terms(best.heading)
        return max(best.sentences, key=lambda text: (self._index.weight(detail & terms(text)), -len(text)))

    def _apology(self, message: str) -> str:
        return self._random.choice(self._wording.apologies).format(question=message[:20])

    def _balance(self, employee: str) -> str:
        days = 2 + int(19 * draw(0, employee))
        return (
            self._wording.balance.format(employee=employee, days=days)
            if employee
            else self._wording.no_employee
        )
