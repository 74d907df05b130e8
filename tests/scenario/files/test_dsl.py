"""Reading a DSL export: its shape, its texts, and none of its secrets."""

import copy
import random
from contextlib import suppress

import msgspec
import pytest

from simulator.errors import InputError
from simulator.scenario.files.documents import read_document
from simulator.scenario.files.dsl import parse_dsl, read_dsl
from simulator.scenario.graph import Graph
from tests.support.exports import condition, export, graph_of, if_else, node
from tests.support.recorded_support import DSL


def test_a_recorded_chatflow():
    dsl = read_dsl(DSL)
    graph = dsl.graph
    assert (len(graph.nodes), len(graph.edges), len(graph.branches)) == (20, 19, 13)
    assert graph.inputs[0].options == ["フリー", "スタンダード", "プレミアム"]
    assert [(node.title, branch.label, branch.never) for node, branch in graph.branches if branch.never] == [
        ("引き止め判定", 'plan is "Premium"', "not_an_option")
    ]
    assert graph.routes().keys() - graph.routes(possible_only=True).keys() == {"1735000000014"}
    assert dsl.texts.prompts["1735000000004"] == "配送について案内します。"
    stored = msgspec.json.encode(graph)
    assert "案内します" not in stored.decode()
    assert msgspec.json.decode(stored, type=Graph) == graph


def test_a_chat_app_has_inputs_and_a_prompt_but_no_graph():
    dsl = read_dsl(DSL.with_name("chat-app.yml"))
    assert (dsl.graph.mode, dsl.graph.nodes, [item.name for item in dsl.graph.inputs]) == (
        "chat",
        [],
        ["nickname"],
    )
    assert list(dsl.texts.prompts) == [""]


def test_old_and_new_kinds_of_node():
    graph = graph_of(
        [
            node("old", "if-else", conditions=[condition("sys.query", "empty")]),
            node("api", "http-request", error_strategy="fail-branch"),
            node("ask", "human-input", user_actions=[{"id": "yes", "title": "Approve"}]),
            node(
                "sort", "question-classifier", classes=[{"id": 1, "label": "IT", "name": "PCs and accounts"}]
            ),
            node("each", "iteration", start_node_id="first"),
            node("first", "iteration-start", parent="each"),
            {"id": "note", "type": "custom-note", "data": {"type": ""}},
        ],
        "start>each start>gone sort:deleted>api",
    )
    assert [(node.id, branch.id, branch.label) for node, branch in graph.branches] == [
        ("old", "true", "sys.query empty"),
        ("old", "false", "not (sys.query empty)"),
        ("api", "fail-branch", "on failure"),
        ("ask", "yes", "Approve"),
        ("ask", "__timeout", "timeout"),
        ("sort", "1", "IT"),
    ]
    assert (len(graph.edges), list(graph.routes())) == (1, ["start", "each", "first"])


SECRETS = [
    "hunter",
    "envvalue",
    "authkeyx",
    "tenant-blue",
    "queryk3y",
    "bodypass",
    "toolkeyx",
    "codekeyx",
    "urlpass",
]


def test_no_secret_is_taken_wherever_it_was_pasted():
    pasted = " ".join([*SECRETS, "https://internal.example/hook", "sk-0123456789abcdefghijklmn"])
    api = {
        "url": "https://bot:urlpass@internal.example/hook?api_key=queryk3y",
        "authorization": {"type": "api-key", "config": {"type": "bearer", "api_key": "authkeyx"}},
        "headers": "Content-Type:application/json\nX-Tenant:tenant-blue",
        "body": {"type": "form-data", "data": [{"key": "password", "value": "bodypass"}]},
    }
    data = export(
        [
            node("api", "http-request", **api),
            node("tool", "tool", tool_configurations={"api_key": {"type": "mixed", "value": "toolkeyx"}}),
            node("code", "code", code="TOKEN = 'codekeyx'"),
            node("llm", "llm", title=pasted, prompt_template=[{"text": f"Be kind. {pasted}"}]),
            node("sort", "question-classifier", classes=[{"id": "1", "name": pasted}]),
            if_else(
                "if",
                *([condition("sys.query", "is", secret)] for secret in [*SECRETS, "007"]),
                [condition("env.LEFT_OUT", "is", "opensesame")],
                [condition("start.password", "is", "letmein")],
            ),
        ],
        environment_variables=[
            {"name": "A", "value": "hunter", "value_type": "secret"},
            {"name": "B", "value": "envvalue", "value_type": "string"},
            {"name": "C", "value": "007", "value_type": "string"},
            {"name": "D", "value": "gold", "value_type": "string"},
        ],
    )
    dsl = parse_dsl(data, "app.yml")
    taken = f"{dsl.graph} {dsl.texts}"
    hidden = [*SECRETS, "007", "opensesame", "letmein", "internal.example", "sk-0123"]
    assert [secret for secret in hidden if secret in taken] == []
    assert ("Be kind." in taken, dsl.graph.inputs[0].options) == (True, ["free", "gold"])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"services": {}}, "not the DSL export"),
        ([], "not the DSL export"),
        ({"app": {"mode": "rag"}}, "`app.mode` is none of"),
        ({"app": {"mode": "workflow"}}, "no start node"),
        (export([node("start")]), "another node's id"),
        (export([{"id": "a"}]), r"nodes\[1\]` has no `id` or no `data.type`"),
        (export([node("a", parent="b"), node("b", parent="a")]), "inside itself"),
        (export([node("a", "if-else", cases="x")]), "cases` is not a list"),
        (export([node(str(number)) for number in range(1000)]), "the limit is 1,000"),
    ],
)
def test_a_refusal_names_the_cause(data, cause):
    with pytest.raises(InputError, match=f"^app.yml: .*{cause}"):
        parse_dsl(data, "app.yml")


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def test_a_damaged_export_is_read_or_refused():
    chance, original, read = random.Random(0), read_document(DSL), 0
    odd = [None, "", "x", 7, 1e400, True, [], {}, [None], [[]], [{}], {"a": {}}, "1735000000003", "false"]
    for _ in range(150):
        data = copy.deepcopy(original)
        for holder, key in chance.sample(list(places(data)), 8):
            holder[key] = copy.deepcopy(chance.choice(odd))
        with suppress(InputError):
            graph = parse_dsl(data, "app.yml").graph
            assert msgspec.json.decode(msgspec.json.encode(graph), type=Graph).routes() == graph.routes()
            read += 1
    assert 20 < read < 150


@pytest.mark.parametrize(
    ("title", "operator", "value", "is_stored"),
    [
        ("Staff?", "is", "Hunter2!x9", False),
        ("Staff?", "contains", "admin123", False),
        ("合言葉の確認", "is", "ひらけごま", False),
        ("Forgot the password?", "contains", "forgot", True),
        ("Which order?", "is", "A-1024-2025", True),
    ],
)
def test_a_password_that_is_only_in_a_condition(title, operator, value, is_stored):
    check = if_else("if", [condition("sys.query", operator, value)])
    check["data"]["title"] = title
    dsl = parse_dsl(
        export([check, node("llm", "llm", prompt_template=[{"text": f"Ask for {value}"}])]), "app"
    )
    assert (value in repr(dsl.graph)) == (value in repr(dsl.texts)) == is_stored
