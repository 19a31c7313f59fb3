"""Finding the bags in folders of bags."""

from collections.abc import Iterable
from pathlib import Path

from rosbag_tools.bags.parts import read_metadata, recordings_in
from stress_fusion.errors import StressFusionError


def find_bags(paths: Iterable[Path | str]) -> list[Path]:
    """The bags that these paths are, or hold at any depth, each once.

    A split bag that no folder stands for is given as its files, which `find_recordings` joins.
    """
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
    metadata = read_metadata(folder)
    own, others = recordings_in(folder, metadata)
    below = [
        bag
        for child in sorted(folder.iterdir())
        if child.is_dir() and not child.name.startswith(".") and child.name != "lost+found"
        for bag in _bags_in(child, seen)
    ]
    loose = sorted(file for parts in others for file in parts)
    if len(own) == 1 and below and not metadata.files:
        return own + below  # One bag file among folders of bags.
    # A bag whose files are lost must be reported, and not passed over.
    is_bag = own or (metadata.files and not loose and not below)
    return [folder, *loose, *below] if is_bag else loose + below
