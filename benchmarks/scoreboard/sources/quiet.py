"""Two short drives with a real IMU, in which there is no stop and no lane change."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.scoreboard.drives import RIG_FILE, Drive, link_bag, read_columns
from benchmarks.scoreboard.sources.scout import link_with_twist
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

    def write(out: Path) -> None:
        table = read_columns(folder / "expected_speed.csv")
        link_bag(out, folder, *(table[name] for name in table.dtype.names or ()))
        write_text(out / RIG_FILE, RAW_CAN_RIG.read_text(encoding="utf-8"))

    yield Drive(folder.name, False, write)


def kitti(folder: Path, data: Path) -> Iterator[Drive]:
    """Without its camera and LiDAR."""

    def write(out: Path) -> None:
        link_with_twist(folder, out)
        write_text(out / RIG_FILE, KITTI_RIG)

    yield Drive(folder.name, False, write)
