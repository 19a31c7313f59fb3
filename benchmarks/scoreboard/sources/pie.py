"""PIE: town driving with the speed from OBD and a dashboard camera's gyro. It has no goals."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.scoreboard.drives import Drive, import_columns, read_columns, standstills

FRAMES_PER_S = 30
LEFT_IS_POSITIVE = ("set01", "set02")
UNSEEN = "set04"


def drives(folder: Path, data: Path) -> Iterator[Drive]:
    """One set is unseen."""
    for file in sorted(folder.glob("*_ego.csv.gz")):
        name = file.name.removesuffix("_ego.csv.gz")
        yield Drive(name, name.startswith(UNSEEN), partial(_write, file))


def _write(file: Path, out: Path) -> None:
    table = read_columns(file)
    times_s, speeds_mps = table["frame"] / FRAMES_PER_S, table["OBD_speed"] / 3.6
    sign = 1 if file.name.startswith(LEFT_IS_POSITIVE) else -1
    columns = {"speed (m/s)": speeds_mps, "yaw_rate (deg/s)": sign * table["gyroZ"]}
    stands = standstills(times_s, speeds_mps)
    import_columns(out, times_s, columns, stands, labels=[x for x in stands if x.start_s > 0])
