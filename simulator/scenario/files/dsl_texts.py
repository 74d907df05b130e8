"""The texts that are taken from a DSL export, with its secrets masked."""

from dataclasses import dataclass, field
from typing import Any

from simulator.core.masking.redaction import MASK
from simulator.scenario.files.dsl_secrets import SECRET_NAME, ExportSecrets
from simulator.scenario.files.dsl_values import as_text, as_texts
from simulator.scenario.graph import ELSE, Condition, Graph
from simulator.scenario.values import Data, at

_CLASS_CHARS, _LABEL_CHARS, _TEXT_CHARS = 40, 200, 20_000
# A shorter word is an answer, such as `yes` or いいえ.
_PASSWORD_CHARS = 4


@dataclass
class AppTexts:
    """What the app says and is told, for writing personas. Secrets are masked. A run never stores it."""

    description: str = ""
    opening_statement: str = ""
    suggested_questions: list[str] = field(default_factory=list)
    # By node id; "" for an app without a graph. An answer node's is the text that it sends.
    prompts: dict[str, str] = field(default_factory=dict)
    # The whole description of each class, by node id and branch.
    classes: dict[tuple[str, str], str] = field(default_factory=dict)


def read_texts(export: Data, graph: Graph, settings: dict[str, Data], secrets: ExportSecrets) -> AppTexts:
    def masked(*values: Any) -> str:
        return secrets.mask("\n".join(filter(None, map(as_text, values))))[:_TEXT_CHARS]

    features = at(export, "workflow", "features") or export.get("model_config")
    texts = AppTexts(
        masked(at(export, "app", "description")),
        masked(at(features, "opening_statement")),
        list(map(masked, as_texts(at(features, "suggested_questions")))),
    )
    agent = at(export, "agent_packages", as_text(at(export, "agent", "package_ref")), "soul", "prompt")
    prompts = {"": masked(at(export, "model_config", "pre_prompt"), at(agent, "system_prompt"))}
    for node in graph.nodes:
        data = settings[node.id]
        template = data.get("prompt_template")
        prompts[node.id] = masked(
            *(at(part, "text") for part in (template if isinstance(template, list) else [template])),
            data.get("instruction") or data.get("instructions"),
            at(data, "agent_parameters", "instruction", "value"),
            data.get("agent_task"),
            data.get("answer"),
        )
        if node.is_classifier:
            classes = (
                at(data, "agent_output_routes", "routes") if node.type == "agent" else data.get("classes")
            )
            for item in classes or ():
                texts.classes[node.id, as_text(item.get("id"))] = masked(item.get("name"))
    texts.prompts = {node_id: prompt for node_id, prompt in prompts.items() if prompt}
    return texts


def mask_and_label(graph: Graph, secrets: ExportSecrets, texts: AppTexts) -> None:
    def line(text: str, limit: int = _LABEL_CHARS) -> str:
        return _cut(" ".join(secrets.mask(text).split()), limit)

    graph.name = line(graph.name)
    options = {option for item in graph.inputs for option in item.options}
    answers = (texts.prompts.get(node.id, "") for node in graph.nodes if node.type == "answer")
    told = "\n".join((texts.opening_statement, *texts.suggested_questions, *answers)).casefold()

    def is_password(condition: Condition, value: str) -> bool:
        """The whole message must equal it, and the app never tells anyone so."""
        is_gate = condition.selector == ["sys", "query"] and condition.operator in ("is", "is not")
        return (
            is_gate and len(value) >= _PASSWORD_CHARS and "{{#" not in value and value.casefold() not in told
        )

    for item in graph.inputs:
        item.label = line(item.label)
    for node in graph.nodes:
        node.title = line(node.title)
    for node, branch in graph.branches:
        for condition in branch.conditions:
            is_secret = condition.selector[:1] == ["env"] or SECRET_NAME.search(
                " ".join(condition.selector[1:])
            )
            values = [
                value
                if value in options
                else MASK
                if value and (is_secret or value.strip() in secrets.values)
                else _cut(secrets.mask(value), _LABEL_CHARS)
                for value in condition.values
            ]
            if condition.value is not None:
                condition.value = values if isinstance(condition.value, list) else values[0]
            condition.may_be_password = any(is_password(condition, value) for value in values)
        if node.type != "if-else":
            branch.label = line(branch.label, _CLASS_CHARS)
        elif branch.id == ELSE:
            cases = (f"not ({case.label})" for case in node.branches if case.conditions)
            branch.label = _cut(" and ".join(cases), _LABEL_CHARS)
        else:
            joined = (" or " if branch.any_of else " and ").join(map(graph.describe, branch.conditions))
            branch.label = _cut(joined, _LABEL_CHARS)


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"
