"""Reading prompts from a CSV, JSON Lines or text file."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import PurePath
from typing import Any, NamedTuple

from agent_lib.records.errors import InvalidInput
from agent_lib.records.messages import text_of
from agent_lib.records.wording import excerpt

LARGEST_FILE = 50_000_000

# In order of preference.
_NAMES = ("prompt", "question", "input", "query", "message", "text", "instruction", "content")
_SEPARATORS = ",;\t|"
_ONE_COLUMN = "\x00"
_HEADER_ROWS = 30
_FENCED = re.compile(r"```\w*(\n.*\n)```", re.DOTALL)
_JSON_GAP = re.compile(r"(?:[\s,\x1a\x1e]|(?://|#).*)*")


class _Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def width(self) -> int:
        return sum(map(bool, self.cells))


@dataclass(frozen=True)
class _Header:
    separator: str
    row: _Row
    column: int
    rank: int


def read_prompts(
    data: bytes, name: str, limit: int, column: str | None = None, encoding: str | None = None
) -> tuple[str, ...]:
    """`column` names the CSV column or JSON key, if it is not one of the usual ones."""
    try:
        text = _decoded(data, encoding)
        prompts = tuple(islice(filter(None, map(str.strip, _read(text, name, column))), limit + 1))
        if len(prompts) > limit:
            raise InvalidInput(
                f"it has more prompts than the limit of {limit:,} (limits.comparison_prompts)."
            )
        if not prompts:
            raise InvalidInput("it has no prompts.")
    except InvalidInput as error:
        raise InvalidInput(f"{name}: {error}") from None
    return prompts


def _decoded(data: bytes, encoding: str | None) -> str:
    if len(data) > LARGEST_FILE:
        raise InvalidInput(f"it is larger than the limit of {LARGEST_FILE // 10**6} MB.")
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InvalidInput('it is a workbook or an archive. Save it as "CSV UTF-8".')
    try:
        text = data.decode(encoding or json.detect_encoding(data))
    except LookupError:
        raise InvalidInput(f"there is no encoding called {encoding!r}.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InvalidInput(
            f'line {line:,} is not {error.encoding.upper()}. Save it as "CSV UTF-8", or give its '
            "encoding, such as cp1252 or gbk."
        ) from None
    if _ONE_COLUMN in text.rstrip(_ONE_COLUMN):
        raise InvalidInput("it is not a text file.")
    return re.sub(r"\r\r\n|\r\n?", "\n", text.replace("\ufeff", "")).rstrip("\x1a\x00")


def _read(text: str, name: str, column: str | None) -> Iterable[str]:
    if fenced := _FENCED.fullmatch(text.rstrip()):
        text = fenced[1]
    suffix = PurePath(name).suffix.lower()
    if suffix in (".jsonl", ".ndjson", ".json"):
        return _from_json(text, column)
    csv.field_size_limit(max(csv.field_size_limit(), LARGEST_FILE))
    is_table = suffix in (".csv", ".tsv")
    header = _find_header(text, column)
    # In a text file, only the shape of a table tells a header from a prompt that reads like one.
    if header and (is_table or column or header.row.line == 1 or _is_regular(text, header)):
        return _below(text, header)
    if column or (is_table and any(_columns(text, each) for each in _SEPARATORS)):
        found = max((_columns(text, each) for each in _SEPARATORS), key=len)
        listed = f" Its columns are: {excerpt(', '.join(found), 200)}." if found else ""
        raise InvalidInput(
            f"no column is headed {column or _NAMES[0]!r}.{listed} "
            "Add that header, or name the column that holds the prompts."
        )
    return (row.cells[0] for row in _rows(text, _ONE_COLUMN)) if is_table else text.split("\n")


def _rows(text: str, separator: str, strict: bool = True) -> Iterator[_Row]:
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict
    )
    line = 1
    try:
        for cells in reader:
            if (row := _Row(line, [cell.strip() for cell in cells])).width:
                yield row
            line = reader.line_num + 1
    except csv.Error:
        raise InvalidInput(
            f"the row at line {line:,} has a stray or unclosed quotation mark. Put the cell in "
            'quotation marks, and write each one inside it twice ("").'
        ) from None


def _top(text: str, separator: str) -> list[_Row]:
    return list(islice(_rows(text[:1_000_000], separator, strict=False), _HEADER_ROWS))


def _rank(heading: str, column: str | None) -> int | None:
    """Lower for a heading that is more surely the prompts'."""
    name = " ".join(re.sub(r"[\W_]+", " ", heading.casefold()).split())
    if column:
        return 0 if heading.strip().casefold() == column.strip().casefold() else None
    with suppress(ValueError):
        bare = name.removeprefix("user ").removesuffix(" text") if " " in name else name
        return 2 * _NAMES.index(bare.removesuffix("s")) + bare.endswith("s")
    return None


def _best(headings: Iterable[str], column: str | None) -> tuple[int, int] | None:
    """The rank and position of the heading to use."""
    ranks = ((_rank(heading, column), at) for at, heading in enumerate(headings))
    return min(((rank, at) for rank, at in ranks if rank is not None), default=None)


def _find_header(text: str, column: str | None) -> _Header | None:
    found = []
    for separator in _SEPARATORS:
        rows = _top(text, separator)
        for number, row in enumerate(rows):
            if best := _best(row.cells, column):
                # Below a row as wide as itself, a cell that says "question" is a value.
                above = sum(each.width >= row.width for each in rows[:number])
                if best[0] == 0 or above <= (row.width == 1):
                    found.append(_Header(separator, row, best[1], best[0]))

    def merit(header: _Header) -> tuple[int, ...]:
        fits = header.row.width > 1 and _is_regular(text, header)
        return fits, -header.rank, -header.row.line, len(header.row.cells)

    return max(found, key=merit, default=None)


def _is_regular(text: str, header: _Header) -> bool:
    rows = [row for row in _top(text, header.separator) if row.line > header.row.line]
    same = sum(len(row.cells) == len(header.row.cells) for row in rows)
    return len(header.row.cells) > 1 and 2 * same > len(rows)


def _columns(text: str, separator: str) -> list[str]:
    """The first full row, if nearly all rows split into the same number of cells."""
    rows = _top(text, separator)
    for width, times in Counter(len(row.cells) for row in rows).most_common(1):
        if width > 1 and times >= max(0.6 * len(rows), 2):
            return max(
                (row for row in rows if len(row.cells) == width), key=lambda r: r.width
            ).cells
    return []


def _below(text: str, header: _Header) -> Iterator[str]:
    headings = header.row.cells
    wanted = headings[header.column]
    if sum(each.casefold() == wanted.casefold() for each in headings) > 1:
        raise InvalidInput(f"line {header.row.line} has two columns headed {wanted!r}.")
    # Where the separator is a semicolon, a spreadsheet puts no quotes around a comma.
    separator = header.separator if len(headings) > 1 else _ONE_COLUMN
    skipped = header.row.line - 1
    for row in _rows("\n" * skipped + text.split("\n", skipped)[-1], separator):
        if any(row.cells[len(headings) :]):
            raise InvalidInput(
                f"line {row.line:,} has more cells than the header. Put quotation marks around a "
                f"prompt that holds {separator!r}."
            )
        if row.cells != headings and header.column < len(row.cells):
            yield row.cells[header.column]


def _from_json(text: str, key: str | None) -> Iterator[str]:
    decoder, at = json.JSONDecoder(strict=False), 0
    while (gap := _JSON_GAP.match(text, at)) and gap.end() < len(text):
        try:
            value, at = decoder.raw_decode(text, gap.end())
            yield from _prompts_in(value, key)
        except json.JSONDecodeError as error:
            raise InvalidInput(f"line {error.lineno:,} is not valid JSON: {error.msg}.") from None
        except (ValueError, RecursionError) as error:
            line = text.count("\n", 0, gap.end()) + 1
            raise InvalidInput(f"line {line:,}: {error}") from None


def _prompts_in(value: Any, key: str | None) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        if any(isinstance(item, dict) and "role" in item for item in value):
            yield _only_message(value)
        else:
            for item in value:
                yield from _prompts_in(item, key)
    elif not isinstance(value, dict):
        raise ValueError(f"a prompt must be text, not {json.dumps(value)}.")
    elif best := _best(value, key):
        yield from _prompts_in(list(value.values())[best[1]], None)
    else:
        raise ValueError(
            f"there is no key {key or _NAMES[0]!r}. The keys are: "
            f"{excerpt(', '.join(value), 200) or 'none'}. Name the one that holds the prompt."
        )


def _only_message(messages: list[Any]) -> str:
    asked = [m for m in messages if isinstance(m, dict) and m.get("role") in ("user", "human")]
    if len(asked) != 1 or not isinstance(content := asked[0].get("content"), str | list):
        raise ValueError("a prompt is one message from the user, and this is not.")
    return text_of(content)
