"""The quotes that show a fault."""

import polars as pl

from simulator.analysis.findings.model import Example
from simulator.analysis.findings.rule import TURN, Fault, TargetRows

_EXAMPLES, _CANDIDATES = 3, 12
_LONGEST_QUOTE, _LONGEST_REPLY, _BEFORE_MARK = 160, 400, 40


def examples_of(rows: TargetRows, faults: list[Fault]) -> list[list[Example]]:
    """For each fault, from different conversations, and with different words where there are any."""
    firsts = [
        f.turns.unique("conversation", keep="first", maintain_order=True).head(_CANDIDATES) for f in faults
    ]
    wanted = pl.concat(part.select(TURN) for part in firsts)
    texts = rows.turns_of(wanted).select(*TURN, "user_message", "bot_message", "reasoning").collect()
    # The last attempt stands for its turn.
    by_turn = {(row["conversation"], row["turn"]): row for row in texts.iter_rows(named=True)}
    found = []
    for part in firsts:
        by_quote: dict[str, Example] = {}
        repeats = []
        for row in part.iter_rows(named=True):
            if not (said := by_turn.get(place := (row["conversation"], row["turn"]))):
                continue
            reply = said[row.get("quoted") or "bot_message"]
            if row.get("why"):
                quote = quote_around(reply or "", row.get("mark"), _LONGEST_REPLY)
                example = Example(*place, quote, "bot", quote_around(said["user_message"]), row["why"])
            elif "quote" in row and (row["speaker"] == "user" or row["quote"] not in (reply or "")):
                example = Example(*place, row["quote"], row["speaker"])
            elif row.get("quoted") == "user_message" or not reply:
                example = Example(*place, quote_around(said["user_message"]), "user")
            else:
                example = Example(*place, quote_around(reply, row.get("mark")))
            if by_quote.setdefault(example.quote, example) is not example:
                repeats.append(example)
        found.append([*by_quote.values(), *repeats][:_EXAMPLES])
    return found


def quote_around(text: str, mark: str | None = None, length: int = _LONGEST_QUOTE) -> str:
    at = max(text.find(mark or ""), 0)
    start = max(min(at - _BEFORE_MARK, len(text) - length), 0)
    return text[start : start + length].strip()
