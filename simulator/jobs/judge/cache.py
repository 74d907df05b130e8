"""Every judgment that was paid for, so that none is paid for twice."""

from pathlib import Path

import msgspec

from simulator.core.records import Spend
from simulator.store.log import AppendLog, encode_line, read_log


class Entry(msgspec.Struct, gc=False):
    key: str  # a hash of the conversation, its transcript and the criterion's text
    passed: bool | None
    reason: str
    model: str
    spent: Spend  # by all judging of this run so far; run.json may be behind after a kill


_decode = msgspec.json.Decoder(Entry).decode


class JudgmentCache(AppendLog):
    """Holds the offset of each key's latest entry; the entries themselves stay on disk."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder / "judgments.ledger")
        self.spent = Spend()
        self._offsets: dict[str, int] = {}
        for offset, entry in read_log(self.path, _decode):
            self._offsets[entry.key], self.spent = offset, entry.spent

    def get(self, key: str) -> Entry | None:
        if key not in self._offsets:
            return None
        with self.path.open("rb") as file:
            file.seek(self._offsets[key])
            return _decode(file.readline())

    def add(self, entry: Entry) -> None:
        self._offsets[entry.key] = self.append(encode_line(entry))
