"""Conversations with the practice support chatflow, in virtual time and without sockets."""

from simulator.practice.settings import BotSettings
from simulator.practice.support.customers import support_scenario
from tests.support.simulation import simulate
from tests.support.support_target import ImpatientCustomer, SupportTarget


def support_rows(*bugs, lang="en", conversations=114, seed=0, expecting=False):
    """The rows, and for each bug the numbers of the conversations in which it showed.

    With `expecting`, the people are plain scripts that `expect` the return period in a reply on returns.
    """
    bot = SupportTarget(BotSettings(lang, app="support", bugs=bugs, seed=seed))
    customer = ImpatientCustomer(lang)
    keys = support_scenario(lang) | {"personas": customer.personas, "seed": seed}
    del keys["target"]
    load = {"conversations": conversations, "concurrency": 50}
    if expecting:
        customer, keys["personas"] = None, support_scenario(lang)["personas"]
        for script in (persona["script"] for persona in keys["personas"]):
            script[:] = map(_expecting_30_days, script)
    return simulate(bot, load, persona=customer, **keys), bot.touched


def _expecting_30_days(wordings):
    is_about_returns = "return" in wordings[0] or "返品" in wordings[0]
    return {"say": wordings, "expect": {"contains": "30"}} if is_about_returns else wordings
