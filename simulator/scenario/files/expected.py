"""The headers of a column of expected answers, in a question sheet, a log or a persona table."""

import re
from typing import Any

from simulator.errors import bad_input
from simulator.scenario.values import plain

_EXPECTED = (
    r"expect(?:ed)?(?:answers?|output|response|reply|result)?|groundtruths?"
    r"|(?:target|correct|right|reference|ideal|gold|golden)(?:answers?|response)"
    r"|(?:想定|期待|模範|正しい|正解|理想)(?:する|される)?(?:回答|解答|答え|応答|結果|値)例?|正解|正答"
)
_HEADER = re.compile(rf"(?:{_EXPECTED})([0-9]{{0,4}})")


def bare_header(header: str) -> str:
    """Without case, width, separators, and a remark in brackets, as in 質問（必須）."""
    return re.sub(r"(?<=.)\(.*\)|[ _\-の*:【】]", "", plain(header[:60]).casefold())


def expected_column(header: str) -> int | None:
    """The number that ends the header of such a column, 0 if it has none, or None for another column."""
    match = _HEADER.fullmatch(bare_header(header))
    return int(match[1] or 0) if match else None


def add_answers(script: dict[int, Any], answers: dict[int, tuple[str, Any]], where: str) -> None:
    """Puts each header and value into the script's line of that number. Number 0 is the last line."""
    for number, (header, answer) in answers.items():
        if (place := number or max(script, default=0)) not in script:
            raise bad_input(
                "{where}: `{header}` is an expected answer, but its message is missing. Write that under "
                "`script_{number}`, or head the column `attributes.{header}`.",
                where=where,
                header=header,
                number=number or 1,
            )
        line = script[place]
        script[place] = (line if isinstance(line, dict) else {"say": line}) | {"answer": answer}


def is_expected(header: str) -> bool:
    return expected_column(header) is not None
