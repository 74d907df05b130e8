"""Logs with a row for each message or turn: tables, and the items of Dify's pages."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import islice, pairwise
from typing import Any, NamedTuple

from simulator.core.endings import FAULT_OF
from simulator.core.language import english
from simulator.errors import InputError, did_you_mean
from simulator.scenario.files.columns import HEADER_SEARCH_ROWS, MAX_COLUMNS, SHEET_ERROR, Row, Table, filled
from simulator.scenario.files.logs.attachments import files_in
from simulator.scenario.files.logs.headers import ColumnsUnclear, LogColumns, known_log_headers
from simulator.scenario.files.logs.model import REPLY_CHARS, Logs, Message, Role, problem, role_named
from simulator.scenario.files.logs.times import seconds_of
from simulator.scenario.log_columns import LogColumnNames
from simulator.scenario.values import as_text, plain

# Excel rounds a long number, so that different ids become one.
_MANGLED_ID = re.compile(r"[0-9](?:[.,][0-9]+)?E\+[0-9]+")
# How database clients write a missing value.
_NULLS = ("", "NULL", "\\N", "[NULL]")
_TIME_OF_DAY = re.compile(r"\D{0,3}\d\d?[:：時]")
_SILENCE_BETWEEN_VISITS = 12 * 3600


class _Entry(NamedTuple):
    where: str
    message: Message
    answer: str | None  # None in a row that is one message
    time: str
    turn: float | None
    id: str
    latency: float
    persona: str
    inputs: Any
    single_inputs: dict[str, Any]


class RowReader:
    """Collects rows in any order. `finish` adds their conversations to the logs."""

    def __init__(self, logs: Logs, names: LogColumnNames, *, has_many_files: bool) -> None:
        self._logs, self._names, self._has_many_files = logs, names, has_many_files
        self._groups: dict[str, list[_Entry]] = {}
        self._targets: dict[str, None] = {}
        self._whole_chats: set[str] = set()
        self._ungrouped = self._names_ignored = False
        self.columns = lru_cache(maxsize=64)(partial(LogColumns, names=names))
        # The file that is being read.
        self.file = ""

    def header_score(self, cells: Sequence[str]) -> int:
        """With no known header, the first of the fullest rows is taken for it."""
        return known_log_headers(cells, self._names) * MAX_COLUMNS + min(filled(cells), MAX_COLUMNS - 1)

    def header_of(self, top: Sequence[Row]) -> Row | None:
        usable = (row for row in top if self.columns(tuple(row.cells)).usable)
        return max(usable, key=lambda row: known_log_headers(row.cells, self._names), default=None)

    def check(self, columns: LogColumns, row: Sequence[Any], where: str) -> None:
        """Raises unless it is clear what each needed column is."""
        if columns.missing and not (columns.ignores_names and columns.usable):
            key, header = next(iter(columns.missing.items()))
            lacks = english("has no column `{header}`.", header=header) + did_you_mean(
                header, columns.headers
            )
            raise ColumnsUnclear(where, lacks, columns, row, key)
        if not columns.usable:
            unknown = english("has no header of a chat log that doppelsim knows.")
            raise ColumnsUnclear(where, unknown, columns, row, "conversation_id", "query", "answer")
        self._names_ignored |= columns.ignores_names

    def add_table(self, table: Table) -> None:
        top = list(islice(table.rows, HEADER_SEARCH_ROWS))
        if not top:
            return
        header = self.header_of(top) or max(top, key=lambda row: self.header_score(row.cells))
        columns, below = self.columns(tuple(header.cells)), top[top.index(header) + 1 :]
        self.check(columns, below[0].cells if below else (), table.where)
        if columns.doubled:
            twice = english("has two columns headed `{name}`. Rename or delete one.", name=columns.doubled[0])
            raise problem(table.at(header), twice)
        for row in table.below(header, top):
            if any(row.cells[len(header.cells) :]):
                raise problem(
                    table.at(row),
                    english(
                        "has more cells than the header. Put quotes around text that holds the separator."
                    ),
                )
            self.add(columns, row.cells, table.at(row))

    def add(self, columns: LogColumns, cells: Sequence[Any], where: str) -> None:
        values = {field: cells[at] for field, at in columns.places.items() if at < len(cells)}

        def cell(field: str) -> str:
            value = as_text(values.get(field))
            return value if isinstance(value, str) else ""

        def label(field: str) -> str:
            return "" if (text := cell(field).strip()) in _NULLS else text

        text = cell("query" if columns.per_turn else "text")
        files, left_out = files_in(values.get("files"))
        if not (text.strip() or files or label("role")) or self._is_left_out(
            label("target"), label("termination")
        ):
            return
        if SHEET_ERROR.fullmatch(text):
            raise problem(
                where,
                english(
                    "a spreadsheet took this message for a formula ({error}). "
                    "Type it again, or delete the row.",
                    error=text,
                ),
            )
        role = "user" if columns.per_turn else self._role(cell("role"), columns, cells, where)
        self._logs.files_left_out += left_out
        entry = _Entry(
            where,
            Message(role, text, files, expected=label("expected")),
            cell("answer")[:REPLY_CHARS] if columns.per_turn else None,
            _whole_time(label("date"), label("time")),
            _number(label("turn")),
            label("id") if columns.has_message_ids or label("time") or label("date") else "",
            _number(label("latency")) or 0.0,
            label("persona"),
            values.get("inputs"),
            {name: cells[at] for name, at in columns.inputs.items() if at < len(cells) and cells[at] != ""},
        )
        self._groups.setdefault(self._key(columns, cells, label("conversation"), where), []).append(entry)
        self._logs.refuse_past_limit(len(self._groups))

    def _is_left_out(self, target: str, termination: str) -> bool:
        """An export gives what its run folder would: the first target, and no conversation cut short."""
        if termination not in FAULT_OF:
            return False
        self._targets.setdefault(target)
        return target != next(iter(self._targets)) or FAULT_OF[termination] not in (None, "bot")

    def _role(self, name: str, columns: LogColumns, cells: Sequence[Any], where: str) -> Role:
        if self._names.user_role and not columns.ignores_names:
            return "user" if plain(name).casefold() == plain(self._names.user_role).casefold() else "bot"
        try:
            return role_named(name, where)
        except InputError:
            unknown = english("`{name}` is not a known role, such as user or assistant.", name=name[:40])
            unknown += did_you_mean(name, ("user", "assistant"))
            raise ColumnsUnclear(where, unknown, columns, cells, "user_role") from None

    def _key(self, columns: LogColumns, cells: Sequence[Any], conversation: str, where: str) -> str:
        if _MANGLED_ID.fullmatch(conversation) or SHEET_ERROR.fullmatch(conversation):
            raise problem(
                where,
                english(
                    "a spreadsheet changed this conversation's id to `{id}`. Use the file as it was before, "
                    "or import that column as text.",
                    id=conversation,
                ),
            )
        if conversation:
            return plain(conversation)
        if "conversation" in columns.places:
            raise problem(
                where,
                english("does not say which conversation it is in. Fill in `conversation_id` (会話ID)."),
            )
        if columns.is_one_chat or (not columns.per_turn and self._has_many_files):
            self._whole_chats.add(self.file)
            return self.file
        if not columns.per_turn:
            no_id = english(
                "does not say which conversation it is in. If the file is one person's chat, its "
                "`conversation_id` is `file`."
            )
            raise ColumnsUnclear(where, no_id, columns, cells, "conversation_id")
        self._ungrouped = True
        return where

    def finish(self) -> None:
        groups = [list(_once_each(group)) for group in self._groups.values()]
        seconds = self._seconds(groups)
        times = [[seconds.get(entry.time) for entry in group] for group in groups]
        steps = (b - a for each in times for a, b in pairwise(at for at in each if at is not None))
        newest_first = sum((step < 0) - (step > 0) for step in steps) > 0
        ordered = []
        for key, group in zip(self._groups, groups, strict=True):
            group = _in_order(group[::-1] if newest_first else group, seconds)
            ordered += _visits(group, seconds) if key in self._whole_chats else [group]
        if all(group[0].time for group in ordered):
            ordered.sort(key=lambda group: seconds[group[0].time])
        # Some logs call the bot `system`.
        has_bot = any(entry.message.role == "bot" for group in groups for entry in group)
        for group in ordered:
            messages = (m for entry in group for m in _messages(entry, seconds.get(entry.time), has_bot))
            attributes = next(filter(None, map(_attributes, group)), {})
            self._logs.add(group[0].where, messages, group[0].persona, attributes)
        remark = self._logs.remarks.append
        if self._ungrouped:
            no_id = english(
                "No column is headed `conversation_id` (会話ID), so each row is one conversation."
            )
            remark(no_id + " " + english("If one has another header, name it in `log_columns`."))
        if self._names_ignored:
            remark(english("It has none of the `log_columns`, so its own headers are used."))
        if len(self._targets) > 1:
            remark(english("Only the first target, `{name}`, is read.", name=next(iter(self._targets))))

    def _seconds(self, groups: list[list[_Entry]]) -> dict[str, float]:
        """By written time. One order of day and month must fit every date."""
        written = {entry.time: entry.where for group in groups for entry in group if entry.time}
        month_first = {time: seconds_of(time, day_first=False) for time in written}
        day_first = {
            time: at if time[:4].isdecimal() else seconds_of(time, day_first=True)
            for time, at in month_first.items()
        }
        readings = [{t: at for t, at in one.items() if at is not None} for one in (month_first, day_first)]
        whole = [reading for reading in readings if len(reading) == len(written)]
        if not whole:
            best = max(readings, key=len)
            time = next(time for time in written if time not in best)
            raise problem(
                written[time],
                english(
                    "`{time}` is not a time. Write times like 2026-06-01 09:30:00; in Excel, give the column "
                    "that format before you save.",
                    time=time[:40],
                ),
            )
        if len(whole) > 1 and whole[0] != whole[1]:
            whole.sort(key=lambda reading: max(reading.values()) - min(reading.values()))
            if len({tuple(sorted(reading, key=reading.__getitem__)) for reading in whole}) > 1:
                self._logs.remarks.append(
                    english(
                        "Its dates can be read with the day or the month first. The reading that spans less "
                        "time is used. Write them like 2026-06-01 to be sure."
                    )
                )
        return whole[0]


def _whole_time(date: str, time: str) -> str:
    return f"{date} {time}".strip() if not time or _TIME_OF_DAY.match(time) else time


def _number(text: str) -> float | None:
    with suppress(ValueError):
        if text and 0 <= (number := float(text.replace(",", "."))) < 1e9:
            return number
    return None


def _once_each(group: list[_Entry]) -> Iterator[_Entry]:
    """Saved pages and exports can overlap."""
    seen = set()
    for entry in group:
        key = (entry.id, entry.time, entry.turn, entry.message.role, entry.message.text)
        if not (entry.id and key in seen):
            yield entry
        seen.add(key)


def _in_order(group: list[_Entry], seconds: dict[str, float]) -> list[_Entry]:
    """By time, then by turn number, then as given. A row with no time stays after the one before it."""
    numbered = all(entry.turn is not None for entry in group)
    at = next((seconds[entry.time] for entry in group if entry.time), 0.0)
    keys = []
    for place, entry in enumerate(group):
        at = seconds.get(entry.time, at)
        keys.append((at, entry.turn if numbered else 0, place))
    return [group[place] for *_, place in sorted(keys)]


def _visits(chat: list[_Entry], seconds: dict[str, float]) -> list[list[_Entry]]:
    """A person's whole history. A conversation begins when they write after a long silence."""
    visits = [chat[:1]]
    for before, entry in pairwise(chat):
        silence = seconds[entry.time] - seconds[before.time] if entry.time and before.time else 0
        if entry.message.role == "user" and silence > _SILENCE_BETWEEN_VISITS:
            visits.append([])
        visits[-1].append(entry)
    return visits


def _messages(entry: _Entry, at: float | None, has_bot: bool) -> Iterator[Message]:
    role = "bot" if entry.message.role == "system" and not has_bot else entry.message.role
    yield entry.message._replace(role=role, at=at)
    if entry.answer is not None:
        yield Message("bot", entry.answer, at=None if at is None else at + entry.latency)


def _attributes(entry: _Entry) -> dict[str, Any]:
    inputs = entry.inputs
    if isinstance(inputs, str):
        with suppress(ValueError, RecursionError):
            inputs = None if inputs in _NULLS else json.loads(inputs)
    if not isinstance(inputs, dict | None):
        example = '{"plan": "free"}'
        raise problem(
            entry.where, english("its inputs should be a JSON object, such as {example}.", example=example)
        )
    attributes = {}
    for name, value in ((inputs or {}) | entry.single_inputs).items():
        if isinstance(value, dict | list):
            urls, left_out = files_in(value if isinstance(value, list) else [value])
            value = urls[0] if urls else None if left_out else json.dumps(value, ensure_ascii=False)
        if value is not None:
            attributes[name] = value
    return attributes
