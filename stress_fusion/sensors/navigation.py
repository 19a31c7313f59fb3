"""GPS fixes, twists and odometry."""

import math
from collections.abc import Sequence
from typing import Any

from stress_fusion.errors import StressFusionError
from stress_fusion.rig import Entry
from stress_fusion.sensors.columns import Columns
from stress_fusion.sensors.course import VelocityTrack
from stress_fusion.sensors.mounts import Mounts, mount_pose, rotation
from stress_fusion.sensors.reader import Reader
from stress_fusion.sensors.samples import Array, Fix, GroundVelocity, Sample, Samples, Velocity
from stress_fusion.ticks import SECOND_NS

MAX_SPEED_MPS = 150.0
MAX_YAW_RATE_RADPS = 35.0
MAX_REVERSE_MPS = 9.0
NO_FIX = -1


class FixReader(Reader):
    """Reads NavSatFix and GPSFix."""

    def read(self, message: Any) -> Fix:
        latitude, longitude = message.latitude, message.longitude
        # From Jazzy on, a driver that never sets the status sends "unknown" with good positions.
        if message.status.status == NO_FIX or (latitude, longitude) == (0, 0):
            raise StressFusionError("The receiver has no fix.")
        if not (abs(latitude) <= 90 and abs(longitude) <= 360):
            raise StressFusionError("A fix has no valid position.")
        return Fix(latitude, longitude)


def _twist(message: Any) -> tuple[float, float, float, Any, Any]:
    """A message's x and y velocity and yaw rate, then its twist, however deep, and itself."""
    twist = getattr(message, "twist", message)
    twist = getattr(twist, "twist", twist)
    x, y, yaw_rate = twist.linear.x, twist.linear.y, twist.angular.z
    if not abs(yaw_rate) < MAX_YAW_RATE_RADPS:
        yaw_rate = math.nan
    if not abs(x) < MAX_SPEED_MPS:
        if yaw_rate != yaw_rate:
            raise StressFusionError("A twist has no valid velocity.")
        x = math.nan
    return x, y if abs(y) < MAX_SPEED_MPS else 0.0, yaw_rate, twist, message


class GpsVelocityReader(Reader):
    """Reads a GPS's twist. Some hold a plain speed, or an inertial system's own twist."""

    def __init__(self) -> None:
        self._turns = False

    def read(self, message: Any) -> GroundVelocity | Velocity | None:
        east, north, yaw_rate, *_ = _twist(message)
        self._turns = self._turns or abs(yaw_rate) > 0
        if self._turns:
            return Velocity(math.hypot(east, north), yaw_rate)
        if math.isnan(east):
            return None
        return GroundVelocity(east, north) if north else Velocity(abs(east), math.nan)


class OdometryReader(Reader):
    """Reads the vehicle's twist, and notices one that is east and north, or was never filled.

    Poses stand in for a twist that is absent or empty, and for a yaw rate that is.
    """

    def __init__(self, entry: Entry, mounts: Mounts) -> None:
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
        return _twist(message)

    def finish(self, samples: list[Sample], others: Samples) -> Sequence[Sample]:
        x, y, yaw_rate, _, message = samples[-1].value
        self._filled = self._filled or any(any(item.value[:3]) for item in samples)
        by_pose: list[Sample] = []
        if not self._turns and hasattr(message, "pose"):
            place = getattr(message.pose, "pose", message.pose)
            by_pose = self._from_poses(Sample(samples[-1].stamp_ns, place))
            if not self._filled:
                return by_pose
        frame = getattr(message, "child_frame_id", "")
        pose = self._mounts.pose(frame) if self._pose is None and frame else self._pose
        if pose is not None and min(pose[0, 0], pose[1, 1]) < 0.99 and not self._over_ground:
            samples = [Sample(stamp, _turned(value[3], pose)) for stamp, value in samples]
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


def _turned(twist: Any, pose: Array) -> tuple[float, float, float]:
    linear, angular = twist.linear, twist.angular
    x, y = (pose[:2, :3] @ (linear.x, linear.y, linear.z)).tolist()
    return x, y, float(pose[2, :3] @ (angular.x, angular.y, angular.z))
