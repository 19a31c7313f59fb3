"""The recordings that are measured on."""

from pathlib import Path

import numpy as np

from rosbag_tools.bags import BagWriter
from rosbag_tools.bags.sensor_messages import imu, twist
from rosbag_tools.bags.types import header
from rosbag_tools.bench import Settings
from rosbag_tools.simulator.drive import simulate_drive
from rosbag_tools.simulator.record import write_bag
from rosbag_tools.simulator.streams import GRAVITY_MPS2, time_ns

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
    rows = np.column_stack([times_s, *drive.sample(times_s, *signals)])
    rows[:, 1:] += np.random.default_rng(SEED).normal(0, (0.01, 0.002, 0.05, 0.05), (len(rows), 4))
    with BagWriter(path) as bag:
        for time_s, speed, yaw_rate, forward, leftward in rows:
            stamp_ns, log_ns = time_ns(time_s), time_ns(time_s + 0.02)
            reading = (0, 0, yaw_rate), (forward, leftward, GRAVITY_MPS2)
            bag.write("/vehicle/twist", twist(stamp_ns, speed, yaw_rate), log_ns)
            bag.write("/imu/data", imu(header(stamp_ns, "base_link"), *reading), log_ns)
    return path
