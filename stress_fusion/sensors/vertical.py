"""Finding which way is up in an IMU's own axes, from gravity or from the turns that GPS saw."""

import math

from stress_fusion.sensors.course import FixTrack, VelocityTrack
from stress_fusion.sensors.samples import GroundVelocity, Samples
from stress_fusion.ticks import TICK_HZ, TICK_S

Vector = tuple[float, float, float]
"""Not an array: for three numbers, NumPy costs several times more on every tick."""
ZERO: Vector = (0.0, 0.0, 0.0)
GRAVITY_MPS2 = 9.80665

MEMORY_S = 120.0
"""Changes of speed cancel over this time, to within a degree or two of tilt."""
TURNING_RADPS = 0.02
MIN_TURN_RAD = 0.5
MOVED_COSINE = math.cos(math.radians(30))


def dot(a: Vector, b: Vector) -> float:
    """The scalar product."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def combine(a: Vector, of_a: float, b: Vector = ZERO, of_b: float = 0.0) -> Vector:
    """A weighted sum."""
    return a[0] * of_a + b[0] * of_b, a[1] * of_a + b[1] * of_b, a[2] * of_a + b[2] * of_b


def unit(a: Vector) -> Vector:
    """The direction of a vector."""
    return combine(a, 1 / (math.hypot(*a) or 1))


class Gravity:
    """Tells whether an accelerometer feels gravity, in which unit, and from where."""

    def __init__(self) -> None:
        self.scale = 1.0
        """From the accelerometer's unit to m/s²."""
        self.up: Vector | None = None
        """None if gravity was removed."""
        self._ticks = self._like_si = self._like_g = self._tilted_ticks = 0
        self._sum = ZERO

    @property
    def unit_is_uncertain(self) -> bool:
        """Whether its 1 g could yet be a steady 1 m/s², from a sensor that removes gravity."""
        return self.scale != 1 and self._ticks < 15 * TICK_HZ

    def add(self, accel: Vector, turn_radps: float) -> None:
        """Take one tick's mean acceleration, and how fast the sensor turned meanwhile."""
        size = math.hypot(*accel)
        self._ticks += 1
        self._like_si += 7.5 < size < 14
        self._like_g += 0.9 < size < 1.25
        # Without gravity, 1 m/s² looks like 1 g, but not for long.
        in_g = self._like_g > 0.9 * self._ticks
        if not (in_g or self._like_si > 0.5 * self._ticks):
            self.scale, self.up, self._sum = 1.0, None, ZERO
            return
        self.scale = GRAVITY_MPS2 if in_g else 1.0
        if not 7.5 < size * self.scale < 14:
            return
        direction = unit(accel)
        cosine = dot(direction, self.up or direction)
        # Braking tilts the force too, but also makes it larger than gravity.
        tilted = cosine < MOVED_COSINE and size * self.scale < 10.8
        self._tilted_ticks = self._tilted_ticks + 1 if tilted else 0
        if self._tilted_ticks > TICK_HZ:
            self._sum, cosine = ZERO, 1.0
        level_squared = (1 - cosine * abs(cosine)) * GRAVITY_MPS2**2
        trust = min(1.0, self._ticks * TICK_S / 30)
        weight = 1 / (1 + (turn_radps / TURNING_RADPS) ** 2) / (1 + 2 * trust * level_squared)
        self._sum = combine(self._sum, 1 - TICK_S / MEMORY_S, direction, weight)
        self.up = unit(self._sum)


class TurnAxis:
    """Finds the axis about which the gyro turns when the GPS course does."""

    def __init__(self) -> None:
        self.up: Vector | None = None
        """None until a turn has shown it."""
        self.evidence_rad = 0.0
        """How far the course has turned while the gyro did."""
        self._ticks = 0
        self._fixes, self._velocities = FixTrack(), VelocityTrack()
        self._gyro = self._correlation = ZERO
        self._gyro_power = self._course_power = 0.0

    def add(self, gyro: Vector, others: Samples) -> None:
        """Take one tick's mean angular velocity, and its GPS samples."""
        self._gyro = combine(self._gyro, 0.75, gyro, 0.25)  # as late as the course is
        self._ticks += 1
        velocities = others.get("gps_velocity")
        if fixes := others.get("gps"):
            rate = self._fixes.add(fixes).yaw_rate_radps
        elif velocities and all(isinstance(item.value, GroundVelocity) for item in velocities):
            rate = self._velocities.add(velocities).yaw_rate_radps
        else:
            return
        duration_s, self._ticks = min(1.0, self._ticks * TICK_S), 0
        power = dot(self._gyro, self._gyro)
        if not (abs(rate) > 0 and power > 0.06**2):
            return
        self._correlation = combine(self._correlation, 0.99, self._gyro, rate)
        self._gyro_power = 0.99 * self._gyro_power + power
        self._course_power = 0.99 * self._course_power + rate * rate
        self.evidence_rad += min(abs(rate), math.sqrt(power)) * duration_s
        scale = math.sqrt(self._gyro_power * self._course_power)
        agreement = math.hypot(*self._correlation) / scale
        if agreement > 0.8 and self.evidence_rad > MIN_TURN_RAD:
            self.up = unit(self._correlation)
        elif agreement < 0.5:
            self.up = None
