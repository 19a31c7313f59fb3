"""The times in a logger's table."""

import re
from datetime import datetime, timezone

import numpy as np

from rosbag_tools.importers.feeds import UNDATED_START_NS
from rosbag_tools.tables.reader import Table
from stress_fusion.errors import StressFusionError
from stress_fusion.sensors.samples import Array
from stress_fusion.spelling import suggest
from stress_fusion.ticks import SECOND_NS

SECONDS_PER = {
    **dict.fromkeys(("s", "sec", "secs", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "μs", "usec", "micros", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nsec", "nanos", "nanoseconds"), 1e-9),
    **dict.fromkeys(("min", "minutes"), 60.0),
}
_DAY_S = 86_400
_EPOCH_S = 5e8, 2.0**31
"""A count of seconds in this range is a Unix time."""
_SPREADSHEET_DAYS_AT_EPOCH = 25_569
_DATE = re.compile(
    r"(?:(?P<y>\d{4})[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)|(?P<D>\d\d?)\.(?P<M>\d\d?)\.(?P<Y>\d{4}))"
    r"(?:[T_ ]+(?P<h>\d\d?):(?P<min>\d\d)(?::(?P<s>\d\d)(?:[.,](?P<fraction>\d+))?)?)?"
    r" ?(?:Z|UTC|(?P<sign>[-+])(?P<zone_h>\d\d):?(?P<zone_min>\d\d)?)?",
    re.IGNORECASE,
)


def date_ns(text: str) -> int | None:
    """An ISO date and time, in UTC unless it says otherwise; None if it is not one."""
    match = _DATE.fullmatch(text.strip())
    if not match:
        return None
    part = match.groupdict("")
    year, month, day = (int(part[key] or part[key.upper()]) for key in "ymd")
    hour, minute, second = (int(part[key] or 0) for key in ("h", "min", "s"))
    try:
        moment = datetime(year, month, day, hour, minute, second, tzinfo=timezone.utc)
    except ValueError:
        return None
    zone_s = int(part["zone_h"] or 0) * 3600 + int(part["zone_min"] or 0) * 60
    seconds = int(moment.timestamp()) + (zone_s if part["sign"] == "-" else -zone_s)
    return seconds * SECOND_NS + int(part["fraction"][:9].ljust(9, "0"))


def column_times_ns(table: Table, column: int, unit: str, slowest_s: float) -> Array:
    """Each row's log time. Times without a date count from `UNDATED_START_NS`.

    A count without a unit is not taken for a Unix time if that puts rows over `slowest_s` apart.
    """
    first = table.rows[0].cells[column]
    if re.match(r"\d+[-/.]\w+[-/.]\d+(?!\d*:)|\d+ \w{3}|[A-Za-z]{3}\w* \d", first):
        seconds = np.array(_dates_ns(table, column), float) / SECOND_NS
    else:
        seconds = np.array([table.seconds(row, column) for row in table.rows])
        if np.isnan(seconds).any():
            row = table.rows[int(np.isnan(seconds).argmax())]
            raise StressFusionError(f"{table.where(row)}: it has no time.")
        if ":" in first:
            seconds = np.unwrap(seconds, period=_DAY_S)  # past midnight
        else:
            what = f"{table.path}: {table.columns[column]}"
            seconds = _in_seconds(seconds, unit, slowest_s, what)
    _check_order(table, seconds)
    dated = seconds.min() >= _EPOCH_S[0]
    return np.round(seconds * 1e6).astype(np.int64) * 1000 + (0 if dated else UNDATED_START_NS)


def _dates_ns(table: Table, column: int) -> list[int]:
    times = []
    for row in table.rows:
        time_ns = date_ns(row.cells[column])
        if time_ns is None:
            raise StressFusionError(
                f"{table.where(row)}: {row.cells[column][:40]!r} is not a date and time that "
                "reads only one way. Write it like 2024-03-01T12:00:00.5Z."
            )
        times.append(time_ns)
    return times


def _in_seconds(values: Array, unit: str, slowest_s: float, what: str) -> Array:
    """Without a unit, only readings under which rows come at a sensor's pace are accepted."""
    if unit.lower() in SECONDS_PER:
        return values * SECONDS_PER[unit.lower()]
    if unit.lower() not in ("", "utc", "unix", "epoch"):
        raise StressFusionError(
            f"{what}: '{unit}' is no unit of time. {suggest(unit, SECONDS_PER)}"
        )
    steps = np.abs(np.diff(values))
    step = float(np.median(steps[steps > 0])) if steps.any() else 1.0
    middle = float(np.median(values))
    for scale in (1, 1e-3, 1e-6, 1e-9):
        if _EPOCH_S[0] <= middle * scale < _EPOCH_S[1] and step * scale <= slowest_s:
            return values * scale
    if 30_000 < middle < 50_000 and step < 1e-4:
        return np.round((values - _SPREADSHEET_DAYS_AT_EPOCH) * _DAY_S, 3)
    if step <= 2:
        return values
    raise StressFusionError(
        f"{what} advances by {step:g} a row, which may be seconds or a smaller unit. "
        "Say which, as in --column time=:ms, or in the header: time (ms)."
    )


def _check_order(table: Table, seconds: Array) -> None:
    """Sorting two drives that each start at 0 would mix them; a little jitter is harmless."""
    steps = np.diff(seconds)
    if (steps < -1).any() and (steps > 0).any():
        row = table.rows[int((steps < -1).argmax()) + 1]
        raise StressFusionError(
            f"{table.where(row)}: time goes back by {-steps[steps < -1][0]:g} s. "
            "Sort the rows, or split the file if it holds several drives."
        )
    if np.abs(seconds).max() >= _EPOCH_S[1] or np.ptp(seconds) > 30 * _DAY_S:
        row = table.rows[int(np.abs(seconds - np.median(seconds)).argmax())]
        raise StressFusionError(f"{table.where(row)}: its time is too far off. Check the unit.")
