"""The `questions` command as a job: read the documents, have the model write, and save the sheet."""

import asyncio
import os
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from simulator.core.asking import Ask
from simulator.core.language import english, english_plural, tr
from simulator.core.masking.scanning import in_export, masked_by, masked_json
from simulator.core.money.admission import Admission
from simulator.core.money.budget import Budget
from simulator.core.timing.eventloop import in_thread
from simulator.errors import InputError, RunError, bad_input
from simulator.jobs.consent import server_of
from simulator.jobs.model_settings import model_settings
from simulator.jobs.questions.passages import passages_of
from simulator.jobs.questions.sheet import FORMATS, header
from simulator.jobs.questions.writer import QuestionWriter
from simulator.llm.client import ChatModel
from simulator.llm.structured import StructuredModel
from simulator.scenario.files.prose import Document, OnNotice, read_documents
from simulator.scenario.model import LlmSettings, TargetSettings
from simulator.scenario.questions import KNOWLEDGE_KEY, MOST_WRITTEN, NO_ANSWER
from simulator.scenario.secrets import Secrets
from simulator.store.destination import check_destination
from simulator.store.files import write_atomically
from simulator.targets.dify.knowledge import KnowledgeBase

_NAMES_SHOWN = 5

OnProgress = Callable[[int, int], None]


@dataclass(frozen=True)
class QuestionRequest:
    out: Path
    paths: Sequence[Path] = ()
    count: int = 30
    knowledge: str | None = None
    url: str | None = None  # of Dify
    key_variable: str = KNOWLEDGE_KEY
    scenario: Path | None = None
    model: str | None = None
    model_url: str | None = None
    concurrency: int | None = None


class Written(NamedTuple):
    questions: int
    unanswered: int
    tokens: int
    # What the owner should know before using the sheet.
    notes: list[str]
    interrupted: bool = False
    failure: str = ""  # why the model's work ended early


async def write_question_sheet(
    request: QuestionRequest, on_progress: OnProgress, on_notice: OnNotice, ask: Ask | None
) -> Written:
    """Saves what has been written and returns, even if it is cancelled or the model stops working.

    `on_notice` is told what is left out. With `ask`, it is also told what will go to the model, and `ask`
    decides whether it goes.
    """
    _check(request)
    flags = {"model": request.model, "url": request.model_url, "concurrency": request.concurrency}
    settings, llm = model_settings(request.scenario, "questions", flags)
    secrets = Secrets(request.scenario)
    llm = secrets.resolve_llm(llm)
    check_destination(request.out)
    if request.knowledge:
        documents = await _from_dify(request, secrets, on_progress, on_notice)
    else:
        documents = await in_thread(lambda: read_documents(request.paths, settings.encoding, on_notice))
    if ask:
        on_notice(_what_is_sent(documents, request.count, llm))
        if not ask(tr("Send them?")):
            raise bad_input("Nothing was sent to the model.")

    budget = Budget(settings.budget)
    model = ChatModel(llm, budget, secrets.redactor)
    masked = StructuredModel(model, partial(masked_json, mask=partial(masked_by, in_export)))
    admission = Admission.for_calls(budget, llm.price, min(llm.concurrency or request.count, request.count))
    interrupted, failure = False, ""
    async with model:
        writer = await in_thread(lambda: QuestionWriter(list(map(passages_of, documents)), masked, admission))
        try:
            await writer.write(request.count, on_progress)
        except asyncio.CancelledError:
            interrupted = True
        except RunError as error:
            failure = str(error)
    if drafts := writer.drafts:
        rows = [header(), *map(astuple, drafts)]
        write_atomically(request.out, FORMATS[request.out.suffix.lower()](rows), or_beside=True)
    if len(drafts) < request.count:
        failure = failure or writer.last_failure
    unanswered = sum(draft.answer == NO_ANSWER for draft in drafts)
    notes = _notes(writer, documents, 0 if interrupted or failure else request.count)
    return Written(len(drafts), unanswered, budget.model.tokens, notes, interrupted, failure)


def _check(request: QuestionRequest) -> None:
    out = request.out
    if bool(request.paths) == bool(request.knowledge):
        raise bad_input("Name files or folders, or else give --knowledge NAME and --url URL.")
    if request.knowledge and not request.url:
        raise bad_input("--url: is required with --knowledge. It is Dify's API, and ends in /v1.")
    if request.url and not request.knowledge:
        raise bad_input("--url: is Dify's API, for --knowledge. For the model, use --model-url.")
    if not 1 <= request.count <= MOST_WRITTEN:
        raise bad_input("--count: should be from 1 to {most:,}.", most=MOST_WRITTEN)
    if out.suffix.lower() not in FORMATS:
        raise bad_input("--out {out}: should end in .xlsx or .csv.", out=out)
    if os.path.lexists(out):
        raise bad_input(
            "--out {out}: exists already, and is never overwritten. Choose another name.", out=out
        )


async def _from_dify(
    request: QuestionRequest, secrets: Secrets, on_progress: OnProgress, on_notice: OnNotice
) -> list[Document]:
    if not secrets.value_of(request.key_variable):
        raise bad_input(
            "--knowledge: needs the knowledge key, which starts with dataset-. Put {name}=... in a .env "
            "file, or set that variable.",
            name=request.key_variable,
        )
    dify = TargetSettings.model_validate({"url": request.url, "api_key": f"${{{request.key_variable}}}"})
    try:
        base = KnowledgeBase(secrets.resolve(dify, "dify"), on_notice)
    except InputError as error:
        problem = str(error).replace("dify.url", "--url").replace("dify.api_key", request.key_variable)
        raise InputError(problem) from None
    try:
        return await base.read(request.knowledge or "", on_progress)
    except RunError as error:
        raise RunError(secrets.redactor.detail(str(error))) from None


def _what_is_sent(documents: Sequence[Document], count: int, llm: LlmSettings) -> str:
    names = [document.name for document in documents]
    return english_plural(
        "Passages of {n:,} document ({names}; {chars:,} characters in all) will go to the model `{model}` "
        "at {server}, in up to about {calls:,} calls. Keys in them are masked. Personal data is not.",
        "Passages of {n:,} documents ({names}; {chars:,} characters in all) will go to the model `{model}` "
        "at {server}, in up to about {calls:,} calls. Keys in them are masked. Personal data is not.",
        len(names),
        names=_some_of(names),
        chars=sum(len(document.text) for document in documents),
        model=llm.model,
        server=server_of(llm.url),
        calls=2 * count,
    )


def _notes(writer: QuestionWriter, documents: Sequence[Document], wanted: int) -> list[str]:
    drafts, notes = writer.drafts, []
    if writer.dropped:
        notes.append(
            english_plural(
                "{n:,} question was dropped, as the documents do not support its expected answer.",
                "{n:,} questions were dropped, as the documents do not support their expected answers.",
                writer.dropped,
            )
        )
    if disputed := sum(not draft.answer for draft in drafts):
        notes.append(
            english_plural(
                "The documents disagree on {n:,} question. Its expected answer is empty: fill it in.",
                "The documents disagree on {n:,} questions. Their expected answers are empty: fill them in.",
                disputed,
            )
        )
    used = {draft.source for draft in drafts}
    if drafts and (unused := [document.name for document in documents if document.name not in used]):
        notes.append(
            english_plural(
                "{n:,} document has no question: {names}",
                "{n:,} documents have no question: {names}",
                len(unused),
                names=_some_of(unused),
            )
        )
    if len(drafts) < wanted:
        notes.append(
            english(
                "The model found only {found:,} of {wanted:,} questions. The documents may hold no more, or "
                "the model may be too small.",
                found=len(drafts),
                wanted=wanted,
            )
        )
    return notes


def _some_of(names: Sequence[str]) -> str:
    return ", ".join([*names[:_NAMES_SHOWN], *["…"] * (len(names) > _NAMES_SHOWN)])
