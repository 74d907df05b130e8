"""From the form to a scenario. It starts from the opened one, and writes only what was edited."""

import copy
from typing import Any

from simulator.core.language import current_language, language_named, tr
from simulator.practice.variables import BOT, FIXED_BOT, KEYS, app_of
from simulator.scenario.files.documents import parse_json
from simulator.scenario.model import Scenario
from simulator.scenario.secrets import REFERENCE, withheld_keys, without_secrets
from simulator.scenario.template import fold, placeholders
from simulator.scenario.validation import validate
from simulator.web.setup.form import Form, Reader
from simulator.web.setup.persona_rows import persona_of
from simulator.web.setup.practice import practice_dsl
from simulator.web.setup.providers import PROVIDERS, STAND_IN
from simulator.web.setup.purposes import apply_purpose
from simulator.web.setup.reading import FILE_KEYS, form_of, targets_of
from simulator.web.workspace import Workspace

Data = dict[str, Any]
BOT_VARIABLES = {"dify": "DIFY_API_KEY", "openai": "BOT_API_KEY", "http": "BOT_API_KEY"}


class Builder(Reader):
    def __init__(self, form: Form, workspace: Workspace) -> None:
        super().__init__(form)
        self._workspace = workspace
        self.data: Data = validate(Scenario, parse_json(form.base or "{}", "scenario"), "scenario").as_data()
        self._opened = form_of(self.data)
        self._opened_targets = targets_of(self.data)
        self.is_practice = form["bot_kind"] == "practice"
        self.practice_app = app_of(self.data)
        if self.is_practice:
            self.data["language"] = language_named(self.data.get("language")) or current_language()

    def scenario(self) -> Data:
        """Raises FieldErrors."""
        data, form = self.data, self.form
        self._write_targets()
        personas = self._write_personas()
        apply_purpose(data, self, self._opened, len(personas) or None)
        is_played = self._needs_model(personas) or (
            data.get("llm") and self._edited("provider", "model_name")
        )
        if not is_played:
            self._drop_model_behaviours()
        if is_played or (data.get("review") and self._has_model()):
            data["llm"] = self.model()
        self._write_limits()
        data["name"] = form["name"] or form["app_name"] or tr("My test")
        self.finish()
        first = ("name", "language", "target", "targets", "llm")
        return {key: data[key] for key in (*first, *data) if data.get(key) not in (None, {}, [])}

    def target(self, bot: str) -> Data:
        """`bot` is `bot` or `bot2`. The second starts as a copy of the first."""
        kind, opened = self.form["bot_kind"], list(self._opened_targets.values())
        is_same_kind = bool(opened) and kind == self._opened["bot_kind"]
        target: Data = (
            copy.deepcopy(opened[-1 if len(opened) == 1 else bot == "bot2"]) if is_same_kind else {}
        )
        is_new = not is_same_kind or (bot == "bot2" and len(opened) == 1)
        if self.is_practice:
            # Of two versions, the first is the one without bugs.
            is_fixed = bot == "bot" and self.form["purpose"] == "compare"
            dsl = practice_dsl(
                self._workspace.folder, self.data["language"], self.practice_app, is_fixed=is_fixed
            )
            return target | {
                "url": FIXED_BOT if is_fixed else BOT,
                "api_key": KEYS[self.practice_app],
                "dsl": dsl,
            }
        if is_new or self._edited(f"{bot}_url"):
            target["url"] = self.url(f"{bot}_url")
        if is_new or self._edited(f"{bot}_key"):
            _put(target, "api_key", self._key(f"{bot}_key", BOT_VARIABLES.get(kind, ""), kind == "dify"))
        if kind == "openai":
            target |= {"type": kind, "model": self.text(f"{bot}_model", tr("Enter the model's name."))}
        if kind == "dify" and (is_new or self._edited("bot_type", "query_input")):
            is_workflow = self.form["bot_type"] == "dify-workflow"
            _put(target, "type", "dify-workflow" if is_workflow else None)
            _put(target, "query_input", self.form["query_input"] if is_workflow else None)
        if kind == "dify" and (is_new or self._edited("dsl")):
            _put(target, "dsl", self.form["dsl"] if bot == "bot" else None)
        self._refuse_key_in_url(f"{bot}_url", target)
        return target

    def model(self) -> Data:
        name = self.form["provider"] if self.form["provider"] in PROVIDERS else "other"
        provider, is_new = PROVIDERS[name], self._edited("provider")
        llm: Data = copy.deepcopy(provider.settings if is_new else self.data.get("llm") or {})
        if name == STAND_IN and not self.is_practice:
            self.errors["provider"] = tr("The stand-in talks only to the practice bot. Choose a real model.")
        if is_new or self._edited("model_url"):
            llm["url"] = self.url("model_url") if provider.shows_url else provider.url
        llm["model"] = self.text("model_name", tr("Enter the model's name."))
        if is_new or self._edited("model_key"):
            key = self._key("model_key", provider.variable, provider.needs_key)
            if name == "azure":
                llm["headers"] = llm.get("headers", {}) | {"api-key": key}
            else:
                llm["api_key"] = key
        if is_new or self._edited("price_input", "price_output"):
            is_priced = bool(self.form["price_input"] or self.form["price_output"])
            sides = ("input", "output") if is_priced else ()
            _put(llm, "price", {side: self.number(f"price_{side}", 0.0, 10_000) for side in sides})
        self._refuse_key_in_url("model_url", llm)
        return llm

    def log_columns(self) -> Any:
        return parse_json(self.form["log_columns"] or "{}", "log_columns")

    def _edited(self, *fields: str) -> bool:
        return any(self.form[field] != self._opened[field] for field in fields)

    def _key(self, field: str, usual_variable: str, is_needed: bool) -> str:
        if REFERENCE.search(self.form[field]):
            return self.form[field]
        if is_needed and self._workspace.keys.on_computer(usual_variable):
            # The page then asks whether to send it.
            return f"${{{usual_variable}}}"
        if is_needed:
            self.errors[field] = tr("Paste the key here.")
        return ""

    def _refuse_key_in_url(self, field: str, endpoint: Data) -> None:
        probe = Scenario.model_validate({"target": {"url": endpoint.get("url") or None}})
        if withheld_keys(without_secrets(probe)):
            self.errors[field] = tr("This URL holds a key or a password. Put that in the key's field.")

    def _write_targets(self) -> None:
        data, names = self.data, list(self._opened_targets)
        bots = [self.target(bot) for bot in ("bot", "bot2")[: 1 + (self.form["purpose"] == "compare")]]
        for place, target in enumerate(bots if self.form["bot_kind"] in ("dify", "practice") else ()):
            is_new = self._edited("bot_kind") or not names
            before = {} if is_new else self._opened.inputs
            inputs = target.get("inputs", {})
            for name in {**before, **self.form.inputs}:
                if (text := self.form.inputs.get(name, "")) != before.get(name):
                    _put(inputs, name, text.strip())
            _put(bots[place], "inputs", inputs)
        used = set(placeholders([target.get("inputs") for target in bots]))
        added = {name: values for name, values in self.form.population.items() if fold(name) in used}
        data["population"] = added | data.get("population", {})
        data.pop("target", None)
        if len(bots) > 1:
            edited = dict(zip(names if len(names) > 1 else ("A", "B"), bots, strict=False))
            data["targets"] = (self._opened_targets if len(names) > 1 else {}) | edited
        elif len(names) == 1 and names[0]:
            data["targets"] = {names[0]: bots[0]}
        else:
            data |= {"target": bots[0], "targets": None}

    def _write_personas(self) -> list[Data]:
        data, form = self.data, self.form
        for key in FILE_KEYS:
            _put(data, key, form[key])
        _put(data, "log_columns", self.log_columns() if any(form[key] for key in FILE_KEYS) else None)
        personas = [] if form["replay"] or form["persona_file"] else list(map(persona_of, form.personas))
        for place, persona in enumerate(personas):
            if persona.keys() == {"name"} and not data.get("population"):
                self.errors[f"persona-{place}"] = tr("Describe this person in a sentence or two.")
        personas = [persona for persona in personas if persona]
        _put(data, "personas", None if form["replay"] else form["persona_file"] or personas)
        if not (data.get("personas") or data.get("questions") or form["replay"]):
            self.errors["persona-0"] = tr("Describe this person in a sentence or two.")
        return personas

    def _needs_model(self, personas: list[Data]) -> bool:
        if self.form["replay"]:
            return False
        if self.form["persona_file"]:
            # A file's personas are not read here. An opened scenario says by its `llm` whether they need one.
            is_opened = not self._edited("persona_file")
            return bool(self.data.get("llm")) if is_opened else not self.form["all_scripted"]
        return not (personas or self.data.get("questions")) or not all(
            persona.get("script") for persona in personas
        )

    def _has_model(self) -> bool:
        """Scripts run without one, so a review does not insist on a key."""
        provider = PROVIDERS.get(self.form["provider"])
        return bool(provider and (self.form["model_key"] or not provider.needs_key))

    def _drop_model_behaviours(self) -> None:
        if self._edited("purpose") and self.form["purpose"] == "problems" and not self.data.get("llm"):
            for name in ("digress", "change_mind", "unsupported"):
                self.data["behaviours"].pop(name, None)

    def _write_limits(self) -> None:
        stop, budget = self.data.setdefault("stop", {}), self.data.setdefault("budget", {})
        if self._edited("phrases"):
            _put(stop, "phrases", [line.strip() for line in self.form["phrases"].split("\n") if line.strip()])
        if self._edited("max_turns"):
            _put(stop, "max_turns", self.number("max_turns", 1, 1000, optional=True))
        _put(budget, "usd", self.number("cap_usd", 0.0001, 1e9, optional=True))
        _put(budget, "tokens", self.number("cap_tokens", 1, 10**15, optional=True))
        if budget.get("usd") and self.data.get("llm") and not self.data["llm"].get("price"):
            self.errors["cap_usd"] = tr("A cap in dollars needs the model's prices. Or cap the tokens.")


def _put(holder: Data, key: str, value: Any) -> None:
    if value:
        holder[key] = value
    else:
        holder.pop(key, None)
