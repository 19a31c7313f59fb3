"""SCOUT: bags with a speed, GPS, and a yaw rate from a course in whole degrees."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.scoreboard.drives import Drive, link_bag
from rosbag_tools.bags import Bag
from stress_fusion.ticks import SECOND_NS


def drives(folder: Path, data: Path) -> Iterator[Drive]:
    """Every third drive is unseen, from 02 on."""
    for bag in sorted(folder.glob("[0-9][0-9]")):
        yield Drive(bag.name, int(bag.name) % 3 == 2, partial(link_with_twist, bag))


def link_with_twist(path: Path, out: Path) -> None:
    """Link to a bag whose own speed is in its twist."""
    with Bag(path) as bag:
        samples = [
            ((log_ns - bag.start_ns) / SECOND_NS, message.twist.linear.x)
            for _, message, log_ns in bag.messages(["/vehicle/twist"])
        ]
    link_bag(out, path, *np.transpose(samples))
