"""Which tick is open, and when it closes."""

from stress_fusion.ticks import MAX_GAP_TICKS, tick_at_or_after, tick_at_or_before, tick_time_ns

MAX_LEAD_TICKS = 6
"""How far another process's clock may be ahead of ours. More is left over from before a jump."""


class TickClock:
    """Closes each tick once and in order: when it is complete, or else `wait_ns` after it.

    It follows a live clock or a bag's log time, either of which may stall, step or jump.
    """

    def __init__(self, wait_ns: int) -> None:
        self._wait_ns = wait_ns
        self.reset()

    def reset(self) -> None:
        """Forget the time."""
        self.is_set = False
        self.now_ns = 0
        self.tick = 0
        """The next tick to close."""
        self.deadline_ns = -1
        """After this time it waits no longer."""

    def set_time(self, now_ns: int) -> bool:
        """Follow the clock, and say if it jumped. A correction of less than a tick is no jump."""
        if self.is_set and -tick_time_ns(1) < now_ns - self.now_ns <= tick_time_ns(MAX_GAP_TICKS):
            self.now_ns = max(self.now_ns, now_ns)
            return False
        jumped, self.is_set, self.now_ns = self.is_set, True, now_ns
        self._open(tick_at_or_after(now_ns))
        return jumped

    def is_plausible(self, tick: int) -> bool:
        """Whether a tick is not too far ahead of the clock for any node to have closed it."""
        return self.is_set and tick <= tick_at_or_before(self.now_ns) + MAX_LEAD_TICKS

    def close_overdue(self) -> range:
        """Close the ticks whose deadline has passed."""
        return self.close(tick_at_or_before(self.now_ns - self._wait_ns - 1))

    def close(self, tick: int) -> range:
        """Close a tick for which nothing more will come, and those before it."""
        if tick < self.tick or not self.is_plausible(tick):
            return range(0)
        first = self.tick
        self._open(tick + 1)
        return range(first, self.tick)

    def _open(self, tick: int) -> None:
        self.tick, self.deadline_ns = tick, tick_time_ns(tick) + self._wait_ns
