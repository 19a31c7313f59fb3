"""Finding the bags in folders of bags."""

from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

from rosbag_tools.bags.bag import Bag
from rosbag_tools.bags.parts import bag_name, listed_names, series_of, storage_files
from stress_fusion.errors import StressFusionError
from stress_fusion.ticks import MAX_GAP_TICKS, SECOND_NS, tick_time_ns

DETECTIONS_FILE = "detections.mcap"
"""What `detect` writes, which is not a recording to work on."""


def find_bags(paths: Iterable[Path | str]) -> list[Path]:
    """The bags that these paths are, or hold at any depth, each once."""
    found: dict[Path, Path] = {}
    for path in map(Path, paths):
        if not path.exists():
            raise StressFusionError(f"{path} does not exist.")
        bags = _bags_in(path, set()) if path.is_dir() else [path]
        if not bags:
            raise StressFusionError(f"{path} is not a bag: it holds no .mcap, .db3 or .bag file.")
        for bag in bags:
            found.setdefault(bag.resolve(), bag)
    return list(found.values())


def _bags_in(folder: Path, seen: set[Path]) -> list[Path]:
    if folder.resolve() in seen:
        return []
    seen.add(folder.resolve())
    files = [file for file in storage_files(folder) if file.name != DETECTIONS_FILE]
    if files and listed_names(folder):
        return [folder]
    below = [
        bag
        for child in sorted(folder.iterdir())
        if child.is_dir() and not child.name.startswith(".") and child.name != "lost+found"
        for bag in _bags_in(child, seen)
    ]
    if files and _is_one_recording(files) and (len(files) > 1 or not below):
        return [folder, *below]
    if not below and not files and listed_names(folder):
        return [folder]  # Its files are lost, which must be reported and not passed over.
    return sorted(files) + below


def _is_one_recording(files: list[Path]) -> bool:
    """Whether files without metadata are the parts of one bag, or numbered drives."""
    names, numbers = zip(*map(series_of, files), strict=True)
    if len(files) == 1 or set(names) == {bag_name(files[0].parent)}:
        return True
    if len(set(names)) > 1:
        return False
    spans = []
    for file in files:
        try:
            with Bag(file) as bag:
                spans.append((bag.start_ns, bag.end_ns))
        except StressFusionError:
            continue  # A power failure leaves the last part empty.
    gaps_ns = [later[0] - earlier[1] for earlier, later in pairwise(sorted(spans))] or [0]
    # Recorders count from 0, so a gap in such a series is a lost part and not another drive.
    follow_on = numbers[0] == 0 or max(gaps_ns) <= tick_time_ns(MAX_GAP_TICKS)
    return follow_on and min(gaps_ns) >= -SECOND_NS
