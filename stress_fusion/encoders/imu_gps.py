"""The IMU and GPS encoder: yaw rate, acceleration, position, speed and course per tick."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stress_fusion.encoders.base import Encoder, Feature
from stress_fusion.encoders.summaries import SampleAndHold, mean_and_spread
from stress_fusion.sensors.columns import columns_of
from stress_fusion.sensors.course import FixTrack, GroundMotion, VelocityTrack
from stress_fusion.sensors.samples import GroundVelocity, Sample, Samples
from stress_fusion.ticks import SECOND_NS, tick_time_ns


class ImuGpsValues(NamedTuple):
    """One tick, in SI units. NaN is unknown."""

    yaw_rate: float
    yaw_rate_spread: float
    accel_x: float
    """With the next, along two level axes, which may point anywhere."""
    accel_y: float
    gps_speed: float
    gps_yaw_rate: float
    course: float
    """From east, towards north; only at the tick that measured it."""
    course_age: float
    course_error: float
    whole_latitude: float
    """Degrees come in two parts, since one float32 would round them to a metre."""
    latitude_rest: float
    whole_longitude: float
    longitude_rest: float


IMU_GPS = np.dtype([(name, "f4") for name in ImuGpsValues._fields])
NOTHING = GroundMotion()


class ImuGpsEncoder(Encoder):
    """Summarises the IMU over the tick, and follows the GPS track."""

    channels = ("imu", "accelerometer", "gps", "gps_velocity")
    layout = IMU_GPS

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._imu, self._fix, self._velocity = map(SampleAndHold, (4, 6, 2))
        self._fix_track, self._velocity_track = FixTrack(), VelocityTrack()
        self._velocity_course = math.nan
        self._disagreement = 0.0

    def encode(self, tick: int, samples: Samples) -> Feature:
        if new := samples.get("imu"):
            yaw_rates, xs, ys = columns_of(new)
            accel = mean_and_spread(xs)[0], mean_and_spread(ys)[0]
            self._imu.set(new, (*mean_and_spread(yaw_rates), *accel))
        by_fix = by_velocity = NOTHING
        if new := samples.get("gps"):
            by_fix = self._fix_track.add(new)
            latitude, longitude = new[-1].value
            self._fix.set(new, (*by_fix[:2], *divmod(latitude, 1), *divmod(longitude, 1)))
        if new := samples.get("gps_velocity"):
            by_velocity = self._read_velocities(new)
            self._velocity.set(new, by_velocity[:2])
        self._check_velocity_frame(by_fix)

        time_ns = tick_time_ns(tick)
        fix, velocity = self._fix.at(time_ns), self._velocity.at(time_ns)
        course = by_velocity if math.isnan(fix[2]) else by_fix
        values = [
            *self._imu.at(time_ns),
            fix[0] if math.isnan(velocity[0]) else velocity[0],
            fix[1] if math.isnan(velocity[1]) else velocity[1],
            course.course_rad,
            time_ns / SECOND_NS - course.course_time_s,
            course.course_error_rad,
            *fix[2:],
        ]
        if all(map(math.isnan, values)):
            return Feature(tick)
        stamp_ns = max(self._imu.stamp_ns, self._fix.stamp_ns, self._velocity.stamp_ns)
        return Feature(tick, stamp_ns, np.array(values, np.float32))

    def _read_velocities(self, samples: Sequence[Sample]) -> GroundMotion:
        if over_ground := [item for item in samples if isinstance(item.value, GroundVelocity)]:
            motion = self._velocity_track.add(over_ground)
            self._velocity_course = motion.course_rad
            return motion if self._disagreement < 0.5 else GroundMotion(motion.speed_mps)
        speeds, yaw_rates = columns_of(samples)
        return GroundMotion(mean_and_spread(speeds)[0], mean_and_spread(yaw_rates)[0])

    def _check_velocity_frame(self, by_fix: GroundMotion) -> None:
        """Notice a velocity that is not east and north after all: its turns would be wrong."""
        apart = math.cos(by_fix.course_rad - self._velocity_course)
        if not math.isnan(apart) and by_fix.course_error_rad < 0.3:
            self._disagreement += 0.1 * ((apart < 0.7) - self._disagreement)
