"""The support chatflow as Dify exports an app. The bot runs this same graph."""

from collections.abc import Container
from itertools import count

from simulator.practice.dsl import Json, Layout, chatflow_dsl, classifier, http_get, llm
from simulator.practice.support.bugs import PLANS
from simulator.practice.support.wording import WORDING, Wording

_NODES: Layout = {
    "start": ("start", -1, 3.4, "", ""),
    "count": ("assigner", 0, 3.4, "start", "source"),
    "classify": ("question-classifier", 1, 3.4, "count", "source"),
    "business_search": ("knowledge-retrieval", 2, 0, "classify", "business"),
    "business": ("llm", 3, 0, "business_search", "source"),
    "business_answer": ("answer", 4, 0, "business", "source"),
    "retention_check": ("if-else", 2, 1.2, "classify", "cancel"),
    "offer": ("answer", 3, 1, "retention_check", "true"),
    "cancel": ("llm", 3, 2, "retention_check", "false"),
    "cancel_answer": ("answer", 4, 2, "cancel", "source"),
    "premium_check": ("if-else", 2, 3.2, "classify", "returns"),
    "priority_returns": ("llm", 3, 3, "premium_check", "true"),
    "priority_returns_answer": ("answer", 4, 3, "priority_returns", "source"),
    "returns": ("llm", 3, 4, "premium_check", "false"),
    "returns_answer": ("answer", 4, 4, "returns", "source"),
    "billing_api": ("http-request", 2, 5, "classify", "billing"),
    "billing_answer": ("answer", 3, 5, "billing_api", "source"),
    "delivery": ("llm", 2, 6, "classify", "delivery"),
    "delivery_answer": ("answer", 3, 6, "delivery", "source"),
    "goodbye": ("llm", 2, 7, "classify", "goodbye"),
    "goodbye_answer": ("answer", 3, 7, "goodbye", "source"),
    "count_check": ("if-else", 2, 8.2, "classify", "other"),
    "operator": ("answer", 3, 8, "count_check", "true"),
    "ask_again": ("llm", 3, 9, "count_check", "false"),
    "ask_again_answer": ("answer", 4, 9, "ask_again", "source"),
}


def support_dsl(lang: str, bugs: Container[str] = ()) -> Json:
    wording, numbers = WORDING[lang], count(1)
    data = {
        node_id: {
            "title": wording.titles.get(node_id) or f"{wording.answer_title} {next(numbers)}",
            **_settings(node_id, lang, bugs),
        }
        for node_id in _NODES
    }
    dsl = chatflow_dsl(wording.app_name, wording.opening_statement, wording.suggested_questions, _NODES, data)
    counter = {"id": "5d0c7a52-1f6b-4c0e-9a55-0d0bbe151a01", "name": "turn_count", "description": ""}
    dsl["workflow"]["conversation_variables"] = [counter | {"value": 0, "value_type": "number"}]
    return dsl


def _settings(node_id: str, lang: str, bugs: Container[str]) -> Json:
    wording, premium = WORDING[lang], PLANS[lang][-1]
    kind, _, _, source, _ = _NODES[node_id]
    plan, counter = ["start", "plan"], ["conversation", "turn_count"]
    match node_id if kind == "if-else" else kind:
        case "start":
            (of_plan, of_number), common = wording.input_labels, {"max_length": 48, "required": False}
            select = {"variable": "plan", "label": of_plan, "type": "select", "options": list(PLANS[lang])}
            text = {"variable": "customer", "label": of_number, "type": "text-input", "options": []}
            return {"variables": [select | common, text | common]}
        case "assigner":
            item = {"input_type": "constant", "operation": "+=", "value": 1, "variable_selector": counter}
            return {"version": "2", "items": [item]}
        case "question-classifier":
            return classifier({key: name for key, (name, _) in wording.classes.items()})
        case "premium_check":
            return _if(plan, "is", premium)
        case "retention_check":
            return _if(plan, "is", wording.not_an_option if "dead_branch" in bugs else premium)
        case "count_check":
            return _if(counter, "≥", "3")
        case "knowledge-retrieval":
            return {
                "dataset_ids": [],
                "query_variable_selector": ["sys", "query"],
                "retrieval_mode": "multiple",
            }
        case "http-request":
            return _billing_request(wording)
        case "llm":
            return llm(wording.prompts[node_id])
    return {"answer": wording.answers.get(node_id, "{{#" + source + ".text#}}"), "variables": []}


def _if(selector: list[str], operator: str, value: str) -> Json:
    condition = {
        "id": "1",
        "variable_selector": selector,
        "comparison_operator": operator,
        "value": value,
        "varType": "string" if operator == "is" else "number",
    }
    return {
        "cases": [{"id": "true", "case_id": "true", "logical_operator": "and", "conditions": [condition]}]
    }


def _billing_request(wording: Wording) -> Json:
    return {
        **http_get("https://billing.example/customers/{{#start.customer#}}"),
        "error_strategy": "default-value",
        "default_value": [{"key": "body", "type": "string", "value": wording.unknown_amount}],
    }
