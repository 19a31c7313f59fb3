"""Two short drives with a real IMU, in which there is no stop and no lane change."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.scoreboard.drives import Drive, link_bag
from benchmarks.scoreboard.sources.scout import link_with_twist
from rosbag_tools.bags.rigs import RIG_FILE
from stress_fusion.files import write_text

RAW_CAN_RIG = Path(__file__).parents[3] / "config/rigs/raw_can.yaml"
KITTI_RIG = """\
imu: /imu/data
gps: /gps/fix
signals:
  speed: {topic: /vehicle/twist, field: twist.linear.x}
  yaw_rate: {topic: /vehicle/twist, field: twist.angular.z}
"""


def rav4(folder: Path, data: Path) -> Iterator[Drive]:
    """Raw CAN frames, read with the example rig."""
    yield Drive(folder.name, False, partial(_write_rav4, folder))


def kitti(folder: Path, data: Path) -> Iterator[Drive]:
    """Without its camera and LiDAR."""
    yield Drive(folder.name, False, partial(_write_kitti, folder))


def _write_rav4(bag: Path, out: Path) -> None:
    link_bag(out, bag, *np.loadtxt(bag / "expected_speed.csv", delimiter=",", skiprows=1).T)
    write_text(out / RIG_FILE, RAW_CAN_RIG.read_text(encoding="utf-8"))


def _write_kitti(bag: Path, out: Path) -> None:
    link_with_twist(bag, out)
    write_text(out / RIG_FILE, KITTI_RIG)
