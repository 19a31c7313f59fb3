"""Time synchronisation: mapping a topic's header stamps onto the ROS clock, causally."""

from collections.abc import Callable

from stress_fusion.errors import StressFusionError
from stress_fusion.rig import Entry
from stress_fusion.ticks import SECOND_NS

MS = SECOND_NS // 1000
MIN_DELAY_NS, MAX_DELAY_NS = -300 * MS, 1000 * MS
"""Stamps follow the receive clock while receipt comes this long after them."""
IN_STEP_NS = range(-100 * MS, 500 * MS)
"""An offset that shrinks to this is dropped."""
STEP_AFTER_NS = 300 * MS
"""Stamps that are off for this long, all by the same, show a clock that was set."""
BATCH_NS = 50 * MS
"""Messages that come within this time may share a stamp."""
STOPPED_AFTER_NS = 1500 * MS
"""Longer than stamps in whole seconds stand still."""
DRIFT = 1000
"""A sensor's clock is taken to lose at most one part in this many."""


class Clock:
    """Decides when each message of one entry was taken.

    Stamps that follow the receive clock are kept as they are. Those of another clock are moved
    by the least delay seen, which keeps their spacing. Missing ones become the receive time.
    """

    def __init__(self, entry: Entry, notify: Callable[[str], object]) -> None:
        self._mode = entry.clock
        self._topic = entry.topic
        self._shift_ns = round(entry.time_offset_s * SECOND_NS)
        self._notify = notify
        self.reset()

    def reset(self) -> None:
        """Forget the past, because time jumped."""
        self.offset_ns = 0
        """What is being added to the stamps."""
        self._as_stamped = False
        self._first_stamp_ns: int | None = None
        self._stamp_ns: int | None = None
        self._received_ns = 0
        self._placed_ns = 0
        self._stray: tuple[int, int] | None = None

    def place(self, stamp_ns: int | None, received_ns: int) -> int:
        """A message's time, which never goes back. Raises for a stray stamp."""
        if (
            stamp_ns
            and self._as_stamped
            and stamp_ns > self._placed_ns
            and MIN_DELAY_NS <= received_ns - stamp_ns <= MAX_DELAY_NS
        ):
            self._placed_ns = self._stamp_ns = stamp_ns
            self._received_ns, self._stray = received_ns, None
            return stamp_ns
        placed_ns = self._estimate(stamp_ns, received_ns)
        self._as_stamped = self._mode != "receive" and not (self._shift_ns or self.offset_ns)
        if placed_ns < self._placed_ns - MAX_DELAY_NS // 2:
            raise StressFusionError("A message came out of order.")
        self._placed_ns = max(self._placed_ns, placed_ns)
        return self._placed_ns

    def has_stopped(self, received_ns: int) -> bool:
        """Whether stamps that used to advance stood still until the message just placed."""
        waited_ns = received_ns - self._received_ns
        return waited_ns > STOPPED_AFTER_NS and self._stamp_ns != self._first_stamp_ns

    def _estimate(self, stamp_ns: int | None, received_ns: int) -> int:
        if stamp_ns is None or self._mode == "receive":
            placed_ns = received_ns + self._shift_ns
        elif self._mode == "stamp":
            placed_ns = stamp_ns + self._shift_ns
            if abs(received_ns - placed_ns) > 10 * MAX_DELAY_NS:
                raise StressFusionError(
                    f"A stamp is {_describe(received_ns - placed_ns)} the receive clock. "
                    "Use 'clock: auto', or correct it with time_offset_s."
                )
        elif stamp_ns == 0 and received_ns > MAX_DELAY_NS:
            self._notify(f"{self._topic} has stamps of zero, so receive time is used.")
            placed_ns = received_ns + self._shift_ns
        elif stamp_ns == self._stamp_ns:
            waited_ns = received_ns - self._received_ns
            placed_ns = stamp_ns + self._shift_ns + self.offset_ns
            placed_ns += waited_ns if waited_ns > BATCH_NS else 0
        else:
            placed_ns = stamp_ns + self._shift_ns
            if self.offset_ns or not MIN_DELAY_NS <= received_ns - placed_ns <= MAX_DELAY_NS:
                self._follow(received_ns - placed_ns, received_ns)
                placed_ns += self.offset_ns
            if self._stamp_ns is None:
                self._first_stamp_ns = stamp_ns
            self._stamp_ns, self._received_ns, self._stray = stamp_ns, received_ns, None
        return placed_ns

    def _follow(self, delay_ns: int, received_ns: int) -> None:
        if self.offset_ns and MIN_DELAY_NS <= delay_ns - self.offset_ns <= MAX_DELAY_NS:
            drift_ns = (received_ns - self._received_ns) // DRIFT
            self.offset_ns = min(delay_ns, self.offset_ns + drift_ns)
            if self.offset_ns in IN_STEP_NS:
                self.offset_ns = 0
        elif MIN_DELAY_NS <= delay_ns <= MAX_DELAY_NS:
            self.offset_ns = 0
        elif self._stamp_ns is None or self._has_stepped(delay_ns, received_ns):
            self.offset_ns = delay_ns
            self._notify(
                f"The stamps of {self._topic} are {_describe(delay_ns)} the receive clock, "
                "so they are moved onto it."
            )
        else:
            raise StressFusionError(f"A stray stamp is {_describe(delay_ns)} the receive clock.")

    def _has_stepped(self, delay_ns: int, received_ns: int) -> bool:
        if self._stray is None:
            self._stray = (delay_ns, received_ns)
        first_delay_ns, since_ns = self._stray
        same = abs(delay_ns - first_delay_ns) < MAX_DELAY_NS // 2
        return received_ns - since_ns >= (STEP_AFTER_NS if same else MAX_DELAY_NS)


def _describe(delay_ns: int) -> str:
    return f"{abs(delay_ns) / SECOND_NS:,.1f} s {'behind' if delay_ns > 0 else 'ahead of'}"
