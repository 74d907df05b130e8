"""Excel stores 30% as 0.3, and 0600001 as 600001. These cells get back the text that was typed."""

import calendar
import re
from collections.abc import Iterator
from datetime import date, timedelta

_CUSTOM = re.compile(rb'<numFmt (?=[^<>]{0,400}?numFmtId="(\d+)")[^<>]{0,400}?formatCode="([^"]{0,255})"')
_STYLE = re.compile(rb"<xf\b(?:[^<>]{0,400}? numFmtId=\"(\d+)\")?")
_BUILT_IN = {b"9": b"0%", b"10": b"0.00%"}
# Dates that show no year or no day. From 27 on, the numbers are those of Japanese Excel.
_BUILT_IN_DATES = {b"16": b"d-mmm", b"17": b"mmm-yy"} | {
    str(number).encode(): code.encode()
    for code, numbers in (("m月d日", (35, 53, 56)), ("yyyy年m月", (34, 52, 55)))
    for number in numbers
}
_PART_OF_A_DATE = re.compile(r"(?:m+[月/ .-]d+日?|d+[/ .-]m+|y+[年/ .-]m+月?|m+[/ .-]y+)(?: ?\(a+\))?")
_DAY_ZERO, _LAST_DAY = date(1899, 12, 30), 2_958_465
_NUMBER = re.compile(
    rb'(<c r="\w+" s="(\d{1,9})")(?: t="n")?>(?:<f[^<>]*(?:/>|>[^<]*</f>))?'
    rb"<v>(-?\d{1,20}(?:\.\d+)?(?:[Ee]-\d\d?)?)</v>"
)
_READ = re.compile(r"[#,0.]+%|0[0-]*0")


def with_formats_applied(parts: dict[str, bytes], *, dates: bool) -> dict[str, bytes]:
    """`parts` are the XML files of a workbook, by name.

    With `dates`, 3月31日 does not get the year in which it was typed, nor 2026年4月 a first day.
    """
    dates = dates and not re.search(rb'date1904="(?:1|true)"', parts.get("xl/workbook.xml", b""))
    if not (codes := dict(_codes(parts.get("xl/styles.xml", b""), dates))):
        return parts

    def as_text(cell: re.Match[bytes]) -> bytes:
        text = (code := codes.get(int(cell[2]))) and _shown(float(cell[3]), code)
        return cell[1] + b' t="str"><v>' + text.encode() + b"</v>" if text else cell[0]

    return {name: _NUMBER.sub(as_text, xml) for name, xml in parts.items()}


def _codes(styles: bytes, dates: bool) -> Iterator[tuple[int, str]]:
    """The number and the format of each style that shows a percentage, leading zeros or a part of a date."""
    formats = _BUILT_IN | _BUILT_IN_DATES | dict(_CUSTOM.findall(styles))
    of_cells = styles.partition(b"<cellXfs")[2].partition(b"</cellXfs")[0]
    for number, format_id in enumerate(_STYLE.findall(of_cells)):
        sections = formats.get(format_id, b"").decode(errors="replace").replace("&quot;", "").split(";")
        # A postal code's format begins with conditions for shorter codes.
        code = re.sub(r"\\|_.|\[\$-[^]]*\]", "", sections[-1 if sections[0].startswith("[&lt") else 0])
        if _READ.fullmatch(code) or (dates and _PART_OF_A_DATE.fullmatch(code)):
            yield number, code


def _shown(value: float, code: str) -> str | None:
    if code.endswith("%"):
        return f"{value * 100:.12g}%"
    if "m" in code:
        return _date(_DAY_ZERO + timedelta(value), code) if 1 <= value <= _LAST_DAY else None
    if not value.is_integer() or not 0 <= value < 10 ** code.count("0"):
        return None
    return code.replace("0", "{}").format(*f"{int(value):0{code.count('0')}}")


def _date(day: date, code: str) -> str:
    if "mmm" in code:
        return f"{calendar.month_name[day.month]} {day.day if 'd' in code else day.year}"
    if "月" in code:
        return f"{day.month}月{day.day}日" if "d" in code else f"{day.year}年{day.month}月"
    values = {"y": day.year, "m": day.month, "d": day.day}
    return re.sub(r"y+|m+|d+", lambda part: str(values[part[0][0]]), code.partition("(")[0].strip())
