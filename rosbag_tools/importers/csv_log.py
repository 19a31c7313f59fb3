"""A logger's table of signals over time."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from rosbag_tools.importers import apps, signal_logs, times
from rosbag_tools.importers.column_values import converted, speed_unit, unit_key
from rosbag_tools.importers.columns import (
    ACCELEROMETER,
    GRAVITY,
    GYRO,
    LAMPS,
    Column,
    ColumnOption,
    find_column,
    is_position,
    map_columns,
    recognise,
)
from rosbag_tools.importers.dates import date_ns, zone_s
from rosbag_tools.importers.feeds import UNDATED_START_NS
from rosbag_tools.importers.signal_logs import POSITION, NoSignalsError, SignalLog
from rosbag_tools.importers.signals import Series
from rosbag_tools.importers.wearable_exports import wearable_log
from rosbag_tools.sources import LogOptions
from rosbag_tools.tables.cells import Cells
from rosbag_tools.tables.reader import (
    NoHeaderError,
    Table,
    column_key,
    is_numeric,
    key_of,
    numbered_table,
    table_in,
    text_of,
)
from stress_fusion.errors import Notify, StressFusionError
from stress_fusion.rig.units import PRESSURE, SIGNALS
from stress_fusion.sensors.samples import Array
from stress_fusion.ticks import SECOND_NS

_GROUPS: dict[str, tuple[str, ...]] = {
    POSITION: ("latitude", "longitude"),
    signal_logs.GYRO: GYRO,
    "lamps": LAMPS,
    **{name: (name,) for name in SIGNALS},
    signal_logs.ACCELEROMETER: ACCELEROMETER,
    signal_logs.GRAVITY: GRAVITY,
}
"""The columns that each series needs."""


def tables_in(path: Path, choices: Sequence[ColumnOption]) -> Iterator[apps.AppLog]:
    """A file's table, with plain headers. Only a file of Torque's may hold several."""
    tables = [_without_cut_row(_table(path, x, choices)) for x in apps.sessions(text_of(path))]
    for table in tables:
        export = None if any(choice.column for choice in choices) else wearable_log(table)
        yield export or apps.adapted(Cells(table))


def has_column(cells: Cells, choice: ColumnOption) -> bool:
    """Whether a ``--column`` option applies to a table."""
    if choice.column:
        return find_column(cells, choice.column) is not None
    return not choice.unit or choice.quantity in map_columns(cells, [choice])


def signal_log(
    app: apps.AppLog, choices: Sequence[ColumnOption], options: LogOptions, notify: Notify
) -> SignalLog:
    """A table's signals."""
    cells = app.cells
    if not len(cells):
        raise NoSignalsError(f"{cells.path} has no rows below its header.")
    columns = map_columns(cells, choices)
    groups = _whole_groups(cells, columns, notify)
    seconds = _seconds(app, columns, options, notify)
    is_dated = bool(seconds.min() >= times.EPOCH_S[0])
    order = np.argsort(seconds, kind="stable") if (np.diff(seconds) < 0).any() else slice(None)
    times_ns = np.round(seconds[order] * 1e6).astype(np.int64) * 1000
    times_ns += 0 if is_dated else UNDATED_START_NS
    series: dict[str, Series] = {}
    origins, used = {}, {column.number for column in columns.get("time", [])[:1]}
    for name, quantities in groups.items():
        chosen = [_in_use(cells, columns[quantity]) for quantity in quantities]
        if name == "speed" and not chosen[0].unit and POSITION in series:
            logged = Series(times_ns, cells.numbers(chosen[0].number)[order])
            chosen[0] = chosen[0]._replace(unit=speed_unit(logged, series[POSITION]))
        try:
            values = [converted(cells, *pair) for pair in zip(quantities, chosen, strict=True)]
        except StressFusionError:
            if quantities in (ACCELEROMETER, GRAVITY) and series and signal_logs.GYRO not in series:
                continue  # Without a gyro, nothing reads it.
            raise
        rows = np.column_stack(values) if len(values) > 1 else values[0]
        if name == "lamps":
            name, rows = "turn_signal", np.sign(rows) @ (1, -1)
        is_pressure = name == "brake" and unit_key(chosen[0].unit) in PRESSURE
        series[name] = Series(times_ns, rows[order], "Pa" if is_pressure else None)
        origins[name] = _origin(cells, chosen)
        used |= {column.number for column in chosen}
    unused = [name for number, name in enumerate(cells.names) if name and number not in used]
    return SignalLog(cells.path, series, is_dated, origins, unused)


def _table(path: Path, text: str, choices: Sequence[ColumnOption]) -> Table:
    if not text or text.isspace():
        raise NoSignalsError(f"{path} is empty.")
    named = {key_of(choice.column) for choice in choices if not is_position(choice.column)}
    is_numbered = any(is_position(choice.column) for choice in choices)

    def is_known(cell: str) -> object:
        return recognise(cell) or column_key(cell) in named or cell in ("PID", "UNITS")

    try:
        table = table_in(path, text, is_known)
    except NoHeaderError:
        table = None
    except StressFusionError:  # A title was taken for the header.
        if not is_numbered:
            raise
        table = None
    names = table.columns if table else []
    known, numbers = sum(bool(is_known(x)) for x in names), sum(map(is_numeric, names))
    if is_numbered:  # A title, or a word in a row of values, may look like a header.
        is_header = known > numbers or (len(names) > 1 and not numbers)
    else:
        is_header = not numbers or bool(known and not is_numeric(names[0]))
    if table and is_header:
        return table
    if not is_numbered:
        raise NoSignalsError(
            f"{path} has no header row that names its columns. Give them by number, from 1, as in "
            "--column time=1:s --column speed=2:km/h."
        )
    return numbered_table(path, text)


def _without_cut_row(table: Table) -> Table:
    """A logger that loses power leaves half a row, whose last number may lack digits."""
    end = table.body.rfind("\n")
    before, last = table.body[table.body.rfind("\n", 0, end) + 1 : end], table.body[end + 1 :]
    is_cut = end > 0 and last and last.count(table.separator) < before.count(table.separator)
    return replace(table, body=table.body[:end]) if is_cut else table


def _whole_groups(
    cells: Cells, columns: Mapping[str, list[Column]], notify: Notify
) -> dict[str, tuple[str, ...]]:
    groups = {}
    for name, quantities in _GROUPS.items():
        if not (lacking := [quantity for quantity in quantities if quantity not in columns]):
            groups[name] = quantities
        elif len(lacking) < len(quantities) and quantities not in (ACCELEROMETER, GRAVITY):
            notify(f"Without {', '.join(lacking)}, the columns that go with that are of no use.")
    if not groups:
        raise NoSignalsError(
            f"{cells.path}: no column is a known signal: {', '.join(cells.table.columns)[:300]}. "
            f"Name them, as in --column speed=COLUMN:km/h. The signals are: {', '.join(SIGNALS)}."
        )
    return groups


def _in_use(cells: Cells, columns: Sequence[Column]) -> Column:
    """The first that is not all zeros, which apps write for a sensor that never answers."""
    for column in columns if len(columns) > 1 else ():
        with suppress(StressFusionError):
            if not np.nan_to_num(cells.numbers(column.number)).any():
                continue
        return column
    return columns[0]


def _origin(cells: Cells, columns: Sequence[Column]) -> str:
    names = ", ".join(f"'{cells.names[column.number]}'" for column in columns)
    unit = f", in {columns[0].unit}" if columns[0].unit else ""
    return f"column{'s' * (len(columns) > 1)} {names}{unit}"


def _seconds(
    app: apps.AppLog, columns: Mapping[str, list[Column]], options: LogOptions, notify: Notify
) -> Array:
    """From the first column of times that can be read."""
    cells, errors = app.cells, []
    if options.rate_hz:
        return np.arange(len(cells)) / options.rate_hz
    # A phone that has been on for a week or two counts as high as a Unix time in the next unit.
    slowest_s = 1.5 if GYRO[0] in columns else 60.0
    found = [times.TimeColumn(cells, x.number, x.unit) for x in columns.get("time", ())]
    for column in found:
        try:
            seconds = times.column_seconds(column, slowest_s, notify)
            seconds = times.checked(column, app.dated(seconds), options.join)
            seconds = seconds if app.has_row_per_reading else times.spread(column, seconds)
            return seconds + _day_s(column, found, seconds)
        except StressFusionError as error:
            errors.append(error)
    raise (
        errors[0]
        if errors
        else StressFusionError(
            f"{cells.path} has no time column. Name it with --column time=COLUMN:s, or give the "
            "rows a second with --rate."
        )
    )


def _day_s(column: times.TimeColumn, found: Sequence[times.TimeColumn], seconds: Array) -> float:
    """Midnight, where times of day have their date in a column of its own."""
    first_values = [other.cells.first_value(other.number) for other in found]
    days_ns = [date_ns(text) for text in first_values if ":" not in text]
    is_time_of_day = first_values[found.index(column)].count(":") == 2 and seconds[0] < times.DAY_S
    day_s = next(filter(None, days_ns), 0) / SECOND_NS if is_time_of_day else 0
    return day_s and day_s - (zone_s(column.unit) or 0)
