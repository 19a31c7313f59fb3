"""UAH-DriveSet: a windscreen phone's GPS speed and yaw angle. Its terms forbid training on it."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.scoreboard.drives import Drive, crossing, import_columns, standstills
from benchmarks.scoreboard.headings import yaw_rate

UNSEEN = "D3"
SIDES = {-1: "left", 1: "right"}


def drives(folder: Path, data: Path) -> Iterator[Drive]:
    """Drivers D1 to D3 only, of whom one is unseen."""
    for trip in sorted(file.parent for file in folder.glob("D[123]/*/RAW_GPS.txt")):
        yield Drive(trip.name, trip.parent.name == UNSEEN, partial(_write, trip))


def _write(trip: Path, out: Path) -> None:
    phone = np.loadtxt(trip / "RAW_ACCELEROMETERS.txt", usecols=(0, 10))
    fixes_s, speeds_kph = np.loadtxt(trip / "RAW_GPS.txt", usecols=(0, 1)).T
    times_s, rates = yaw_rate(*phone.T)
    speeds_mps = np.interp(times_s, fixes_s, speeds_kph / 3.6)
    lines = (trip / "EVENTS_LIST_LANE_CHANGES.txt").read_text(encoding="utf-8").splitlines()
    rows = [line.split() for line in lines if line.strip()]
    labels = [crossing(float(time_s), SIDES.get(int(side))) for time_s, side, *_ in rows]
    columns = {"speed (m/s)": speeds_mps, "yaw_rate (rad/s)": rates}
    import_columns(out, times_s, columns, standstills(times_s, speeds_mps), labels)
