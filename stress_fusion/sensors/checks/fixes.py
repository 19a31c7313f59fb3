"""Noticing a GPS fix that has frozen."""

from collections import deque
from itertools import pairwise

from stress_fusion.sensors.course import STRIDE_S, displacement_m
from stress_fusion.sensors.samples import Fix

MAX_STOPPING_MPS2 = 4.0
"""Half the hardest braking: the mean speed over the last second before a stop is below this."""


class FreezeWatch:
    """Tells a fix that is repeated in a tunnel from one that is held at a standstill.

    The second comes after slowing down. Two strides must be fast, since one may be a leap.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Forget the past."""
        self.speed_mps = 0.0
        """Just before the fix stopped changing; 0 if a stop could have followed."""
        self.frozen_s = 0.0
        self._fixes: deque[tuple[float, Fix]] = deque(maxlen=256)
        self._judged = False

    def is_frozen(self, time_s: float, fix: Fix) -> bool:
        """Take each fix in turn. Some drivers repeat one until the next, a second later."""
        if not self._fixes or fix != self._fixes[-1][1]:
            self._fixes.append((time_s, fix))
            self.speed_mps, self._judged = 0.0, False
        held_s = time_s - self._fixes[-1][0]
        if held_s >= STRIDE_S and not self._judged:
            self.speed_mps, self._judged = self._speed_too_high_to_stop(), True
        self.frozen_s = held_s if self.speed_mps else 0.0
        return self.frozen_s > 0

    def _speed_too_high_to_stop(self) -> float:
        strides = [self._fixes[-1]]
        for older in reversed(self._fixes):
            if len(strides) < 3 and strides[-1][0] - older[0] >= STRIDE_S:
                strides.append(older)
        if len(strides) < 3:
            return 0.0
        speed = min(abs(displacement_m(a[1], b[1])) / (a[0] - b[0]) for a, b in pairwise(strides))
        return speed if speed > MAX_STOPPING_MPS2 * (strides[0][0] - strides[1][0]) else 0.0
