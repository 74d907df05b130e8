import itertools

import pytest

from simulator.practice.settings import CLOSING_PHRASES, BotSettings
from simulator.practice.survey import Survey, SurveyState
from simulator.practice.survey_scripts import demo_personas


def replies(messages, **settings):
    survey, state, texts = Survey(BotSettings(**settings)), SurveyState(), []
    for message in messages:
        text, state = survey.reply(state, message)
        texts.append(text)
    return texts


def closing_replies(messages, lang="en", **settings):
    texts = replies(messages, lang=lang, **settings)
    return [number for number, text in enumerate(texts, 1) if CLOSING_PHRASES[lang] in text]


@pytest.mark.parametrize("lang", CLOSING_PHRASES)
@pytest.mark.parametrize("turns", [1, 2, 5, 30])
def test_closes_once_in_the_chosen_reply(lang, turns):
    assert closing_replies(["👍"] * 35, lang, turns=turns) == [turns]


@pytest.mark.parametrize("message", ["yes", "?"])
def test_never_says_the_same_twice_in_a_row(message):
    assert all(a != b for a, b in itertools.pairwise(replies([message] * 60, turns=20)))


def test_asks_again_once_then_moves_on():
    texts = replies(["hi", "?", "?"])
    assert ["how old" in text for text in texts] == [True, True, False]


def test_quotes_answers_but_not_a_farewell():
    assert any("{green} tea" in text for text in replies(["{green} tea, please"] * 20, turns=20))
    assert not any("see you" in text.lower() for text in replies(["See you next time!"] * 19, turns=20))


@pytest.mark.parametrize("lang", CLOSING_PHRASES)
def test_demo_scripts_end_on_the_closing_phrase_whatever_is_drawn_except_the_quitter(lang):
    *stayers, quitter = demo_personas(lang)
    assert len(stayers) >= 5
    for persona in stayers:
        for script in itertools.product(*persona["script"]):
            assert closing_replies(script, lang) == [len(script)]
    assert len(quitter["script"]) < BotSettings().turns


@pytest.mark.parametrize(
    "bad", [{"lang": "fr"}, {"turns": 0}, {"slots": -1}, {"fault_rate": 2}, {"faults": ("fire",)}]
)
def test_invalid_settings_are_refused(bad):
    with pytest.raises(ValueError, match=next(iter(bad)).rstrip("s")):
        BotSettings(**bad)
