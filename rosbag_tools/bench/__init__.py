"""Speed and memory, as ratios within one run.

A section is a function that takes the `Settings` and yields `Figure`s.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from stress_fusion.model import Model
from stress_fusion.runtime import Runtime

SECTIONS = {
    "eager": "rosbag_tools.bench.offline:against_eager",
    "paper": "rosbag_tools.bench.offline:paper_against_eager",
    "long": "rosbag_tools.bench.offline:long_recording",
    "workers": "rosbag_tools.bench.offline:two_workers",
    "find": "rosbag_tools.bench.search:search",
    "live": "rosbag_tools.bench.live:live",
}


@dataclass(frozen=True)
class Settings:
    """What every section is given."""

    folder: Path
    """For bags and results. It is deleted afterwards."""
    model: Model
    runtime: Runtime
    seconds: float
    """The length of the simulated drive that has every sensor."""
    minutes: float
    """The length of the long recording."""
    bag: Path | None = None
    """A recording to use in place of the simulated drive."""
    live_minutes: float = 10
    """The length of each live run with one camera."""
    node_threads: int = 1
    """For each backbone in a node."""


class Figure(NamedTuple):
    """One measured value, its target if it has one, and the measurements behind it."""

    name: str
    value: float
    detail: str
    at_least: float | None = None
    at_most: float | None = None

    def __str__(self) -> str:
        verdict = ""
        if self.at_least is not None:
            met = self.value >= self.at_least
            verdict = f" ({'meets' if met else 'misses'} at least {self.at_least:g})"
        elif self.at_most is not None:
            met = self.value <= self.at_most
            verdict = f" ({'meets' if met else 'misses'} at most {self.at_most:g})"
        return f"{self.name}: {self.value:.2f}{verdict}\n    {self.detail}"
