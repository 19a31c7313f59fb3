"""Each topic's rate, gaps and clock, from one pass that deserialises nothing."""

from array import array
from dataclasses import dataclass

import numpy as np

from rosbag_tools.bags import Bag
from stress_fusion.sensors.samples import Array
from stress_fusion.ticks import SECOND_NS

MIN_GAP_S = 0.5
GAP_PERIODS = 4
"""A gap is a silence longer than this many usual intervals, and than `MIN_GAP_S`."""


@dataclass(frozen=True)
class Timing:
    """When one topic's messages were logged, in seconds since the bag's start."""

    first_s: float
    last_s: float
    rate_hz: float | None
    gaps: int
    longest_s: float
    """The longest silence, which begins at `longest_at_s`."""
    longest_at_s: float
    stamped: bool
    offset_s: float | None
    """The median of log time less stamp; None without stamps, or if all are zero."""


def measure(bag: Bag) -> dict[str, Timing]:
    """The timing of each topic that has messages."""
    times = {name: array("d") for name in bag.topics}
    offsets = {name: array("d") for name in bag.topics}
    stamped = set()
    for name, stamp_ns, log_ns in bag.stamps(bag.topics):
        times[name].append((log_ns - bag.start_ns) / SECOND_NS)
        if stamp_ns is not None:
            stamped.add(name)
            if stamp_ns or log_ns < SECOND_NS:
                offsets[name].append((log_ns - stamp_ns) / SECOND_NS)
    return {
        name: _timing(np.asarray(times[name]), np.asarray(offsets[name]), name in stamped)
        for name in bag.topics
        if times[name]
    }


def _timing(times_s: Array, offsets_s: Array, stamped: bool) -> Timing:
    steps_s = np.diff(times_s) if len(times_s) > 1 else np.zeros(1)
    is_gap = steps_s > max(MIN_GAP_S, GAP_PERIODS * float(np.median(steps_s)))
    span_s = float(steps_s.sum())
    return Timing(
        first_s=float(times_s[0]),
        last_s=float(times_s[-1]),
        rate_hz=len(steps_s) / span_s if span_s else None,
        gaps=int(is_gap.sum()),
        longest_s=float(steps_s.max()),
        longest_at_s=float(times_s[steps_s.argmax()]),
        stamped=stamped,
        offset_s=float(np.median(offsets_s)) if len(offsets_s) else None,
    )
