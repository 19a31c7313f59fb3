"""Reading CSV files as people and spreadsheets save them."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from rosbag_tools.tables.writer import FORMULA_STARTS
from stress_fusion.errors import StressFusionError
from stress_fusion.files import read_text

MAX_BYTES = 256 << 20
_SEPARATORS = ";\t,|"
_HEADER_WITHIN_ROWS = 100
_MISSING = {"", "-", "--", "na", "n/a", "#n/a", "nan", "null", "none"}
_UNIT = re.compile(r"(.*?)\s*[(\[]([^()\[\]]*)[)\]]")
_WORD = re.compile(r"[\W_]*[^\W\d_]")
_TOTAL = re.compile(r"(grand )?(totals?|sum|average|mean)\W*", re.IGNORECASE)
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]?\d(?:[.,]\d*)?)")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
"""1,234 or 1.234, which is a thousand times more in one country than in another."""


class Row(NamedTuple):
    """The cells of one row, without the spaces around them."""

    line: int
    cells: list[str]


def key_of(text: str) -> str:
    """A name without its case and punctuation: ``Left-Turn`` gives ``left_turn``."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", text).casefold()).strip("_")


def column_key(header: str) -> str:
    """The `key_of` a header without its unit."""
    return key_of(split_unit(header)[0])


def split_unit(header: str) -> tuple[str, str]:
    """The name and the unit of ``speed (km/h)`` or ``speed [km/h]``; the unit may be empty."""
    match = _UNIT.fullmatch(header)
    return (match[1], match[2].strip()) if match else (header, "")


@dataclass(frozen=True)
class Table:
    """The rows below a header. Errors name the file, the row and the column."""

    path: Path
    columns: list[str]
    """As written; a row of units below them is added in brackets."""
    rows: list[Row]
    separator: str

    def find(self, *names: str) -> int | None:
        """The column with the first of these names that there is, whatever its spelling or unit."""
        for name in names:
            for spell in (str, key_of, column_key):
                wanted = name if spell is str else key_of(name)
                found = [i for i, column in enumerate(self.columns) if spell(column) == wanted]
                if len(found) > 1:
                    raise StressFusionError(f"{self.path} has {len(found)} columns named {name}.")
                if found:
                    return found[0]
        return None

    def require(self, *names: str) -> int:
        """Like `find`, for a column that must be there."""
        column = self.find(*names)
        if column is None:
            have = ", ".join(filter(None, self.columns))[:300]
            raise StressFusionError(f"{self.path} has no column named {names[0]}. It has: {have}.")
        return column

    def where(self, row: Row) -> str:
        """How a message begins that is about a row, numbered as in a spreadsheet."""
        return f"{self.path}, row {row.line}"

    def number(self, row: Row, column: int) -> float:
        """A cell's number; NaN if it is empty or says that there is none."""
        return self._parse(row.cells[column], row, column)

    def numbers(self, column: int) -> list[float]:
        """A column's numbers."""
        return [self.number(row, column) for row in self.rows]

    def seconds(self, row: Row, column: int) -> float:
        """A cell's ``83.5``, ``83.5 s``, ``1:23.5`` or ``0:01:23.5``."""
        text = row.cells[column]
        if clock := _CLOCK.fullmatch(text):
            hours, minutes, seconds = clock.groups("0")
            return float(hours) * 3600 + float(minutes) * 60 + float(seconds.replace(",", "."))
        return self._parse(re.sub(r"(?<=\d)\s*s(ec)?$", "", text), row, column)

    def _parse(self, text: str, row: Row, column: int) -> float:
        if self.separator != "," or "," in text:
            text = self._with_decimal_point(text, row)
        try:
            value = float(text)
        except ValueError:
            if text.lower() not in _MISSING:
                name = self.columns[column] if self.columns else f"column {column + 1}"
                raise StressFusionError(
                    f"{self.where(row)}: {name} is {row.cells[column][:40]!r}, not a number."
                ) from None
            return math.nan
        return value if math.isfinite(value) else math.nan

    def _with_decimal_point(self, text: str, row: Row) -> str:
        if grouped := _GROUPED.fullmatch(text):
            mark, marks = grouped[1], self._decimal_marks
            if mark in marks or (not marks and (mark == "." or self.separator == ";")):
                return text.replace(",", ".")
            if mark == "," and marks:
                return text.replace(",", "")
            raise StressFusionError(
                f"{self.where(row)}: in {text}, '{mark}' may mark decimals or thousands. "
                "Save the file with one decimal mark and no thousands separators."
            )
        text = re.sub(r"(?<=\d)[ '](?=\d{3}\b)", "", text)
        if "," in text and "." in text:
            text = text.replace("." if text.rindex(".") < text.rindex(",") else ",", "")
        return text.replace(",", "" if re.fullmatch(r"-?\d{1,3}(,\d{3}){2,}", text) else ".")

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """The marks that are certainly decimal somewhere in the file."""
        decimal = re.compile(r"[-+]?\d+([.,])\d+")
        return {
            match[1]
            for row in self.rows
            for cell in row.cells
            if (match := decimal.fullmatch(cell)) and not _GROUPED.fullmatch(cell)
        }


def read_table(
    path: Path, is_known: Callable[[str], object] = lambda _: False, content: bytes | None = None
) -> Table:
    """Read a file with a header: the row with most known names, or else with most words.

    `content` is that of a file which is not on the disk as it is, such as a compressed one.
    """
    text = _text_of(path, content)

    def score(row: Row) -> tuple[int, int]:
        known = sum(bool(is_known(cell)) for cell in row.cells if cell)
        return known, sum(bool(_WORD.match(cell)) for cell in row.cells)

    candidates = [
        (row, separator)
        for separator in _SEPARATORS
        for row in islice(_rows(path, text, separator, strict=False), _HEADER_WITHIN_ROWS)
    ]
    if not candidates:
        raise StressFusionError(f"{path} is empty.")
    header, separator = max(candidates, key=lambda item: score(item[0]))
    if score(header) == (0, 0):
        raise StressFusionError(f"{path} has no header row that names its columns.")
    rows = [
        _padded(path, row, len(header.cells))
        for row in _rows(path, text, separator)
        if row.line > header.line and row.cells != header.cells and not _is_comment(row)
    ]
    while rows and _TOTAL.fullmatch(next(filter(None, rows[-1].cells))):
        rows.pop()
    columns = [header.cells[0].lstrip("#% "), *header.cells[1:]]
    if len(rows) > 1 and _is_unit_row(rows[0], rows[1]):
        units = [cell.strip("()[]-") for cell in rows.pop(0).cells]
        columns = [
            f"{name} ({unit})" if unit and not split_unit(name)[1] else name
            for name, unit in zip(columns, units, strict=True)
        ]
    return Table(path, columns, rows, separator)


def read_headerless(path: Path, content: bytes | None = None) -> Table:
    """Read a file that has only values, so that its `columns` are empty."""
    text = _text_of(path, content)
    separator = next((mark for mark in ";\t" if mark in text), ",")
    rows = [row for row in _rows(path, text, separator) if not _is_comment(row)]
    return Table(path, [], rows, separator)


def _text_of(path: Path, content: bytes | None) -> str:
    if len(content or b"") > MAX_BYTES or (path.is_file() and path.stat().st_size > MAX_BYTES):
        raise StressFusionError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB. Split it.")
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise StressFusionError(f"{path} is a workbook. Save it as CSV.")
    return unicodedata.normalize("NFKC", read_text(path, content)).replace("\N{MINUS SIGN}", "-")


def _rows(path: Path, text: str, separator: str, strict: bool = True) -> Iterator[Row]:
    """The rows that hold anything."""
    if not strict:
        text = text[: 1 << 18]
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    line = 0
    try:
        for line, raw in enumerate(reader, 1):
            cells = [cell.strip() for cell in raw]
            if any(cells):
                yield Row(line, [_unescaped(cell) if cell[:1] == "'" else cell for cell in cells])
    except csv.Error as error:
        if strict:
            raise StressFusionError(f"{path}, row {line + 1}: not CSV ({error}).") from error


def _unescaped(cell: str) -> str:
    return cell[1:] if cell[1:].startswith(FORMULA_STARTS) else cell


def _is_comment(row: Row) -> bool:
    """A remark or a code fence; ``#N/A`` and ``#REF!`` are a spreadsheet's values."""
    first = row.cells[0]
    return first.startswith(("#", "```")) and not re.fullmatch(r"#[A-Z/0]+[!?]|#N/A", first)


def _padded(path: Path, row: Row, width: int) -> Row:
    if any(row.cells[width:]):
        raise StressFusionError(
            f"{path}, row {row.line}: it has {len(row.cells)} cells, and the header {width}. "
            "With decimal commas, separate the cells with semicolons."
        )
    if any("\n" in cell and cell.count(",") + cell.count(";") >= width - 1 for cell in row.cells):
        raise StressFusionError(f"{path}, row {row.line}: a quotation mark is not closed.")
    return row if len(row.cells) == width else Row(row.line, (row.cells + [""] * width)[:width])


def _is_unit_row(row: Row, below: Row) -> bool:
    """Whether a row has no number, and has text where the next has one."""

    def numeric(cell: str) -> bool:
        return bool(re.match(r"[-+.]?\d(?!/s)", cell))

    pairs = zip(row.cells, below.cells, strict=True)
    over_numbers = [cell for cell, under in pairs if cell and numeric(under)]
    short = all(len(cell) <= 8 or cell[0] in "([" or cell.isalpha() for cell in row.cells)
    return bool(over_numbers) and short and not any(map(numeric, row.cells))
