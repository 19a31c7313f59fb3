"""Summaries of a tick's samples, held between the samples of a slow sensor."""

import math
from collections.abc import Sequence

from stress_fusion.sensors.samples import Sample
from stress_fusion.ticks import SECOND_NS

FIRST_HOLD_NS = 5 * SECOND_NS // 4
MIN_HOLD_NS = SECOND_NS // 2
MAX_INTERVAL_NS = 11 * SECOND_NS // 2
"""A longer wait between samples is an outage, not the sensor's rate."""


def mean_and_spread(values: Sequence[float]) -> tuple[float, float]:
    """The mean and standard deviation of the values that are not NaN."""
    total = sum(values)
    if total != total:
        values = [value for value in values if value == value]
        total = sum(values)
    if not values:
        return math.nan, math.nan
    mean = total / len(values)
    return mean, math.dist(values, [mean] * len(values)) / math.sqrt(len(values))


class SampleAndHold:
    """A channel's newest summary, which stands until the channel's next sample is overdue."""

    def __init__(self, size: int) -> None:
        self.stamp_ns = 0
        self._unknown = self._values = (math.nan,) * size
        self._interval_ns = 0
        self._until_ns = -1

    def set(self, samples: Sequence[Sample], values: tuple[float, ...]) -> None:
        """Take the summary of some new samples."""
        first_ns = samples[0].stamp_ns
        gap_ns = first_ns - self.stamp_ns
        self.stamp_ns, self._values = samples[-1].stamp_ns, values
        if self._until_ns < 0 or gap_ns > MAX_INTERVAL_NS:
            gap_ns = (self.stamp_ns - first_ns) // max(1, len(samples) - 1)
        self._interval_ns = interval_ns = max(gap_ns, self._interval_ns * 3 // 4)
        hold_ns = MIN_HOLD_NS + interval_ns + min(interval_ns, SECOND_NS)
        self._until_ns = self.stamp_ns + (hold_ns if interval_ns else FIRST_HOLD_NS)

    def at(self, time_ns: int) -> tuple[float, ...]:
        """The summary, or NaNs if it is stale by this time."""
        return self._values if time_ns <= self._until_ns else self._unknown
