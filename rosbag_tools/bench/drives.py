"""The recordings that are measured on."""

from pathlib import Path

import numpy as np

from rosbag_tools.bags import BagWriter
from rosbag_tools.bags.types import header, message
from rosbag_tools.bench import Settings
from rosbag_tools.simulator.drive import simulate_drive
from rosbag_tools.simulator.record import write_bag
from rosbag_tools.simulator.streams import time_ns

SEED = 7
MOTION_HZ = 100
WARM_UP_S = 1.5


def full_drive(settings: Settings) -> Path:
    """The user's bag, or a simulated one with a camera, LiDAR, IMU, GPS and CAN signals."""
    return settings.bag or _simulated(settings.folder / "drive", settings.seconds)


def warm_up_drive(settings: Settings) -> Path:
    """A bag like `full_drive` to run first, so that loading and compiling are not measured."""
    return settings.bag or _simulated(settings.folder / "warm-up", WARM_UP_S)


def _simulated(path: Path, duration_s: float) -> Path:
    if not path.exists():
        write_bag(simulate_drive(SEED, duration_s), path)
    return path


def write_motion_bag(path: Path, duration_s: float) -> Path:
    """A simulated drive with only a twist and an IMU, each at 100 Hz."""
    drive = simulate_drive(SEED, duration_s)
    times_s = np.arange(0, duration_s, 1 / MOTION_HZ)
    signals = (drive.speed_mps, drive.yaw_rate_radps, drive.forward_mps2, drive.leftward_mps2)
    rows = np.column_stack([times_s, *(np.interp(times_s, drive.time_s, x) for x in signals)])
    rows[:, 1:] += np.random.default_rng(SEED).normal(0, (0.01, 0.002, 0.05, 0.05), (len(rows), 4))
    level, unknown = message("geometry_msgs/Quaternion", 0, 0, 0, 1), np.zeros(9)
    with BagWriter(path) as bag:
        for time_s, speed, yaw_rate, forward, leftward in rows:
            head, log_ns = header(time_ns(time_s), "base_link"), time_ns(time_s + 0.02)
            velocity, turning, force = (
                message("geometry_msgs/Vector3", *vector)
                for vector in ((speed, 0, 0), (0, 0, yaw_rate), (forward, leftward, 9.81))
            )
            twist = message("geometry_msgs/Twist", velocity, turning)
            bag.write("/vehicle/twist", message("geometry_msgs/TwistStamped", head, twist), log_ns)
            imu = message("sensor_msgs/Imu", head, level, unknown, turning, unknown, force, unknown)
            bag.write("/imu/data", imu, log_ns)
    return path
