"""``fleet.html``: every recording in a folder of results."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from rosbag_tools.report.drive import REPORT_FILE
from rosbag_tools.report.page import render_page
from rosbag_tools.results.recording import by_recording
from rosbag_tools.results.run import RunInfo
from rosbag_tools.results.store import results_in
from stress_fusion.errors import StressFusionError
from stress_fusion.files import atomic_write

FLEET_FILE = "fleet.html"
_MARK = b'<meta name="generator" content="stress_fusion">'


class Rate(NamedTuple):
    """How often a label occurs, in the time for which it could be told."""

    name: str
    events: int
    known_s: float

    @property
    def per_hour(self) -> float:
        """Events an hour."""
        return 3600 * self.events / self.known_s if self.known_s else 0.0


class Channel(NamedTuple):
    """One kind of input across the fleet."""

    name: str
    recordings: int
    duration_s: float
    faulty: int


def write_fleet_page(out_dir: Path) -> Path | None:
    """Write the page, if the folder holds several recordings or had a page before."""
    path = out_dir / FLEET_FILE
    with atomic_write(path, overwrite=True) as draft:
        runs = {first.folder: first.run for first, *_ in by_recording(results_in(out_dir))}
        if len(runs) < 2 and not path.exists():
            return None
        before = path.read_bytes() if path.exists() else _MARK
        if _MARK not in before:
            raise StressFusionError(f"{path} is not ours. Move it away.")
        if (page := _render(runs).encode(errors="replace")) != before:
            draft.write_bytes(page)
    return path


def _render(runs: Mapping[Path, RunInfo]) -> str:
    return render_page(
        "fleet.html.j2",
        recordings=[
            (folder.name, quote(bytes(Path(folder.name, run.file_name(REPORT_FILE)))), run)
            for folder, run in runs.items()
        ],
        duration_s=sum(run.duration_s for run in runs.values()),
        distance_m=sum(run.distance_m or 0 for run in runs.values()),
        rates=rates_of(runs.values()),
        channels=_channels_of(runs.values()),
        models=len({run.inputs["model"] for run in runs.values()}),
    )


def rates_of(runs: Collection[RunInfo]) -> list[Rate]:
    """Each label's rate. A recording that could not tell it does not dilute it."""
    counts: Counter[str] = Counter()
    known_s: dict[str, float] = defaultdict(float)
    for run in runs:
        for name, count in run.event_counts.items():
            counts[name] += count
            known_s[name] += run.layers[name.partition(".")[0]].known_s
    rates = [Rate(name, counts[name], seconds) for name, seconds in known_s.items()]
    layers = list(dict.fromkeys(layer for run in runs for layer in run.layers))
    return sorted(rates, key=lambda r: (layers.index(r.name.partition(".")[0]), -r.per_hour))


def _channels_of(runs: Collection[RunInfo]) -> list[Channel]:
    found: dict[str, list[tuple[float, bool]]] = defaultdict(list)
    for run in runs:
        for sensor in run.sensors:
            found[sensor.channel].append((run.duration_s, bool(sensor.problem)))
    return [
        Channel(name, len(items), sum(s for s, _ in items), sum(bad for _, bad in items))
        for name, items in sorted(found.items())
    ]
