"""IMU messages to yaw rate and level acceleration, however the sensor is mounted."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from stress_fusion.errors import StressFusionError
from stress_fusion.rig.entries import Imu
from stress_fusion.rig.findings import Finding, Findings
from stress_fusion.sensors.columns import Columns, columns_of
from stress_fusion.sensors.messages import frame_of
from stress_fusion.sensors.mounts import Mounts, mount_pose, rotation
from stress_fusion.sensors.reader import Reader
from stress_fusion.sensors.samples import Inertia, Sample, Samples
from stress_fusion.sensors.vertical import Gravity, TurnAxis, Vector, combine, dot, unit
from stress_fusion.ticks import SECOND_NS, TICK_HZ

MAX_GYRO_SUM = 2000.0
MAX_ACCEL_SUM = 500.0
NOT_GIVEN = -1.0
"""The first covariance of a quantity that an IMU does not measure."""
UNKNOWN: Vector = (math.nan, math.nan, math.nan)
AGREE_COSINE = 0.5
OVERRULE_AFTER_RAD = 1.8
"""In a single turn or swerve, a GPS that is late or leaps can seem to turn the other way."""
AXES = ("gyro_x", "gyro_y", "gyro_z")


class AccelerometerReader(Reader):
    """Reads an accelerometer that has a topic of its own."""

    def read(self, message: Any) -> Vector:
        a = message.linear_acceleration
        if not 0 < abs(a.x) + abs(a.y) + abs(a.z) < MAX_ACCEL_SUM:
            raise StressFusionError("A message has no acceleration.")
        return a.x, a.y, a.z


class ImuReader(Reader):
    """Takes the vertical from the first of: rig, transforms, gravity, orientation, GPS turns.

    A wrong vertical would swap left and right, so gravity can overrule the transforms.
    """

    def __init__(
        self, entry: Imu, mounts: Mounts, findings: Findings, notify: Callable[[str], object]
    ) -> None:
        self._entry, self._findings = entry, findings
        self._topic = entry.topic
        self._pose = mount_pose(entry.mount)
        self._gyro_scale = math.radians(1) if entry.gyro_unit == "deg/s" else 1.0
        self._mounts = mounts
        self._notify = notify
        self.reset()

    def reset(self) -> None:
        self._gravity = Gravity()
        self._turns = TurnAxis()
        self._accel = Sample(-2 * SECOND_NS, UNKNOWN)
        self._dead_ticks = 0

    def read(self, message: Any) -> Any:
        w, a = message.angular_velocity, message.linear_acceleration
        wx, wy, wz, ax, ay, az = w.x, w.y, w.z, a.x, a.y, a.z
        gyro, accel = abs(wx) + abs(wy) + abs(wz), abs(ax) + abs(ay) + abs(az)
        if 0 < gyro < MAX_GYRO_SUM and 0 < accel < MAX_ACCEL_SUM:
            return wx, wy, wz, ax, ay, az, message
        if gyro != gyro:  # NaN in some axes
            gyro = sum(abs(rate) for rate in (wx, wy, wz) if rate == rate)
        # Drivers also set the covariance to -1 beside good values, so it only explains zeros.
        if not gyro < MAX_GYRO_SUM or (
            gyro == 0 and message.angular_velocity_covariance[0] == NOT_GIVEN
        ):
            wx, wy, wz = UNKNOWN
        if not 0 < accel < MAX_ACCEL_SUM:
            if wx != wx and wy != wy and wz != wz:
                raise StressFusionError("A message has neither angular velocity nor acceleration.")
            ax, ay, az = UNKNOWN
        return wx, wy, wz, ax, ay, az, message

    def finish(self, samples: list[Sample], others: Samples) -> Sequence[Sample]:
        stamps, readings = zip(*samples, strict=True)
        *columns, messages = zip(*readings, strict=True)
        dead = self._dead_axes(columns[:3])
        for axis in dead:
            columns[axis] = (0.0,) * len(stamps)
        if (accel := self._separate_accel(stamps[-1], others)) is not None:
            columns[3:] = [(value,) * len(stamps) for value in accel]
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
        # A vehicle turns about the vertical, so the other axes tell the rest of its turn.
        share = 1 - sum(up[axis] ** 2 for axis in dead)
        usable = share > AGREE_COSINE**2 and "yaw_rate" not in self._entry.ignore
        gain = self._gyro_scale * (self._entry.yaw_sign or 1) / share if usable else math.nan
        ux, uy, uz = combine(up, gain)
        rates, forces = zip(*columns[:3], strict=True), list(zip(*columns[3:], strict=True))
        (fx, fy, fz), (lx, ly, lz) = (combine(axis, scale) for axis in _level_axes(up))
        levelled = (
            [x * ux + y * uy + z * uz for x, y, z in rates],
            [x * fx + y * fy + z * fz for x, y, z in forces],
            [x * lx + y * ly + z * lz for x, y, z in forces],
        )
        return Columns(stamps, Inertia, levelled)

    def _dead_axes(self, rates: Sequence[Sequence[float]]) -> list[int]:
        """The axes of the gyro that the rig leaves out, or that are NaN while another is not."""
        dead = [
            i for i in range(3) if rates[i][0] != rates[i][0] and all(map(math.isnan, rates[i]))
        ]
        dead = dead if len(dead) < 3 else []
        self._dead_ticks = self._dead_ticks + 1 if dead else 0
        if self._dead_ticks == TICK_HZ:
            names = [AXES[axis] for axis in dead]
            evidence = (
                f"its {' and '.join(names)} is always NaN. The other axes give the yaw rate, "
                "unless they lie level"
            )
            finding = Finding("imu", evidence, settings={"ignore": names}, lasting=False)
            self._findings.report("axis", finding)
        if self._entry.ignore:
            return [axis for axis in range(3) if axis in dead or AXES[axis] in self._entry.ignore]
        return dead

    def _separate_accel(self, stamp_ns: int, others: Samples) -> Vector | None:
        """The newest mean of an accelerometer on another topic, if it is fresh."""
        if new := others.get("accelerometer"):
            self._accel = Sample(new[-1].stamp_ns, _mean(columns_of(new)))
        return self._accel.value if stamp_ns - self._accel.stamp_ns < 2 * SECOND_NS else None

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
            if not self._entry.yaw_sign:
                self._notify(
                    f"Gravity contradicts the frame of {self._topic}, so it is levelled by "
                    "gravity. A 'mount' in the rig would settle it."
                )
            up = None
        up = up or gravity or _up_from_orientation(message)
        turned = self._turns.up
        proven = self._turns.evidence_rad > OVERRULE_AFTER_RAD
        # An axis that is just reversed is a matter for the checks of the yaw rate's sign.
        if up and turned and proven and abs(dot(up, turned)) < AGREE_COSINE:
            self._notify(f"The turns of {self._topic} contradict the GPS course, which is trusted.")
            return turned
        if not (up or turned):
            self._notify(
                f"{self._topic} has no gravity, orientation or transform to tell which way is "
                "up. Its yaw rate is unknown until GPS sees a turn. Give it a 'mount' in the rig."
            )
        return up or turned


def _mean(columns: Any) -> Vector:
    x, y, z = columns
    if math.isnan(sum(x) + sum(y) + sum(z)):
        rows = [row for row in zip(x, y, z, strict=True) if not math.isnan(sum(row))]
        if not rows:
            return UNKNOWN
        x, y, z = zip(*rows, strict=True)
    return sum(x) / len(x), sum(y) / len(x), sum(z) / len(x)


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
