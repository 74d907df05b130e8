"""Standard output and error that can never end a command."""

import errno
import io
import sys
from typing import Any, TextIO


class _Pipe(io.FileIO):
    """Discards what is written after the reader has gone, as `head` does, or `tee` on Ctrl-C."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            # Windows calls it an invalid argument.
            if not (isinstance(error, ConnectionError) or error.errno == errno.EINVAL):
                raise
            return len(data)


def protect_streams() -> None:
    sys.stdout, sys.stderr = _protected(sys.stdout), _protected(sys.stderr)


def _protected(stream: TextIO) -> TextIO:
    if not isinstance(stream, io.TextIOWrapper):
        return stream
    # A Shift_JIS or ASCII console cannot show every character that a bot writes.
    stream.reconfigure(errors="backslashreplace")
    if stream.isatty() or stream not in (sys.__stdout__, sys.__stderr__):
        return stream
    pipe = io.BufferedWriter(_Pipe(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(pipe, stream.encoding, stream.errors, line_buffering=True)
