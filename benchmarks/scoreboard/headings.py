"""A yaw rate from a logged heading."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stress_fusion.sensors.samples import Array

RATE_HZ = 10
SPIKE_RAD = 0.1


def yaw_rate(times_s: Array, headings_rad: Array) -> tuple[Array, Array]:
    """Evenly spaced times, and the heading's rate of change at each.

    Loggers that average or interpolate an angle write a wild sample where it wraps at ±π.
    A sample that is far from the median of the five around it is therefore left out.
    """
    around = sliding_window_view(np.pad(headings_rad, 2, mode="edge"), 5)
    offsets = np.angle(np.exp(1j * (around - headings_rad[:, None])))
    good = np.abs(np.median(offsets, axis=1)) < SPIKE_RAD
    even_s = np.arange(times_s[0], times_s[-1], 1 / RATE_HZ)
    headings = np.interp(even_s, times_s[good], np.unwrap(headings_rad[good]))
    return even_s, np.gradient(headings, even_s)
