"""The tick grid: three ticks a second on the ROS clock, so that nodes agree without talking."""

TICK_HZ = 3
TICK_S = 1 / TICK_HZ
SECOND_NS = 10**9

MAX_AGE_TICKS = TICK_HZ
"""A slow encoder is late, not lost: its newest feature stands for this long."""
MAX_GAP_TICKS = 10 * TICK_HZ
"""A longer silence, like any jump back, starts a new drive: queues and state are reset."""


def tick_time_ns(tick: int) -> int:
    """When a tick falls."""
    return tick * SECOND_NS // TICK_HZ


def tick_at_or_after(time_ns: int) -> int:
    """The first tick that falls at or after a time."""
    return -(-time_ns * TICK_HZ // SECOND_NS)


def tick_at_or_before(time_ns: int) -> int:
    """The last tick that falls at or before a time."""
    return tick_at_or_after(time_ns + 1) - 1
