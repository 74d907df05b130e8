"""Excel stores 30% as 0.3, and 0600001 as 600001. These cells get back the text that was typed."""

import re
from collections.abc import Iterator

_CUSTOM = re.compile(rb'<numFmt (?=[^<>]{0,400}?numFmtId="(\d+)")[^<>]{0,400}?formatCode="([^"]{0,255})"')
_STYLE = re.compile(rb"<xf\b(?:[^<>]{0,400}? numFmtId=\"(\d+)\")?")
_BUILT_IN = {b"9": b"0%", b"10": b"0.00%"}
_NUMBER = re.compile(
    rb'(<c r="\w+" s="(\d{1,9})")(?: t="n")?>(?:<f[^<>]*(?:/>|>[^<]*</f>))?'
    rb"<v>(-?\d{1,20}(?:\.\d+)?(?:[Ee]-\d\d?)?)</v>"
)
_READ = re.compile(r"[#,0.]+%|0[0-]*0")


def with_formats_applied(parts: dict[str, bytes]) -> dict[str, bytes]:
    """`parts` are the XML files of a workbook, by name."""
    if not (codes := dict(_codes(parts.get("xl/styles.xml", b"")))):
        return parts

    def as_text(cell: re.Match[bytes]) -> bytes:
        text = (code := codes.get(int(cell[2]))) and _shown(float(cell[3]), code)
        return cell[1] + b' t="str"><v>' + text.encode() + b"</v>" if text else cell[0]

    return {name: _NUMBER.sub(as_text, xml) for name, xml in parts.items()}


def _codes(styles: bytes) -> Iterator[tuple[int, str]]:
    """The number and the format of each style that shows a percentage or leading zeros."""
    formats = _BUILT_IN | dict(_CUSTOM.findall(styles))
    of_cells = styles.partition(b"<cellXfs")[2].partition(b"</cellXfs")[0]
    for number, format_id in enumerate(_STYLE.findall(of_cells)):
        sections = formats.get(format_id, b"").decode(errors="replace").replace("&quot;", "").split(";")
        # A postal code's format begins with conditions for shorter codes.
        code = re.sub(r"\\|_.", "", sections[-1 if sections[0].startswith("[&lt") else 0])
        if _READ.fullmatch(code):
            yield number, code


def _shown(value: float, code: str) -> str | None:
    if code.endswith("%"):
        return f"{value * 100:.12g}%"
    if not value.is_integer() or not 0 <= value < 10 ** code.count("0"):
        return None
    return code.replace("0", "{}").format(*f"{int(value):0{code.count('0')}}")
