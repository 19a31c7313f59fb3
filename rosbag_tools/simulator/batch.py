"""Several simulated drives, written as bags or into a dataset."""

import os
from collections.abc import Collection, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from rosbag_tools.simulator.drive import simulate_drive
from rosbag_tools.simulator.record import write_bag
from rosbag_tools.simulator.unrendered import write_unrendered
from stress_fusion.errors import StressFusionError
from stress_fusion.progress import plain_console, progress_bars
from stress_fusion.training.dataset import is_unfinished, recording_folder, writing_dataset

MAX_DURATION_S = 4 * 3600
DEFAULT_DURATION_S = 120.0


def write_drives(
    out: Path,
    seeds: range,
    duration_s: float | None,
    sensors: Collection[str],
    scenarios: Sequence[str] | None,
    shuffle: bool,
    render: bool,
) -> None:
    """Write a drive for each seed, unless one of them exists. Unrendered, `out` is a dataset."""
    if duration_s is not None and not 1 <= duration_s <= MAX_DURATION_S:
        raise StressFusionError(f"--duration must be from 1 to {MAX_DURATION_S} seconds.")
    duration_s = duration_s or (None if scenarios and not shuffle else DEFAULT_DURATION_S)
    names = [f"drive-{seed:04d}" for seed in seeds]
    paths = [out / name if render else recording_folder(out, name) for name in names]
    console = plain_console()
    with nullcontext() if render else writing_dataset(out):
        for path in filter(os.path.lexists, paths):
            if render or not is_unfinished(path):
                raise StressFusionError(f"{path} exists already. Choose another --out or --seed.")
        for seed, path in zip(seeds, paths, strict=True):
            drive = simulate_drive(seed, duration_s, scenarios, shuffle)
            if render:
                with progress_bars(console) as bar:
                    task = bar.add_task(path.name, total=drive.duration_s)
                    write_bag(drive, path, sensors, partial(bar.advance, task))
            else:
                write_unrendered(drive, out, path.name, sensors)
            events = sum(span.layer != "cause" for span in drive.labels)
            console.print(f"{path}: {drive.duration_s:g} s, {events} goals and actions")
