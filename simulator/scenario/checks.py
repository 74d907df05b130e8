"""Mistakes that span several keys. Each problem names the key and the fix."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import jmespath

from simulator.core.language import about, english
from simulator.core.metrics import FIGURES, Use, metric_named
from simulator.errors import InputError, did_you_mean
from simulator.scenario.load_settings import LoadSettings
from simulator.scenario.model import Endpoint, PersonaSpec, Scenario, TargetSettings
from simulator.scenario.rules import Rule, parse_rule
from simulator.scenario.secrets import JSON_FIELDS, REFERENCE, endpoints_in
from simulator.scenario.steps import expectations_of, files_of, form_step_of, questions_of, texts_of
from simulator.scenario.target_kinds import KINDS
from simulator.scenario.template import fold, placeholders

HTTP_PLACEHOLDERS = ("message", "session_id", "user", "history")
PROMPT_PLACEHOLDERS = ("description", "goal", "attributes", "language", "manner")
ABORT_FIGURES = tuple(name for name, figure in FIGURES.items() if Use.ABORT_WHEN in figure.uses)
_MOST_PERSONA_PROBLEMS = 20
_SHARED_KEYS = {
    *Endpoint.model_fields,
    "type",
    "stream",
    "timeout",
    "retries",
    "error_phrases",
    "connections",
}
# Other ways of writing a variable, which would be sent as text.
_FOREIGN_REFERENCE = re.compile(r"\$\{|(?:^| )(?:\$[A-Z_][A-Z0-9_]*|%[A-Z_][A-Z0-9_]*%)(?:$|/)")
_EXAMPLES = {
    "url": "http://localhost/v1",
    "api_key": "${DIFY_API_KEY}",
    "model": "NAME",
    "answer": "reply.text",
}


def problems_of(scenario: Scenario) -> Iterator[str]:
    if scenario.target and scenario.targets:
        yield english("target: cannot stand beside `targets`. Keep one of them.")
    elif not scenario.named_targets:
        yield english("target: is required. Add the bot's `url` and `api_key` under it.")
    if scenario.personas and scenario.replay:
        yield english("replay: cannot stand beside `personas`. Keep one of them.")
    elif scenario.questions and scenario.replay:
        yield english("replay: cannot stand beside `questions`. Keep one of them.")
    elif not (scenario.personas or scenario.replay or scenario.questions):
        yield english(
            "personas: is required. List some descriptions or scripts, or use `questions` or `replay`."
        )
    for name, target in scenario.named_targets.items():
        yield from _target_problems(target, scenario.key_of_target(name))
    yield from _reference_problems(scenario)
    yield from _load_problems(scenario.load)
    if scenario.load.think_time == "logs" and not (scenario.reference or scenario.replay):
        yield english("load.think_time: `logs` needs real logs. Add `reference: FILE`.")
    if scenario.topics == "logs" and not scenario.reference:
        yield english("topics: `logs` needs real logs. Add `reference: FILE`.")
    for key, llm in (("llm", scenario.llm), ("judge.llm", scenario.judge and scenario.judge.llm)):
        if llm and scenario.budget.usd and not llm.price:
            yield about(
                "budget.usd",
                english(
                    "needs `{key}.price`, in USD per million tokens: {{input: 0.15, output: 0.6}}.", key=key
                ),
            )
        if llm and (taken := {"model", "messages"} & llm.params.keys()):
            yield about(f"{key}.params.{min(taken)}", english("is set by doppelsim. Remove it."))
    if scenario.judge and not scenario.judge_llm:
        yield about("judge", english("needs a model. Add `llm.model` or `judge.llm.model`."))
    yield from _rule_problems(scenario, "thresholds", scenario.thresholds)
    yield from _rule_problems(scenario, "load.abort_when", scenario.load.abort_when)


def thresholds_of(scenario: Scenario) -> list[Rule]:
    return [parse_rule(text, scenario.criteria) for text in scenario.thresholds]


def persona_problems(
    scenario: Scenario, personas: Sequence[PersonaSpec], *, custom_persona: bool
) -> Iterator[str]:
    """What can only be checked once the persona file has been read."""
    # One wrong header is a problem in every row.
    return islice(_persona_problems(scenario, personas, custom_persona), _MOST_PERSONA_PROBLEMS)


def _persona_problems(
    scenario: Scenario, personas: Sequence[PersonaSpec], custom_persona: bool
) -> Iterator[str]:
    file = scenario.personas if isinstance(scenario.personas, str) else scenario.replay
    if not any(persona.weight for persona in personas):
        yield english("{file}: every weight is 0. Give one a weight above 0.", file=file or "personas")
    everyone = {"name", *map(fold, scenario.drawn_attributes)}
    shared = list(_shared_placeholders(scenario))
    for index, persona in enumerate(personas):
        who = f"{file}, persona {index + 1}" if file else f"personas[{index}]"
        who += f" ({persona.name})" if persona.name else ""
        steps = questions_of(persona.script, None).values()
        if asked := next((step.question for step in steps if step.question), None):
            who = english("the question “{ask}”", ask=asked.ask[:40])
        if not persona.script and not custom_persona:
            if not (persona.description or persona.goal or persona.attributes or scenario.population):
                yield about(who, english("needs a `description` or a `script`."))
            elif not scenario.llm:
                yield about(
                    who, english("has no script, so a model must play it. Add `llm: {{model: NAME}}`.")
                )
        if persona.script and persona.files:
            yield about(
                who, english("`files` is for a persona that a model plays. Put them in a step of the script.")
            )
        own = [] if scenario.replay else _templates_of(persona)
        known = everyone | set(map(fold, [*persona.attributes, *persona.population]))
        # A fact may use attributes, but no other fact.
        in_facts = [(who, name) for name in placeholders(persona.facts) if name not in known]
        facts = set(map(fold, persona.facts))
        used = (*shared, *((who, name) for name in placeholders(own)))
        for key, name in (*in_facts, *((key, name) for key, name in used if name not in facts)):
            if name not in known and not (persona.script and key == "llm.prompt"):
                yield about(
                    key,
                    english(
                        "{{{{ {name} }}}} is not an attribute of {value}. Add it, for example as "
                        "a column of the people's file. In a scenario, use `attributes` or `population`.",
                        name=name,
                        value=english("this persona") if key == who else who,
                    )
                    + did_you_mean(name, known),
                )


def _templates_of(persona: PersonaSpec) -> list[Any]:
    script: list[Any] = [[texts_of(line), files_of(line)] for line in persona.script or ()]
    script += [[*form.inputs.values()] for form in map(form_step_of, persona.script or ()) if form]
    expected = [value for one in expectations_of(persona.script, None).values() for _, value in one.items()]
    expected += [step.answer for step in questions_of(persona.script, None).values() if step.answer]
    return [
        persona.description,
        persona.goal,
        persona.opening,
        persona.files,
        persona.examples,
        script,
        expected,
    ]


def _shared_placeholders(scenario: Scenario) -> Iterator[tuple[str, str]]:
    """Each (key, attribute) that every persona has to supply."""
    for name, target in scenario.named_targets.items():
        is_http = target.type == "http"
        for field in ("url", "headers", "body") if is_http else ("inputs", "system"):
            for used in placeholders(getattr(target, field)):
                if not (is_http and used in HTTP_PLACEHOLDERS):
                    yield f"{scenario.key_of_target(name)}.{field}", used
    for used in placeholders(scenario.llm and scenario.llm.prompt):
        if used not in PROMPT_PLACEHOLDERS:
            yield "llm.prompt", used


def _reference_problems(scenario: Scenario) -> Iterator[str]:
    for key, endpoint in endpoints_in(scenario.model_dump(exclude={"personas"})):
        texts = {field: endpoint[field] or "" for field in ("url", "api_key")}
        texts |= {f"headers.{name}": value for name, value in endpoint["headers"].items()}
        for field, text in texts.items():
            if _FOREIGN_REFERENCE.search(REFERENCE.sub("", text)):
                yield about(
                    f"{key}.{field}",
                    english("a variable is written ${{NAME}}, with no default and no spaces."),
                )


def _target_problems(target: TargetSettings, key: str) -> Iterator[str]:
    for field in sorted(target.model_fields_set - _SHARED_KEYS - set(target.kind.keys)):
        owner = next(name for name, kind in KINDS.items() if field in kind.keys)
        yield about(
            f"{key}.{field}",
            english(
                "is not used by `type: {type}`. Remove it, or set `type: {owner}`.",
                type=target.type,
                owner=owner,
            ),
        )
    for field in target.kind.required.split():
        if not getattr(target, field):
            yield about(
                f"{key}.{field}",
                english(
                    "is required for `type: {type}`. Add `{field}: {examples}`.",
                    field=field,
                    type=target.type,
                    examples=_EXAMPLES.get(field, "VALUE"),
                ),
            )
    if REFERENCE.search(target.model or ""):
        yield about(
            f"{key}.model", english("${{VAR}} does not work here. Use --set {key}.model=NAME.", key=key)
        )
    for field in JSON_FIELDS:
        if any(map(REFERENCE.search, _field_names(getattr(target, field)))):
            yield about(
                f"{key}.{field}",
                english("${{VAR}} works in a value, not in the name of a field. Write the name out."),
            )
    if taken := {"model", "messages", "stream"} & target.params.keys():
        yield about(f"{key}.params.{min(taken)}", english("is set by doppelsim. Remove it."))
    if target.type == "http":
        yield from _http_problems(target, key)
    elif any(placeholders([target.url, target.headers])):
        yield about(
            key, english("{{{{ x }}}} in `url` or `headers` works only for `type: http`. Use `inputs`.")
        )


def _field_names(data: Any) -> Iterator[str]:
    if isinstance(data, dict):
        yield from data
    if isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            yield from _field_names(item)


def _http_problems(target: TargetSettings, key: str) -> Iterator[str]:
    template: list[Any] = [target.url, target.headers, target.body]
    used = set(placeholders(template))
    if not used & {"message", "history"}:
        yield about(
            f"{key}.body",
            english('never sends the message. Add a field such as `text: "{{{{ message }}}}"`.'),
        )
    if "session_id" in used and not target.session_id:
        yield about(
            f"{key}.session_id",
            english("is needed for {{{{ session_id }}}}. Give the JMESPath to it in the reply."),
        )
    for field in ("answer", "session_id", "done", "error"):
        try:
            jmespath.compile(getattr(target, field) or "@")
        except (ValueError, RecursionError):
            yield about(
                f"{key}.{field}",
                english('is not JMESPath. Write it like `data[0].text`; quote odd keys: "返事".'),
            )


def _load_problems(load: LoadSettings) -> Iterator[str]:
    if load.stages:
        for field in ("duration", "ramp_up", "arrival_rate"):
            if getattr(load, field) is not None:
                yield english(
                    "load.{field}: cannot stand beside `load.stages`. Write it as a stage, or remove it.",
                    field=field,
                )
        level, other = ("arrival_rate", "concurrency") if load.open_loop else ("concurrency", "arrival_rate")
        if any(getattr(stage, level) is None or getattr(stage, other) is not None for stage in load.stages):
            yield english("load.stages: give every stage a `concurrency`, or every stage an `arrival_rate`.")
        elif not load.total_duration or not any(getattr(stage, level) for stage in load.stages):
            yield english(
                "load.stages: hold no load. Give a stage a duration and a `{level}` above 0.", level=level
            )
        elif not load.open_loop and load.concurrency and load.concurrency < (load.peak_concurrency or 0):
            yield english("load.concurrency: is below a stage's. Remove it: the stages set the concurrency.")
    duration = load.total_duration
    if load.grace is not None and not duration:
        yield english("load.grace: counts from the end of `load.duration`. Set that, or remove it.")
    if duration and load.warm_up >= duration:
        yield english("load.warm_up: covers the whole run, so nothing would be measured. Shorten it.")
    if duration and (load.ramp_up or 0) > duration:
        yield english("load.ramp_up: is longer than `load.duration`, which includes it. Shorten it.")


def _rule_problems(scenario: Scenario, key: str, texts: list[str]) -> Iterator[str]:
    targets = scenario.named_targets.values()
    for text in texts:
        try:
            rule = parse_rule(text, scenario.criteria)
        except InputError as error:
            yield about(key, error)
            continue
        if key == "load.abort_when" and Use.ABORT_WHEN not in metric_named(rule.metric).uses:
            yield about(
                key,
                english(
                    "`{text}` cannot be watched while running. Use one of: {abort_figures}.",
                    text=text,
                    abort_figures=", ".join(ABORT_FIGURES),
                ),
            )
        rule = rule.inner
        streamed = rule.figure in ("ttft_ms", "queue_ms", "first_reasoning_ms", "max_gap_ms")
        if streamed and not all(target.stream for target in targets):
            yield about(
                key,
                english(
                    "`{text}` cannot be measured with `stream: false`. Stream, or use `latency_ms`.",
                    text=text,
                ),
            )
        elif rule.figure == "queue_ms" and not all(target.kind.platform == "dify" for target in targets):
            yield about(
                key,
                english(
                    "`{text}` is measured for Dify workflows and chatflows only. Use `ttft_ms`.", text=text
                ),
            )
        if rule.figure == "realism" and not scenario.reference:
            yield about(key, english("`{text}` needs real logs. Add `reference: FILE`.", text=text))
        if rule.metric == "termination.stop_phrase" and not (scenario.stop.phrases or scenario.stop.patterns):
            yield about(
                key, english("`{text}` needs the bot's closing words. Add `stop.phrases`.", text=text)
            )
