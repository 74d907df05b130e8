"""What the web app calls each key of a scenario, also those that have no field."""

import re

from simulator.core.language import english
from simulator.web.setup.fields import OF_SCENARIO, WAYS_TO_ASK, of_bot, of_model

# By key. The keys of a bot or a model are under `target` and `llm`.
WITH_A_FIELD = {
    **{field.key: field.label for field in OF_SCENARIO.values() if field.label and field.key != "thresholds"},
    **{f"llm.{field.key}": field.label for field in of_model("").values()},
    **{
        f"target.{field.key}": field.label
        for field in (of_bot("bot", "dify") | of_bot("bot", "openai")).values()
        if field.label
    },
    **WAYS_TO_ASK,
    "target": english("Your bot"),
    "targets": english("Compare versions"),
    "llm": english("The model that plays the personas"),
    "budget": english("The cap on spending"),
}
_OF_ENDPOINTS = {
    "headers": english("Extra headers"),
    "ca_file": english("Certificate file"),
    "timeout": english("Time limit (seconds)"),
    "params": english("Extra parameters"),
    "price": english("Price"),
}
_REQUEST, _READING = english("Format of the request"), english("Format of the reply")
LABELS = {
    **{f"{section}.{key}": label for section in ("target", "llm") for key, label in _OF_ENDPOINTS.items()},
    "expect": english("Expected reply"),
    "seed": english("Random seed"),
    "language": english("Language"),
    "log_columns": english("Columns of the logs"),
    "encoding": english("Text encoding"),
    "population": english("Attributes of the people"),
    "topics": english("Topics"),
    "behaviours": english("Difficult messages"),
    "thresholds": english("Condition to pass"),
    "judge.criteria": english("Criterion"),
    "judge.llm": english("The model that judges"),
    "stop.patterns": english("Closing patterns"),
    "stop.repeats": english("Equal replies that end a conversation"),
    "load.grace": english("Time to finish (seconds)"),
    "load.ramp_up": english("Time to reach the full load (seconds)"),
    "load.rate_limit": english("Most requests to the bot"),
    "load.arrival_rate": english("Rate of new conversations"),
    "load.stages": english("Stages of the load"),
    "load.warm_up": english("Warm-up (seconds)"),
    "load.abort_when": english("Condition to stop"),
    "load.outage_wait": english("Wait for a bot that is down (seconds)"),
    "load.order": english("Order of the versions"),
    "load.block": english("Conversations before the next version"),
    "target.type": english("Kind of bot"),
    "target.inputs": english("The app's inputs"),
    "target.stream": english("Streaming"),
    "target.retries": english("Times to send again"),
    "target.error_phrases": english("Phrases that mean an error"),
    "target.connections": english("Reuse of connections"),
    "target.trace_ids": english("Trace IDs"),
    "target.system": english("System prompt"),
    **{f"target.{key}": _REQUEST for key in ("method", "body", "query_input", "history_input")},
    **{f"target.{key}": _READING for key in ("answer", "answer_output", "session_id", "done", "error")},
    "llm.concurrency": english("Most calls at once"),
    "llm.rate_limit": english("Limit on calls"),
    "llm.tokens_per_minute": english("Limit on tokens a minute"),
    "llm.prompt": english("System prompt"),
    "llm.output": _READING,
    **WITH_A_FIELD,
}
BEHAVIOURS = {
    "terse": english("Very short"),
    "typo": english("With a typo"),
    "digress": english("Off the subject"),
    "ask_back": english("Asks back"),
    "change_mind": english("Changes their mind"),
    "impatient": english("Impatient"),
    "unsupported": english("Asks for the impossible"),
}


def general(key: str) -> str:
    """The key as the tables have it, whichever bot or model it is of."""
    return re.sub(r"^targets\.[^.]+", "target", re.sub(r"^judge\.llm(?=\.)", "llm", key))
