"""GPS fixes, twists and odometry."""

import math
from collections.abc import Sequence
from typing import Any

from stress_fusion.errors import StressFusionError
from stress_fusion.rig.entries import Gps, Twist
from stress_fusion.rig.findings import Finding, Findings
from stress_fusion.rig.names import NORTH_EAST_DOWN, words
from stress_fusion.rig.units import factor
from stress_fusion.sensors.checks.cross_check import GPS
from stress_fusion.sensors.checks.fixes import FreezeWatch
from stress_fusion.sensors.checks.no_speed import NoSpeedWatch
from stress_fusion.sensors.checks.speed import SpeedCheck
from stress_fusion.sensors.checks.yaw_rate import YawRateCheck
from stress_fusion.sensors.columns import Columns, columns_of
from stress_fusion.sensors.course import FixTrack, GroundMotion, VelocityTrack
from stress_fusion.sensors.messages import frame_of
from stress_fusion.sensors.mounts import BASE_FRAMES, Mounts, mount_pose, rotation
from stress_fusion.sensors.reader import Reader
from stress_fusion.sensors.samples import Array, Fix, GroundVelocity, Sample, Samples, Velocity
from stress_fusion.ticks import SECOND_NS, TICK_HZ, tick_at_or_after

MAX_SPEED_MPS = 150.0
MAX_YAW_RATE_RADPS = 90.0
"""Far too much, so that a yaw rate in deg/s reaches the checks that notice its unit."""
MAX_REVERSE_MPS = 9.0
NO_FIX = -1
REPORT_FROZEN_S = 6.0
"""A receiver may just be slow, and repeat each fix until the next."""


class FixReader(Reader):
    """Reads NavSatFix and GPSFix, and leaves out a fix that has frozen at speed."""

    def __init__(self, entry: Gps, freeze: FreezeWatch, findings: Findings) -> None:
        self._keeps_frozen = entry.frozen_fix == "keep"
        self._freeze, self._findings = freeze, findings
        self._reported = False

    def reset(self) -> None:
        self._freeze.reset()

    def read(self, message: Any) -> Fix:
        latitude, longitude = message.latitude, message.longitude
        # From Jazzy on, a driver that never sets the status sends "unknown" with good positions.
        if message.status.status == NO_FIX or (latitude, longitude) == (0, 0):
            raise StressFusionError("The receiver has no fix.")
        if not (abs(latitude) <= 90 and abs(longitude) <= 360):
            raise StressFusionError("A fix has no valid position.")
        return Fix(latitude, longitude)

    def finish(self, samples: list[Sample], others: Samples) -> Sequence[Sample]:
        if self._keeps_frozen:
            return samples
        freeze = self._freeze
        samples = [x for x in samples if not freeze.is_frozen(x.stamp_ns / SECOND_NS, x.value)]
        if freeze.frozen_s > REPORT_FROZEN_S and not self._reported:
            self._reported = True
            evidence = (
                f"its position froze at {freeze.speed_mps:.1f} m/s, too fast for a stop, as in a "
                "tunnel. It is not used while it is frozen"
            )
            finding = Finding("gps", evidence, settings={"frozen_fix": "skip"}, lasting=False)
            self._findings.report("frozen", finding)
        return samples


class TwistReader(Reader):
    """What the rig's keys do to a twist, and what the names of its frames say."""

    def __init__(self, channel: str, entry: Twist, findings: Findings) -> None:
        self._channel, self._entry, self._findings = channel, entry, findings
        self._speed_scale = factor("speed", entry.speed_unit or "")[0]
        self._yaw_rate_scale = factor("yaw_rate", entry.yaw_rate_unit or "")[0]
        self._no_speed = NoSpeedWatch(channel, entry.no_speed, findings)
        self._sign: int | None = entry.yaw_sign

    def read(self, message: Any) -> Any:
        """Its x and y velocity and yaw rate, then its twist, however deep, and itself."""
        twist = getattr(message, "twist", message)
        twist = getattr(twist, "twist", twist)
        x, y = twist.linear.x, twist.linear.y * self._speed_scale
        yaw_rate = twist.angular.z * self._yaw_rate_scale
        if not abs(yaw_rate) < MAX_YAW_RATE_RADPS:
            yaw_rate = math.nan
        if not y and self._no_speed.is_mark(x):
            x = math.nan
        elif not abs(x := x * self._speed_scale) < MAX_SPEED_MPS:
            if yaw_rate != yaw_rate:
                raise StressFusionError("A twist has no valid velocity.")
            x = math.nan
        return x, y if abs(y) < MAX_SPEED_MPS else 0.0, yaw_rate, twist, message

    def _yaw_sign(self, message: Any) -> int:
        """As the rig says; else -1 if the first message's frames are named north-east-down."""
        if self._sign is None:
            child = getattr(message, "child_frame_id", "")
            frames = (
                [child] if child.rpartition("/")[2] in BASE_FRAMES else [child, frame_of(message)]
            )
            named = [frame for frame in frames if words(frame) & NORTH_EAST_DOWN]
            self._sign = -1 if named else 1
            if named:
                evidence = f"its frame '{named[0]}' has z down, so its turns are mirrored. "
                finding = Finding(self._channel, f"{evidence}It is put right", "yaw_rate", -1)
                self._findings.report("frame", finding)
        return self._sign

    def _share(self, quantity: str) -> float:
        return math.nan if quantity in self._entry.ignore else 1.0


class GpsVelocityReader(TwistReader):
    """Reads a GPS's twist. Some hold a plain speed, or an inertial system's own twist.

    It shares its place in a feature with the positions, so it is checked against them here.
    """

    def __init__(self, entry: Twist, freeze: FreezeWatch, findings: Findings) -> None:
        super().__init__("gps_velocity", entry, findings)
        self._freeze = freeze
        self._turns = False
        self.reset()

    @property
    def is_settled(self) -> bool:
        return all(check.is_settled for check in self._checks)

    def reset(self) -> None:
        self._checks = SpeedCheck(self._findings), YawRateCheck(self._findings)
        for check in self._checks:
            check.has_positions = True
        self._fixes, self._track = FixTrack(), VelocityTrack()
        self._by_fix, self._fix_tick, self._tick = GroundMotion(), 0, 0
        self._last: Any = None

    def finish(self, samples: list[Sample], others: Samples) -> Sequence[Sample]:
        sign = self._yaw_sign(samples[-1].value[-1])
        self._turns = self._turns or any(abs(item.value[2]) > 0 for item in samples)
        last, self._last = self._last, samples[-1].value[:2]
        if self._freeze.frozen_s and self._last in (last, (0, 0)):
            return []
        scale, turn = self._share("speed"), sign * self._share("yaw_rate")
        factors = self._check(self._converted(samples, scale, turn), others.get("gps"))
        return self._converted(samples, scale * factors[0], turn * factors[1])

    def _converted(self, samples: list[Sample], scale: float, turn: float) -> list[Sample]:
        """With the speed times `scale`, and the yaw rate times `turn`."""
        result = []
        for stamp_ns, (x, y, yaw_rate, *_) in samples:
            east, north = (y * scale, x * scale) if turn < 0 else (x * scale, y * scale)
            value: GroundVelocity | Velocity = GroundVelocity(east, north)
            if self._turns or not y or math.isnan(east + turn):
                rate = yaw_rate * turn if self._turns else math.nan
                value = Velocity(math.hypot(east, north), rate)
            result.append(Sample(stamp_ns, value))
        return result

    def _check(self, samples: list[Sample], fixes: Sequence[Sample] | None) -> tuple[float, float]:
        """The factors that put its speed and its yaw rate right; NaN if one is of no use."""
        if "gps" not in self._findings.rig.channels:
            return 1.0, 1.0
        tick = tick_at_or_after(samples[-1].stamp_ns)
        if fixes:
            self._by_fix, self._fix_tick = self._fixes.add(fixes), tick
        by_fix = self._by_fix if tick - self._fix_tick <= 2 * TICK_HZ else GroundMotion()
        own = samples[-1].value
        if isinstance(own, GroundVelocity):
            own = self._track.add([x for x in samples if isinstance(x.value, GroundVelocity)])
        factors = []
        for check, value, seen in zip(self._checks, own[:2], by_fix[:2], strict=True):
            for _ in range(min(max(tick - self._tick, 1), TICK_HZ)):
                usable = check.step({self._channel: value, GPS: seen})
            is_out = value == value and self._channel not in usable
            factors.append(math.nan if is_out else check.factors.get(self._channel, 1.0))
        self._tick = tick
        return factors[0], factors[1]


class OdometryReader(TwistReader):
    """Reads the vehicle's twist, and notices one that is east and north, or was never filled.

    Poses stand in for a twist that is absent or empty, and for a yaw rate that is.
    """

    def __init__(self, entry: Twist, mounts: Mounts, findings: Findings) -> None:
        super().__init__("odometry", entry, findings)
        self._pose = mount_pose(entry.mount)
        self._mounts = mounts
        self._filled = False
        self._turns = False
        self._over_ground = False
        self.reset()

    def reset(self) -> None:
        self._sideways = 0
        self._track = VelocityTrack()
        self._last_pose: Sample | None = None

    def read(self, message: Any) -> Any:
        if hasattr(message, "pose") and not hasattr(message, "twist"):
            return 0.0, 0.0, 0.0, None, message
        return super().read(message)

    def finish(self, samples: list[Sample], others: Samples) -> Sequence[Sample]:
        message = samples[-1].value[-1]
        frame = getattr(message, "child_frame_id", "")
        pose = self._mounts.pose(frame) if self._pose is None and frame else self._pose
        velocities = self._velocities(samples, pose)
        sign = self._yaw_sign(message) if pose is None else self._entry.yaw_sign or 1
        if not velocities or (sign == 1 and not self._entry.ignore):
            return velocities
        factors = self._share("speed"), sign * self._share("yaw_rate")
        columns = zip(columns_of(velocities), factors, strict=True)
        scaled = [[value * times for value in column] for column, times in columns]
        return Columns([item.stamp_ns for item in velocities], Velocity, scaled)

    def _velocities(self, samples: list[Sample], pose: Array | None) -> Sequence[Sample]:
        x, y, yaw_rate, _, message = samples[-1].value
        self._filled = self._filled or any(any(item.value[:3]) for item in samples)
        by_pose: list[Sample] = []
        if not self._turns and hasattr(message, "pose"):
            place = getattr(message.pose, "pose", message.pose)
            by_pose = self._from_poses(Sample(samples[-1].stamp_ns, place))
            if not self._filled:
                return by_pose
        if pose is not None and min(pose[0, 0], pose[1, 1]) < 0.99 and not self._over_ground:
            samples = [Sample(stamp, self._turned(value[3], pose)) for stamp, value in samples]
            x, y, yaw_rate = samples[-1].value
        self._turns = self._turns or abs(yaw_rate) > 0
        # A vehicle slides sideways only as far as a turn swings its sensor, and reverses slowly.
        slides = abs(y) > 0.5 + 0.15 * abs(x) + (4 * abs(yaw_rate) if abs(yaw_rate) > 0 else 0)
        self._sideways = self._sideways + 1 if slides or x < -MAX_REVERSE_MPS else 0
        self._over_ground = self._over_ground or self._sideways >= (1 if abs(y) > 3 else 3)
        if not self._over_ground:
            stamps, values = zip(*samples, strict=True)
            speeds, _, yaw_rates, *_ = zip(*values, strict=True)
            if by_pose and not self._turns:
                yaw_rates = (by_pose[0].value.yaw_rate_radps,) * len(speeds)
            return Columns(stamps, Velocity, (speeds, yaw_rates))
        turn = self._track.add(samples).yaw_rate_radps
        return [
            Sample(stamp, Velocity(math.hypot(*value[:2]), value[2] if self._turns else turn))
            for stamp, value in samples
        ]

    def _from_poses(self, new: Sample) -> list[Sample]:
        """LiDAR and visual odometry often give a pose, and leave the twist at zero."""
        old, self._last_pose = self._last_pose, new
        if old is None or new.stamp_ns == old.stamp_ns:
            return []
        duration_s = (new.stamp_ns - old.stamp_ns) / SECOND_NS
        a, b = old.value.position, new.value.position
        speed = math.dist((a.x, a.y, a.z), (b.x, b.y, b.z)) / duration_s
        before, after = rotation(old.value.orientation), rotation(new.value.orientation)
        yaw_rate = math.nan
        if before is not None and after is not None:
            turn = after @ before.T
            yaw_rate = math.atan2(turn[1, 0], turn[0, 0]) / duration_s
        return [Sample(new.stamp_ns, Velocity(speed, yaw_rate))] if speed < MAX_SPEED_MPS else []

    def _turned(self, twist: Any, pose: Array) -> tuple[float, float, float]:
        linear, angular = twist.linear, twist.angular
        x, y = (pose[:2, :3] @ (linear.x, linear.y, linear.z) * self._speed_scale).tolist()
        return x, y, float(pose[2, :3] @ (angular.x, angular.y, angular.z)) * self._yaw_rate_scale
