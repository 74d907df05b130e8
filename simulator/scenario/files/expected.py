"""The headers of a column of expected answers, in a question sheet, a log or a persona table."""

import re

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


def is_expected(header: str) -> bool:
    return expected_column(header) is not None
