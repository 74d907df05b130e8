"""What can be set on the practice bot. Cheap to import: the command line reads its defaults here."""

from dataclasses import dataclass

from simulator.core.endings import BOT_FAILURES
from simulator.practice.knowledge.bugs import DEMO_BUGS, knowledge_bugs
from simulator.practice.support.bugs import parse_bugs

APPS = ("survey", "support", "knowledge", "expense", "photo")
# For each app that is a chatflow with a DSL: the bugs that `demo` and the web app switch on.
USUAL_BUGS = {
    "support": ("node_fails", "hidden_failure=30%", "dead_branch", "slow_node", "template=10%"),
    "knowledge": DEMO_BUGS,
    "expense": (),
}
CLOSING_PHRASES = {"en": "See you next time!", "ja": "ほなまたな！"}


@dataclass(frozen=True)
class BotSettings:
    """Raises ValueError, naming the setting, for a value that makes no sense."""

    lang: str = "en"
    turns: int = 5  # the reply that closes the survey; each repeated question adds one
    latency: float = 0.2  # median seconds from getting a slot to the first token
    chunk_delay: float = 0.02  # seconds between the chunks of a reply
    jitter: float = 0.2  # log-normal sigma of the latency; 0 is exact
    slots: int = 0  # requests served at once while the rest queue silently; 0 is unlimited
    max_active: int = 0  # requests accepted at once while the rest are refused; 0 is unlimited
    fault_rate: float = 0.0  # share of requests that get one of `faults`
    # Each causes the ending of its name. `conversation_lost` needs a Dify conversation to lose, and a
    # blocking Dify chat reports `bot_error` as an HTTP 400, as Dify does.
    faults: tuple[str, ...] = BOT_FAILURES
    seed: int = 0
    app: str = "survey"
    bugs: tuple[str, ...] = ()  # of the support or the knowledge app; see their `bugs` modules

    def __post_init__(self) -> None:
        if self.lang not in CLOSING_PHRASES:
            raise ValueError(f"lang must be one of {', '.join(CLOSING_PHRASES)}, not {self.lang!r}")
        if self.app not in APPS:
            raise ValueError(f"app must be one of {', '.join(APPS)}, not {self.app!r}")
        if self.app == "knowledge":
            knowledge_bugs(self.bugs)
        elif self.app == "support":
            parse_bugs(self.bugs, self.lang)
        elif self.bugs:
            raise ValueError(
                "bugs belong to the support and knowledge apps. Add --app support or --app knowledge"
            )
        if self.turns < 1:
            raise ValueError("turns must be at least 1")
        for name in ("latency", "chunk_delay", "jitter", "slots", "max_active"):
            if not getattr(self, name) >= 0:
                raise ValueError(f"{name} must be 0 or more")
        if not 0 <= self.fault_rate <= 1:
            raise ValueError("fault_rate must be between 0 and 1")
        for fault in self.faults:
            if fault not in BOT_FAILURES:
                raise ValueError(f"unknown fault {fault!r}; choose from {', '.join(BOT_FAILURES)}")
