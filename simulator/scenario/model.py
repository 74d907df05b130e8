"""The keys of a scenario. The docstrings are the descriptions in its JSON Schema and in docs/scenario.md."""

# ruff: noqa: RUF012 (pydantic copies mutable defaults)

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, field_validator, model_validator

from simulator.core.language import english
from simulator.scenario.behaviours import Behaviours
from simulator.scenario.forms import (
    LIST,
    MAPPING,
    SCALAR,
    Section,
    WordsList,
    as_a_file,
    by_form,
    or_bare_text,
)
from simulator.scenario.load_settings import LoadSettings
from simulator.scenario.log_columns import LogColumnNames
from simulator.scenario.population import OwnEntry, PopulationEntry, Values, attributes_in
from simulator.scenario.prices import with_list_prices
from simulator.scenario.questions import AskSettings, Question
from simulator.scenario.steps import ScriptLine
from simulator.scenario.target_kinds import KINDS, TargetKind
from simulator.scenario.values import (
    Amount,
    Attribute,
    Body,
    Count,
    Encoding,
    Json,
    Parameter,
    PositiveCount,
    PositiveDuration,
    ProviderRate,
    Text,
    Words,
    check_pattern,
)

MAX_PERSONAS = 100_000
DEFAULT_TARGET = "default"


class Price(Section):
    """USD per million tokens."""

    input: Amount
    output: Amount

    def cost(self, prompt_tokens: int, completion_tokens: int) -> float:
        return (prompt_tokens * self.input + completion_tokens * self.output) / 1e6


class Endpoint(Section):
    url: Words | None = None
    """The API's base URL, such as `http://localhost/v1`. For `type: http`, the whole URL."""
    api_key: Text | None = Field(None, repr=False)
    """Best written `${NAME}`, which is read from the environment or `.env`."""
    headers: dict[str, Text] = Field({}, repr=False)
    """Extra request headers. `${NAME}` works here too."""
    ca_file: Words | None = None
    """A PEM or `.cer` file of extra certificate authorities."""


class TargetSettings(Endpoint):
    """The bot under test."""

    type: Literal[*KINDS] = "dify"  # type: ignore[valid-type]
    """`dify`, `dify-workflow`, `openai`, `http` or `python`."""
    stream: bool = True
    """Without streaming there is no time to first token."""
    timeout: PositiveDuration = 120.0
    """For the whole reply."""
    retries: Count = 0
    """How often to send a message again. It is sent again only if the bot cannot have taken it."""
    error_phrases: WordsList = []
    """A reply that contains one of these is a `bot_error`, even if it has a stop phrase."""
    connections: Literal["auto", "shared", "per_request"] = "auto"
    """`shared` reuses connections, and `per_request` opens one for each request."""
    inputs: dict[str, Json] = {}
    """Dify: the app's input variables, with `{{ x }}` for an attribute. A file input takes a path or a
    URL."""
    trace_ids: bool = False
    """Dify: send a trace id with each message, and store it as the tag `trace_id`."""
    dsl: Words | None = None
    """Dify: the app's DSL export, to measure which nodes and branches are reached."""
    workflow_id: Words | None = None
    """Dify: the ID of a published version of a chatflow or a workflow. Default: the newest."""
    query_input: Words = "query"
    """`dify-workflow`: the input that takes the message."""
    answer_output: Words | None = None
    """`dify-workflow`: the output that contains the reply."""
    history_input: Words | None = None
    """`dify-workflow`: the input that takes earlier turns. Without it, a conversation is one turn."""
    model: Words | None = None
    """`openai`: the model's name. Required."""
    system: Words | None = None
    """`openai`: the system prompt."""
    params: dict[str, Parameter] = {}
    """`openai`: more fields of the request."""
    price: Price | None = None
    """`openai`: `{input: 0.10, output: 0.50}`, in USD per million tokens."""
    method: Annotated[
        Literal["POST", "PUT", "PATCH", "GET"],
        BeforeValidator(
            lambda name: str(name).upper(),
            json_schema_input_type=Literal["POST", "PUT", "PATCH", "GET", "post", "put", "patch", "get"],
        ),
    ] = "POST"
    """`http`: `POST`, `PUT`, `PATCH` or `GET`."""
    body: Body = None
    """`http`: the JSON to send."""
    answer: Words | None = None
    """`http`: JMESPath to the reply's text, in the body, in each SSE event or in each line of NDJSON."""
    session_id: Words | None = None
    """`http`: JMESPath to an id. The latest one found is `{{ session_id }}`, which is null at first."""
    done: Words | None = None
    """`http`: JMESPath that is true for the closing event or line."""
    error: Words | None = None
    """`http`: JMESPath to an error inside HTTP 200."""

    @property
    def kind(self) -> TargetKind:
        return KINDS[self.type]

    @property
    def single_turn(self) -> bool:
        return self.type == "dify-workflow" and self.history_input is None


class LlmSettings(Endpoint):
    """A model on any OpenAI-compatible server."""

    model: Words
    """The model's name."""
    timeout: PositiveDuration = 60.0
    """For one call."""
    concurrency: PositiveCount | None = None
    """The most calls at the same time."""
    rate_limit: ProviderRate | None = None
    """The provider's limit on calls, such as `500/m`."""
    tokens_per_minute: PositiveCount | None = None
    """The provider's limit on tokens."""
    price: Price | None = None
    """`{input: 0.10, output: 0.50}`, in USD per million tokens."""
    params: dict[str, Parameter] = {}
    """More fields of the request, such as `{temperature: 1.0}`."""
    prompt: Words | None = None
    """Replaces the built-in system prompt of personas."""
    output: Literal["auto", "json", "text"] = "auto"
    """`json` or `text` forces how the model writes a persona's message."""


class PersonaSpec(Section):
    """One kind of user. With a script it needs no model."""

    # It is used alone too. Built before `Scenario`, it is built only once.
    model_config = ConfigDict(json_schema_extra=or_bare_text, defer_build=False)

    name: Words | None = None
    """Labels its conversations. Default: the start of the description."""
    description: Words | None = None
    """Who the model should be."""
    goal: Words | None = None
    """What this person came for."""
    opening: Words | None = None
    """A fixed first message."""
    weight: Amount = 1.0
    """Its share of the conversations: 3:1 over 40 is 30 and 10. `0` leaves the persona out."""
    attributes: dict[str, Attribute] = {}
    """Traits for the model and for `{{ x }}`, such as `{age: 34}`."""
    population: dict[str, OwnEntry] = {}
    """Replaces these entries of the top-level `population` for this persona."""
    script: Annotated[list[ScriptLine], Field(min_length=1)] | None = None
    """Fixed messages or steps in order, with no model. From an inner list, one message is drawn."""
    files: WordsList = []
    """Paths or URLs. A model-played persona attaches one when it is needed."""
    facts: dict[Words, Attribute] = {}
    """What this person knows, and says only when asked, such as an order number."""
    examples: WordsList = []
    """Messages that show how this person types. The model does not copy them."""
    behaviours: Behaviours | None = None
    """Replaces the top-level `behaviours` for this persona. `{}` turns them off."""
    topics: WordsList = []
    """What this person comes about: the next one in each conversation. In a JSON file, it is an attribute."""
    explore: Annotated[Count, Field(le=100)] = 0
    """After the script, up to this many questions (100 at most) about the bot's sources and replies."""
    off_topic: bool = False
    """This person asks for what the bot is not for, so a refusal is no finding."""
    in_a_row: Annotated[PositiveCount, Field(le=1000)] = 1
    """Conversations one after another at each of its turns, so that they meet in the bot."""

    @property
    def most_messages(self) -> int | None:
        """Of a script. Someone who explores also says goodbye."""
        return len(self.script) + self.explore + bool(self.explore) if self.script else None

    @model_validator(mode="before")
    @classmethod
    def _bare_text_is_a_description(cls, value: Any) -> Any:
        if isinstance(value, str) and (key := re.match(r"(name|description|script)(?:：|:(?! ))", value)):
            raise ValueError(
                english(
                    "would be read as one description. Write `{key}: `, with an ordinary space", key=key[1]
                )
            )
        return {"description": value} if isinstance(value, str) else value


class StopSettings(Section):
    """When a conversation is over."""

    phrases: WordsList = []
    """The bot's reply contains one of these."""
    patterns: WordsList = []
    """One of these regular expressions is found in the reply."""
    max_turns: PositiveCount = 20
    """The bot has replied to this many messages. Answers to forms do not count."""
    repeats: Count = 3
    """The bot gave the same reply this many times in a row. `0` turns it off."""

    @field_validator("patterns")
    @classmethod
    def _patterns_compile(cls, patterns: list[str]) -> list[str]:
        for pattern in patterns:
            check_pattern(pattern, pattern, "stop.phrases")
        return patterns

    @field_validator("repeats")
    @classmethod
    def _one_reply_is_no_loop(cls, repeats: int) -> int:
        if repeats == 1:
            raise ValueError(english("1 would call every reply a loop. Write 2 or more, or 0 to turn it off"))
        return repeats


class BudgetSettings(Section):
    """For the persona model, the bot and the judge together, across resumes."""

    tokens: PositiveCount | None = None
    """Ends the run when it is spent. It covers the models, the bot and all resumes."""
    usd: Annotated[Amount, Field(gt=0)] | None = None
    """The same in dollars. It needs `llm.price`, or a model with a known list price."""


class JudgeSettings(Section):
    criteria: dict[str, Words] = {}
    """A short name, and the statement that a good transcript makes true."""
    llm: LlmSettings | None = None
    """Also reviews replies and grades answers. Default: the scenario's `llm`."""


class ReviewSettings(Section):
    sample: PositiveCount
    """Conversations of each target, chosen by the seed."""


class Scenario(Section):
    """A doppelsim scenario: who talks to which bot, under what load."""

    model_config = ConfigDict(json_schema_extra=as_a_file)

    name: Words | None = None
    """Names the run folder. Default: the file's name."""
    seed: int = 0
    """The same seed gives the same people, script choices and think times."""
    language: Words | None = None
    """What played personas write in. Default: the language of each description. `ja` also makes the results
    Japanese."""
    target: TargetSettings | None = None
    """The bot."""
    targets: Annotated[dict[str, TargetSettings], Field(min_length=1)] | None = None
    """Instead of `target`: versions to compare, as `{v1: {...}, v2: {...}}`. The first is the baseline."""
    llm: LlmSettings | None = None
    """The model that plays every persona without a script."""
    personas: (
        Annotated[
            Annotated[list[PersonaSpec], Field(min_length=1, max_length=MAX_PERSONAS), LIST]
            | Annotated[Words, SCALAR],
            by_form(english("a list (start each persona with `- `) or the path of a file")),
        ]
        | None
    ) = None
    """A list, or the path of a .yaml .json .jsonl .csv .tsv .xlsx or .parquet file."""
    questions: (
        Annotated[
            Annotated[list[Question], Field(min_length=1, max_length=MAX_PERSONAS), LIST]
            | Annotated[Words, SCALAR],
            by_form(english("a list (start each question with `- `) or the path of a file")),
        ]
        | None
    ) = None
    """Instead of personas, or beside them: a list, or the path of a .xlsx .csv .tsv .yaml or .json file."""
    ask: AskSettings = Field(default_factory=AskSettings)
    replay: Words | None = None
    """Instead of personas: the user side of a run folder, or of chat logs."""
    reference: Words | None = None
    """Real logs of this bot. The run's user messages are compared with them, as `realism`."""
    log_columns: LogColumnNames = Field(default_factory=LogColumnNames)
    """Which column of `replay` or `reference` is which, if its headers are not known."""
    encoding: Encoding | None = None
    """Of the files of personas, questions and logs, such as cp932 or cp1252, if they are not read right."""
    population: dict[str, PopulationEntry] = {}
    """Attributes given to each conversation; a persona's own attribute wins."""
    topics: Annotated[
        Annotated[Literal["auto", "logs"], SCALAR] | Annotated[list[Words], LIST],
        by_form(english("`auto`, `logs` or a list of subjects")),
    ] = []
    """Subjects on which `llm` plans each conversation. `auto` has it name them; `logs` reads `reference`."""
    behaviours: Behaviours | None = None
    """Shares of messages in which people are difficult, such as `{terse: 30%, typo: 10%}`."""
    stop: StopSettings = Field(default_factory=StopSettings)
    """When a conversation is over."""
    load: LoadSettings = Field(default_factory=LoadSettings)
    """How many conversations, how many at once, and how fast."""
    budget: BudgetSettings = Field(default_factory=BudgetSettings)
    thresholds: WordsList = []
    """Rules such as `ttft_ms.p95 < 2s`. A miss exits 1."""
    judge: JudgeSettings | None = None
    review: Annotated[
        Annotated[bool, SCALAR] | Annotated[ReviewSettings, MAPPING],
        by_form(english("true, false or `{{sample: 200}}`")),
    ] = False
    """`true`, or `{sample: 200}` for each target: when the run ends, a model marks each reply that fails."""

    @model_validator(mode="before")
    @classmethod
    def _priced(cls, value: Any) -> Any:
        return with_list_prices(value)

    @property
    def criteria(self) -> dict[str, str]:
        return self.judge.criteria if self.judge else {}

    @property
    def judge_llm(self) -> LlmSettings | None:
        return (self.judge and self.judge.llm) or self.llm

    @property
    def drawn_attributes(self) -> dict[str, Values]:
        return attributes_in(self.population)

    @property
    def named_targets(self) -> dict[str, TargetSettings]:
        return self.targets or ({DEFAULT_TARGET: self.target} if self.target else {})

    def key_of_target(self, name: str) -> str:
        return f"targets.{name}" if self.targets else "target"

    def as_data(self) -> dict[str, Any]:
        """The keys that were set, as plain data that validates to this scenario again."""
        return self.model_dump(exclude_unset=True)
