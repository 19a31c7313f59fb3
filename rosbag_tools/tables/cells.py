"""A long table by its columns, which NumPy parses wherever the rows are regular."""

import copy
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np

from rosbag_tools.tables.reader import MISSING, Table, is_irregular
from stress_fusion.sensors.samples import Array

T = TypeVar("T")

_SAMPLE_ROWS = 100
_PIECE = re.compile(r"(?s:.{1,65536}).*")
"""Whole lines. As strings, all those of a long table would take twice the memory of its text."""
_NO_VALUE = {
    spell(text): ""
    for text in MISSING - {"none"}  # A turn signal may say "none".
    for spell in (str, str.upper, str.title, lambda x: x.replace("nan", "NaN"))
}


class Selection(NamedTuple):
    """A column of the file under some name, perhaps with only the cells that a mask picks."""

    name: str
    number: int
    rows: Array | None = None


class Cells:
    """Gives the same values and errors as its `Table`, a whole column at a time."""

    def __init__(self, table: Table) -> None:
        self.table, self.path, self.names = table, table.path, table.columns
        self._selections = [Selection(name, number) for number, name in enumerate(self.names)]
        self._columns = _parsed(table) or _from_rows(table)

    def __len__(self) -> int:
        return len(self._columns[0])

    def selected(self, selections: Iterable[Selection]) -> "Cells":
        """The same rows, with other columns made out of the file's."""
        cells = copy.copy(self)
        cells._selections = list(selections)
        cells.names = [selection.name for selection in cells._selections]
        return cells

    def where(self, row: int) -> str:
        """How a message begins that is about a row, counted from 0."""
        return self.table.where(self.table.rows[row])

    def text(self, column: int) -> list[str]:
        """A column's cells; empty where one says that there is no value."""
        _, number, rows = self._selections[column]
        values = self._columns[number]
        return _tidy(values if rows is None else np.where(rows, values.astype(object), ""))

    def first_value(self, column: int) -> str:
        """The first cell that has a value; empty if none has."""
        _, number, rows = self._selections[column]
        values = self._columns[number] if rows is None else self._columns[number][rows]
        if rows is None and values.dtype != object:
            return self.table.first_rows(1)[0].cells[number]
        return next(filter(None, _tidy(values[:_SAMPLE_ROWS])), "") or next(
            filter(None, _tidy(values)), ""
        )

    def numbers(self, column: int, words: Mapping[str, float] | None = None) -> Array:
        """As `Table.number` gives them, and with these words for numbers."""
        _, number, rows = self._selections[column]
        picked = np.arange(len(self)) if rows is None else np.flatnonzero(rows)
        values = self._columns[number] if rows is None else self._columns[number][picked]
        if values.dtype == object:
            values = self._converted(_tidy(values), picked, number, words or {})
        result = np.full(len(self), np.nan)
        result[slice(None) if rows is None else picked] = values
        result[np.isinf(result)] = np.nan
        return result

    def _converted(
        self, cells: list[str], picked: Array, number: int, words: Mapping[str, float]
    ) -> Array:
        table, text = self.table, "\n".join(cells)
        if not (table.has_decimal_commas and "." in text) and text.count("\n") < len(cells):
            plain = text.replace(",", ".").split("\n") if table.has_decimal_commas else cells
            with suppress(ValueError):
                return np.array([float(cell) if cell else np.nan for cell in plain])
        known = {"": np.nan}
        for cell, row in zip(cells, picked.tolist(), strict=True):
            if cell not in known:
                word = words.get(cell.lower().rstrip("."))
                known[cell] = table.number(table.rows[row], number) if word is None else word
        return np.array([known[cell] for cell in cells])


def distinct(values: Iterable[T]) -> tuple[list[T], Array]:
    """The different values in the order in which they appear, and which of them each one is."""
    values = list(values)
    numbers = {value: number for number, value in enumerate(dict.fromkeys(values))}
    return list(numbers), np.fromiter(map(numbers.__getitem__, values), int, len(values))


def _tidy(values: Array) -> list[str]:
    cells = list(map(str.strip, map(str, values.tolist())))
    return list(map(_NO_VALUE.get, cells, cells))


def _parsed(table: Table) -> list[Array] | None:
    """None unless each row is whole, and none is a remark, a total or the header again."""
    body, sample = table.body, [row.cells for row in table.first_rows(_SAMPLE_ROWS)]
    if not sample or f'{table.separator} "' in body[:4096]:
        return None
    has_numbers = not table.has_decimal_commas
    if table.has_decimal_commas and table.separator != "," and "." not in body:
        body, has_numbers = body.replace(",", "."), True
        sample = [[cell.replace(",", ".") for cell in cells] for cells in sample]
    kinds = [
        float if has_numbers and _are_numbers(x) else object for x in zip(*sample, strict=True)
    ]
    counts: list[int] = []

    def lines_in(piece: re.Match[str]) -> list[str]:
        counts.append(len(lines := list(filter(None, piece[0].split("\n")))))
        return lines

    lines = chain.from_iterable(map(lines_in, _PIECE.finditer(body)))
    layout = np.dtype([(f"column_{number}", kind) for number, kind in enumerate(kinds)])
    try:
        rows = np.loadtxt(lines, layout, None, table.separator, ndmin=1, quotechar='"')
    except ValueError:
        return None
    columns = [rows[name] for name in layout.names or ()]
    firsts = (
        (x.strip() for x in columns[0].tolist() if not x[:1].isdigit())
        if kinds[0] is object
        else ()
    )
    is_regular = len(rows) == sum(counts) and not any(is_irregular(x, table) for x in set(firsts))
    return columns if is_regular else None


def _are_numbers(cells: Iterable[str]) -> bool:
    with suppress(ValueError):
        return bool(np.isfinite(list(map(float, cells))).all())
    return False


def _from_rows(table: Table) -> list[Array]:
    cells = np.array([row.cells for row in table.rows], object)
    return list(cells.reshape(-1, len(table.columns)).T)
