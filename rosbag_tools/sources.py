"""The files that make up one recording: a bag or logs (videos, tables, GPX tracks), or both."""

import re
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

VIDEO_SUFFIXES = (
    *(".mp4", ".mov", ".m4v", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".flv"),
    *(".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".h264", ".h265", ".hevc"),
)
TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
TRACK_SUFFIX = ".gpx"
WEARABLE_TOPICS = "/wearable/"
"""How the topics begin that hold the signals of a wearable given along with a recording."""
_BESIDE_VIDEO = (".csv", ".tsv", TRACK_SUFFIX)
_SENSORS = "location|gyroscope|accelerometer|linear ?acceleration|totalacceleration|gravity"
_OTHER_SENSORS = (
    "metadata|annotation|magnetometer|orientation|barometer|pressure|compass|light|proximity|"
    "battery|brightness|microphone|network|pedometer|activity"
)
PHONE_FILE = re.compile(rf"({_SENSORS}|heartrate|metadata|meta/time)\.csv", re.IGNORECASE)
"""What is read of an export from phyphox or Sensor Logger."""
_MOTION_FILES = ("Location.csv", "Gyroscope.csv")
_BAG_FILE = re.compile(r"\.(mcap|db3|bag)\b[^/]*$", re.IGNORECASE)
_SENSOR_FILE = re.compile(rf"(.*?)({_SENSORS}|{_OTHER_SENSORS})(uncalibrated)?\.csv", re.IGNORECASE)


@dataclass(frozen=True)
class LogOptions:
    """How logs are to be read: the options of ``import media``, which its help explains."""

    cameras: tuple[str, ...] = ()
    sound: bool = False
    fps: float | None = None
    field_of_view_deg: float | None = None
    celsius: tuple[float, float] | None = None
    offset_s: float | None = None
    columns: tuple[str, ...] = ()
    rate_hz: float | None = None
    join: bool = False
    wearables: tuple[str, ...] = ()
    """With the next two, the files that go with a recording and are no part of its identity."""
    wearable_offset_s: float | None = None
    segments: str = ""

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "LogOptions":
        """From the fields as JSON keeps them, with lists for tuples."""
        tuples: Any = {name: tuple(x) for name, x in content.items() if isinstance(x, list)}
        return cls(**content | tuples)


@dataclass(frozen=True)
class Source:
    """Where a recording is, and how it is read. `importers.opening.open_recording` opens it."""

    path: Path
    """The bag, its first part, or else the first log. The recording has its name."""
    others: tuple[Path, ...] = ()
    """The later parts of a split bag that has no folder of its own, and logs that go with it."""
    options: LogOptions = field(default_factory=LogOptions)

    @classmethod
    def of(cls, source: "Source | Path | str") -> "Source":
        """A path stands for the recording there."""
        return source if isinstance(source, Source) else cls(Path(source))

    @property
    def paths(self) -> list[Path]:
        """All of its paths, with the table or track of the same name that lies beside a video."""
        given = [file for path in (self.path, *self.others) for file in files_in(path)]
        return list(dict.fromkeys(x for path in given for x in (path, *beside_video(path))))

    @property
    def later_parts(self) -> list[Path]:
        """Those of `others` that are bag files."""
        return [path for path in self.others if _BAG_FILE.search(path.name) and not is_log(path)]

    def by_part(self) -> list["Source"]:
        """Each part of a split bag as a recording of its own."""
        return list(map(Source, (self.path, *self.later_parts))) if self.later_parts else [self]

    def along_with(
        self,
        wearables: Sequence[Path | str] = (),
        wearable_offset_s: float | None = None,
        segments: Path | str | None = None,
    ) -> "Source":
        """The same with a wearable's files, their offset or a table of segments, where given."""
        given: dict[str, Any] = {"segments": str(Path(segments).absolute())} if segments else {}
        if wearables:
            given["wearables"] = tuple(dict.fromkeys(str(Path(x).absolute()) for x in wearables))
        if wearables or wearable_offset_s is not None:
            given["wearable_offset_s"] = wearable_offset_s
        return replace(self, options=replace(self.options, **given))

    def without_wearables(self) -> "Source":
        """The drive alone, which opens sooner, and even if those files have moved."""
        return replace(self, options=replace(self.options, wearables=(), wearable_offset_s=None))

    def absolute(self) -> "Source":
        """The same, from any working folder."""
        others = tuple(path.absolute() for path in self.others)
        return replace(self, path=self.path.absolute(), others=others)


def wearable_files(options: LogOptions) -> list[Path]:
    """The files behind the wearables, of which an E4 session may be a folder."""
    paths = map(Path, options.wearables)
    found = (file for x in paths for file in (sorted(x.iterdir()) if x.is_dir() else [x]))
    return list(filter(Path.is_file, found))


def is_video(path: Path) -> bool:
    """Whether a path names a video file."""
    return path.suffix.lower() in VIDEO_SUFFIXES and not path.is_dir()


def is_table_or_track(path: Path) -> bool:
    """Whether a path names a table or a GPX file."""
    return path.suffix.lower() in (*TABLE_SUFFIXES, TRACK_SUFFIX) and not path.is_dir()


def is_log(path: Path) -> bool:
    """Whether a path names a recording, or a part of one, that is not a bag."""
    return is_video(path) or is_table_or_track(path) or is_phone_export(path)


def is_phone_export(path: Path) -> bool:
    """Whether it is a folder or zip file from phyphox or Sensor Logger, with a table a sensor."""
    names = []
    with suppress(OSError, zipfile.BadZipFile):
        if path.is_dir():
            names = [name for name in _MOTION_FILES if (path / name).is_file()]
            names = [] if names and any(map(_BAG_FILE.search, map(str, path.iterdir()))) else names
        elif path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as archive:
                names = archive.namelist()
    return any(name in _MOTION_FILES for name in names)


def files_in(path: Path) -> list[Path]:
    """The tables in a folder that `is_phone_export`. Any other path stands for itself."""
    if not (path.is_dir() and is_phone_export(path)):
        return [path]
    return sorted(file for file in path.iterdir() if PHONE_FILE.fullmatch(file.name))


def before_sensor_name(path: Path) -> str | None:
    """For a phone's table of one sensor, what the name shares with those of the others."""
    found = _SENSOR_FILE.fullmatch(path.name)
    return found[1] if found else None


def beside_video(path: Path) -> list[Path]:
    """The tables and tracks that have a video's name."""
    found = []
    for suffix in _BESIDE_VIDEO if is_video(path) else ():
        spellings = (path.with_suffix(suffix), path.with_suffix(suffix.upper()))
        found += [file for file in spellings if file.is_file()][:1]
    return found
