"""A replay's timing: ``/clock`` steps between the messages, and the pace against wall time."""

import time
from collections.abc import Iterable, Iterator
from itertools import chain

from stress_fusion.ticks import SECOND_NS

CLOCK = ""
"""The topic of a step that only moves the clock."""
MAX_LAG_S = 1.0

Step = tuple[str, bytes, int]


def with_clock(
    records: Iterable[Step], start_ns: int, end_ns: int, step_ns: int, max_gap_ns: int | None = None
) -> Iterator[Step]:
    """The records, and regular steps of the clock. A gap beyond `max_gap_ns` is jumped over."""
    before_ns = clock_ns = start_ns
    for record in chain(records, [(CLOCK, b"", end_ns)]):
        log_ns = record[2]
        if max_gap_ns is not None and log_ns - before_ns > max_gap_ns:
            clock_ns = log_ns
        while clock_ns <= log_ns:
            yield CLOCK, b"", clock_ns
            clock_ns += step_ns
        before_ns = log_ns
        yield record


class Pace:
    """Holds log time to a multiple of wall time. It makes up a short delay, but not a long one."""

    def __init__(self, rate: float, max_gap_ns: int) -> None:
        self._rate, self._max_gap_ns = rate, max_gap_ns
        self._log_ns: int | None = None
        self._due_s = 0.0

    def wait_s(self, log_ns: int) -> float:
        """How long from now a log time is due. After a jump, it is due at once."""
        now_s = time.monotonic()
        if self._log_ns is None or not 0 <= log_ns - self._log_ns <= self._max_gap_ns:
            self._due_s = now_s
        else:
            self._due_s += (log_ns - self._log_ns) / SECOND_NS / self._rate
        self._log_ns, self._due_s = log_ns, max(self._due_s, now_s - MAX_LAG_S)
        return max(self._due_s - now_s, 0.0)
