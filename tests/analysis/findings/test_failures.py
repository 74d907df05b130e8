import pytest

from simulator.analysis.findings.find import findings_of, turns_behind
from simulator.core.records import Node, Tag
from simulator.errors import InputError
from tests.support.findings import found, support_run
from tests.support.runs import conversation, stored_run, turn


def node(name, status="succeeded", kind="llm"):
    return Node(name, name.title(), kind, status, 10.0)


def test_a_failure_behind_a_fallback_is_named_with_what_people_read(tmp_path):
    run, touched = support_run(tmp_path, "hidden_failure=20%", conversations=60)
    (finding,) = findings_of(run)
    assert (finding.kind, finding.node_id) == ("node_failed", "billing_api")
    assert "status code 401" in finding.title and "API key" in finding.advice
    assert finding.examples[0].quote == "Your bill for this month is unknown."
    assert (finding.conversations, finding.share) == (count := len(touched["hidden_failure"]), count / 60)
    assert set(turns_behind(run, [finding.id])["conversation"]) == touched["hidden_failure"]
    with pytest.raises(InputError, match=f"no finding `other`. Its findings are: {finding.id}"):
        turns_behind(run, ["other"])


def test_a_node_that_ends_its_request_is_one_finding_with_one_id_in_any_run(tmp_path):
    def failing(number, target, error):
        nodes = [node("fetch", "failed"), node("each", "failed", "iteration")]
        tags = [Tag(node_id="fetch", name="node_error", value=error)] if error else None
        request = turn(error="bot_error", detail="The workflow failed", nodes=nodes, tags=tags)
        return conversation(number, [request], target=target)

    (first,) = found(tmp_path / "a", [failing(0, "v1", "{no} request 8f3a21")])
    (second,) = found(tmp_path / "b", [failing(number, "v2", None) for number in range(3)])
    assert first.id == second.id
    assert first.title.endswith("no answer: {no} request 8f3a21")
    assert second.title.endswith("no answer: The workflow failed")
    assert (first.examples[0].quote, first.examples[0].speaker) == ("message 1", "user")


def test_failed_requests_go_by_cause_and_by_node(tmp_path):
    requests = [
        *(turn(error="http_error", http_status=500, detail=f"HTTP 500: job {n}4711") for n in range(3)),
        turn(error="http_error", http_status=502, detail="HTTP 502"),
        turn(error="empty_reply", nodes=[node("start"), node("route")]),
        turn(error="timeout", nodes=[node("start"), node("search")]),
        turn(error="cancelled"),
        turn(error="timeout", measured=False),
    ]
    findings = found(tmp_path, [conversation(n, [request]) for n, request in enumerate(requests)])
    assert [(f.kind, f.conversations, f.node_id) for f in findings] == [
        ("request_failed", 3, None),
        ("request_failed", 1, None),
        ("request_failed", 1, "route"),
        ("request_failed", 1, "search"),
    ]
    assert len({finding.id for finding in findings}) == 4


def test_a_reply_that_streams_for_ever_blames_no_node(tmp_path):
    detail = "The reply began, but had not ended after 60 s."
    request = turn(error="timeout", detail=detail, ttft_ms=300.0, nodes=[node("start"), node("search")])
    (finding,) = found(tmp_path, [conversation(0, [request])])
    assert finding.node_id is None
    assert finding.title.endswith(detail) and "max_tokens" in finding.advice


@pytest.mark.parametrize(("capacity", "counted"), [({"steps": []}, "2 of 5"), (None, "1 of 2")])
def test_a_capacity_search_counts_every_conversation(tmp_path, capacity, counted):
    requests = [turn(error=error, measured=kept) for error in ("timeout", None) for kept in (True, False)]
    rows = [conversation(n, [request], measured=request.measured) for n, request in enumerate(requests)]
    rows.append(conversation(4, [], termination="cancelled"))
    (finding,) = findings_of(stored_run(tmp_path, rows, capacity=capacity))
    assert f"in {counted} conversations" in finding.title


@pytest.mark.parametrize("kind", ["dify", "openai"])
def test_only_dify_gets_advice_about_dify(tmp_path, kind):
    silence = turn(error="timeout", detail="No whole reply in 60 s.")
    requests = [turn(error="http_error", http_status=500, detail="HTTP 500"), silence]
    target = {"type": kind, "url": "http://127.0.0.1:9/v1"} | ({"model": "m"} if kind == "openai" else {})
    findings = found(tmp_path, [conversation(n, [r]) for n, r in enumerate(requests)], {"target": target})
    assert ["Dify" in finding.advice for finding in findings] == [kind == "dify"] * 2
