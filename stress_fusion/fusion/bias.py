"""A yaw-rate sensor's bias, learned from the past alone."""

import math
from collections import deque

from stress_fusion.ticks import TICK_HZ, TICK_S

MAX_BIAS_RADPS = 0.06
DRIFT_RADPS = 1e-4
"""How far a bias wanders in a second."""
STANDING_NOISE_RADPS = 0.002
COURSE_NOISE_RAD = 0.02
COURSE_LAG_S = 0.7
"""How wrong the time of a GPS course may be, which matters in turns."""
USUAL_TICKS = 300 * TICK_HZ


class YawBias:
    """A Kalman filter over heading and bias, fed by standstills and the GPS course.

    Neither mistakes a bend for a bias. Until they have spoken it leans on the median of the
    small yaw rates of the last minutes, since roads bend left as often as right.
    """

    def __init__(self, spread_radps: float, usual_below_radps: float = 0.0) -> None:
        self._prior_variance = spread_radps**2
        self._usual_below_radps = usual_below_radps
        self._bias, self._bias_variance = 0.0, self._prior_variance
        self._heading, self._heading_variance, self._covariance = math.nan, 0.0, 0.0
        self._yaw_rate = self._turning = 0.0
        self._standing: deque[float] = deque(maxlen=TICK_HZ)
        self._small: deque[float] = deque(maxlen=USUAL_TICKS)
        self._seen = 0
        self._usual = 0.0

    @property
    def radps(self) -> float:
        """What to subtract. An estimate within its own error is left out."""
        bias = self._bias
        clear = bias**4 / (bias**4 + (4 * self._bias_variance) ** 2)
        unsure = min(1.0, self._bias_variance / self._prior_variance)
        return clear * bias + unsure * self._usual

    def advance(self, yaw_rate: float) -> None:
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

    def stand(self, yaw_rate: float, certain: bool) -> None:
        """Take a tick at rest. The first and last of a halt may hold motion, and are not used."""
        self._standing.append(yaw_rate)
        if len(self._standing) < TICK_HZ:
            return
        measured = self._standing[1]
        error = measured - self._bias
        gate = MAX_BIAS_RADPS if certain else 3 * math.sqrt(self._bias_variance) + 0.003
        # Some control units report exactly zero at rest, whatever their bias.
        if 0 < abs(measured) < MAX_BIAS_RADPS and abs(error) < gate:
            gain = self._bias_variance / (self._bias_variance + STANDING_NOISE_RADPS**2)
            self._bias += gain * error
            self._bias_variance *= 1 - gain
            self._heading = math.nan

    def drive(self, yaw_rate: float, maybe_straight: bool) -> None:
        """Take a tick that is not known to be at rest."""
        self._standing.clear()
        if maybe_straight and abs(yaw_rate) < self._usual_below_radps:
            self._small.append(yaw_rate)
            self._seen += 1
            if self._seen % (3 * TICK_HZ) == 0 and self._bias_variance > self._prior_variance / 100:
                recent = sorted(list(self._small)[:: 1 + len(self._small) // 100])
                trust = min(1.0, len(self._small) * TICK_S / 20)
                self._usual = trust * recent[len(recent) // 2]

    def see_course(self, course: float, age_s: float, error_rad: float) -> None:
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
