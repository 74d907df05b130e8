"""What the rows of a persona table mean, whichever format they came from."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import chain, zip_longest
from typing import Any, NamedTuple

from simulator.core.language import english_template
from simulator.errors import InputError, bad_input
from simulator.scenario.files.expected import add_answers, expected_column, is_expected
from simulator.scenario.files.file_columns import add_files, file_column, paths_in
from simulator.scenario.files.text import MIB
from simulator.scenario.template import fold, placeholders
from simulator.scenario.values import NUMBER, plain

MAX_COLUMNS = 1_000
MAX_CELLS = 5_000_000
MAX_UNPACKED_BYTES = 256 * MIB
HEADER_SEARCH_ROWS = 30

_FIELDS = {
    **{name: name for name in ("name", "description", "goal", "opening", "weight")},
    **{"名前": "name", "説明": "description", "目的": "goal", "重み": "weight"},
}
# Each is the name where no column is headed `name`, and otherwise an attribute.
_OTHER_NAMES = frozenset(("氏名", "お名前", "姓名", "ペルソナ名", "fullname", "personaname"))
_SCRIPT = re.compile(r"script[ _-]?([0-9]{1,4})")
ATTRIBUTE_PREFIX = "attributes."
# `facts.order`, `examples.1` or `behaviours.typo`. Without the dot, each is an attribute.
_NESTED = re.compile(r"(facts|examples|behaviours)[.．] ?(.+)", re.IGNORECASE)
_TOTAL = re.compile(r"(?:grand |sub)?(?:totals?|sum|[合小総]?計):?(?: [-0-9.,%]+)+", re.IGNORECASE)
SHEET_ERROR = re.compile(r"#(?:N/A|NAME\?|(?:DIV/0|REF|VALUE|NUM|NULL|SPILL|CALC)!)")
_WEIGHT = re.compile(rf"({NUMBER}) ?(%?)")


class Row(NamedTuple):
    number: int  # as the user's editor shows it
    cells: list[str]


@dataclass
class Table:
    """`rows` starts at the top of the file and leaves out empty rows."""

    where: str
    rows: Iterator[Row]
    place: str = english_template("{path}, row {number}")
    # Where the comma is the decimal mark, a point may group thousands.
    decimal_comma: bool = False

    def below(self, header: Row, top: list[Row]) -> Iterator[Row]:
        """`top` has been taken from `rows`. Files that were joined end to end repeat their header."""
        rows = chain(top[top.index(header) + 1 :], self.rows)
        return (row for row in rows if row.cells != header.cells and not is_total_or_fence(row))

    def at(self, row: Row) -> str:
        return self.place.format(path=self.where, number=row.number)


def tidy(cell: str) -> str:
    return cell.replace("\r\n", "\n").replace("\ufeff", "").strip()


def known_headers(cells: Sequence[str]) -> int:
    """How strongly a row looks like the header."""
    return len({field_of(cell) for cell in cells[:MAX_COLUMNS] if len(cell) < 40} - {None})


def too_many_personas(path: object, most: int) -> InputError:
    return bad_input(
        "{path}: holds more than the limit of {max_personas:,} personas. Use fewer.",
        path=path,
        max_personas=most,
    )


def too_many_cells(where: str) -> InputError:
    return bad_input(
        "{where}: spans more than the limit of {max_cells:,} cells. Delete unused rows and columns.",
        where=where,
        max_cells=MAX_CELLS,
    )


def too_large_unpacked(where: str) -> InputError:
    return bad_input(
        "{where}: unpacks to more than the limit of {value} MiB. Keep only the rows and columns "
        "that the personas need.",
        where=where,
        value=MAX_UNPACKED_BYTES // MIB,
    )


class Columns:
    """The meaning of each column: a field's name, a script line's number, or `attributes.NAME`."""

    def __init__(
        self, headers: Sequence[str], where: str, used: Collection[str] = (), *, decimal_comma: bool = False
    ) -> None:
        """`used` names the scenario's `{{ x }}`. A `files` column with such a name is an attribute."""
        self._decimal_comma = decimal_comma
        self._ambiguity: InputError | None = None
        self._keys: list[str | int] = []
        last = max((place for place, header in enumerate(headers, 1) if header), default=0)
        if last > MAX_COLUMNS:
            raise bad_input(
                "{where}: has more than the limit of {max_columns:,} columns. Delete some.",
                where=where,
                max_columns=MAX_COLUMNS,
            )
        fields = [field_of(header) for header in headers[:last]]
        for header, field in zip(headers, fields, strict=False):
            if field is None and (meant := _intended_header(header, fields)):
                raise bad_input(
                    "{where}: unknown header `{header}`. Did you mean `{meant}`? To keep it as "
                    "an attribute, write `{attribute_prefix}{header}`.",
                    where=where,
                    header=header,
                    meant=meant,
                    attribute_prefix=ATTRIBUTE_PREFIX,
                )
            attribute = fold(header).removeprefix(ATTRIBUTE_PREFIX)
            key = field if field is not None else attribute and ATTRIBUTE_PREFIX + attribute
            if key != "" and key in self._keys:
                raise bad_input(
                    "{where}: `{headers}` and `{header}` head the same column twice. Rename or delete one.",
                    where=where,
                    headers=headers[self._keys.index(key)],
                    header=header,
                )
            self._keys.append(key)
        named = (key for key, header in zip(self._keys, headers, strict=False) if is_name_header(header))
        self._name_attribute = None if "name" in fields else next((str(key) for key in named), None)
        self._used = used
        self._names: Counter[str] = Counter()
        self._file_columns = [
            None if fold(header) in used else file_column(header) for header in headers[:last]
        ]
        self._headers = headers
        self._answer_columns = [None if fold(one) in used else expected_column(one) for one in headers[:last]]
        self._nested = [_NESTED.fullmatch(header) for header in headers[:last]]
        self._describes = any(field in ("description", "goal") or isinstance(field, int) for field in fields)

    def persona(self, cells: Sequence[str], where: str, lines: object = None) -> dict[str, Any]:
        """`lines` is a whole script, from a format that has lists."""
        data: dict[str, Any] = {"script": lines} if lines else {}
        script: dict[int, Any] = {}
        files: dict[int, list[str]] = {}
        answers: dict[int, tuple[str, Any]] = {}
        for place, (key, cell) in enumerate(zip_longest(self._keys, cells, fillvalue=""), 1):
            if not cell:
                continue
            if cell[0] == "#" and SHEET_ERROR.fullmatch(cell):
                raise bad_input(
                    "{where}: column {place} has a formula with no result ({cell}). Type a value there.",
                    where=where,
                    place=place,
                    cell=cell,
                )
            if isinstance(key, int):
                script[key] = cell
            elif not key:
                raise bad_input(
                    "{where}: column {place} has a value (`{cell}`) but no header. Give it a "
                    "header, or put quotes around text that holds the separator.",
                    where=where,
                    place=place,
                    cell=cell[:40],
                )
            elif (line := self._answer_columns[place - 1]) is not None and key.removeprefix(
                ATTRIBUTE_PREFIX
            ) not in placeholders([*cells, lines]):
                answers[line] = self._headers[place - 1], cell
            elif nested := self._nested[place - 1]:
                _add_nested(data, nested[1].lower(), nested[2], cell)
            elif (
                (line := self._file_columns[place - 1]) is not None
                and (paths := paths_in(cell)) is not None
                and key.removeprefix(ATTRIBUTE_PREFIX) not in placeholders([*cells, lines])
            ):
                files[line] = paths
            elif key.startswith(ATTRIBUTE_PREFIX):
                data.setdefault("attributes", {})[key.removeprefix(ATTRIBUTE_PREFIX)] = cell
            else:
                data[key] = self._weight(cell, where) if key == "weight" else cell
        if self._name_attribute:
            self._take_name(data, self._name_attribute.removeprefix(ATTRIBUTE_PREFIX), [*cells, lines])
        add_files(data, script, files, where)
        if answers and isinstance(lines, list):
            script = dict(enumerate(lines, 1))
        add_answers(script, answers, where)
        if script:
            data["script"] = [script[number] for number in sorted(script)]
        if self._describes and data.keys() == {"name"}:
            raise bad_input(
                "{where}: has nothing but a name (`{data}`). Fill in the row, or delete it if it is a note.",
                where=where,
                data=data["name"][:40],
            )
        return data

    def _take_name(self, data: dict[str, Any], header: str, texts: list[Any]) -> None:
        """It stays an attribute too for a `{{ 氏名 }}`. In a list of customers, two can have one name."""
        if name := data.get("attributes", {}).get(header):
            self._names[name] += 1
            data["name"] = f"{name} ({self._names[name]})" if self._names[name] > 1 else name
            if header not in self._used and header not in placeholders(texts):
                del data["attributes"][header]
            if not data["attributes"]:
                del data["attributes"]

    def _weight(self, cell: str, where: str) -> float:
        text = plain(cell).lower()
        self._decimal_comma |= "," in text
        if grouped := re.fullmatch(r"([1-9][0-9]{0,2})[.,]([0-9]{3})", text):
            whole, rest = grouped.groups()
            self._ambiguity = bad_input(
                "{where}: weight: `{cell}` can be read in two ways. Write {whole} or {decimal}.",
                where=where,
                cell=cell,
                whole=whole + rest,
                decimal=f"{whole}.{rest}0",
            )
        # 1.200 is read as 1.2, unless another weight of the table has a comma.
        if self._ambiguity and self._decimal_comma:
            raise self._ambiguity
        match = _WEIGHT.fullmatch(text.replace(",", "."))
        if not match:
            raise bad_input(
                "{where}: weight: `{cell}` is not a number of 0 or more. Write how often this "
                "persona talks, such as 2 or 0.5; for a body weight, head the column "
                "`{attribute_prefix}weight`.",
                where=where,
                cell=cell[:40],
                attribute_prefix=ATTRIBUTE_PREFIX,
            )
        return float(f"{float(match[1]) / 100:.12g}") if match[2] else float(match[1])


def _add_nested(data: dict[str, Any], key: str, name: str, cell: str) -> None:
    if key == "examples":
        data.setdefault(key, []).append(cell)
    else:
        data.setdefault(key, {})[fold(name) if key == "behaviours" else name] = cell


def filled(cells: Sequence[str]) -> int:
    return len(cells) - cells.count("")


def is_total_or_fence(row: Row) -> bool:
    """A row of totals, or the fence around a table that was copied from a chat."""
    text = " ".join(filter(None, row.cells))
    return text == "```" or (filled(row.cells) > 1 and bool(_TOTAL.fullmatch(text)))


def header_of_attribute(name: str) -> str:
    """The header under which a table gives this attribute back."""
    is_plain = field_of(name) is None and file_column(name) is None and not _intended_header(name, ())
    is_plain &= not (is_expected(name) or is_name_header(name))
    return name if is_plain else ATTRIBUTE_PREFIX + name


def is_name_header(header: str) -> bool:
    return re.sub(r"[ _]", "", fold(plain(header[:40]))) in _OTHER_NAMES


def field_of(header: str) -> str | int | None:
    name = fold(plain(header))
    script = _SCRIPT.fullmatch(name)
    return int(script[1]) if script else _FIELDS.get(name)


def _intended_header(header: str, present: Sequence[str | int | None]) -> str | None:
    """The header that was probably meant. `height` and `surname` differ enough to be attributes."""
    name = fold(plain(header[:40]))
    stem, number = re.sub(r"[ _-]?[0-9]*$", "", name), re.sub(r".*[^0-9]", "", name)
    if resembles(stem, "script"):
        return f"script_{number or 1}"
    absent = (known for known, field in _FIELDS.items() if field not in present)
    return next((known for known in absent if resembles(name, known)), None)


def resembles(name: str, known: str) -> bool:
    if name[:1] != known[0]:
        return name == known[1:] and len(name) > 5
    abbreviated = len(name) > 3 and known.startswith(name)
    return abbreviated or sorted(name) == sorted(known) or SequenceMatcher(None, name, known).ratio() > 0.82
