"""CSV that a spreadsheet opens as data."""

import csv
import io
import re
from collections.abc import Iterable

_FORMULA = r"\s*[=+\-@＝＋－＠]"
# Where the list separator is a semicolon or a tab, a spreadsheet starts a new cell after each one
# and after each line break, whatever the quotes say.
_CELL_START = re.compile(rf'^(?={_FORMULA}|[\t\r])|(?<=[;\t\r\n])(?=[ "]*+(?!\s){_FORMULA})')


def to_csv(header: Iterable[str], rows: Iterable[Iterable[object]]) -> bytes:
    """Text that would run as a formula gets an apostrophe before it. `None` is an empty cell."""
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(map(_cell, header))
    writer.writerows(map(_cell, row) for row in rows)
    # Excel reads UTF-8 only after a byte order mark.
    return buffer.getvalue().encode("utf-8-sig", errors="replace")


def _cell(value: object) -> object:
    if value is None or isinstance(value, int | float):
        return value
    return _CELL_START.sub("'", str(value))
