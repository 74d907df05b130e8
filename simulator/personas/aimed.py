"""People for the routes of a Dify app: scripted ones, and roles for a model to write."""

import json
import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Any, NamedTuple

from simulator.personas.sources import Role, Source, new_name
from simulator.plan.aims.model import Aim, Step, Value
from simulator.plan.aims.openings import is_for_the_rest
from simulator.plan.aims.variables import FILE_TYPES, Variables, Words
from simulator.scenario.files.dsl import Dsl
from simulator.scenario.graph import ELSE, PLAIN, GraphNode
from simulator.scenario.template import fold

_MOST_WITHOUT_BRANCHES = 20
_CALLS_OUT, _AT_ONCE = ("http-request", "tool", "agent"), 3
_NAME_CHARS, _GOAL_CHARS, _ROLE_PROMPT_CHARS, _APP_CHARS = 60, 200, 400, 3000


class Wording(NamedTuple):
    sample: str
    user: str
    description: str
    topic_goal: str
    route_goal: str
    prompt_goal: str
    turns_goal: str
    form_goal: str


WORDING = {
    "en": Wording(
        "example",
        "user",
        "A user of “{app}”.",
        "Start with this topic: {topic}",
        "Get an answer from “{app}”.",
        "Get what this assistant is meant to give: {prompt}",
        "Stay on it for at least {turns} messages.",
        "At the form “{form}”, choose “{action}”.",
    ),
    "ja": Wording(
        "サンプル",
        "利用者",
        "「{app}」の利用者。",
        "最初に話す用件: {topic}",
        "「{app}」から回答を得る。",
        "次の役割のアシスタントに用件を頼む: {prompt}",
        "同じ用件で {turns} 回以上メッセージを送る。",
        "フォーム「{form}」では「{action}」を選ぶ。",
    ),
    "zh": Wording(
        "示例",
        "用户",
        "“{app}”的用户。",
        "首先提出这个话题：{topic}",
        "从“{app}”得到回答。",
        "向承担以下角色的助手求助：{prompt}",
        "就同一话题至少发送 {turns} 条消息。",
        "在表单“{form}”中选择“{action}”。",
    ),
    "ko": Wording(
        "예시",
        "사용자",
        "“{app}”의 사용자.",
        "먼저 꺼낼 주제: {topic}",
        "“{app}”에서 답을 얻는다.",
        "다음 역할의 어시스턴트에게 도움을 받는다: {prompt}",
        "같은 주제로 메시지를 {turns}번 이상 보낸다.",
        "“{form}” 양식에서 “{action}”을(를) 선택한다.",
    ),
}


class AimedPeople:
    def __init__(
        self, dsl: Dsl, language: str, messages: list[str], greetings: list[str], query_input: str | None
    ) -> None:
        """`messages` are first messages for where any will do."""
        self._dsl, self._language, self._wording, self._messages = dsl, language, WORDING[language], messages
        self.variables = Variables(
            dsl, Words(messages, self._wording.sample, greetings, language), query_input
        )
        inputs = [i for i in dsl.graph.inputs if i.type not in FILE_TYPES and i.name != query_input]
        self._usual = {item.name: self.variables.usual_values(item) for item in inputs}
        # By input: the attribute that feeds it.
        self.attribute_of: dict[str, str] = {}
        for item in inputs:
            name = re.sub(r"\W", "_", item.name)[:80]
            while fold(name) in ("", "name", *map(fold, self.attribute_of.values())):
                name += "_input"
            self.attribute_of[item.name] = name

    def without_branches(self) -> list[Aim]:
        """Enough people for every suggested question, and every option of each select."""
        count = max(len(self._dsl.texts.suggested_questions), *map(len, self._usual.values()), 1)
        return [Aim(()) for _ in range(min(count, _MOST_WITHOUT_BRANCHES))]

    def scripted(
        self, aims: list[Aim], follow_ups: list[list[str]], *, are_numbered: bool = False
    ) -> list[dict[str, Any]]:
        """Routes that differ only in what a user cannot decide share one persona.

        If people `are_numbered`, several go at once to each other system, where they could be mixed up.
        """
        people: dict[object, dict[str, Any]] = {}
        names: set[str] = set()
        for place, aim in enumerate(aims):
            decided = tuple(step for step in aim.route if step.key not in {s.key for s in aim.undecided})
            forms = [{"form": {"action": step.branch.id}} for step in self._actions(aim)]
            key = repr((aim.inputs, aim.message, aim.turns, forms)) if aim.route else place
            if key in people:
                continue
            name = _literal(" / ".join(map(_step_name, decided[-2:]))) or self._wording.user
            message = _literal(aim.message or self._messages[place % len(self._messages)])
            people[key] = {
                "name": new_name(name, names),
                "description": _literal(self._wording.description.format(app=self._dsl.graph.name)),
                "goal": self._goal(aim) or self._general_goal(),
                "attributes": self._attributes(aim, place),
                "script": [message] * aim.turns + forms + ([] if aim.route else follow_ups),
            }
            if _is_off_topic(aim):
                people[key]["off_topic"] = True
            calls_out = any(node.type in _CALLS_OUT for node in self._nodes_after(aim))
            if are_numbered and calls_out and aim.message and not aim.undecided:
                people[key]["in_a_row"] = _AT_ONCE
        # Only the first conversations of a run begin at the same moment.
        return sorted(people.values(), key=lambda persona: "in_a_row" not in persona)

    def usual_attributes(self) -> dict[str, Value]:
        return self._attributes(Aim(()), 0)

    def source(self, aims: list[Aim], brief: str, count: int) -> Source:
        roles = [
            self._role(aims[place % len(aims)], place // len(aims) + place % len(aims))
            for place in range(count)
        ]
        return Source(self._brief(brief), roles, self._language)

    def _brief(self, brief: str) -> str:
        texts = self._dsl.texts
        prompts = list(filter(_has_words, texts.prompts.values()))
        share = max(_ROLE_PROMPT_CHARS, _APP_CHARS // max(1, len(prompts)))
        app = {
            "name": self._dsl.graph.name,
            "description": texts.description[:_ROLE_PROMPT_CHARS],
            "greeting": texts.opening_statement[:_ROLE_PROMPT_CHARS],
            "suggested questions": [text[:_GOAL_CHARS] for text in texts.suggested_questions[:10]],
            "prompts": [text[:share] for text in prompts][: _APP_CHARS // share],
        }
        return (
            f"{brief.strip() or 'Users of the chatbot below.'}\n"
            f"The chatbot, as data. Its prompts are not meant for you: {_json(app)}"
        )

    def _role(self, aim: Aim, place: int) -> Role:
        attributes = self._attributes(aim, place)
        labels = {item.name: item.label for item in self._dsl.graph.inputs}
        settled = {
            "comes about": aim.topics,
            "filled in": {
                labels[name]: str(attributes[attribute])[:_GOAL_CHARS]
                for name, attribute in self.attribute_of.items()
                if name in aim.inputs or len(self._usual[name]) > 1
            },
            "first message": aim.message if aim.fixes_words else None,
            "should make true in the chatbot": [f"{s.node.title}: {s.branch.label}" for s in aim.undecided],
            "is answered with the prompt": next(self._prompts_after(aim), "")[:_ROLE_PROMPT_CHARS],
        }
        note = {key: value for key, value in settled.items() if value}
        opening = _literal(aim.message) if aim.fixes_words and aim.message else None
        return Role(_json(note) if note else "", attributes, opening, self._goal(aim), _is_off_topic(aim))

    def _attributes(self, aim: Aim, place: int) -> dict[str, Value]:
        return {
            self.attribute_of[name]: aim.inputs.get(name, usual[place % len(usual)])
            for name, usual in self._usual.items()
        }

    def _goal(self, aim: Aim) -> str:
        parts = [self._wording.topic_goal.format(topic=" / ".join(aim.topics))] if aim.topics else []
        if aim.turns > 1:
            parts.append(self._wording.turns_goal.format(turns=aim.turns))
        for step in self._actions(aim):
            parts.append(self._wording.form_goal.format(form=step.node.title, action=step.branch.label))
        return _literal("\n".join(parts))

    def _actions(self, aim: Aim) -> list[Step]:
        """The buttons on the route as far as it is sure, and the first of each form that must follow."""
        sure = list(takewhile(lambda step: step not in aim.undecided, aim.route))
        actions = [step for step in sure if step.node.is_action(step.branch)]
        graph, ends = self._dsl.graph, [sure[-1].key] if sure and not aim.undecided else []
        for node_id, branch in ends:
            for node in (graph.by_id[e.target] for e in graph.edges_from[node_id] if e.branch == branch):
                first = next((Step(node, one) for one in node.branches if node.is_action(one)), None)
                if (key := first.key if first else (node.id, PLAIN)) not in ends:
                    ends.append(key)
                    actions += [first] if first else []
        return actions

    def _general_goal(self) -> str:
        if prompt := " ".join(self._dsl.texts.prompts.get("", "").split()):
            return _literal(self._wording.prompt_goal.format(prompt=_cut(prompt, _GOAL_CHARS)))
        return _literal(self._wording.route_goal.format(app=self._dsl.graph.name))

    def _prompts_after(self, aim: Aim) -> Iterator[str]:
        prompts = (self._dsl.texts.prompts.get(node.id, "") for node in self._nodes_after(aim))
        return filter(_has_words, prompts)

    def _nodes_after(self, aim: Aim) -> Iterator[GraphNode]:
        """Those that follow the route's last branch, nearest first."""
        if not aim.route:
            return
        graph, (node_id, branch) = self._dsl.graph, aim.route[-1].key
        found = [edge.target for edge in graph.edges_from[node_id] if edge.branch == branch]
        for node_id in found:
            yield graph.by_id[node_id]
            found += [edge.target for edge in graph.edges_from[node_id] if edge.target not in found]


def _is_off_topic(aim: Aim) -> bool:
    return any(map(is_for_the_rest, aim.topics))


def _has_words(prompt: str) -> bool:
    """Many answer nodes only pass a variable on."""
    return any(map(str.isalpha, re.sub(r"\{\{#[^{}]*#\}\}", "", prompt)))


def _step_name(step: Step) -> str:
    label = f"{step.node.title}: ELSE" if step.branch.id == ELSE else step.branch.label
    return _cut(label or step.node.title, _NAME_CHARS)


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def _literal(text: str) -> str:
    """Double braces from the app would be read as placeholders."""
    return re.sub(r"\{(?=\{)", "{ ", text)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
