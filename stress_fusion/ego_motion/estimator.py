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
GPS_DOUBT_TICKS = 45 * TICK_HZ
"""GPS is often late or adrift, so it takes this long to belie a source that has worked."""

NO_CAN = CanValues._make([nan] * len(CanValues._fields))
NO_IMU_GPS = ImuGpsValues._make([nan] * len(ImuGpsValues._fields))


class Choice:
    """Picks the first source that has a value, unless that is a zero which others belie.

    Drivers fill what they do not measure with zeros, and some go on sending zeros when they fail.
    A value above `clear` is surely motion; missing `too_much` of its integral rules a source out.
    """

    def __init__(self, clear: float, too_much: float) -> None:
        self._clear = clear
        self._too_much = too_much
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
        witness = moving[0] if moving else ""
        for name in known:
            if values[name] or not self._is_belied(name, witness, values.get(witness, 0.0)):
                return name
        return ""

    def _is_belied(self, name: str, witness: str, seen: float) -> bool:
        """Whether a source that says zero has missed too much of what another saw."""
        self._zero_ticks[name] += 1
        has_worked = name in self._moved
        if abs(self._missed[name]) > (self._too_much if has_worked else self._too_much / 3):
            return True
        if witness == "gps" and has_worked and self._zero_ticks[name] < GPS_DOUBT_TICKS:
            return False
        if witness != "gps" and not has_worked and abs(seen) > self._clear / 4:
            self._missed[name] = math.inf
            return True
        self._missed[name] = self._missed[name] + seen * TICK_S if abs(seen) > self._clear else 0.0
        return False


class MotionEstimator:
    """Speed from CAN, odometry or GPS; yaw rate from CAN, odometry, the IMU, steering or GPS."""

    def __init__(self) -> None:
        self._speed = Choice(clear=2.0, too_much=8.0)
        self._yaw_rate = Choice(clear=0.05, too_much=0.3)
        self._biases = {
            "can": YawBias(0.008, usual_below_radps=0.0125),
            "odometry": YawBias(0.004, usual_below_radps=0.0125, wait_s=15),
            "imu": YawBias(0.012, usual_below_radps=0.03),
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
            "steering": _steered(can, speed),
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
            bias.advance(rate)
            if isnan(rate):
                continue
            if abs(speed) < STANDING_MPS:
                bias.stand(rate, certain=speed_source != "gps")
            else:
                pushed = name == "imu" and math.hypot(imu.accel_x, imu.accel_y) > 0.3
                bias.drive(rate, maybe_straight=not pushed)
                if not isnan(imu.course):
                    bias.see_course(imu.course, imu.course_age, imu.course_error)


def _steered(can: CanValues, speed: float) -> float:
    angle = can.steering_tire_angle
    if isnan(angle):
        angle = can.steering_wheel_angle / STEERING_RATIO
    return speed * math.tan(angle) / (WHEELBASE_M * (1 + UNDERSTEER_S2PM2 * speed * speed))
