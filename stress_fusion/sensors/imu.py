"""IMU messages to yaw rate and level acceleration, however the sensor is mounted."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from stress_fusion.errors import StressFusionError
from stress_fusion.rig.entries import Imu
from stress_fusion.sensors.columns import Columns
from stress_fusion.sensors.messages import frame_of
from stress_fusion.sensors.mounts import Mounts, mount_pose, rotation
from stress_fusion.sensors.reader import Reader
from stress_fusion.sensors.samples import Inertia, Sample, Samples
from stress_fusion.sensors.vertical import Gravity, TurnAxis, Vector, combine, dot, unit

MAX_GYRO_SUM = 2000.0
MAX_ACCEL_SUM = 500.0
NOT_GIVEN = -1.0
"""The first covariance of a quantity that an IMU does not measure."""
UNKNOWN: Vector = (math.nan, math.nan, math.nan)
AGREE_COSINE = 0.5
OVERRULE_AFTER_RAD = 1.8
"""In a single turn or swerve, a GPS that is late or leaps can seem to turn the other way."""


class ImuReader(Reader):
    """Takes the vertical from the first of: rig, transforms, gravity, orientation, GPS turns.

    A wrong vertical would swap left and right, so the measurements can overrule the transforms.
    """

    def __init__(self, entry: Imu, mounts: Mounts, notify: Callable[[str], object]) -> None:
        self._topic = entry.topic
        self._pose = mount_pose(entry.mount)
        self._gyro_scale = math.radians(1) if entry.gyro_unit == "deg/s" else 1.0
        self._mounts = mounts
        self._notify = notify
        self.reset()

    def reset(self) -> None:
        self._gravity = Gravity()
        self._turns = TurnAxis()

    def read(self, message: Any) -> Any:
        w, a = message.angular_velocity, message.linear_acceleration
        wx, wy, wz, ax, ay, az = w.x, w.y, w.z, a.x, a.y, a.z
        gyro, accel = abs(wx) + abs(wy) + abs(wz), abs(ax) + abs(ay) + abs(az)
        if 0 < gyro < MAX_GYRO_SUM and 0 < accel < MAX_ACCEL_SUM:
            return wx, wy, wz, ax, ay, az, message
        # Drivers also set the covariance to -1 beside good values, so it only explains zeros.
        if not gyro < MAX_GYRO_SUM or (
            gyro == 0 and message.angular_velocity_covariance[0] == NOT_GIVEN
        ):
            wx, wy, wz = UNKNOWN
        if not 0 < accel < MAX_ACCEL_SUM:
            if math.isnan(wx):
                raise StressFusionError("A message has neither angular velocity nor acceleration.")
            ax, ay, az = UNKNOWN
        return wx, wy, wz, ax, ay, az, message

    def finish(self, samples: list[Sample], others: Samples) -> Sequence[Sample]:
        stamps, readings = zip(*samples, strict=True)
        *columns, messages = zip(*readings, strict=True)
        gyro = combine(_mean(columns[:3]), self._gyro_scale)
        accel = _mean(columns[3:])
        if not math.isnan(accel[0]):
            self._gravity.add(accel, 0.0 if math.isnan(gyro[0]) else math.hypot(*gyro))
        if not math.isnan(gyro[0]):
            self._turns.add(gyro, others)
        up = self._stated_up(messages[-1])
        gravity = self._up_from_gravity(up, messages[-1])
        if self._pose is None:
            up = self._verified(up, gravity, messages[-1])
        if up is None:
            return [Sample(sample.stamp_ns, Inertia(*UNKNOWN)) for sample in samples]
        scale = self._gravity.scale if gravity else 1.0
        ux, uy, uz = combine(up, self._gyro_scale)
        (fx, fy, fz), (lx, ly, lz) = (combine(axis, scale) for axis in _level_axes(up))
        levelled = (
            [x * ux + y * uy + z * uz for x, y, z, _, _, _, _ in readings],
            [x * fx + y * fy + z * fz for _, _, _, x, y, z, _ in readings],
            [x * lx + y * ly + z * lz for _, _, _, x, y, z, _ in readings],
        )
        return Columns(stamps, Inertia, levelled)

    def _stated_up(self, message: Any) -> Vector | None:
        pose = self._mounts.pose(frame_of(message)) if self._pose is None else self._pose
        return None if pose is None else _third_row(pose)

    def _up_from_gravity(self, stated: Vector | None, message: Any) -> Vector | None:
        gravity = self._gravity.up
        if gravity and self._gravity.unit_is_uncertain:
            known = stated or _up_from_orientation(message)
            return None if known and abs(dot(known, gravity)) < AGREE_COSINE else gravity
        return gravity

    def _verified(self, up: Vector | None, gravity: Vector | None, message: Any) -> Vector | None:
        if up and gravity and dot(up, gravity) < AGREE_COSINE:
            self._notify(
                f"Gravity contradicts the frame of {self._topic}, so it is levelled by gravity. "
                "A 'mount' in the rig would settle it."
            )
            up = None
        up = up or gravity or _up_from_orientation(message)
        turned = self._turns.up
        proven = self._turns.evidence_rad > OVERRULE_AFTER_RAD
        if up and turned and proven and dot(up, turned) < AGREE_COSINE:
            self._notify(f"The turns of {self._topic} contradict the GPS course, which is trusted.")
            return combine(up, -1) if dot(up, turned) < -AGREE_COSINE else turned
        if not (up or turned):
            self._notify(
                f"{self._topic} has no gravity, orientation or transform to tell which way is "
                "up. Its yaw rate is unknown until GPS sees a turn. Give it a 'mount' in the rig."
            )
        return up or turned


def _mean(columns: Any) -> Vector:
    x, y, z = columns
    if math.isnan(sum(x)):
        x, y, z = ([value for value in column if value == value] for column in columns)
    return (sum(x) / len(x), sum(y) / len(x), sum(z) / len(x)) if x else UNKNOWN


def _third_row(matrix: Any) -> Vector:
    x, y, z = matrix[2, :3].tolist()
    return x, y, z


def _up_from_orientation(message: Any) -> Vector | None:
    """The vertical that the sensor's own filter found. An exact identity is a placeholder."""
    turn = rotation(message.orientation)
    covariance = message.orientation_covariance[0]
    if turn is None or covariance == NOT_GIVEN or (message.orientation.w == 1 and not covariance):
        return None
    return combine(_third_row(turn), -1 if frame_of(message).endswith("_ned") else 1)


def _level_axes(up: Vector) -> tuple[Vector, Vector]:
    ahead: Vector = (1.0, 0.0, 0.0) if abs(up[0]) < 0.9 else (0.0, 1.0, 0.0)
    x, y, z = ahead = unit(combine(ahead, 1, up, -dot(ahead, up)))
    return ahead, (up[1] * z - up[2] * y, up[2] * x - up[0] * z, up[0] * y - up[1] * x)
