"""List prices of models, as the installed genai-prices package has them. Nothing is fetched."""

from typing import Any

from simulator.scenario.values import at

# A short call, since some models cost more for a long prompt.
_TOKENS = 1_000


def list_price(url: str | None, model: str) -> dict[str, float] | None:
    """In USD for a million tokens. None for a server or a model that the package does not know."""
    # This import takes a third of a second.
    from genai_prices import Usage, calc_price

    usage, name = Usage(input_tokens=_TOKENS, output_tokens=_TOKENS), model.removeprefix("models/")
    try:
        cost = (
            calc_price(usage, name, provider_api_url=url)
            if url
            else calc_price(usage, name, provider_id="openai")
        )
    except LookupError:
        return None
    price = {"input": cost.input_price, "output": cost.output_price}
    # The package gives 0 for a price that it lacks too, and a budget would then never end a run.
    return (
        {side: float(usd * 1_000_000 / _TOKENS) for side, usd in price.items()}
        if all(price.values())
        else None
    )


def with_list_prices(scenario: Any) -> Any:
    """A budget in dollars needs prices. They become part of the scenario, so a resume counts the same."""
    if not at(scenario, "budget", "usd"):
        return scenario
    judge = scenario.get("judge")
    return _priced(scenario) | ({"judge": _priced(judge)} if isinstance(judge, dict) else {})


def _priced(section: dict[str, Any]) -> dict[str, Any]:
    llm = section.get("llm")
    if not isinstance(llm, dict) or llm.get("price") is not None:
        return section
    price = list_price(str(llm.get("url") or ""), str(llm.get("model")))
    return section | {"llm": llm | {"price": price}} if price else section
