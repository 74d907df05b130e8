"""Logs from wherever they are: a file, a folder of them, or a run folder."""

import json
from pathlib import Path

from simulator.core.language import english
from simulator.core.shell import command_line
from simulator.errors import bad_input
from simulator.scenario.files.logs.model import REPLY_CHARS, Logged, LoggedTurn, Logs, problem
from simulator.scenario.files.logs.reader import log_files_in, read_log_files
from simulator.scenario.log_columns import USUAL_NAMES, LogColumnNames
from simulator.scenario.model import MAX_PERSONAS
from simulator.store.folder import RunFolder

_OF_A_RUN = ("run.json", "summary.json", "report.html")


def read_logs(path: Path, encoding: str | None = None, names: LogColumnNames = USUAL_NAMES) -> Logs:
    """The one reader behind `replay`, `reference` and `personas --from-logs`."""
    if not path.is_dir():
        of_a_run = path.suffix.lower() == ".parquet" or path.name in _OF_A_RUN
        if of_a_run and path.with_name("run.json").exists():
            raise problem(
                path, english("is one file of a run. Give its folder: `{folder}`.", folder=path.parent)
            )
        logs = read_log_files(path, [path], encoding, names)
    elif not (path / "run.json").exists() and (files := log_files_in(path)):
        logs = read_log_files(path, files, encoding, names)
    else:
        logs = _from_run(path)
    if not logs.conversations:
        raise problem(path, english("holds no conversation with a user message. Choose another."))
    return logs


def _from_run(path: Path) -> Logs:
    import polars as pl

    from simulator.store.attached import attached_files
    from simulator.store.form_answers import form_answers
    from simulator.store.run import Run

    folder = RunFolder(path)
    manifest = folder.read_manifest()
    # The tables of a run that is marked as running are those of an earlier segment, if any.
    if manifest.status == "running" or not folder.table_file("turns").exists():
        raise bad_input(
            "{path}: the run was killed or is still going, so its tables are not built. Run "
            "`{command}` first.",
            path=path,
            command=command_line("report", path),
        )
    run, first_target = Run(folder, manifest), pl.col("target") == manifest.targets[0]
    chosen = (
        run.scan("conversations")
        .filter(first_target, pl.col("fault").is_null() | (pl.col("fault") == "bot"))
        .select("conversation", "persona", "attributes")
    )
    reply = pl.col("bot_message").fill_null("").str.head(REPLY_CHARS)
    texts = (
        run.scan("turns")
        .filter(first_target)
        # The last attempt has the reply.
        .unique(["conversation", "turn"], keep="last")
        .group_by("conversation")
        .agg(pl.col("user_message").sort_by("turn"), reply.sort_by("turn"))
    )
    rows = chosen.join(texts, on="conversation").sort("conversation").head(MAX_PERSONAS + 1).collect()
    logs = Logs(path)
    logs.refuse_past_limit(len(rows))
    attached, forms = attached_files(run, first_target), form_answers(run, first_target)
    answers = run.scan("answers").filter(first_target).join(run.scan("questions"), on="question")
    expected = {row[:2]: row[2] for row in answers.select("conversation", "turn", "answer").collect().rows()}
    for number, name, attributes, messages, replies in rows.iter_rows():
        own = attached.get((number, manifest.targets[0]), ())
        sent = [file for file in own if file.direction == "sent" and not file.input]
        turns = [
            LoggedTurn(
                text,
                [file.url for file in sent if file.turn == turn],
                answer,
                expected=expected.get((number, turn)) or "",
                form=forms.get((number, manifest.targets[0], turn)),
            )
            for turn, (text, answer) in enumerate(zip(messages, replies, strict=True), 1)
        ]
        logs.conversations.append(
            Logged(f"{path}, conversation {number}", turns, name, json.loads(attributes))
        )
    return logs
