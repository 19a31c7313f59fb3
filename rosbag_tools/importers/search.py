"""Which recordings the paths on a command line stand for."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from rosbag_tools.bags import find_bags
from rosbag_tools.bags.parts import DETECTIONS_FILE, by_split_bag
from rosbag_tools.labels.truth import FilesWithBags, is_label_file
from rosbag_tools.sources import (
    LogOptions,
    Source,
    before_sensor_name,
    is_log,
    is_phone_export,
    is_video,
)
from stress_fusion.errors import StressFusionError


def _raise(error: Exception) -> None:
    raise error


def find_recordings(
    paths: Iterable[Path | str],
    options: LogOptions | None = None,
    on_error: Callable[[Exception], object] = _raise,
) -> list[Source]:
    """The bags and logs that these paths are or hold, each once, in their order."""
    options = options or LogOptions()
    found: dict[Path, Path] = {}
    for path in map(Path, paths):
        try:
            for item in _recordings_at(path):
                found.setdefault(item.resolve(), item)
        except (StressFusionError, OSError) as error:
            on_error(error)
    beside = {
        x.resolve() for path in found.values() if is_video(path) for x in Source(path).paths[1:]
    }
    logs = [path for key, path in found.items() if is_log(path) and key not in beside]
    if not logs and options != LogOptions():
        on_error(StressFusionError("The options for videos and tables do not apply to a bag."))
    drives = [logs] if options.join and logs else _drives(logs)
    sources = {first: Source(first, tuple(others), options) for first, *others in drives}
    bags = _joined_bags([path for path in found.values() if not is_log(path)])
    sources |= {first: Source(first, tuple(others)) for first, *others in bags}
    return [sources[path] for path in found.values() if path in sources]


def _recordings_at(path: Path) -> list[Path]:
    """A folder stands for its bags, or else for its logs."""
    try:
        return find_bags([path])
    except StressFusionError:
        if path.is_dir() and (logs := list(_logs_in(path))):
            return logs
        raise


def _logs_in(folder: Path) -> Iterator[Path]:
    if is_phone_export(folder):
        yield folder
    elif not (folder / DETECTIONS_FILE).exists():
        for path in sorted(folder.iterdir()):
            name = path.name.lower()
            if name.startswith(".") or name.endswith(".txt") or is_label_file(name):
                continue
            if is_log(path):
                yield path
            elif path.is_dir() and not path.is_symlink():
                yield from _logs_in(path)


def _joined_bags(bags: Sequence[Path]) -> Iterator[list[Path]]:
    """The parts of each bag. Where a part has its own label file, each is a recording."""
    label_files = FilesWithBags()

    def is_labelled(part: Path) -> bool:
        with suppress(StressFusionError):  # It has several, which is said when they are read.
            return bool(label_files.find(part))
        return True

    yield from ([path] for path in bags if not path.is_file())
    for _, files in groupby(sorted(filter(Path.is_file, bags), key=_folder), _folder):
        for parts in by_split_bag(files):
            is_joined = len(parts) == 1 or not any(map(is_labelled, parts))
            yield from [parts] if is_joined else ([part] for part in parts)


def _drives(logs: Sequence[Path]) -> Iterator[list[Path]]:
    """In each folder: videos whose times follow on, a phone's sensors, and each other log alone."""
    for _, group in groupby(sorted(logs, key=_folder), _folder):
        paths = list(group)
        videos = [path for path in paths if is_video(path)]
        yield from _joined_videos(videos) if len(videos) > 1 else ([path] for path in videos)
        phones: dict[str, list[Path]] = {}
        for path in paths:
            if (lead := before_sensor_name(path)) is not None:
                phones.setdefault(lead, []).append(path)
            elif path not in videos:
                yield [path]
        yield from phones.values()


def _folder(path: Path) -> Path:
    return path.parent.resolve()


def _joined_videos(paths: Sequence[Path]) -> list[list[Path]]:
    from rosbag_tools.importers.containers import probe
    from rosbag_tools.importers.joining import chains

    files = {}
    for path in paths:
        with suppress(StressFusionError):  # It is raised again when the file is opened.
            files[path] = probe(path)
    joined = [
        [file.path for file in chain] for chain in chains([x for x in files.values() if x.size])
    ]
    return joined + [[path] for path in paths if path not in files or not files[path].size]
