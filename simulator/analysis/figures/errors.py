"""The commonest errors of a target, each with what to do about it."""

import re

import polars as pl

from simulator.analysis.figures.target import FAILED
from simulator.analysis.model import ErrorGroup
from simulator.core.language import english
from simulator.core.net.settings import OUT_OF_PORTS, PORT_ADVICE
from simulator.scenario.model import Scenario

_MOST_ERRORS = 10
# Ids, ports and counts differ between otherwise equal errors.
_VARYING = r"[0-9a-fA-F-]{8,}|[0-9]+"
ERROR_KIND = pl.col("detail").str.replace_all(_VARYING, "").str.head(80)

# The first entry whose cause and pattern match gives the advice. That of the target's platform comes first.
_DIFY_ADVICE = (
    ("http_error", r"^HTTP 40[13]", english("Check `api_key`, and that the app's API access is on.")),
    (
        "http_error",
        "not_chat_app|not_workflow_app",
        english("Match `type` to the app: `dify` or `dify-workflow`."),
    ),
    ("http_error", "blocking mode", english("Agent apps only stream: set `stream: true`.")),
    (
        "http_error",
        "completion_request_error|provider_",
        english("The bot's model failed: check its provider."),
    ),
    ("http_error", "Run failed", english("A node of the flow failed: see the app's logs in Dify.")),
    ("http_error", "invalid_param", english("Compare `inputs` with the app's input form.")),
    (
        "http_error",
        r"^HTTP 500",
        english("Read the server's log. Dify does this when its database pool is used up."),
    ),
    ("rate_limited", "maximum concurrent", english("Raise the app's max active requests, or set `retries`.")),
    (
        "timeout",
        "^No ",
        english("Stock Dify queues past 10 requests: add workers, lower the load or raise `timeout`."),
    ),
)
_ADVICE = (
    ("http_error", r"^HTTP 40[13]", english("Check `api_key`, and that it may use this bot.")),
    ("http_error", r"^HTTP 3", english("Redirects are not followed: put the final address in `url`.")),
    (
        "http_error",
        r"^HTTP 50[2-4]",
        english("A proxy could not reach the bot: look at its workers, or lower the load."),
    ),
    ("http_error", "", english("Read the server's log for these requests.")),
    ("rate_limited", "", english("Lower the load with `load.rate_limit`, or raise the bot's limit.")),
    (
        "bot_error",
        "^The reply holds an error phrase",
        english("The bot answered with an error in words: see its logs."),
    ),
    (
        "bot_error",
        r"(?i)rate.?limit|429",
        english("The bot's model provider is limiting it: raise that quota."),
    ),
    ("bot_error", "", english("The bot failed after accepting the message: see its logs.")),
    (
        "timeout",
        "^The reply began",
        english("That is no queue: read it with `show --cause`, then limit `max_tokens` or raise `timeout`."),
    ),
    ("timeout", "", english("The bot may be overloaded: add workers, lower the load or raise `timeout`.")),
    (
        "connection_error",
        "",
        english("Check that the bot is up, and the connection limits of it and its proxy."),
    ),
    (
        "invalid_response",
        "",
        english("Check `url` and `type`, and that no proxy cuts or rewrites the stream."),
    ),
    (
        "empty_reply",
        "",
        english("A branch of the bot ends without an answer: read these with `show --cause`."),
    ),
    (
        "conversation_lost",
        "",
        english("The bot began a new conversation: check that its servers share one database."),
    ),
    ("persona_error", "overflow", english("Use a model with a longer context, or lower `stop.max_turns`.")),
    ("persona_error", "", english("Check the `llm` settings; `resume` runs these again.")),
    ("simulator_error", f"^{OUT_OF_PORTS}", PORT_ADVICE),
    ("simulator_error", "", english("Not the bot's fault; `resume` runs these again.")),
    (
        "dropped",
        "",
        english("Arrivals found the cap full: raise `load.concurrency`, or the bot is too slow."),
    ),
)
_OF_PLATFORM: dict[str | None, tuple[tuple[str, str, str], ...]] = {"dify": _DIFY_ADVICE}


def failed_rows(conversations: pl.LazyFrame, turns: pl.LazyFrame, target: str) -> pl.LazyFrame:
    """Failed requests, and the conversations that failed through no fault of the bot."""
    ours = (pl.col("target") == target) & pl.col("measured")
    of_bot = turns.filter(ours, FAILED).select("conversation", "http_status", "detail", cause="error")
    of_others = conversations.filter(
        ours, pl.col("termination").is_in(["persona_error", "simulator_error", "dropped"])
    ).select("conversation", http_status=pl.lit(None, pl.Int64), detail="detail", cause="termination")
    return pl.concat([of_bot, of_others])


def commonest_errors(
    conversations: pl.LazyFrame, turns: pl.LazyFrame, target: str, platform: str | None
) -> list[ErrorGroup]:
    groups = (
        failed_rows(conversations, turns, target)
        .group_by("cause", "http_status", kind=ERROR_KIND)
        .agg(count=pl.len(), detail=pl.col("detail").min())
        .sort("count", "cause", "detail", descending=[True, False, False])
        .head(_MOST_ERRORS)
        .drop("kind")
        .collect()
    )
    return [
        ErrorGroup(**error, advice=advice_for(error["cause"], error["detail"], platform))
        for error in groups.to_dicts()
    ]


def platform_of(scenario: Scenario, target: str) -> str | None:
    settings = scenario.named_targets.get(target)
    return settings.kind.platform if settings else None


def advice_for(cause: str, detail: str | None, platform: str | None) -> str | None:
    known = (*_OF_PLATFORM.get(platform, ()), *_ADVICE)
    matching = (advice for of, pattern, advice in known if of == cause and re.search(pattern, detail or ""))
    return next(matching, None)
