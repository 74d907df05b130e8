"""Stored runs for the tests of findings."""

from simulator.analysis.findings.find import findings_of
from simulator.practice.support.bugs import CLOSING_PHRASES
from tests.support.runs import conversation, stored_run, turn
from tests.support.support_runs import support_rows


def support_run(path, *bugs, lang="en", **options):
    """The run, and for each bug the numbers of the conversations in which it showed."""
    rows, touched = support_rows(*bugs, lang=lang, **options)
    return stored_run(path, rows, {"stop": {"phrases": [CLOSING_PHRASES[lang]]}}), touched


def talk(number, *exchanges, **fields):
    """Each exchange is a message and its reply."""
    requests = [
        turn(place, at=number * 10 + place, user_message=said, bot_message=reply)
        for place, (said, reply) in enumerate(exchanges, 1)
    ]
    return conversation(number, requests, **fields)


def found(path, conversations, scenario=None):
    return findings_of(stored_run(path, conversations, scenario))
