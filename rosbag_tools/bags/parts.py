"""Which files in a folder are the parts of one recording."""

import re
from collections.abc import Iterable, Sequence
from contextlib import closing
from functools import lru_cache
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

from rosbag_tools.bags.opening import Copies, open_part
from rosbag_tools.bags.storage import DamageError
from rosbag_tools.bags.stray_times import exclude_stray_times
from rosbag_tools.sources import is_log
from stress_fusion.errors import StressFusionError
from stress_fusion.ticks import SECOND_NS
from stress_fusion.validation import load_yaml

METADATA_FILE = "metadata.yaml"
DETECTIONS_FILE = "detections.mcap"
"""What `detect` writes, which is not a recording to work on."""
MAX_PAUSE_NS = 60 * SECOND_NS
"""Between two parts of a bag, unless its metadata lists both."""
MAX_LOST_NS = 3600 * SECOND_NS
"""The longest gap that lost parts can account for."""

_EXTENSION = re.compile(r"\.(mcap|db3|bag)(\.active)?(\.zstd?)?$", re.IGNORECASE)
_PART_NUMBER = re.compile(r"(_?\d{4}(?:-\d\d){5})?_(\d+)$")


class Metadata(NamedTuple):
    """What we use of a ``metadata.yaml``. A bag can be read without it."""

    files: dict[str, str]
    """By `bag_name`, the name of each part's file."""
    counts: dict[str, int]
    """The number of messages on each topic."""
    problem: str = ""


class _Place(NamedTuple):
    """Where a file stands among the parts of a split bag, going by its name."""

    series: tuple[str, str]
    date: str
    number: int


def bag_name(path: Path) -> str:
    """The name of a recording's folder or file, without its extension."""
    name = path.resolve().name if path.name in ("", "..") else path.name
    return path.stem if is_log(path) and not path.is_dir() else _EXTENSION.sub("", name) or name


def read_metadata(folder: Path) -> Metadata:
    """A folder's metadata, which is empty if there is none that can be used."""
    if not (folder / METADATA_FILE).is_file():
        return Metadata({}, {})
    try:
        content = load_yaml(folder / METADATA_FILE)["rosbag2_bagfile_information"]
        files = {bag_name(Path(path)): Path(path).name for path in content["relative_file_paths"]}
        topics = content.get("topics_with_message_count") or []
        counts = {item["topic_metadata"]["name"]: int(item["message_count"]) for item in topics}
    except StressFusionError as error:
        return Metadata({}, {}, f"{str(error).splitlines()[0].rstrip('.')}. It is ignored.")
    except (OSError, TypeError, KeyError, ValueError, OverflowError):
        return Metadata({}, {})
    return Metadata(files, counts)


def storage_files(folder: Path, metadata: Metadata | None = None) -> list[Path]:
    """The bag files directly in a folder, with part 2 before part 19, and each only once."""
    listed = set(metadata.files.values()) if metadata else set()
    found: dict[tuple[str, str], Path] = {}
    # Of a part and its unpacked or packed twin, the one that the metadata names is complete.
    for file in sorted(folder.iterdir(), key=lambda item: (item.name not in listed, item.name)):
        match, name = _EXTENSION.search(file.name), bag_name(file)
        if match and file.is_file() and not name.startswith(".") and not name.endswith(".orig"):
            found.setdefault((name, match[1].lower()), file)
    return sorted(found.values(), key=_place)


def recordings_in(folder: Path, metadata: Metadata) -> tuple[list[Path], list[list[Path]]]:
    """The parts of the recording that a folder stands for, if any, and those of each other one.

    That is the one that its metadata lists, or else its only one, or else its only split one.
    """
    files = [file for file in storage_files(folder, metadata) if file.name != DETECTIONS_FILE]
    formats = {name: _place(Path(file)).series for name, file in metadata.files.items()}
    listed = {file for file in files if formats.get(bag_name(file)) == _place(file).series}
    if len(listed) == len(files):
        return files, []
    groups = by_split_bag(files)
    own = [group for group in groups if listed.intersection(group)]
    if not own:
        own = [group for group in groups if len(group) > 1 or len(groups) == 1]
        own = own if len(own) == 1 else []
    parts = dict.fromkeys(file for group in own for file in group)
    return list(parts), [group for group in groups if group[0] not in parts]


def by_split_bag(files: Iterable[Path]) -> list[list[Path]]:
    """Bag files of one folder as recordings, each with its parts in order."""
    by_name = groupby(sorted(files, key=_place), lambda file: _place(file).series)
    return [group for _, series in by_name for group in _split_by_time(list(series))]


def files_of(path: Path, later: Sequence[Path] = ()) -> tuple[list[Path], list[str], Metadata]:
    """The files of a bag and its `later` parts, notes on what is missing, and its metadata."""
    if not path.exists():
        raise StressFusionError(f"{path} does not exist.")
    if not path.is_dir():
        return [path, *later], _gaps([path, *later]), Metadata({}, {})
    metadata = read_metadata(path)
    files, others = recordings_in(path, metadata)
    names = ", ".join(group[0].name for group in others[:8])
    if not files and others:
        raise StressFusionError(f"{path} holds several bags ({names}). Name one of them.")
    files = files or storage_files(path)
    if not files:
        raise StressFusionError(f"{path} is not a bag: it holds no .mcap, .db3 or .bag file.")
    missing = metadata.files.keys() - map(bag_name, files)
    notes = [
        f"{file} is listed in the metadata, but missing."
        for name, file in metadata.files.items()
        if name in missing and len(missing) < len(metadata.files)
    ]
    return files, notes or _gaps(files), metadata


def _gaps(files: Sequence[Path]) -> list[str]:
    return [
        f"A part is missing between {earlier.name} and {later.name}."
        for earlier, later in pairwise(files)
        if _place(later).number > _place(earlier).number + 1
    ]


def _place(file: Path) -> _Place:
    name, extension = bag_name(file), _EXTENSION.search(file.name)
    kind = extension[1].lower() if extension else ""
    if match := _PART_NUMBER.search(name):
        return _Place((name[: match.start()], kind), match[1] or "", int(match[2]))
    return _Place((name, kind), "", -1)


def _split_by_time(series: list[Path]) -> list[list[Path]]:
    """Numbered files as recordings: each part of one starts where the part before it ended."""
    groups: list[list[Path]] = [[]]
    previous = None
    for file in series:
        # A file that cannot be read, like the empty one that a power failure leaves, stays.
        stat = file.stat()
        if len(series) > 1 and (span := _span_ns(file.absolute(), stat.st_size, stat.st_mtime_ns)):
            current = _place(file).number, *span
            if previous and not _follows(previous, current):
                groups.append([])
            previous = current
        groups[-1].append(file)
    return groups


def _follows(earlier: tuple[int, int, int], later: tuple[int, int, int]) -> bool:
    """Whether one file continues another, given the number, start and end of each."""
    (number, start_ns, end_ns), (next_number, next_start_ns, next_end_ns) = earlier, later
    lost = next_number - number - 1
    lost_ns = min(2 * lost * max(end_ns - start_ns, next_end_ns - next_start_ns), MAX_LOST_NS)
    is_later = lost >= 0 and next_start_ns >= start_ns and next_end_ns >= end_ns
    return is_later and -SECOND_NS <= next_start_ns - end_ns <= MAX_PAUSE_NS + lost_ns


@lru_cache(1 << 16)
def _span_ns(file: Path, *_version: int) -> tuple[int, int] | None:
    with closing(Copies()) as copies:
        try:
            part = open_part(file, copies)
            exclude_stray_times([part])
        except (DamageError, StressFusionError, OSError):
            return None
    times = [time for block in part.blocks for time in (block.start_ns, block.end_ns)]
    return (min(times), max(times)) if times else None
