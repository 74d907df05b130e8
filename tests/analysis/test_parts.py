from simulator.analysis.answers.table import question_table
from tests.support.runs import conversation, stored_run, turn


def test_the_table_of_questions_is_the_same_in_parts(tmp_path, monkeypatch):
    replies = ("It is 5 days.", "It is 5 days.", "Sorry, I don't know.", "Ask HR.", "It is 9 days.")
    rows = [
        conversation(n, [turn(1, user_message="How long?", bot_message=replies[n % 5]), turn(2)])
        for n in range(10)
    ]
    run = stored_run(tmp_path / "run", rows)
    whole = question_table(run)
    monkeypatch.setattr("simulator.analysis.answers.table.PART_ROWS", 7)
    assert question_table(run) == whole
    first = whole.questions[0]
    assert (first.ask, first.asked, first.distinct_replies, first.result) == ("How long?", 10, 4, "no_answer")
    assert [reply.text for reply in first.replies] == [replies[2], replies[0], replies[3]]
