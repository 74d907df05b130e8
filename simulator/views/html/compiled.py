"""Keeps compiled templates as Python keeps compiled modules. Compiling them is a fifth of a short run."""

from contextlib import suppress
from pathlib import Path

import jinja2
from jinja2.bccache import Bucket

from simulator.version import __version__


class CompiledTemplates(jinja2.FileSystemBytecodeCache):
    """An entry is used only while its template is unchanged."""

    def __init__(self) -> None:
        pattern = f"template-%s-{__version__}-{jinja2.__version__}.cache"
        super().__init__(str(Path(__file__).with_name("__pycache__")), pattern)

    def dump_bytecode(self, bucket: Bucket) -> None:
        # An installation may be read-only.
        with suppress(OSError):
            super().dump_bytecode(bucket)
