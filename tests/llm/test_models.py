"""Prices, and models that a provider retires."""

import re
from datetime import date
from pathlib import Path

import pytest
from aiohttp import web

from simulator.errors import InputError, RunError
from simulator.llm.retired import model_notes, shutdown_dates
from simulator.scenario.loading import load_scenario
from simulator.scenario.prices import list_price
from simulator.web.setup.providers import PROVIDERS
from tests.support.models import FakeModel

ROOT = Path(__file__).parents[2]
OFFERED = ("README*.md", "docs/*.md", "scenarios/*.yaml", "simulator/cli/*.py", "simulator/jobs/init*")


def test_no_model_that_we_offer_has_a_shutdown_date():
    """Today's date plays no part. Only a new openai package can fail this, and it lists the successors."""
    texts = [file.read_text("utf-8") for pattern in OFFERED for file in ROOT.glob(pattern)]
    named = set(re.findall(r"(?:model: |--model |model=\")([\w.-]+)", "\n".join(texts)))
    assert PROVIDERS["openai"].model in named
    ours = named | {provider.model for provider in PROVIDERS.values()}
    assert {model: day for model, day in shutdown_dates().items() if model in ours} == {}


@pytest.mark.skipif("Deprecated" not in model_notes(), reason="this openai package has no notes on models")
def test_every_shutdown_date_of_the_package_is_read():
    written = set(map(date.fromisoformat, re.findall(r" (20\d\d-\d\d-\d\d)\b", model_notes())))
    assert written and set(shutdown_dates().values()) == written


def test_a_budget_in_dollars_takes_list_prices_unless_it_has_its_own():
    usual, own = PROVIDERS["openai"].model, {"input": 7.0, "output": 9.0}
    for provider in (PROVIDERS[name] for name in ("openai", "anthropic", "gemini", "openrouter")):
        price = list_price(provider.url, provider.model)
        assert 0.01 < price["input"] <= price["output"] < 100
    scenario = {"target": {"url": "http://localhost/v1", "api_key": "app-1"}, "personas": ["A nurse"]}
    scenario |= {"budget": {"usd": 1}, "judge": {"llm": {"model": usual, "price": own}}}
    stored = load_scenario(scenario | {"llm": {"model": usual}}).as_data()
    assert (stored["llm"]["price"], stored["judge"]["llm"]["price"]) == (list_price(None, usual), own)
    # A server of one's own has its own prices, whatever it calls the model.
    with pytest.raises(InputError, match=r"needs `llm\.price`"):
        load_scenario(scenario | {"llm": {"model": usual, "url": "http://localhost:8000/v1"}})


@pytest.mark.parametrize(
    ("status", "message", "day", "ending"),
    [
        (404, "This model models/fake is no longer available to new users.", None, "is retired"),
        (410, "fake has reached its end of life", None, "is retired"),
        (404, "The model `fake` does not exist", date(2020, 1, 1), "is retired"),
        (404, "The model `fake` does not exist", date(2999, 1, 1), "was not found"),
        (404, "This page is no longer here", date(2020, 1, 1), "was not found"),
    ],
)
async def test_a_retired_model_is_called_that(monkeypatch, status, message, day, ending):
    monkeypatch.setitem(shutdown_dates(), "fake", day or date.max)
    refusing = FakeModel(lambda _: web.json_response({"error": {"message": message}}, status=status))
    async with refusing.connected() as model:
        with pytest.raises(RunError, match=f"The model `fake` {ending} "):
            await model.complete([{"role": "user", "content": "hi"}])
