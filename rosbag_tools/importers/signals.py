"""Series of numbers as standard messages."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from rosbag_tools.bags import sensor_messages
from rosbag_tools.bags.templates import Rows
from rosbag_tools.bags.types import header, message
from rosbag_tools.importers.feeds import Feed, Message
from stress_fusion.rig.units import BODY_SIGNALS
from stress_fusion.sensors.samples import Array
from stress_fusion.ticks import SECOND_NS

_CHUNKS_HZ = 4
_GAP_NS = 3 * SECOND_NS
"""A longer step is a dropout. Shorter ones may be a burst's, and count towards the rate."""


class Series(NamedTuple):
    """Values in our units, one or a row of them at each time. NaN is a sample that is missing."""

    times_ns: Array
    values: Array
    unit: str | None = None
    """For the rig, where a signal may be one of two quantities."""

    def known(self) -> "Series":
        """Without the missing samples."""
        if (is_finite := np.isfinite(self.values)).all():
            return self
        keep = is_finite.all(axis=tuple(range(1, self.values.ndim)))
        return Series(self.times_ns[keep], self.values[keep], self.unit)

    def newest_at(self, at_ns: Array) -> Array:
        """The newest known value at each of these times; NaN if it is over a second old."""
        times_ns, values, _ = self.known()
        if np.array_equal(times_ns, at_ns):
            return values
        newest = np.searchsorted(times_ns, at_ns, "right") - 1
        fresh = newest >= 0
        fresh[fresh] = at_ns[fresh] - times_ns[newest[fresh]] <= SECOND_NS
        result = np.full((len(at_ns), *values.shape[1:]), np.nan)
        result[fresh] = values[newest[fresh]]
        return result


def signal_feeds(signals: Mapping[str, Series]) -> list[Feed]:
    """A topic for each of the rig's signals: a twist for speed, and else mostly a Float64."""
    feeds = [body_feed(name, x.known()) for name, x in signals.items() if name in BODY_SIGNALS]
    for name, series in ((name, x) for name, x in signals.items() if name not in BODY_SIGNALS):
        if name == "speed":
            entry: dict[str, Any] = {"topic": "/vehicle/twist", "field": "twist.linear.x"}
            messages = _twists(series, signals.get("yaw_rate"))
        else:
            topic = f"/vehicle/{name}"
            entry = {"topic": topic, "field": "data", "unit": series.unit}
            messages = _floats(topic, series)
        feeds.append(Feed({f"signals.{name}": entry}, messages))
    return feeds


def body_feed(name: str, series: Series) -> Feed:
    """A message for each sample of a slow body signal, and each quarter second of a fast one."""
    topic, (times_ns, values, _) = f"/biosensors/{name}", series
    steps_ns = np.diff(times_ns)
    steps_ns = steps_ns[steps_ns < _GAP_NS]
    rate_hz = round(SECOND_NS / float(steps_ns.mean()), 4) if steps_ns.any() else 0
    size = int(rate_hz / _CHUNKS_HZ)
    if size < 2 or name == "rr_interval":
        return Feed({f"signals.{name}": {"topic": topic, "field": "data"}}, _floats(topic, series))
    layout = message("std_msgs/MultiArrayLayout", [], 0)

    def chunks() -> Iterator[Message]:
        # The first holds one sample, so that the bag starts when the recording does.
        for first in range(1 - size, len(times_ns), size):
            part = slice(max(first, 0), first + size)
            chunk = message("std_msgs/Float32MultiArray", layout, values[part].astype("f4"))
            yield int(times_ns[part][-1]), topic, chunk

    entry = {"topic": topic, "field": "data", "rate_hz": rate_hz}
    return Feed({f"signals.{name}": entry}, chunks())


def gps_feed(places: Series) -> Feed:
    """From rows of latitude, longitude and perhaps altitude. Loggers write 0, 0 for no fix."""

    def fix(log_ns: int, row: list[float]) -> Any:
        return sensor_messages.fix(header(log_ns, "gps_link"), [*row, np.nan][:3])

    times_ns, rows, _ = places.known()
    has_fix = rows[:, :2].any(axis=1)
    fixes = _messages("/gps/fix", fix, Series(times_ns[has_fix], rows[has_fix]))
    return Feed({"gps": {"topic": "/gps/fix"}}, fixes)


def imu_feed(readings: Series) -> Feed:
    """From rows of three angular rates and three accelerations."""

    def imu(log_ns: int, row: list[float]) -> Any:
        return sensor_messages.imu(header(log_ns, "imu_link"), row[:3], row[3:])

    return Feed({"imu": {"topic": "/imu/data"}}, _messages("/imu/data", imu, readings.known()))


def _floats(topic: str, series: Series) -> Rows:
    return _messages(topic, lambda _, row: message("std_msgs/Float64", *row), series.known())


def _twists(speed: Series, yaw_rate: Series | None) -> Rows:
    """With the newest yaw rate, so that the topic is of use without the rig too."""
    times_ns, speeds, _ = speed.known()
    turning = np.full(len(speeds), np.nan) if yaw_rate is None else yaw_rate.newest_at(times_ns)
    rows = Series(times_ns, np.column_stack([speeds, turning]))
    return _messages("/vehicle/twist", lambda x, row: sensor_messages.twist(x, *row), rows)


def _messages(topic: str, build: Callable[[int, list[float]], Any], series: Series) -> Rows:
    times_ns, values, _ = series
    rows = values if values.ndim > 1 else values[:, None]
    return Rows(topic, build, times_ns.astype(np.int64, copy=False), rows)
