"""Tries the bot and the model before a run, and says what is wrong beside the field that causes it."""

from pathlib import Path
from typing import Any

from simulator.core.language import tr, translate
from simulator.core.language.sentence import problems_by_key
from simulator.core.money.budget import Budget
from simulator.core.net.proxies import proxy_advice
from simulator.core.net.tls import certificate_advice
from simulator.core.timing.eventloop import in_thread
from simulator.errors import DoppelsimError, RunError
from simulator.llm.client import ChatModel
from simulator.llm.endpoint import Endpoint
from simulator.llm.failures import Failure
from simulator.practice.variables import VARIABLES, is_practice
from simulator.runner.setup import prepare
from simulator.runner.targets import preflight
from simulator.scenario.confinement import confined, given_variables
from simulator.scenario.model import BudgetSettings, LlmSettings, TargetSettings
from simulator.scenario.secrets import Secrets
from simulator.scenario.values import Data
from simulator.targets.base import WebTarget
from simulator.targets.dify.app import FILE_KINDS, TEXT_KINDS, App, FormField
from simulator.targets.dify.inputs import input_problem
from simulator.targets.dify.target import DifyTarget
from simulator.targets.openai.chat import OpenAITarget
from simulator.targets.wire.client import describe
from simulator.web.pages import FieldErrors
from simulator.web.setup.mistakes import beside_fields, in_form_words, input_field

_MOST_LISTED = 1_000
_NOT_STARTED = {name[2:-1]: "http://127.0.0.1/not-started" for name in VARIABLES}


class _Mistake(RunError):
    def __init__(self, field: str, text: str) -> None:
        super().__init__(text)
        self.field = field


class _InFormWords(WebTarget):
    def unreachable(self, error: Exception) -> RunError:
        text = tr("Nothing answers at this URL. Check it, and that the bot is running.")
        text = translate(certificate_advice(error, self.key, self.settings.ca_file) or "") or (
            text + translate(proxy_advice(str(self.client.url), error))
        )
        return _Mistake("url", f"{text} ({translate(describe(error))})")

    def key_refused(self, status: int, body: bytes, fix: str) -> RunError:
        return _Mistake("key", tr("The bot refused this key. Copy it again."))

    def wrong_address(self, status: int, body: bytes, api: str) -> RunError:
        if status >= 500 or status == 429:
            text = tr("The server is not ready. Try again in a moment.")
        else:
            text = tr("This is not the API's URL. In Dify it is on the API Access page, and ends in /v1.")
        return _Mistake("url", f"{text} (HTTP {status})")


class _Dify(_InFormWords, DifyTarget):
    def key_refused(self, status: int, body: bytes, fix: str) -> RunError:
        text = tr("Dify refused this key. Copy one that starts with app- from the app's API Access page.")
        return _Mistake("key", text)


class _OpenAI(_InFormWords, OpenAITarget):
    pass


async def ask_bot(target: Data, bot: str) -> App:
    """`bot` is the prefix of its fields. A bot that is no Dify app says nothing of itself."""
    secrets = Secrets()
    try:
        settings = secrets.resolve(TargetSettings.model_validate(target), "target")
        if settings.type == "openai":
            async with _OpenAI(settings) as chat:
                await chat.preflight()
        if settings.kind.platform != "dify":
            return App(settings.model)
        async with _Dify(settings.model_copy(update={"type": "dify"})) as dify:
            app = await dify.identify()
    except _Mistake as error:
        raise FieldErrors({f"{bot}_{error.field}": secrets.redactor.detail(str(error))}) from None
    except DoppelsimError as error:
        key, problem, line = next(problems_by_key(secrets.redactor.detail(str(error))))
        field = {"target.url": "url", "target.api_key": "key"}.get(key or "")
        raise FieldErrors({f"{bot}_{field or 'url'}": in_form_words(problem if field else line)}) from None
    if app.mode == "completion":
        text = tr(
            "This key is of a text generator, which holds no conversation. Use a chat app or a workflow."
        )
        raise FieldErrors({f"{bot}_key": text})
    return app


async def ask_model(llm: Data) -> str:
    """Its answer to a greeting."""
    secrets = Secrets()
    with beside_fields():
        settings = secrets.resolve_llm(LlmSettings.model_validate(llm))
        try:
            async with ChatModel(settings, Budget(BudgetSettings()), secrets.redactor) as model:
                return (await model.greet()).text
        except Failure as failure:
            raise _refused(failure, _model_mistake(failure.cause_with(settings.model)), secrets) from None


async def listed_models(llm: Data) -> list[str]:
    secrets, unlisted = Secrets(), tr("This server gives no list of models. Type the model's name.")
    with beside_fields():
        settings = secrets.resolve_llm(LlmSettings.model_validate(llm))
        endpoint = Endpoint(settings, "llm")
        try:
            names = {name.removeprefix("models/") for name in await endpoint.models()}
        except Failure as failure:
            field, text = _model_mistake(failure.cause)
            raise _refused(failure, (field, unlisted if field == "model_name" else text), secrets) from None
        finally:
            await endpoint.close()
    if not names:
        raise FieldErrors({"model_name": unlisted})
    return sorted(map(secrets.redactor.text, names))[:_MOST_LISTED]


def _refused(failure: Failure, mistake: tuple[str, str], secrets: Secrets) -> FieldErrors:
    said = translate(secrets.redactor.detail(str(failure)))
    return FieldErrors({mistake[0]: f"{mistake[1]}{translate(failure.advice)}\n({said[:200]})"})


def _model_mistake(cause: str) -> tuple[str, str]:
    match cause:
        case "retired":
            return "model_name", tr("The provider has retired this model. Choose a current one.")
        case "unreachable" | "timeout":
            return "model_url", tr("The model's server does not answer. Check the URL and the network.")
        case "quota":
            return "model_key", tr("This key's account has no credit or quota left.")
        case "key":
            return "model_key", tr("The provider refused this key. Copy it again.")
        case "model" | "refused":
            return "model_name", tr("The provider has no such model here. Check its name and the URL.")
    return "model_name", tr("The model could not answer. Try again in a moment.")


def input_mistakes(app: App, target: Data, bot: str) -> dict[str, str]:
    """Of values that are the same for everyone. The preflight checks the others."""
    by_turn = (
        (target.get("query_input", "query"), target.get("history_input")) if app.mode == "workflow" else ()
    )
    inputs = target.get("inputs", {})
    mistakes = {
        input_field(bot, field.variable): _input_mistake(app, field, inputs.get(field.variable))
        for field in app.form
        if field.variable not in by_turn
    }
    return {field: text for field, text in mistakes.items() if text}


def _input_mistake(app: App, field: FormField, value: Any) -> str | None:
    if value is None:
        return tr("The app needs this.") if field.required else None
    is_fixed = isinstance(value, str) and "{" not in value and field.kind not in FILE_KINDS
    if not (is_fixed and input_problem(app, field, value)):
        return None
    if field.kind in TEXT_KINDS:
        return tr("The app takes at most {n:,} characters here.", n=field.limit)
    return {"number": tr("Enter a number."), "select": tr("Choose one of the app's options.")}.get(field.kind)


async def check_whole(scenario: Data, folder: Path) -> None:
    """What `run` checks before its first conversation. A practice bot starts only with the run."""
    variables = {**(given_variables() or {}), **_NOT_STARTED}
    with beside_fields(scenario), confined(folder, variables):
        setup = await in_thread(lambda: prepare(scenario, path=folder / "scenario"))
        if not is_practice(scenario):
            await preflight(setup)
