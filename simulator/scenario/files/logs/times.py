"""Times as databases, APIs and spreadsheets write them, in seconds."""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime

_EXCEL_EPOCH_DAYS, _DAY = 25_569, 86_400
_NUMBER = re.compile(r"[0-9]{1,19}(?:[.,][0-9]+)?(?:e\+?[0-9]{1,2})?")
_DATE = re.compile(r"([0-9]{1,4}) ?[-/.年] ?([0-9]{1,2}) ?[-/.月] ?([0-9]{1,4})日?(?: ?\(\w+\))?[ t,]*")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = "|".join(_MONTHS)
_WITH_MONTH_NAME = re.compile(
    rf"(?:[a-z]+, )?(?:(?P<first>[0-9]{{1,2}})[ -](?P<after>{_MONTH})[a-z]*"
    rf"|(?P<before>{_MONTH})[a-z]* (?P<second>[0-9]{{1,2}}),?)[ -](?P<year>[0-9]{{4}})"
)
_CLOCK = re.compile(
    r"(?P<before>午前|午後)? ?(?P<h>[0-9]{1,2})[:時](?P<m>[0-9]{1,2})分?"
    r"(?:(?::|(?<=分))(?P<s>[0-9]{1,2}(?:[.,][0-9]+)?)秒?)? ?(?P<after>[ap]m|午前|午後)?"
    r" ?(?:z|utc|gmt|(?P<jst>jst))? ?(?:(?P<sign>[+-])(?P<zh>[0-9]{1,2}):?(?P<zm>[0-9]{2})?)?"
)


def seconds_of(written: str, *, day_first: bool) -> float | None:
    """None if it is not a time. A time with no zone counts as UTC, since only differences are used."""
    if written[4:5] == "-":
        with suppress(ValueError):
            moment = datetime.fromisoformat(written)
            return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    text = unicodedata.normalize("NFKC", written).lower().strip()
    if _NUMBER.fullmatch(text):
        return _from_number(float(text.replace(",", ".")))
    if named := _WITH_MONTH_NAME.match(text):
        month = _MONTHS.index(named["before"] or named["after"]) + 1
        text = f"{named['year']}-{month}-{named['first'] or named['second']}{text[named.end() :]}"
    day: float | None = 0.0
    if date := _DATE.match(text):
        day, text = _midnight(date, day_first), text[date.end() :]
    clock = _since_midnight(text) if text else 0.0
    return None if day is None or clock is None else day + clock


def _from_number(number: float) -> float:
    """Excel's days from 1954 to 2119, or Unix time in seconds or in thousandths of any smaller unit."""
    if 20_000 < number < 80_000:
        return round((number - _EXCEL_EPOCH_DAYS) * _DAY, 3)
    while number > 1e11:
        number /= 1000
    return number


def _midnight(date: re.Match[str], day_first: bool) -> float | None:
    first, second, third = map(int, date.groups())
    if len(date[1]) == 4:
        year, month, day = first, second, third
    else:
        year = third if third > 99 else 2000 + third
        month, day = (second, first) if day_first else (first, second)
    try:
        return datetime(year, month, day, tzinfo=UTC).timestamp()
    except ValueError:
        return None


def _since_midnight(text: str) -> float | None:
    clock = _CLOCK.fullmatch(text)
    if not clock or int(clock["h"]) > 24 or int(clock["m"]) > 59:
        return None
    hours = int(clock["h"])
    if half := clock["before"] or clock["after"]:
        hours = hours % 12 + 12 * (half in ("pm", "午後"))
    zone = 9 * 60 if clock["jst"] else int(clock["zh"] or 0) * 60 + int(clock["zm"] or 0)
    minutes = hours * 60 + int(clock["m"]) + (zone if clock["sign"] == "-" else -zone)
    return minutes * 60 + float((clock["s"] or "0").replace(",", "."))
