"""Series of numbers as standard messages."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from rosbag_tools.bags import sensor_messages
from rosbag_tools.bags.types import header, message
from rosbag_tools.importers.feeds import Feed, Message
from stress_fusion.rig.units import BODY_SIGNALS
from stress_fusion.sensors.samples import Array
from stress_fusion.ticks import SECOND_NS


class Series(NamedTuple):
    """Values in our units, one or a row of them at each time. NaN is a sample that is missing."""

    times_ns: Array
    values: Array
    unit: str | None = None
    """For the rig, where a signal may be one of two quantities."""

    def known(self) -> "Series":
        """Without the missing samples."""
        keep = np.isfinite(self.values).all(axis=tuple(range(1, self.values.ndim)))
        return Series(self.times_ns[keep], self.values[keep], self.unit)

    def newest_at(self, at_ns: Array) -> Array:
        """The newest known value at each of these times; NaN if it is over a second old."""
        times_ns, values, _ = self.known()
        newest = np.searchsorted(times_ns, at_ns, "right") - 1
        fresh = newest >= 0
        fresh[fresh] = at_ns[fresh] - times_ns[newest[fresh]] <= SECOND_NS
        result = np.full((len(at_ns), *values.shape[1:]), np.nan)
        result[fresh] = values[newest[fresh]]
        return result

    def samples(self) -> Iterator[tuple[int, Any]]:
        """Each time and value, as plain numbers."""
        times_ns, values, _ = self.known()
        return ((int(t), value.tolist()) for t, value in zip(times_ns, values, strict=True))


def signal_feeds(signals: Mapping[str, Series]) -> list[Feed]:
    """A Float64 topic for each of the rig's signals, but for speed, which is a twist."""
    feeds = []
    for name, series in signals.items():
        if name == "speed":
            entry: dict[str, Any] = {"topic": "/vehicle/twist", "field": "twist.linear.x"}
            messages = _twists(series, signals.get("yaw_rate"))
        else:
            topic = f"/{'biosensors' if name in BODY_SIGNALS else 'vehicle'}/{name}"
            entry = {"topic": topic, "field": "data", "unit": series.unit}
            messages = _floats(topic, series)
        feeds.append(Feed({f"signals.{name}": entry}, messages))
    return feeds


def gps_feed(places: Series) -> Feed:
    """From rows of latitude, longitude and perhaps altitude. Loggers write 0, 0 for no fix."""
    fixes = (
        (log_ns, "/gps/fix", sensor_messages.fix(header(log_ns, "gps_link"), [*row, np.nan][:3]))
        for log_ns, row in places.samples()
        if any(row[:2])
    )
    return Feed({"gps": {"topic": "/gps/fix"}}, fixes)


def imu_feed(readings: Series) -> Feed:
    """From rows of three angular rates and three accelerations."""
    messages = (
        (log_ns, "/imu/data", sensor_messages.imu(header(log_ns, "imu_link"), row[:3], row[3:]))
        for log_ns, row in readings.samples()
    )
    return Feed({"imu": {"topic": "/imu/data"}}, messages)


def _floats(topic: str, series: Series) -> Iterator[Message]:
    for log_ns, value in series.samples():
        yield log_ns, topic, message("std_msgs/Float64", value)


def _twists(speed: Series, yaw_rate: Series | None) -> Iterator[Message]:
    """With the newest yaw rate, so that the topic is of use without the rig too."""
    speed = speed.known()
    turning = np.full(len(speed.values), np.nan)
    if yaw_rate is not None:
        turning = yaw_rate.newest_at(speed.times_ns)
    for (log_ns, value), rate in zip(speed.samples(), turning.tolist(), strict=True):
        yield log_ns, "/vehicle/twist", sensor_messages.twist(log_ns, value, rate)
