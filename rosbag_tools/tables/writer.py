"""Writing CSV files that are safe to open in a spreadsheet."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

from stress_fusion.files import atomic_write

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a whole file. None and NaN are empty cells, and text never becomes a formula."""
    with atomic_write(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        write_rows(file, columns, rows)


def write_rows(stream: TextIO, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Like `write_table`, to an open stream."""
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(_escaped, columns))
    writer.writerows(map(_escaped, row) for row in rows)


def _escaped(value: object) -> object:
    if isinstance(value, str) and value.lstrip(" ").startswith(FORMULA_STARTS):
        return value if re.fullmatch(r"[-+]\d*\.?\d+(e[-+]?\d+)?", value) else f"'{value}"
    return "" if value != value else value
