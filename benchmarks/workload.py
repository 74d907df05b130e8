"""The work that every client is given. Standard library only: the peers' environments import it too."""

import dataclasses
import json
import statistics
from collections.abc import Sequence

API_KEY = "app-benchmark"
# In a run's folder: the authority that signed the server's certificate.
CA_FILE = "ca.pem"
MODEL_PATH = "/model/v1"
MODEL_DELAY = 0.1
PERSONA = "A commuter who buys a coffee on the way to work, and answers a café's survey on the train."


@dataclasses.dataclass(frozen=True)
class Workload:
    """A closed loop: `concurrency` users start evenly over `ramp` and run one conversation at a time."""

    concurrency: int
    conversations: int
    turns: int  # of each conversation
    events: int = 50  # of each reply, the closing one included
    first_token: float = 0.0  # this and the rest are in seconds
    gap: float = 0.0
    ramp: float = 0.0
    think: float = 0.0
    tls: bool = False
    played: bool = False  # a model writes each message
    chatflow: bool = False  # 14 of the events are those of a workflow and its nodes

    @property
    def total_turns(self) -> int:
        return self.conversations * self.turns

    @property
    def script(self) -> list[str]:
        return [
            f"Answer {turn}: a flat white, most mornings, on my way to work." for turn in range(self.turns)
        ]

    def start_offset(self, user: int) -> float:
        return self.ramp * user / self.concurrency

    def to_json(self) -> str:
        return json.dumps(dataclasses.asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Workload":
        return cls(**json.loads(text))


def model_url(bot_url: str) -> str:
    return bot_url.removesuffix("/v1") + MODEL_PATH


def chat_request(query: str, user: str, conversation_id: str) -> dict[str, object]:
    return {
        "inputs": {},
        "query": query,
        "user": user,
        "conversation_id": conversation_id,
        "response_mode": "streaming",
        "auto_generate_name": False,
    }


def percentiles_ms(seconds: Sequence[float]) -> dict[str, float]:
    cuts = statistics.quantiles(seconds, n=100, method="inclusive")
    return {"n": len(seconds), "p50": cuts[49] * 1000, "p99": cuts[98] * 1000}
