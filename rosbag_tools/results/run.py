"""``run.json``: what was run on a recording, and how it went.

It holds no date and no timing, so that the same run always writes the same bytes.
"""

import json
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime, timezone
from pathlib import Path

from rosbag_tools.labels.drafts import Draft
from rosbag_tools.labels.segments import Segment
from rosbag_tools.sources import LogOptions, Source, is_video
from stress_fusion.errors import StressFusionError
from stress_fusion.ticks import SECOND_NS

FORMAT = "stress_fusion/run"
FORMAT_VERSION = 2
"""Version 1 has no drafts, and its rig does not say which cameras are known to face outward."""
RUN_FILE, VIDEO_FILE = "run.json", "video.mp4"
_FIRST_DATE = datetime(2002, 1, 1, tzinfo=timezone.utc)
"""An earlier clock counts from boot, or from 2001-09-09, where an import without a date begins."""


def date_of(time_ns: int) -> datetime | None:
    """A time on a recording's clock, if that clock tells the date."""
    moment = datetime.fromtimestamp(time_ns / SECOND_NS, timezone.utc)
    return moment if moment >= _FIRST_DATE else None


@dataclass(frozen=True)
class Sensor:
    """The health of one input over a whole recording."""

    channel: str
    topic: str
    count: int
    rate_hz: float
    longest_silence_s: float
    clock_offset_s: float
    dropped: int
    problem: str
    """Empty if it looks well."""


@dataclass(frozen=True)
class Coverage:
    """How much of a layer could be told."""

    known_s: float
    why: str
    """What the layer, or some of its labels, lacked."""
    labels_s: dict[str, float] = field(default_factory=dict)
    """The labels that were known for another time than the layer, and for how long."""


@dataclass(frozen=True)
class RunInfo:
    """One run of `detect` on one recording."""

    name: str
    bag_path: str
    inputs: dict[str, str]
    """A digest of each thing that would make the results stale if it changed."""
    rig: str
    start_ns: int
    duration_s: float
    distance_m: float | None
    sensors: list[Sensor]
    layers: dict[str, Coverage]
    event_counts: dict[str, int]
    """By ``layer.label``, for every label that was known at some time."""
    notes: list[str]
    digests: dict[str, str] = field(default_factory=dict)
    """Each file's SHA-256 as it was written, by which a person's edits are recognised."""
    renamed: dict[str, str] = field(default_factory=dict)
    """The files that took another name, because a person's file has theirs."""
    drafts: list[Draft] = field(default_factory=list)
    """Every draft of this recording, with this run's last."""
    drafted_files: dict[str, int] = field(default_factory=dict)
    """For each label file, which of `drafts` it was written with."""
    link: str = ""
    """The symbolic link by which the bag was named, if it was. Its labels may lie beside that."""
    others: list[str] = field(default_factory=list)
    """Its later parts, and the logs that were given along with it."""
    options: LogOptions = field(default_factory=LogOptions)
    rewritten: dict[str, list[str]] = field(default_factory=dict)
    """The digests that files have had since we wrote them again, with a person's corrections."""
    segments: list[Segment] = field(default_factory=list)
    arousal_known_s: list[tuple[float, float]] = field(default_factory=list)
    """The stretches in which a surge would have been seen."""
    had_rig_file: bool = False
    version: int = FORMAT_VERSION

    @property
    def key(self) -> str:
        """The recording's identity."""
        return self.inputs["bag"]

    @property
    def started(self) -> datetime | None:
        """When the recording began, if its clock tells the date."""
        return date_of(self.start_ns)

    @property
    def source(self) -> Source:
        """Where the recording was last seen, for `open_recording`."""
        # A video's table lies beside the link, if the video was named by one.
        path = Path(self.link if self.link and is_video(Path(self.link)) else self.bag_path)
        return Source(path, tuple(map(Path, self.others)), self.options)

    def at(self, source: Source) -> "RunInfo":
        """The run, with its recording at this place."""
        bag, others = source.path, [str(x.parent.resolve() / x.name) for x in source.others]
        link = str(bag.parent.resolve() / bag.name) if bag.is_symlink() else ""
        return replace(
            self, bag_path=str(bag.resolve()), link=link, others=others, options=source.options
        )

    def file_name(self, name: str) -> str:
        """Where this run's version of a file is."""
        return self.renamed.get(name, name)

    def own_digests(self, place: str) -> list[str]:
        """The digests that a file of this name may have, if nobody else has changed it."""
        drafted = [digest for name, digest in self.digests.items() if self.file_name(name) == place]
        return drafted + self.rewritten.get(place, [])

    def write(self, path: Path) -> None:
        """Write it as JSON."""
        content = {"format": FORMAT, "version": self.version, **asdict(self)}
        content["drafts"] = [draft._asdict() for draft in self.drafts]
        path.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")


def read_run(folder: Path) -> RunInfo | None:
    """The run whose results a folder holds, or None if it has no ``run.json`` of ours."""
    try:
        content = json.loads((folder / RUN_FILE).read_bytes())
        if content.pop("format") != FORMAT:
            return None
        if content["version"] > FORMAT_VERSION:
            raise StressFusionError(f"A later release wrote {folder}. Upgrade stress_fusion.")
        content["sensors"] = [Sensor(**item) for item in content["sensors"]]
        content["layers"] = {name: Coverage(**item) for name, item in content["layers"].items()}
        content["drafts"] = [Draft(**item) for item in content.get("drafts", ())]
        content["options"] = LogOptions.from_json(content.get("options", {}))
        content["segments"] = [Segment(*item) for item in content.get("segments", ())]
        content["arousal_known_s"] = list(map(tuple, content.get("arousal_known_s", ())))
        return RunInfo(**content)
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None
