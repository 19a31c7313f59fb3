"""Lets each tick through once and in order: when it is complete, or else at its deadline."""

from stress_fusion.ticks import MAX_GAP_TICKS, tick_at_or_after, tick_at_or_before, tick_time_ns

MAX_LEAD_TICKS = 6
"""How far another process's clock may be ahead of ours. More is left over from before a jump."""


class Gate:
    """The next tick on a live clock, which may stall, step or jump."""

    def __init__(self, wait_ns: int) -> None:
        self.wait_ns = wait_ns
        self._now_ns: int | None = None
        self.tick = 0
        """The next tick to be let through."""

    @property
    def deadline_ns(self) -> int:
        """After this time the next tick waits no longer."""
        return tick_time_ns(self.tick) + self.wait_ns

    def set_time(self, now_ns: int) -> bool:
        """Follow the clock, and say if it jumped. A correction of less than a tick is no jump."""
        before_ns = self._now_ns
        if before_ns is not None and (
            -tick_time_ns(1) < now_ns - before_ns <= tick_time_ns(MAX_GAP_TICKS)
        ):
            self._now_ns = max(before_ns, now_ns)
            return False
        self._now_ns, self.tick = now_ns, tick_at_or_after(now_ns)
        return before_ns is not None

    def is_plausible(self, tick: int) -> bool:
        """Whether anybody can have news of this tick yet."""
        return self._now_ns is not None and tick <= tick_at_or_before(self._now_ns) + MAX_LEAD_TICKS

    def overdue(self) -> range:
        """Let through the ticks whose deadline has passed."""
        if self._now_ns is None:
            return range(0)
        return self.complete(tick_at_or_before(self._now_ns - self.wait_ns - 1))

    def complete(self, tick: int) -> range:
        """Let through a tick for which nothing more will come, and those before it."""
        if tick < self.tick or not self.is_plausible(tick):
            return range(0)
        first, self.tick = self.tick, tick + 1
        return range(first, self.tick)
