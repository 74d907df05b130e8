"""What goes with each practice app: its DSL, and people who use it."""

from collections.abc import Iterable

from simulator.practice.dsl import Json
from simulator.practice.expense.app import expense_dsl, expense_scenario
from simulator.practice.knowledge.dsl import knowledge_dsl
from simulator.practice.knowledge.staff import knowledge_scenario
from simulator.practice.support.customers import support_scenario
from simulator.practice.support.dsl import support_dsl

# Of the chatflows, which are the apps that have a DSL.
SCENARIOS = {"support": support_scenario, "knowledge": knowledge_scenario, "expense": expense_scenario}


def dsl_of(app: str, lang: str, bugs: Iterable[str] = ()) -> Json:
    names = {bug.partition("=")[0].strip() for bug in bugs}
    if app == "expense":
        return expense_dsl(lang)
    return support_dsl(lang, names) if app == "support" else knowledge_dsl(lang, names)
