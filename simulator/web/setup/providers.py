"""The model providers that the form offers. docs/providers.md has their settings."""

from typing import Any

from msgspec import Struct

from simulator.practice.variables import MODEL
from simulator.scenario.prices import list_price
from simulator.scenario.provider_keys import OPENAI_URL

STAND_IN = "stand-in"


class Provider(Struct):
    label: str
    url: str = ""
    model: str = ""
    variable: str = "MODEL_API_KEY"
    needs_key: bool = True
    shows_url: bool = False
    example_url: str = "https://example.com/v1"
    settings: dict[str, Any] = {}


PROVIDERS = {
    "openai": Provider("OpenAI", OPENAI_URL, "gpt-6-luna", "OPENAI_API_KEY"),
    "anthropic": Provider(
        "Anthropic", "https://api.anthropic.com/v1/", "claude-haiku-4-5", "ANTHROPIC_API_KEY"
    ),
    "gemini": Provider(
        "Google Gemini",
        "https://generativelanguage.googleapis.com/v1beta/openai/",
        "gemini-3.5-flash-lite",
        "GEMINI_API_KEY",
    ),
    "azure": Provider(
        "Azure OpenAI",
        variable="AZURE_OPENAI_API_KEY",
        shows_url=True,
        example_url="https://YOUR-RESOURCE.openai.azure.com/openai/v1/",
    ),
    "openrouter": Provider(
        "OpenRouter", "https://openrouter.ai/api/v1", "openai/gpt-oss-120b", "OPENROUTER_API_KEY"
    ),
    "ollama": Provider(
        "Ollama",
        "http://localhost:11434/v1",
        "qwen3:8b",
        needs_key=False,
        shows_url=True,
        settings={"timeout": "5m"},
    ),
    "vllm": Provider(
        "vLLM", "http://localhost:8000/v1", "Qwen/Qwen3-8B", "VLLM_API_KEY", needs_key=False, shows_url=True
    ),
    "other": Provider("", needs_key=False, shows_url=True),
    STAND_IN: Provider("", MODEL, STAND_IN, needs_key=False),
}


def price_of(url: str, model: str) -> dict[str, float] | None:
    return {"input": 0, "output": 0} if url == MODEL else list_price(url, model) if url and model else None


def provider_of(llm: dict[str, Any]) -> str:
    if "api-key" in llm.get("headers", {}):
        return "azure"
    url = (llm.get("url") or OPENAI_URL).rstrip("/")
    return next((name for name, known in PROVIDERS.items() if known.url.rstrip("/") == url), "other")
