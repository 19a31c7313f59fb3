"""Online estimation of a yaw-rate sensor's bias."""

import math
from bisect import insort
from collections import deque

from stress_fusion.ticks import TICK_HZ, TICK_S

MAX_BIAS_RADPS = 0.06
DRIFT_RADPS = 1e-4
"""How far a bias wanders in a second."""
STANDING_NOISE_RADPS = 0.002
COURSE_NOISE_RAD = 0.02
COURSE_LAG_S = 0.7
"""How wrong the time of a GPS course may be, which matters in turns."""
MEDIAN_TICKS = 300 * TICK_HZ
COMMON_BIAS_RADPS = 0.008
HARMLESS_BIAS_RADPS = 0.004
MAX_ZEROS = 0.15
"""A rate that is exactly zero this often on the move has been cleaned already."""


def _soft_threshold(value: float, threshold: float) -> float:
    """The value if it is well above the threshold, zero if well below, and smooth between."""
    return value * value**8 / (value**8 + threshold**8)


class YawBias:
    """A Kalman filter over heading and bias, fed by standstills and the GPS course.

    Neither mistakes a bend for a bias. Until they clearly say otherwise it takes the median of the
    small yaw rates of the last minutes, since roads bend left as often as right.
    A source that is often clean can `wait_s` before that, to show whether it is.
    """

    def __init__(
        self, prior_std_radps: float, median_below_radps: float = 0.0, wait_s: float = 0.0
    ) -> None:
        self._wait_s = wait_s
        self._prior_variance = prior_std_radps**2
        self._median_below_radps = median_below_radps
        self._bias, self._bias_variance = 0.0, self._prior_variance
        self._heading, self._heading_variance, self._covariance = math.nan, 0.0, 0.0
        self._yaw_rate = self._turning = 0.0
        self._standing: deque[float] = deque(maxlen=TICK_HZ)
        self._small: deque[float] = deque(maxlen=MEDIAN_TICKS)
        self._sorted: list[float] = []
        self._moving = self._zeros = 0
        self._median_bias = 0.0

    @property
    def radps(self) -> float:
        """The estimated bias, to subtract from the yaw rate."""
        if self._zeros > MAX_ZEROS * self._moving:
            return 0.0
        variance_ratio = self._bias_variance / self._prior_variance
        # The filter starts from zero; this is where it would be, had it started from the median.
        apart = self._bias + (variance_ratio - 1) * self._median_bias
        return self._median_bias + _soft_threshold(apart, 2.5 * math.sqrt(self._bias_variance))

    def predict(self, yaw_rate: float) -> None:
        """Take a tick's yaw rate as measured. NaN loses track of the heading."""
        if math.isnan(yaw_rate):
            self._heading = math.nan
            return
        self._yaw_rate = yaw_rate - self._bias
        self._turning = max(abs(self._yaw_rate), 0.85 * self._turning)
        turn = self._yaw_rate * TICK_S
        self._heading += turn
        self._heading_variance += (
            TICK_S * (TICK_S * self._bias_variance - 2 * self._covariance)
            + (0.2 * turn) ** 2  # the sensor's scale is not exact either
            + 0.003**2 * TICK_S
        )
        self._covariance -= TICK_S * self._bias_variance
        self._bias_variance = min(
            self._prior_variance, self._bias_variance + DRIFT_RADPS**2 * TICK_S
        )

    def update_standing(self, yaw_rate: float, certain: bool) -> None:
        """Take a tick at rest. The first and last of a halt may hold motion, and are not used."""
        self._standing.append(yaw_rate)
        if len(self._standing) < TICK_HZ:
            return
        measured = self._standing[1]
        error = measured - self._bias
        gate = MAX_BIAS_RADPS if certain else 3 * math.sqrt(self._bias_variance) + 0.003
        # Some control units report exactly zero at rest, whatever their bias.
        steady = max(self._standing) - min(self._standing) < 5 * STANDING_NOISE_RADPS
        if all(self._standing) and steady and abs(measured) < MAX_BIAS_RADPS and abs(error) < gate:
            gain = self._bias_variance / (self._bias_variance + STANDING_NOISE_RADPS**2)
            self._bias += gain * error
            self._bias_variance *= 1 - gain
            self._heading = math.nan

    def update_moving(self, yaw_rate: float, maybe_straight: bool) -> None:
        """Take a tick that is not known to be at rest."""
        self._standing.clear()
        self._moving += 1
        self._zeros += yaw_rate == 0
        if (
            maybe_straight
            and self._moving * TICK_S > self._wait_s
            and abs(yaw_rate) < self._median_below_radps
        ):
            if len(self._small) == MEDIAN_TICKS:
                self._sorted.remove(self._small[0])
            self._small.append(yaw_rate)
            insort(self._sorted, yaw_rate)
            # A large value at the very start could be half a lane change.
            limit = COMMON_BIAS_RADPS * (1 + len(self._small) * TICK_S / 10)
            median = max(-limit, min(limit, self._sorted[len(self._sorted) // 2]))
            self._median_bias = _soft_threshold(median, HARMLESS_BIAS_RADPS)

    def update_course(self, course: float, age_s: float, error_rad: float) -> None:
        """Take a GPS course that was true some time before the tick."""
        noise = error_rad**2 + COURSE_NOISE_RAD**2 + (COURSE_LAG_S * self._turning) ** 2
        course += self._yaw_rate * age_s
        error = (course - self._heading + math.pi) % math.tau - math.pi
        total = self._heading_variance + noise
        if not error**2 < 16 * total:  # the first course, reversing, or a leap of the fixes
            self._heading, self._heading_variance, self._covariance = course, noise, 0.0
            return
        self._heading += self._heading_variance / total * error
        self._bias += self._covariance / total * error
        self._bias = max(-MAX_BIAS_RADPS, min(MAX_BIAS_RADPS, self._bias))
        self._bias_variance -= self._covariance**2 / total
        self._covariance *= noise / total
        self._heading_variance *= noise / total
