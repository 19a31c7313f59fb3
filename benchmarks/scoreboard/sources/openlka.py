"""OpenLKA: minutes of speed and heading, with lane changes derived by rule from the lane lines."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.scoreboard.drives import (
    Drive,
    crossing,
    import_columns,
    read_columns,
    standstills,
)
from benchmarks.scoreboard.headings import yaw_rate
from stress_fusion.labels import Span
from stress_fusion.sensors.samples import Array
from stress_fusion.training.targets import true_runs

UNSEEN = "CHEVROLET_SILVERADO_1500_2020"
SURE_JUMP_M = 1.3
DOUBTFUL_JUMP_M = 1.0
ASSISTED_JUMP_M = 0.8
SLOWEST_MPS = 10.0
"""Below this, the lines also jump in turns at junctions."""
APART_S = 3.0


def drives(folder: Path, data: Path) -> Iterator[Drive]:
    """One kind of car is unseen."""
    for file in sorted(folder.glob("*.csv.gz")):
        name = file.name.removesuffix(".csv.gz")
        yield Drive(name, name.startswith(UNSEEN), partial(_write, file))


def lane_changes(table: Array) -> list[Span]:
    """Where the middle of the lane jumps from one side of the car to the other.

    The lines are measured every 2 s, in metres to the right. So in a change to the left the
    middle drifts to the right, then jumps to the left as the next lane takes its place.
    """
    times_s, middle = table["t"], (table["left_line"] + table["right_line"]) / 2
    jumps = np.diff(middle, prepend=middle[0])
    assisted = table["lane_change_state"] == "laneChangeStarting"
    # The state is logged along with the lines, so it may end at the very row of the jump.
    assisted[1:] |= assisted[:-1]
    found = {}
    for row in np.flatnonzero(abs(jumps) >= np.where(assisted, ASSISTED_JUMP_M, DOUBTFUL_JUMP_M)):
        size = abs(jumps[row])
        if size == abs(jumps[abs(times_s - times_s[row]) < APART_S]).max():
            crossed = middle[row] * middle[row - 1] < 0 and table["speed"][row] >= SLOWEST_MPS
            sure = crossed and (assisted[row] or size >= SURE_JUMP_M)
            side = "left" if jumps[row] < 0 else "right"
            found[row] = crossing(times_s[row], side if sure else None)
    unfinished = [
        x.stop - 1 for x in true_runs(assisted) if not any(x.start <= row < x.stop for row in found)
    ]
    return [*found.values(), *(crossing(times_s[row], None) for row in unfinished)]


def _write(file: Path, out: Path) -> None:
    table = read_columns(file)
    times_s, rates = yaw_rate(table["t"], -table["heading"])
    speeds_mps = np.interp(times_s, table["t"], table["speed"])
    columns = {"speed (m/s)": speeds_mps, "yaw_rate (rad/s)": rates}
    import_columns(out, times_s, columns, standstills(times_s, speeds_mps), lane_changes(table))
