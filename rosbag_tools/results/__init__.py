"""What `detect` writes for a recording, and reading it back."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from rosbag_tools.results.corrections import corrected_events
from rosbag_tools.results.events import EventRow
from rosbag_tools.results.run import RUN_FILE, Run, read_run
from rosbag_tools.results.ticks import TICKS_FILE, read_ticks
from stress_fusion.errors import StressFusionError
from stress_fusion.sensors.samples import Array

__all__ = ["EventRow", "Results", "Run", "read_results"]


@dataclass(frozen=True)
class Results:
    """One recording's results. Files are read when they are first asked for."""

    folder: Path
    run: Run
    reused: bool = False
    """Whether `detect` found them up to date, and so did nothing."""

    @cached_property
    def events(self) -> list[EventRow]:
        """The rows of ``events.csv``, with any corrections made there or in ELAN."""
        return corrected_events(self.folder, self.run)

    @cached_property
    def ticks(self) -> dict[str, Array]:
        """The columns of ``ticks.csv``. NaN is unknown."""
        return read_ticks(self.folder / self.run.file_name(TICKS_FILE))


def read_results(folder: Path | str) -> Results:
    """Open the folder that `detect` wrote for one recording."""
    run = read_run(Path(folder))
    if run is None:
        raise StressFusionError(
            f"{folder} has no {RUN_FILE} from `stress-fusion detect`. "
            "Name one recording's folder within the --out folder."
        )
    return Results(Path(folder), run)
