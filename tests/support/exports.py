"""Small DSL exports, written as Dify writes them."""

from simulator.scenario.files.dsl import parse_dsl

PLAN = {"variable": "plan", "label": "Plan", "type": "select", "required": True, "options": ["free", "gold"]}


def node(node_id, kind="answer", parent=None, x=0, y=0, **data):
    item = {"id": node_id, "position": {"x": x, "y": y}, "data": {"type": kind, "title": node_id, **data}}
    return item | ({"parentId": parent} if parent else {})


def condition(variable, operator, value="", kind="string"):
    selector = variable.split(".")
    return {"variable_selector": selector, "comparison_operator": operator, "value": value, "varType": kind}


def if_else(node_id, *cases, join="and"):
    """Each case is a list of conditions. Their ids are c0, c1 and so on."""
    listed = [
        {"case_id": f"c{index}", "logical_operator": join, "conditions": conditions}
        for index, conditions in enumerate(cases)
    ]
    return node(node_id, "if-else", cases=listed)


def export(nodes, edges="", inputs=(PLAN,), **workflow):
    """`edges` is like "start>check check:c0>offer". A start node is added."""
    links = [
        (*f"{source}:source".split(":")[:2], target)
        for source, target in (e.split(">") for e in edges.split())
    ]
    graph = {
        "nodes": [node("start", "start", variables=list(inputs)), *nodes],
        "edges": [dict(zip(("source", "sourceHandle", "target"), link, strict=True)) for link in links],
    }
    return {"app": {"name": "app", "mode": "advanced-chat"}, "workflow": {"graph": graph, **workflow}}


def graph_of(*arguments, **options):
    return parse_dsl(export(*arguments, **options), "app.yml").graph
