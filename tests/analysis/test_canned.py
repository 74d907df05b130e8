import random
import uuid

import pytest

from simulator.analysis.figures.canned import canned_share, commonest_reply, reply_marks
from tests.support.runs import conversation, stored_run, turn

SORRY = "申し訳ありません。エラーが発生しました。"


def words(*seed):
    return "".join(random.Random(str(seed)).choices("あいうえおかきくけこさしすせそ", k=12))


def talks(reply, target="default", count=30, message=words, slow=1.0, **fields):
    """Conversations of three turns. `reply(number, step)` gives a fixed text, or None for a fresh one."""

    def request(number, step):
        text = reply(number, step)
        latency = 50.0 if text and SORRY in text else slow * (900.0 + 7 * (number % 20))
        said = {"user_message": message(number, step), "bot_message": text or words(target, number, step)}
        return turn(step, number, latency_ms=latency, ttft_ms=latency / 2, **said)

    return [
        conversation(
            n, [request(n, step) for step in (1, 2, 3)], target=target, termination="script_end", **fields
        )
        for n in range(count)
    ]


def marks_of(path, rows):
    run = stored_run(path, rows)
    return reply_marks(run.scan("conversations"), run.scan("turns"), "default"), run


@pytest.mark.parametrize(
    ("reply", "canned", "stuck"),
    [
        (lambda n, step: None, 0, 0),
        (lambda n, step: ["お名前は？", "ご年齢は？", "ご職業は？"][step - 1], 0, 0),
        (lambda n, step: f"Question {step}: how was it?", 0, 0),
        (lambda n, step: SORRY, 90, 60),
        (
            lambda n, step: f"{SORRY} (ID: {uuid.UUID(int=random.Random(n * 9 + step).getrandbits(128))})",
            90,
            60,
        ),
        (lambda n, step: SORRY if n % 3 == step - 1 else None, 30, 0),
        (lambda n, step: f"{SORRY}受付番号{n}" if step == 2 and n % 3 == 0 else None, 10, 0),
    ],
)
def test_what_is_stuck_or_canned(tmp_path, reply, canned, stuck):
    marks, run = marks_of(tmp_path, talks(reply))
    assert (marks["canned"].sum(), marks["stuck"].sum()) == (canned, stuck)
    assert canned_share(marks) == pytest.approx(canned / 90)
    quote = commonest_reply(marks.filter("canned"), run.scan("turns"), "default")
    assert quote.startswith(SORRY) if canned else quote is None


def test_the_same_answer_to_the_same_question_is_not_canned(tmp_path):
    marks, _ = marks_of(tmp_path, talks(lambda n, step: "9時からです。", message=lambda *_: "何時から？"))
    assert canned_share(marks) == 0


def test_a_closing_reply_is_not_canned(tmp_path):
    def closing(n):
        texts = [words(n, step) for step in range(n % 3)] + ["ありがとうございました。"]
        return [turn(i + 1, user_message=words(i, n, "u"), bot_message=text) for i, text in enumerate(texts)]

    marks, _ = marks_of(tmp_path, [conversation(n, closing(n)) for n in range(30)])
    assert canned_share(marks) == 0


def test_no_reply_has_no_share(tmp_path):
    marks, _ = marks_of(tmp_path, [conversation(0, [turn(error="timeout")])])
    assert canned_share(marks) is None


def test_a_queue_for_some_makes_no_usual_reply_quick(tmp_path):
    rows = talks(lambda n, step: ["Got it.", "I see."][(n + step) % 2] if step < 3 else None)
    for row in rows[::3]:
        for request in row.requests:
            request.latency_ms += 5000
    marks, _ = marks_of(tmp_path, rows)
    assert marks["repeated"].any() and not marks["quick"].any()
