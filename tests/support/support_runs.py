"""Conversations with the practice support chatflow, in virtual time and without sockets."""

from simulator.practice.settings import BotSettings
from simulator.practice.support.offline import ImpatientCustomer, SupportTarget
from simulator.practice.support.people import support_scenario
from tests.support.simulation import simulate


def support_rows(*bugs, lang="en", conversations=114, seed=0):
    """The rows, and for each bug the numbers of the conversations in which it showed."""
    bot = SupportTarget(BotSettings(lang, app="support", bugs=bugs, seed=seed))
    customer = ImpatientCustomer(lang)
    keys = support_scenario(lang) | {"personas": customer.personas, "seed": seed}
    del keys["target"]
    load = {"conversations": conversations, "concurrency": 50}
    return simulate(bot, load, persona=customer, **keys), bot.touched
