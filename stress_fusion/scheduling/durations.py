"""How long a live stage takes."""

from collections import deque

from stress_fusion.ticks import TICK_S


class Durations:
    """The times of its last runs."""

    def __init__(self) -> None:
        self._seconds: deque[float] = deque(maxlen=30)

    def add(self, seconds: float) -> None:
        """Note one run."""
        self._seconds.append(seconds)

    def is_slow(self) -> bool:
        """Whether several recent runs took longer than a tick. The first compiles, so one may."""
        return sum(seconds > TICK_S for seconds in self._seconds) > 1

    def values(self, name: str) -> dict[str, float]:
        """The mean and the longest, in milliseconds."""
        if not self._seconds:
            return {}
        mean_s = sum(self._seconds) / len(self._seconds)
        return {f"{name}_mean_ms": 1e3 * mean_s, f"{name}_max_ms": 1e3 * max(self._seconds)}
