"""The job that has a model write a question sheet for the form."""

from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory
from typing import Any

from simulator.core.language import english, translate
from simulator.errors import RunError
from simulator.practice.variables import KEYS
from simulator.store.folder import write_json
from simulator.web.tasks import JobContext


async def write_questions(
    context: JobContext, scenario: dict[str, Any], count: int, documents: list[str], knowledge: str
) -> dict[str, Any]:
    """With `knowledge`, the scenario's `target` has Dify's URL and the variable of the knowledge key."""
    from simulator.jobs.questions import QuestionRequest, write_question_sheet

    path, dify = f"uploads/{token_hex(4)}/questions.xlsx", scenario.get("target", {})
    # Of the practice bots, only the help desk has a knowledge base.
    context.start_practice(scenario | {"target": dify | {"api_key": KEYS["knowledge"]}})
    notices: list[str] = []
    with TemporaryDirectory() as scratch:
        write_json(settings := Path(scratch, "scenario.json"), scenario)
        files, url, variable = list(map(Path, documents)), dify.get("url"), dify.get("api_key", "")[2:-1]
        request = QuestionRequest(context.folder / path, files, count, knowledge, url, variable, settings)
        # The dialog has said what goes to the model.
        written = await write_question_sheet(request, context.report_progress, notices.append, None)
    if not written.questions:
        raise RunError(written.failure or english("The model wrote no usable question."))
    notes = filter(None, [*notices, *written.notes, written.failure])
    return {"questions": path, "count": written.questions, "notes": list(map(translate, notes))}
