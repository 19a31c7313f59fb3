"""Finding the factor between two sources of one quantity, though one is late, noisy or biased."""

import math
from abc import ABC, abstractmethod
from bisect import bisect, insort
from collections import deque
from typing import NamedTuple

import numpy as np

from stress_fusion.rig.units import DEGREE, SPEED
from stress_fusion.sensors.samples import Array
from stress_fusion.ticks import TICK_HZ, TICK_S

MAX_YAW_RATE_RADPS = 1.5
"""No road vehicle turns faster."""
SPEED_UNITS = {1 / SPEED[name][0]: name for name in ("knots", "mph", "km/h")}
"""By how many times too large a speed in them is."""


class Comparison(ABC):
    """Watches two sources until it is sure. A unit or a sign does not change, so then it stops."""

    ratio: float | None = None
    """The first source over the second: exactly 1 if they agree, None if there is no telling."""
    settled = False
    """Until then, `ratio` is a suspicion."""
    closed = False
    """Until then, more of the drive may unsettle it."""

    @abstractmethod
    def add(self, first: float, second: float) -> None:
        """Take a tick in which both have a value."""


class SpeedComparison(Comparison):
    """Looks for one ratio in most of the drive so far: a GPS adrift can show any for a while."""

    SUSPECT_TICKS = 2 * TICK_HZ
    SETTLE_TICKS = 10 * TICK_HZ
    PATIENCE_TICKS = 60 * TICK_HZ
    """For a ratio that is not clearly one unit's."""
    CLOSE_TICKS = 180 * TICK_HZ
    MAX_TICKS = 600 * TICK_HZ

    def __init__(self) -> None:
        self._ratios: list[float] = []

    def add(self, first: float, second: float) -> None:
        if abs(second) < 2 or not first:
            return
        ratios = self._ratios
        if len(ratios) == self.MAX_TICKS:
            ratios.clear()
        insort(ratios, abs(first / second))
        count, median = len(ratios), ratios[len(ratios) // 2]
        share = (bisect(ratios, median * 1.2) - bisect(ratios, median / 1.2)) / count
        size = _nearest_unit(max(median, 1 / median))
        ratio = 1.0 if size < 1.35 else size if median > 1 else 1 / size
        if not (self.settled and share > 0.5 and ratio == self.ratio):
            clear = ratio == 1 or SPEED_UNITS.get(ratio) in ("km/h", "mph")
            enough = self.SETTLE_TICKS if clear else self.PATIENCE_TICKS
            self.settled = share > 0.6 and count >= enough
            suspected = share > 0.6 and count >= self.SUSPECT_TICKS and ratio > 1.8
            self.ratio = ratio if self.settled or suspected else None
        self.closed = self.settled and (ratio == 1 or count >= self.CLOSE_TICKS)


def _nearest_unit(size: float) -> float:
    """The size of the unit that explains a ratio; else the ratio. Speedometers are often 7% off."""
    for times, name in SPEED_UNITS.items():
        if abs(math.log(size / times)) < (0.03 if name == "knots" else 0.13):
            return times
    return round(size, 1)


class _Fit(NamedTuple):
    ratio: float = 1.0
    correlation: float = 0.0
    turned_rad: float = 0.0
    """The evidence: how far both turned together, or 0 if the correlation is weak."""


class YawRateComparison(Comparison):
    """Correlates the last two minutes at each lag, and in each unit."""

    MAX_LAG_TICKS = 4 * TICK_HZ
    EVERY_TICKS = 3 * TICK_HZ
    TURN_TICKS = 20 * TICK_HZ
    MIN_CORRELATION = 0.85
    FAINT_CORRELATION = 0.5

    def __init__(self, settle_rad: float, max_gain: float) -> None:
        """They must turn together by `settle_rad`, neither over `max_gain` times the other."""
        self._settle_rad, self._max_gain = settle_rad, max_gain
        self._history = [deque[float](maxlen=120 * TICK_HZ) for _ in range(2)]
        self._waited = 0

    def add(self, first: float, second: float) -> None:
        self._history[0].append(first)
        self._history[1].append(second)
        at_odds = first * second < -(0.03**2) or abs(first - second) > MAX_YAW_RATE_RADPS
        self._waited += self.EVERY_TICKS if at_odds else 1
        if self._waited < self.EVERY_TICKS or len(self._history[0]) < 2 * TICK_HZ:
            return
        self._waited = 0
        a, b = map(np.array, self._history)
        fit = self._fit_in_any_unit(a, b)
        if fit.turned_rad < self._settle_rad and abs(fit.correlation) > self.FAINT_CORRELATION:
            # One clear turn counts among noise too, but it must be larger to rule out chance.
            last = self._fit(a[-self.TURN_TICKS :], b[-self.TURN_TICKS :], abs(fit.ratio))
            if last.ratio == fit.ratio and last.turned_rad > 1.2 * self._settle_rad:
                fit = last
        self.ratio = fit.ratio if fit.turned_rad > self._settle_rad / 4 else None
        self.settled = self.closed = fit.turned_rad > self._settle_rad

    def _fit_in_any_unit(self, a: Array, b: Array) -> _Fit:
        sizes, total_a, total_b = [1.0], abs(a).sum(), abs(b).sum()
        if min(total_a, total_b) * TICK_S < self._settle_rad / 4:
            return _Fit()
        sizes += [1 / DEGREE] * int(total_a > 5 * total_b) + [DEGREE] * int(total_b > 5 * total_a)
        return max((self._fit(a, b, size) for size in sizes), key=lambda x: abs(x.correlation))

    def _fit(self, a: Array, b: Array, size: float) -> _Fit:
        """At the best lag, supposing that the first source's values are `size` times as large."""
        a, b = a / max(size, 1), b * min(size, 1)
        glitches = (abs(a) > MAX_YAW_RATE_RADPS) | (abs(b) > MAX_YAW_RATE_RADPS)
        a, b = (_smooth(rates[~glitches]) for rates in (a, b))
        count = len(a)
        if glitches.mean() > 0.2 or count < TICK_HZ or min(abs(a).max(), abs(b).max()) < 0.003:
            return _Fit()
        reach = min(self.MAX_LAG_TICKS, count // 2)
        lags = np.arange(-reach, reach + 1)
        early, late = np.maximum(lags, 0), np.maximum(-lags, 0)
        sums_a, sums_b = (np.cumsum(np.append(0, rates * rates)) for rates in (a, b))
        power_a = sums_a[count - late] - sums_a[early] + 1e-12
        power_b = sums_b[count - early] - sums_b[late] + 1e-12
        products = np.correlate(a, b, "full")[count - 1 + lags]
        correlations = products / np.sqrt(power_a * power_b)
        best = int(abs(correlations).argmax())
        correlation = float(correlations[best])
        # In a slalom, the opposite sign fits as well half a swing later.
        opposite = (-np.sign(correlation) * correlations).max()
        gain = math.sqrt(power_a[best] / power_b[best])
        if abs(correlation) < opposite + 0.15 or max(gain, 1 / gain) > self._max_gain:
            return _Fit()
        a, b = a[early[best] : count - late[best]], b[late[best] : count - early[best]]
        together = np.sign(a * b * correlation) @ np.minimum(abs(a), abs(b))
        # Chance would hardly make two sources differ by just 57 times, so less will do for that.
        weight = (1 if size == 1 else 3) * (abs(correlation) > self.MIN_CORRELATION)
        turned_rad = weight * float(together) * TICK_S
        return _Fit(math.copysign(size, correlation), correlation, turned_rad)


def _smooth(rates: Array) -> Array:
    """Means over about as long as a GPS course takes to turn, without their bias."""
    if len(rates) < 5:
        return rates[:0]
    rates = np.convolve(rates, np.full(5, 0.2), "valid")
    return np.asarray(rates - np.sort(rates)[len(rates) // 2])
