"""Features as messages: one row of a 32FC1 image, stamped with the tick.

The row holds 1 or 0 for valid, the source time's offset from the tick as milliseconds and
nanoseconds (two floats, so that it is exact), and then the values.
"""

from array import array
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import Image

from stress_fusion.encoders.base import Feature
from stress_fusion.ticks import SECOND_NS, tick_at_or_before, tick_time_ns

ENCODING = "32FC1"
FEATURE_QOS = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
"""Kept for a while, so that the first ticks do not depend on who found whom first."""

_PREFIX = 3
_MILLISECOND_NS = 10**6


def feature_topic(encoder: str) -> str:
    """Where an encoder's features go, within the namespace."""
    return f"features/{encoder}"


def stamp_of(time_ns: int) -> Time:
    """A time as a header holds it."""
    sec, nanosec = divmod(time_ns, SECOND_NS)
    return Time(sec=sec, nanosec=nanosec)


def stamp_ns_of(message: Any) -> int:
    """The time in a message's header."""
    return int(message.header.stamp.sec * SECOND_NS + message.header.stamp.nanosec)


def tick_of(message: Any) -> int:
    """The tick that one of our messages is stamped with."""
    return tick_at_or_before(stamp_ns_of(message))


def to_image(feature: Feature) -> Image:
    """The message for a feature."""
    time_ns = tick_time_ns(feature.tick)
    row = np.zeros(_PREFIX, "<f4")
    if feature.values is not None:
        prefix = [1, *divmod(feature.stamp_ns - time_ns, _MILLISECOND_NS)]
        row = np.concatenate([prefix, feature.values]).astype("<f4")
    image = Image(height=1, width=len(row), encoding=ENCODING, step=row.nbytes)
    image.header.stamp, image.header.frame_id = stamp_of(time_ns), feature.frame_id
    image.data = array("B", row.tobytes())
    return image


def from_image(image: Image) -> Feature:
    """The feature in a message. What is not one counts as invalid."""
    tick = tick_of(image)
    row = np.frombuffer(image.data, "<f4", len(image.data) // 4)
    well_formed = image.encoding == ENCODING and len(row) > _PREFIX
    if not well_formed or row[0] != 1 or not np.isfinite(row[:_PREFIX]).all():
        return Feature(tick)
    stamp_ns = tick_time_ns(tick) + int(row[1]) * _MILLISECOND_NS + int(row[2])
    return Feature(tick, stamp_ns, row[_PREFIX:], image.header.frame_id)
