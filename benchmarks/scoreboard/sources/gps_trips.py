"""Three motorway trips, each on four GPS receivers at 1 Hz, with the crossings of the line."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.scoreboard.drives import Drive, crossing, import_columns, read_columns, standstills

UNSEEN = "trip3"
DOUBTFUL_TYPES = ("aborted", "entry", "exit")


def positions(folder: Path, data: Path, speed: bool = False) -> Iterator[Drive]:
    """One trip is unseen."""
    for file in sorted(folder.glob("trip*.csv")):
        yield Drive(file.stem, file.name.startswith(UNSEEN), partial(_write, file, speed))


with_speed = partial(positions, speed=True)


def _write(file: Path, speed: bool, out: Path) -> None:
    table = read_columns(file)
    columns = {name: table[name] for name in ("latitude", "longitude")}
    if speed:
        columns["speed (m/s)"] = table["speed_mps"]
    labels = [
        crossing(time_s, None if kind in DOUBTFUL_TYPES else side)
        for trip, time_s, side, kind in read_columns(file.with_name("lane_changes.csv"))
        if file.name.startswith(f"trip{trip}_")
    ]
    stands = standstills(table["time_s"], table["speed_mps"])
    import_columns(out, table["time_s"], columns, stands, labels)
