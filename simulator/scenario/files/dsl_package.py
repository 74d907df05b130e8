"""The DSL inside what Dify wraps it in: an .ifpkg archive, or the JSON of the console's API."""

import io
import json
import re
import zipfile
import zlib

from simulator.core.language import english
from simulator.errors import InputError, bad_input
from simulator.scenario.files.documents import parse_json, parse_yaml
from simulator.scenario.files.dsl_values import as_text
from simulator.scenario.files.text import MAX_YAML_BYTES, MIB
from simulator.scenario.values import at

_WRAPPED = re.compile(r'\s*\{\s*"data"\s*:\s*"')
# The other methods unpack a whole block at once, whatever its size.
_BOUNDED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


def is_wrapped(content: bytes) -> bool:
    # PowerShell saves what it downloads as UTF-16.
    start = content[:200].decode(json.detect_encoding(content), "replace")
    return content.startswith(b"PK\x03\x04") or bool(_WRAPPED.match(start))


def unwrapped(content: bytes, where: str) -> str:
    """The YAML text. Nothing else of a package is unpacked."""
    try:
        if not content.startswith(b"PK"):
            text = as_text(at(parse_json(content.decode(json.detect_encoding(content)), where), "data"))
            return _within_limit(text.encode(), where)
        with zipfile.ZipFile(io.BytesIO(content)) as package:
            apps = at(parse_yaml(_member(package, "manifest.yaml", where), where), "apps")
            first = next(iter(apps), None) if isinstance(apps, list) else None
            return _member(package, as_text(at(first, "path")), where)
    except KeyError:
        problem = english(
            "{where}: is an archive with no Dify app in it. In Dify, open the app's menu and export it.",
            where=where,
        )
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError):
        problem = english("{where}: is damaged, or was packed again. Export it from Dify again.", where=where)
    raise InputError(problem)


def too_large(where: object) -> InputError:
    return bad_input(
        "{path}: is larger than the limit of {value} MiB for a DSL export.",
        path=where,
        value=MAX_YAML_BYTES // MIB,
    )


def _member(package: zipfile.ZipFile, name: str, where: str) -> str:
    if package.getinfo(name).compress_type not in _BOUNDED_METHODS:
        raise zipfile.BadZipFile
    with package.open(name) as member:
        return _within_limit(member.read(MAX_YAML_BYTES + 1), where)


def _within_limit(data: bytes, where: str) -> str:
    if len(data) > MAX_YAML_BYTES:
        raise too_large(where)
    return data.decode("utf-8-sig")
