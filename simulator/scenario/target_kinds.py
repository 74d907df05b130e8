"""The kinds of target. Each has its line here, and its protocol in a module of `targets/`."""

from typing import Literal, NamedTuple


class TargetKind(NamedTuple):
    path: str | None  # of its class in `simulator.targets`; None where the user brings an object
    required: str  # scenario keys
    optional: str  # those that not every kind takes
    files: Literal["all", "images", "inputs", "declared", "none"] = "none"
    has_nodes: bool = False
    reports: Literal["cost", "tokens", "nothing"] = "nothing"
    # The product behind it, where that has advice, a form and traces of its own.
    platform: Literal["dify"] | None = None
    # How the proxy that it ships with names itself. That one is worth no warning.
    own_proxy: str | None = None

    @property
    def keys(self) -> list[str]:
        return f"{self.required} {self.optional}".split()


_DIFY = TargetKind(
    "dify.target:DifyTarget",
    "url api_key",
    "inputs trace_ids dsl workflow_id",
    "all",
    True,
    "cost",
    platform="dify",
    own_proxy="Server: nginx",
)
_OF_WORKFLOWS = f"{_DIFY.optional} query_input answer_output history_input"

KINDS = {
    "dify": _DIFY,
    "dify-workflow": _DIFY._replace(optional=_OF_WORKFLOWS, files="inputs"),
    "openai": TargetKind(
        "openai.chat:OpenAITarget", "url model", "system params price", "images", False, "tokens"
    ),
    "http": TargetKind("generic_http:HttpTarget", "url answer", "method body session_id done error"),
    "python": TargetKind(None, "", "dsl", "declared", True, "cost"),
}
