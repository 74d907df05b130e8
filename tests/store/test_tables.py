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
