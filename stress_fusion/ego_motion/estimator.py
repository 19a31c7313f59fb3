"""The vehicle's speed and yaw rate, from the best source that is alive."""

import math
from collections import defaultdict
from collections.abc import Mapping
from math import isnan, nan

from stress_fusion.ego_motion.bias import YawBias
from stress_fusion.encoders.base import Feature
from stress_fusion.encoders.can import CanValues
from stress_fusion.encoders.imu_gps import ImuGpsValues
from stress_fusion.scene import Motion
from stress_fusion.ticks import TICK_HZ, TICK_S

WHEELBASE_M = 2.8
STEERING_RATIO = 15.5
UNDERSTEER_S2PM2 = 0.001
"""With the two above, an ordinary car: steering tells a turn, but not its exact rate."""
STANDING_MPS = 0.05
GPS_OVERRULE_TICKS = 45 * TICK_HZ
"""GPS is often late or adrift, so it takes this long to contradict a source that has worked."""

NO_CAN = CanValues._make([nan] * len(CanValues._fields))
NO_IMU_GPS = ImuGpsValues._make([nan] * len(ImuGpsValues._fields))


class SourceSelector:
    """Picks the first source that has a value, unless that is a zero which others contradict.

    Drivers fill what they do not measure with zeros, and some go on sending zeros when they fail.
    Above `threshold` is surely motion. A source that misses `max_missed` of its integral is out.
    """

    def __init__(self, threshold: float, max_missed: float) -> None:
        self._threshold = threshold
        self._max_missed = max_missed
        self._moved: set[str] = set()
        self._zero_ticks: dict[str, int] = defaultdict(int)
        self._missed: dict[str, float] = defaultdict(float)

    def pick(self, values: Mapping[str, float]) -> str:
        """The source to use, out of these in the order of preference; empty if none has a value."""
        known = [name for name, value in values.items() if value == value]
        moving = [name for name in known if values[name]]
        self._moved.update(moving)
        for name in moving:
            self._zero_ticks[name], self._missed[name] = 0, 0.0
        reference = moving[0] if moving else ""
        seen = values.get(reference, 0.0)
        working = (x for x in known if values[x] or not self._is_stuck_at_zero(x, reference, seen))
        return next(working, "")

    def _is_stuck_at_zero(self, name: str, reference: str, seen: float) -> bool:
        """Whether a source has read zero while the `reference` source saw too much motion."""
        self._zero_ticks[name] += 1
        has_worked = name in self._moved
        if abs(self._missed[name]) > (self._max_missed if has_worked else self._max_missed / 3):
            return True
        if reference == "gps" and has_worked and self._zero_ticks[name] < GPS_OVERRULE_TICKS:
            return False
        if reference != "gps" and not has_worked and abs(seen) > self._threshold / 4:
            self._missed[name] = math.inf
            return True
        missed = self._missed[name] + seen * TICK_S
        self._missed[name] = missed if abs(seen) > self._threshold else 0.0
        return False


class MotionEstimator:
    """Speed from CAN, odometry or GPS; yaw rate from CAN, odometry, the IMU, steering or GPS."""

    def __init__(self) -> None:
        self._speed = SourceSelector(threshold=2.0, max_missed=8.0)
        self._yaw_rate = SourceSelector(threshold=0.05, max_missed=0.3)
        self._biases = {
            "can": YawBias(0.008, median_below_radps=0.0125),
            "odometry": YawBias(0.004, median_below_radps=0.0125, wait_s=15),
            "imu": YawBias(0.012, median_below_radps=0.03),
            "steering": YawBias(0.008),
        }

    def step(self, tick: int, features: Mapping[str, Feature]) -> Motion:
        """The motion at a tick, from the newest valid features named ``can`` and ``imu_gps``."""
        can, imu, late = NO_CAN, NO_IMU_GPS, False
        if (feature := features.get("can")) and feature.values is not None:
            can = CanValues._make(feature.values.tolist())
            late = feature.tick < tick
        if (feature := features.get("imu_gps")) and feature.values is not None:
            imu = ImuGpsValues._make(feature.values.tolist())
            if feature.tick < tick:
                imu = imu._replace(course=nan)

        speeds = {"can": can.signal_speed, "odometry": can.odometry_speed, "gps": imu.gps_speed}
        speed_source = self._speed.pick(speeds)
        speed = speeds.get(speed_source, nan)
        rates = {
            "can": can.signal_yaw_rate,
            "odometry": can.odometry_yaw_rate,
            "imu": imu.yaw_rate,
            "steering": _yaw_rate_from_steering(can, speed),
            "gps": imu.gps_yaw_rate,
        }
        if late and not isnan(imu.yaw_rate):
            rates.update(can=nan, odometry=nan, steering=nan)
        self._learn_biases(rates, speed, speed_source, imu)
        source = self._yaw_rate.pick(rates)
        yaw_rate = rates.get(source, nan)
        if source in self._biases and (yaw_rate or abs(speed) > STANDING_MPS):
            share = min(1.0, abs(speed) / 10) if source == "steering" else 1.0
            yaw_rate -= share * self._biases[source].radps
        spreads = {
            "can": can.signal_yaw_rate_spread,
            "odometry": can.odometry_yaw_rate_spread,
            "imu": imu.yaw_rate_spread,
        }
        return Motion(
            speed,
            yaw_rate,
            spreads.get(source, nan),
            imu.accel_x,
            imu.accel_y,
            speed_source,
            source,
            imu.whole_latitude + imu.latitude_rest,
            imu.whole_longitude + imu.longitude_rest,
        )

    def _learn_biases(
        self, rates: Mapping[str, float], speed: float, speed_source: str, imu: ImuGpsValues
    ) -> None:
        """Every source learns all the time, so that it is ready when another fails."""
        for name, bias in self._biases.items():
            rate = rates[name]
            bias.predict(rate)
            if isnan(rate):
                continue
            if abs(speed) < STANDING_MPS:
                bias.update_standing(rate, certain=speed_source != "gps")
            else:
                pushed = name == "imu" and math.hypot(imu.accel_x, imu.accel_y) > 0.3
                bias.update_moving(rate, maybe_straight=not pushed)
                if not isnan(imu.course):
                    bias.update_course(imu.course, imu.course_age, imu.course_error)


def _yaw_rate_from_steering(can: CanValues, speed: float) -> float:
    angle = can.steering_tire_angle
    if isnan(angle):
        angle = can.steering_wheel_angle / STEERING_RATIO
    return speed * math.tan(angle) / (WHEELBASE_M * (1 + UNDERSTEER_S2PM2 * speed * speed))
