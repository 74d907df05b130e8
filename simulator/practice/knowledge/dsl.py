"""The help desk as Dify exports an app."""

from collections.abc import Container

from simulator.practice.dsl import Json, Layout, chatflow_dsl, classifier, http_get, llm
from simulator.practice.knowledge.documents import LIBRARIES, id_of
from simulator.practice.knowledge.search import TOP_K
from simulator.practice.knowledge.wording import WORDING

_NODES: Layout = {
    "start": ("start", 0, 1.5, "", ""),
    "classify": ("question-classifier", 1, 1.5, "start", "source"),
    "balance_api": ("http-request", 2, 0, "classify", "balance"),
    "balance_answer": ("answer", 3, 0, "balance_api", "source"),
    "it_answer": ("answer", 2, 1, "classify", "it"),
    "goodbye_answer": ("answer", 2, 2, "classify", "goodbye"),
    "rewrite": ("llm", 2, 3, "classify", "rules"),
    "search": ("knowledge-retrieval", 3, 3, "rewrite", "source"),
    "write": ("llm", 4, 3, "search", "source"),
    "rules_answer": ("answer", 5, 3, "write", "source"),
}


def knowledge_dsl(lang: str, bugs: Container[str] = ()) -> Json:
    wording = WORDING[lang]
    employee = {"variable": "employee_id", "label": wording.input_label, "type": "text-input"}
    answers = wording.answers | {
        "balance_answer": "{{#balance_api.body#}}",
        "rules_answer": "{{#write.text#}}",
    }
    settings = {
        "start": {"variables": [employee | {"options": [], "max_length": 48, "required": False}]},
        "classify": classifier({key: name for key, (name, _) in wording.classes.items()}),
        "balance_api": http_get("https://leave.example/employees/{{#start.employee_id#}}"),
        "rewrite": llm(wording.prompts["rewrite"]),
        "search": {
            "dataset_ids": [id_of(LIBRARIES[lang].name)],
            "query_variable_selector": ["sys", "query"] if "last_message" in bugs else ["rewrite", "text"],
            "retrieval_mode": "multiple",
            "multiple_retrieval_config": {"top_k": TOP_K, "reranking_enable": False},
        },
        "write": llm(
            wording.prompts["write"],
            "search",
            max_tokens=wording.low_max_tokens if "cut_off" in bugs else 1024,
        ),
        **{node_id: {"answer": text, "variables": []} for node_id, text in answers.items()},
    }
    data = {node_id: {"title": title, **settings[node_id]} for node_id, title in wording.titles.items()}
    return chatflow_dsl(wording.app_name, wording.opening_statement, (), _NODES, data)
