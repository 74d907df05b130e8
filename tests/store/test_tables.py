from simulator.core.records import Check, File, Tag
from tests.support.runs import conversation, stored_run, turn


def test_nested_records_become_rows_of_their_own_tables(tmp_path):
    request = turn(
        2,
        tags=[Tag(node_id="n", name="branch", value="false")],
        files=[File(direction="sent", name="a.png", bytes=3)],
        checks=[Check(check="contains: a", passed=False)],
    )
    rows = [
        conversation(0, [turn()]),
        conversation(1, [turn(), request], tags=[Tag(name="variables", value="{}")]),
    ]
    run = stored_run(tmp_path / "run", rows)
    assert run.tags.rows() == [
        ("run", 1, "default", None, None, None, "variables", "{}"),
        ("run", 1, "default", 2, 1, "n", "branch", "false"),
    ]
    assert run.files.rows() == [("run", 1, "default", 2, 1, "sent", "a.png", None, 3, None, None)]
    assert run.checks.rows() == [("run", 1, "default", 2, "contains: a", False, None)]


def test_odd_values_that_an_earlier_version_stored_are_read(tmp_path):
    requests = [
        turn(1, bot_tokens=12.0, bot_cost="0.5", message_id=7),
        turn(2, bot_tokens=10**30, bot_cost=10**400, message_id="m"),
        turn(3, bot_tokens=5, bot_cost=1),
    ]
    run = stored_run(tmp_path / "run", [conversation(0, requests, remote_id=3)])
    assert run.conversations["remote_id"].to_list() == ["3"]
    rows = run.turns.select("bot_tokens", "bot_cost", "message_id").rows()
    assert rows == [(12, 0.5, "7"), (None, None, "m"), (5, 1.0, None)]
