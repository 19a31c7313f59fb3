"""The frame grid on which the stress paper lines up its modalities."""

import numpy as np

from stress_fusion.sensors.samples import Array
from stress_fusion.ticks import TICK_HZ, tick_time_ns

FRAME_HZ = 30
SIDE = 128
"""A frame of any modality holds this many values squared."""


def frames_per_tick(frame_hz: int) -> int:
    """How many frames a feature holds."""
    if frame_hz not in range(TICK_HZ, FRAME_HZ + 1, TICK_HZ):
        raise ValueError(f"frame_hz must be a multiple of {TICK_HZ}, up to {FRAME_HZ}")
    return int(frame_hz) // TICK_HZ


def frame_times_ns(tick: int, count: int) -> Array:
    """When a tick's frames fall. The last falls on the tick."""
    start_ns, end_ns = tick_time_ns(tick - 1), tick_time_ns(tick)
    return start_ns + (end_ns - start_ns) * np.arange(1, count + 1) // count
