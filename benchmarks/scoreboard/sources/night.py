"""The GPS tables of six night approaches to signs and lights: position and speed at 10 Hz."""

from collections.abc import Iterator
from datetime import datetime
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.scoreboard.drives import Drive, import_columns, read_columns, standstills

UNSEEN = ("green_35mph2", "sign_35mph1")


def drives(folder: Path, data: Path) -> Iterator[Drive]:
    """Two clips are unseen."""
    for name, video in read_columns(data / "elsewhere/night_clips.csv")[["clip", "video"]].tolist():
        clip = (folder / video).parent
        yield Drive(name, name in UNSEEN, partial(_write, clip / f"{clip.name}.csv"))


def _write(file: Path, out: Path) -> None:
    table = read_columns(file)
    dates = [datetime.strptime(text, "%d-%m-%Y %H:%M:%S.%f %z") for text in table["Time"]]
    times_s = np.array([(date - dates[0]).total_seconds() for date in dates])
    columns = {name: table[name] for name in ("Latitude", "Longitude")}
    columns["speed (m/s)"] = table["Speed"]
    import_columns(out, times_s, columns, standstills(times_s, table["Speed"]))
