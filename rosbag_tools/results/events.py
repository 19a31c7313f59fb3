"""``events.csv``, as `detect` writes it and as a person may have corrected it."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from rosbag_tools.tables.reader import Row, Table, key_of, read_table
from rosbag_tools.tables.writer import write_table
from stress_fusion.errors import StressFusionError
from stress_fusion.labels import LAYERS, Span
from stress_fusion.scene import Event
from stress_fusion.ticks import SECOND_NS

EVENTS_FILE = "events.csv"


class EventRow(NamedTuple):
    """One event. Times are since the bag's start; the object is as at its most confident tick."""

    start_s: float
    end_s: float
    layer: str
    label: str
    confidence: float
    x1: float | None = None
    y1: float | None = None
    x2: float | None = None
    y2: float | None = None
    track: int | None = None
    range_m: float | None = None

    @property
    def span(self) -> Span:
        """The event as a label."""
        return Span(*self[:4])


def row_of(event: Event, start_ns: int, end_ns: int) -> EventRow:
    """An event's row, cut to the recording so that it can serve as a label."""
    last_s = (end_ns - start_ns) * 1000 // SECOND_NS / 1000
    start_s, end_s = (
        min(max(0.0, round((time_ns - start_ns) / SECOND_NS, 3)), last_s)
        for time_ns in (event.start_ns, event.end_ns)
    )
    row = EventRow(start_s, end_s, event.layer, event.label, round(float(event.confidence), 3))
    if item := event.object:
        range_m = round(item.range_m, 2) if math.isfinite(item.range_m) else None
        row = row._replace(track=int(item.track), range_m=range_m)
        if item.box:
            x1, y1, x2, y2 = (max(0.0, round(float(value), 1)) for value in item.box)
            row = row._replace(x1=x1, y1=y1, x2=x2, y2=y2)
    return row


def write_events(path: Path, rows: Iterable[EventRow]) -> None:
    """Write the rows in the order given."""
    write_table(path, EventRow._fields, rows)


def read_events(path: Path) -> list[EventRow]:
    """The rows by time, however the file was saved. One that a person added is certain."""
    table = read_table(path, lambda cell: key_of(cell) in EventRow._fields)
    required = [table.require(name) for name in Span._fields]
    optional = [table.find(name) for name in EventRow._fields[4:]]
    rows = [_read_row(table, row, required, optional) for row in table.rows]
    return sorted(rows, key=lambda row: row.span)


def _read_row(table: Table, row: Row, required: list[int], optional: list[int | None]) -> EventRow:
    start_s, end_s = (table.seconds(row, column) for column in required[:2])
    layer, label = (key_of(row.cells[column]) for column in required[2:])
    homes = [name for name, labels in LAYERS.items() if label in labels]
    layer = layer or (homes[0] if len(homes) == 1 else "")
    if not (start_s <= end_s and layer and label):
        raise StressFusionError(
            f"{table.where(row)}: an event needs a start, a later end, a layer and a label."
        )
    numbers = [math.nan if column is None else table.number(row, column) for column in optional]
    confidence, x1, y1, x2, y2, track, range_m = (None if math.isnan(n) else n for n in numbers)
    confidence = 1.0 if confidence is None else confidence
    track_id = None if track is None else int(track)
    return EventRow(start_s, end_s, layer, label, confidence, x1, y1, x2, y2, track_id, range_m)
