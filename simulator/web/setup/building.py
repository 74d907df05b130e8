"""From the form to a scenario. It starts from the opened one, and writes only what was edited."""

import copy
from typing import Any

from simulator.core.language import current_language, language_named, tr
from simulator.jobs.init_draft import explorer
from simulator.plan.aims.openings import language_for
from simulator.practice.variables import BOT, FIXED_BOT, KEYS, app_of
from simulator.scenario.files.documents import parse_json
from simulator.scenario.model import Scenario
from simulator.scenario.questions import NEED_A_MODEL
from simulator.scenario.secrets import withheld_keys, without_secrets
from simulator.scenario.template import fold, placeholders
from simulator.scenario.validation import validate
from simulator.scenario.values import Data, at
from simulator.web.setup.fields import ALWAYS, OF_QUESTIONS, Field, of_bot, of_model, put
from simulator.web.setup.form import Form, Reader
from simulator.web.setup.persona_rows import persona_of
from simulator.web.setup.practice import practice_dsl
from simulator.web.setup.providers import PROVIDERS, STAND_IN, provider_of
from simulator.web.setup.purposes import PURPOSES, fields_of, leave, preset, purpose_of, take_preset
from simulator.web.setup.question_rows import question_of
from simulator.web.setup.reading import inputs_of, kind_of, targets_of, with_url
from simulator.web.workspace import Workspace

BOT_VARIABLES = {"dify": "DIFY_API_KEY", "openai": "BOT_API_KEY", "http": "BOT_API_KEY"}


class Builder(Reader):
    def __init__(self, form: Form, workspace: Workspace) -> None:
        super().__init__(form)
        self._workspace = workspace
        self.data: Data = validate(Scenario, parse_json(form.base or "{}", "scenario"), "scenario").as_data()
        self.purpose = form["purpose"] if form["purpose"] in PURPOSES else "try"
        opened = form["opened_purpose"]
        self._opened_purpose = opened if opened in PURPOSES else purpose_of(self.data)
        for path in filter(None, form.dropped):
            _drop(self.data, path)
        self._opened_targets = targets_of(self.data)
        self.is_practice = form["bot_kind"] == "practice"
        self.practice_app = form["practice_app"] if form["practice_app"] in KEYS else app_of(self.data)
        if self.is_practice:
            self.data["language"] = language_named(self.data.get("language")) or current_language()

    def scenario(self) -> Data:
        """Raises FieldErrors."""
        data = self.draft()
        self.finish()
        return data

    def draft(self) -> Data:
        """The scenario, as far as the form has no mistakes."""
        data, form = self.data, self.form
        is_new = not form.base or self.purpose not in (self._opened_purpose, "saved")
        if is_new:
            leave(self._opened_purpose, data)
        # These follow the fields, as a ramp follows the length.
        derived = take_preset(self.purpose, data)
        needs_model = self._needs_model()
        self._write_targets()
        # One bot may just have become two, under other keys.
        for path in (path for path in form.dropped if path[:1] in (["target"], ["targets"])):
            _drop(data, path)
        for field in ALWAYS.values():
            field.write(data, self)
        self._write_people()
        for field in OF_QUESTIONS.values():
            if data.get("questions"):
                field.write(data, self)
            elif field.key.startswith("ask."):
                field.clear(data)
        for field in fields_of(self.purpose):
            field.write(data, self, always=is_new)
        if needs_model or (data.get("llm") and form["provider"]) or self._may_use_model():
            data["llm"] = self.model()
        for key, value in preset(self.purpose, data).items():
            is_free = at(data, *key.split(".")) is None
            if key in derived or (is_free and (is_new or self.purpose == "try")):
                put(data, key.split("."), value)
        if at(data, "budget", "usd") and data.get("llm") and not data["llm"].get("price"):
            self.errors["cap_usd"] = tr("A cap in dollars needs the model's prices. Or cap the tokens.")
        data["name"] = form["name"] or form["app_name"] or tr("My test")
        first = ("name", "language", "target", "targets", "llm")
        return {key: data[key] for key in (*first, *data) if data.get(key) not in (None, {}, [])}

    def target(self, bot: str) -> Data:
        """`bot` is `bot` or `bot2`. The second starts as a copy of the first."""
        kind, opened = self.form["bot_kind"], list(self._opened_targets.values())
        is_new = not opened or kind != kind_of(opened[0])
        is_new = is_new or (self.is_practice and self.practice_app != app_of({"target": opened[0]}))
        target: Data = {} if is_new else copy.deepcopy(opened[bot == "bot2" and len(opened) > 1])
        if self.is_practice:
            # Of two versions, the first is the one without bugs.
            is_fixed = bot == "bot" and self.purpose == "compare"
            folder, app = self._workspace.folder, self.practice_app
            dsl = practice_dsl(folder, self.data["language"], app, is_fixed=is_fixed)
            return target | {"url": FIXED_BOT if is_fixed else BOT, "api_key": KEYS[app], "dsl": dsl}
        fields = of_bot(bot, kind)
        key = fields.pop(f"{bot}_key")
        for field in fields.values():
            field.write(target, self, always=is_new)
        self._write_key(key, target, BOT_VARIABLES["dify"] if kind == "dify" else "", is_new)
        if is_new and kind == "openai":
            target["type"] = kind
        self._refuse_key_in_url(f"{bot}_url", target)
        return {key: value for key, value in target.items() if value != ""}

    def model(self) -> Data:
        name, opened = self.form["provider"], self.data.get("llm")
        name = name if name in PROVIDERS else "other"
        provider, is_new = PROVIDERS[name], not opened or name != provider_of(opened)
        llm: Data = copy.deepcopy(opened if opened and not is_new else provider.settings)
        if name == STAND_IN and not self.is_practice:
            self.errors["provider"] = tr("The stand-in talks only to the practice bot. Choose a real model.")
        fields = of_model(name)
        url, key = fields.pop("model_url"), fields.pop("model_key")
        if not provider.shows_url:
            llm |= {"url": provider.url} if is_new else {}
        elif is_new or url.is_edited(with_url(llm), self.form):
            url.write(llm, self, always=True)
        for field in fields.values():
            field.write(llm, self, always=is_new)
        self._write_key(key, llm, provider.variable if provider.needs_key else "", is_new)
        for side in {"input", "output"} - llm["price"].keys() if "price" in llm else ():
            self.number(f"price_{side}", 0.0, 10_000)
        self._refuse_key_in_url("model_url", llm)
        return llm

    def log_columns(self) -> Any:
        return parse_json(self.form["log_columns"] or "{}", "log_columns")

    def _write_key(self, field: Field, endpoint: Data, needed_variable: str, is_new: bool) -> None:
        is_written = is_new or field.is_edited(endpoint, self.form)
        field.write(endpoint, self, always=is_new)
        if is_written and needed_variable and not field.shown(endpoint):
            if self._workspace.keys.on_computer(needed_variable):
                # The page then asks whether to send it.
                put(endpoint, field.key.split("."), f"${{{needed_variable}}}")
            else:
                self.errors[field.name] = tr("Paste the key here.")

    def _refuse_key_in_url(self, field: str, endpoint: Data) -> None:
        probe = Scenario.model_validate({"target": {"url": endpoint.get("url") or None}})
        if field not in self.errors and withheld_keys(without_secrets(probe)):
            self.errors[field] = tr("This URL holds a key or a password. Put that in the key's field.")

    def _write_targets(self) -> None:
        data, form, names = self.data, self.form, list(self._opened_targets)
        bots = [self.target(bot) for bot in ("bot", "bot2")[: 1 + (self.purpose == "compare")]]
        for target, typed in zip(bots, (form.inputs, form.inputs | form.inputs2), strict=False):
            before = inputs_of(target)
            for name in before | typed if form["bot_kind"] in ("dify", "practice") else ():
                if (text := typed.get(name, "")) != before.get(name):
                    put(target, ("inputs", name), text.strip() or None)
        used = set(placeholders([target.get("inputs") for target in bots]))
        added = {name: values for name, values in form.population.items() if fold(name) in used}
        data["population"] = added | data.get("population", {})
        data.pop("target", None)
        if len(bots) > 1:
            edited = dict(zip(names if len(names) > 1 else ("A", "B"), bots, strict=False))
            data["targets"] = (self._opened_targets if len(names) > 1 else {}) | edited
        elif len(names) == 1 and names[0]:
            data["targets"] = {names[0]: bots[0]}
        else:
            data |= {"target": bots[0], "targets": None}

    def _write_people(self) -> None:
        data, form = self.data, self.form
        if not (form["replay"] or form["reference"]):
            data.pop("log_columns", None)
        if form["replay"]:
            data |= {"personas": None, "questions": None}
            return
        if not form["persona_file"]:
            personas = list(map(persona_of, form.personas))
            for place, persona in enumerate(personas):
                if persona.keys() == {"name"} and not data.get("population"):
                    self.errors[f"persona-{place}"] = tr("Describe this person in a sentence or two.")
            data["personas"] = list(filter(None, personas))
        if not form["question_file"]:
            questions = list(map(question_of, form.questions))
            for place, question in enumerate(questions):
                if question and "ask" not in question:
                    self.errors[f"question-{place}"] = tr("Type the question, or remove this row.")
            data["questions"] = list(filter(None, questions))
        language = language_for(data.get("language"), form["app_name"], current_language())
        if self.purpose == "answers" and not data["questions"]:
            self.errors["questions"] = tr("Add at least one question.")
        elif self._explores_alone():
            data["personas"] = [explorer(language)]
        elif not (data["personas"] or data["questions"]):
            self.errors["persona-0"] = tr("Describe this person in a sentence or two.")

    def _needs_model(self) -> bool:
        """Where an opened scenario has none, its file of personas or its stored rewordings need none."""
        form, has_questions = self.form, self._has_questions()
        if form["replay"]:
            return False
        is_reworded = any(way in form["ask_forms"] for way in NEED_A_MODEL)
        if has_questions and is_reworded and OF_QUESTIONS["ask_forms"].is_edited(self.data, form):
            return True
        if form["persona_file"]:
            return ALWAYS["persona_file"].is_edited(self.data, form) and not form["all_scripted"]
        if personas := list(filter(None, map(persona_of, form.personas))):
            return not all(persona.get("script") for persona in personas)
        return not (has_questions or self.purpose == "answers" or self._explores_alone())

    def _explores_alone(self) -> bool:
        """Problems can be found with nobody described. A workflow has no second turn to explore in."""
        form = self.form
        has_people = form["persona_file"] or any(map(persona_of, form.personas)) or self._has_questions()
        return self.purpose == "problems" and not has_people and form["bot_type"] != "dify-workflow"

    def _has_questions(self) -> bool:
        return bool(self.form["question_file"] or any(map(question_of, self.form.questions)))

    def _may_use_model(self) -> bool:
        """Scripts and questions run without one, so a review or a grade does not insist on a key."""
        name = self.form["provider"]
        is_wanted = self.data.get("review") or (self._has_questions() and name != STAND_IN)
        is_given = name in PROVIDERS and (self.form["model_key"] or not PROVIDERS[name].needs_key)
        return bool(is_wanted and is_given)


def _drop(data: Data, path: list[str]) -> None:
    """The last step can be an item of a list."""
    items = at(data, *path[:-1])
    if isinstance(items, list):
        put(data, path[:-1], [item for item in items if item != path[-1]] or None)
    elif at(data, *path) is not None:
        put(data, path, None)
