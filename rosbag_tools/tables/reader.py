"""Reading CSV files as people and spreadsheets save them."""

import csv
import io
import math
import re
import unicodedata
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import NamedTuple

from rosbag_tools.tables.writer import FORMULA_STARTS
from stress_fusion.errors import StressFusionError
from stress_fusion.files import read_text

MAX_BYTES = 512 << 20
MISSING = {"", "-", "--", "na", "n/a", "#n/a", "nan", "null", "none", "no data", "∞", "-∞"}
_SEPARATORS = ";\t,|"
_HEADER_WITHIN_ROWS = 100
_HEAD_CHARACTERS = 1 << 18
_UNIT = re.compile(r"(.*?)\s*[(\[]([^()\[\]]*)[)\]]")
_WORD = re.compile(r"[\W_]*[^\W\d_]")
_TOTAL = re.compile(r"(grand )?(totals?|sum|average|mean)\W*", re.IGNORECASE)
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]?\d(?:[.,]\d*)?)")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
"""1,234 or 1.234, which is a thousand times more in one country than in another."""


class NoHeaderError(StressFusionError):
    """A file has no row that could be a header."""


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
    separator: str
    body: str = field(repr=False)
    """The text below the header."""
    first_line: int = 1
    header: list[str] = field(default_factory=list)
    """As written, by which it is known when a logger repeats it."""
    title: str = ""
    """The text above the header."""

    @cached_property
    def rows(self) -> list[Row]:
        """Without remarks and totals."""
        rows = list(self._rows_in(self.body))
        while rows and _TOTAL.fullmatch(next(filter(None, rows[-1].cells))):
            rows.pop()
        return rows

    def first_rows(self, count: int) -> list[Row]:
        """Some `rows`, without the work of reading them all."""
        head = self.body[: self.body.find("\n", _HEAD_CHARACTERS // 4) + 1 or None]
        return list(islice(self._rows_in(head), count))

    @cached_property
    def has_decimal_commas(self) -> bool:
        """Whether its first rows show that a comma marks decimals, and not thousands."""
        marks = _decimal_marks(self.first_rows(_HEADER_WITHIN_ROWS))
        return marks == {","} or (not marks and self.separator == ";" and "," in self.body)

    def _rows_in(self, text: str) -> Iterator[Row]:
        for row in _rows(self.path, text, self.separator, self.first_line):
            if row.cells != self.header and not _is_comment(row):
                yield _padded(self.path, row, len(self.columns)) if self.columns else row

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
            if text.lower() not in MISSING:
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
        return _decimal_marks(self.rows)


def _decimal_marks(rows: list[Row]) -> set[str]:
    """The marks that are certainly decimal somewhere in these rows."""
    decimal = re.compile(r"[-+]?\d+([.,])\d+([eE][-+]?\d+)?")
    return {
        match[1]
        for row in rows
        for cell in row.cells
        if (match := decimal.fullmatch(cell)) and not _GROUPED.fullmatch(cell)
    }


def read_table(
    path: Path, is_known: Callable[[str], object] = lambda _: False, content: bytes | None = None
) -> Table:
    """Read a file with a header: the row with most known names, or else with most words.

    `content` is that of a file which is not on the disk as it is, such as a compressed one.
    """
    return table_in(path, text_of(path, content), is_known)


def table_in(path: Path, text: str, is_known: Callable[[str], object]) -> Table:
    """Like `read_table`, for what `text_of` gave."""

    @cache
    def rank(cell: str) -> tuple[bool, bool]:
        return (bool(is_known(cell)), True) if _WORD.match(cell) else (False, False)

    def score(row: Row) -> tuple[int, ...]:
        return tuple(map(sum, zip(*map(rank, row.cells), strict=True)))

    head = text[: len(text) - len(text.lstrip("\n")) + _HEAD_CHARACTERS]
    candidates = [
        (row, separator)
        for separator in _SEPARATORS
        for row in islice(_rows(path, head, separator, strict=False), _HEADER_WITHIN_ROWS)
    ]
    if not candidates:
        raise NoHeaderError(f"{path} is empty.")
    header, separator = max(candidates, key=lambda item: score(item[0]))
    if score(header) == (0, 0):
        raise NoHeaderError(f"{path} has no header row that names its columns.")
    columns, line = [header.cells[0].lstrip("#% "), *header.cells[1:]], header.line
    title = head[: _end_of_row(head, separator, line - 1)]
    rest = head[_end_of_row(head, separator, line) :]
    below = Table(path, columns, separator, rest, line + 1, header.cells).first_rows(2)
    if len(below) == 2 and _is_unit_row(*below):
        units, line = [cell.strip("()[]-") for cell in below[0].cells], below[0].line
        columns = [
            f"{name} ({unit})" if unit and not split_unit(name)[1] else name
            for name, unit in zip(columns, units, strict=True)
        ]
    body = text[_end_of_row(head, separator, line) :]
    return Table(path, columns, separator, body, line + 1, header.cells, title)


def read_headerless(path: Path, content: bytes | None = None) -> Table:
    """Read a file that has only values, so that its `columns` are empty."""
    text = text_of(path, content)
    return Table(path, [], next((mark for mark in ";\t" if mark in text), ","), text)


def numbered_table(path: Path, text: str) -> Table:
    """Values without a header, below any title, in columns that are named 1, 2, 3 and so on."""
    sample = text[:_HEAD_CHARACTERS].strip().rpartition("\n")[2] or text
    separator = next((mark for mark in ";\t|," if mark in sample), "")
    if not separator:
        separator, text = "\t", re.sub(r"(?m)^ +| +$", "", text)
        text = re.sub(" +", "\t", text)
    head = text[:_HEAD_CHARACTERS]
    rows = list(islice(_rows(path, head, separator, strict=False), _HEADER_WITHIN_ROWS))
    rows = [row for row in rows if any(map(is_numeric, row.cells))]
    if not rows:
        raise StressFusionError(f"{path} has no rows of numbers.")
    width = mode(len(row.cells) for row in rows)
    first = next(row.line for row in rows if len(row.cells) == width)
    body = text[_end_of_row(head, separator, first - 1) :]
    return Table(path, [str(number + 1) for number in range(width)], separator, body, first)


def text_of(path: Path, content: bytes | None = None) -> str:
    """A table's text, with plain forms for characters such as no-break spaces and minus signs."""
    if len(content or b"") > MAX_BYTES or (path.is_file() and path.stat().st_size > MAX_BYTES):
        raise StressFusionError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB. Split it.")
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise StressFusionError(f"{path} is a workbook. Save it as CSV.")
    text = read_text(path, content)
    # Most long files have other than ASCII only in their header.
    end = text.find("\n", 4096) + 1 if not text.isascii() else 0
    parts = (unicodedata.normalize("NFKC", part) for part in (text[:end], text[end:]))
    return "".join(parts).replace("\N{MINUS SIGN}", "-")


def is_numeric(cell: str) -> bool:
    """Whether a cell begins as a number, a date or a time does."""
    return bool(re.match(r"[-+.]?\d(?!/s)", cell))


def is_irregular(first_cell: str, table: Table) -> bool:
    """Whether a row that begins so may be one that `Table.rows` leaves out or changes."""
    is_header = [first_cell] == table.header[:1]
    return is_header or first_cell[:1] in "#`'" or bool(_TOTAL.fullmatch(first_cell))


def _end_of_row(text: str, separator: str, line: int) -> int:
    stream = io.StringIO(text)
    deque(islice(csv.reader(stream, delimiter=separator, skipinitialspace=True), line), maxlen=0)
    return stream.tell()


def _rows(
    path: Path, text: str, separator: str, first: int = 1, strict: bool = True
) -> Iterator[Row]:
    """The rows that hold anything."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    line = first - 1
    try:
        for line, raw in enumerate(reader, first):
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
    pairs = zip(row.cells, below.cells, strict=True)
    over_numbers = [cell for cell, under in pairs if cell and is_numeric(under)]
    short = all(len(cell) <= 8 or cell[0] in "([" or cell.isalpha() for cell in row.cells)
    return bool(over_numbers) and short and not any(map(is_numeric, row.cells))
