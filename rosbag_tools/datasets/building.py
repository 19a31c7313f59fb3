"""Adding bags to a dataset, or bringing them up to date."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rosbag_tools.bags import Bag, find_bags, rig_for
from rosbag_tools.datasets import hdd_arrays
from rosbag_tools.datasets.encoding import BagOrigin, Job, Origin, encode
from rosbag_tools.datasets.labelling import LabelFinder, joined, named_classes
from rosbag_tools.datasets.splits import Splitting, deal
from rosbag_tools.fleet.clips import CLIP_NAME
from rosbag_tools.fleet.runner import run_jobs
from rosbag_tools.labels.files import Layers, read_labels
from stress_fusion.digests import digest_of_ends, short_digest
from stress_fusion.encoders.registry import DRIVING_ENCODERS
from stress_fusion.errors import Notify, StressFusionError
from stress_fusion.labels import LAYERS
from stress_fusion.model.manifest import EncoderSpec
from stress_fusion.rig import load_rig
from stress_fusion.runtime import Runtime
from stress_fusion.training.dataset import (
    UNKNOWN,
    Recording,
    RecordingInfo,
    Split,
    list_recordings,
    recording_folder,
)


@dataclass(frozen=True)
class Request:
    """Everything that `stress-fusion dataset` can be told."""

    out: Path
    encoders: Mapping[str, EncoderSpec]
    rig_file: Path | None = None
    msg_files: Sequence[Path] = ()
    label_files: Sequence[Path] = ()
    layers: Layers = field(default_factory=lambda: LAYERS)
    """The labels that a label file may have."""
    annotated: Sequence[str] = ()
    group_pattern: str | None = None
    split: Split | None = None
    """The split of all the recordings that are named."""
    split_file: Path | None = None
    splitting: Splitting | None = None
    """If given, the whole dataset is dealt out anew. Else only its new groups are."""
    runtime: Runtime = field(default_factory=Runtime)
    workers: int | None = None
    scheduler: str | None = None


class _Found(NamedTuple):
    name: str
    origin: Origin
    info: RecordingInfo


def build(paths: Sequence[Path], request: Request, notify: Notify) -> list[str]:
    """Bring these recordings into the dataset. Gives a line for each that could not be."""
    out = request.out.resolve()
    if out.exists() and not (out / "recordings").is_dir() and (out.is_file() or any(out.iterdir())):
        raise StressFusionError(f"{request.out} exists and is not a dataset. Choose another --out.")
    if request.rig_file:
        load_rig(request.rig_file)  # A wrong rig is one error, not one for each bag.
    request.runtime.check()
    existing = list_recordings(out)
    layers = joined(request.layers, *(item.info.annotated for item in existing))
    declared = named_classes(request.annotated, layers)
    listed = hdd_arrays.read_split_file(request.split_file) if request.split_file else None

    found: dict[str, _Found] = {}
    failures = []
    for path, read in _readers(paths, replace(request, layers=layers), listed, notify):
        try:
            item = read()
        except (StressFusionError, OSError) as error:
            failures.append(_failure(path, str(error)))
            continue
        first = found.setdefault(item.info.source_key, item)
        if first is not item:
            notify(f"{path} is a copy of {first.info.source}, and is left out.")

    jobs = _jobs(list(found.values()), existing, request, declared, listed or {})
    outcomes = run_jobs(encode, jobs, workers=request.workers, scheduler=request.scheduler)
    for number, outcome in enumerate(outcomes if jobs else (), 1):
        if outcome.value is None:
            failures.append(_failure(Path(outcome.job.info.source), str(outcome.error)))
            continue
        done = ", ".join(outcome.value.encoders)
        name = outcome.job.folder.name
        notify(f"[{number}/{len(jobs)}] {name}: {f'encoded {done}' if done else 'cached'}")
        for note in outcome.value.notes:
            notify(f"{name}: {note}")
    _split(list_recordings(out), request)
    return sorted(failures)


def _failure(path: Path, error: str) -> str:
    return error if error.startswith(str(path)) else f"{path}: {error}"


def _readers(
    paths: Sequence[Path], request: Request, listed: Mapping[str, Split] | None, notify: Notify
) -> Iterator[tuple[Path, Callable[[], _Found]]]:
    """Each recording's path, with a function that reads its labels and checks it."""
    from_arrays = [path for path in paths if hdd_arrays.is_benchmark(path)]
    bags = find_bags(path for path in paths if path not in from_arrays)
    finder = LabelFinder(request.label_files, bags, notify)
    readable = {layer: [*labels, UNKNOWN] for layer, labels in request.layers.items()}

    def read_bag(path: Path) -> _Found:
        msg_files = tuple(file.resolve() for file in request.msg_files)
        with Bag(path, msg_files) as bag:
            key = digest_of_ends(bag.files)
            spans = read_labels(finder.find(path, key), bag.duration_s, readable)
            rig = rig_for(bag, request.rig_file, lambda note: notify(f"{bag.name}: {note}"))
        info = RecordingInfo(
            source=str(path.resolve()), source_key=key, start_ns=bag.start_ns, runs=[], spans=spans
        )
        return _Found(bag.name, BagOrigin(path.resolve(), rig, msg_files), info)

    def read_session(session: hdd_arrays.Session) -> _Found:
        info = RecordingInfo(
            source=str(session.path),
            spans=session.spans(),
            source_key=session.key,
            start_ns=0,
            runs=[],
            annotated={"goal": list(hdd_arrays.CLASSES)},
        )
        return _Found(session.name, session, info)

    def checked(read: Callable[[], _Found]) -> _Found:
        item = read()
        if listed is not None and item.name not in listed:
            raise StressFusionError(f"{request.split_file} does not name the session {item.name}.")
        return item

    for root in from_arrays:
        for session in hdd_arrays.sessions(root.resolve()):
            yield session.path, partial(checked, partial(read_session, session))
    for path in bags:
        yield path, partial(checked, partial(read_bag, path))


def _jobs(
    found: Sequence[_Found],
    existing: Sequence[Recording],
    request: Request,
    declared: Mapping[str, list[str]],
    listed: Mapping[str, Split],
) -> list[Job]:
    # Bags that are named together are taken to be labelled alike.
    spans = [span for item in found if not item.info.annotated for span in item.info.spans]
    occurring = joined(*({span.layer: [span.label]} for span in spans if span.label != UNKNOWN))
    # Motion is cheap, and gives the track by which a dataset is split.
    encoders = {name: DRIVING_ENCODERS[name] for name in ("can", "imu_gps")} | dict(
        request.encoders
    )
    by_key = {item.info.source_key: item for item in existing}
    keys = {item.info.source_key for item in found}
    by_path = {item.info.source: item for item in existing if item.info.source_key not in keys}
    taken = {item.name.casefold() for item in existing}
    jobs = []
    for name, origin, info in found:
        old = by_key.get(info.source_key) or by_path.get(info.source)
        before = old.info if old else info.model_copy(update={"split": None})
        place = old.name if old else name
        if not old and name.casefold() in taken:
            place = f"{name}-{short_digest(info.source)[:8]}"
        taken.add(place.casefold())
        annotated = dict(declared) or info.annotated or joined(before.annotated, occurring)
        split = request.split or before.split
        if name in listed and "test" in (listed[name], split):
            split = "test" if listed[name] == "test" else None
        changes = {
            "annotated": annotated,
            "spans": [x for x in info.spans if x.label in (UNKNOWN, *annotated.get(x.layer, ()))],
            "group": _group(name, request.group_pattern, before.group),
            "split": split,
        }
        folder = recording_folder(request.out.resolve(), place)
        jobs.append(Job(folder, origin, info.model_copy(update=changes), encoders, request.runtime))
    return jobs


def _group(name: str, pattern: str | None, before: str) -> str:
    """Clips may overlap, so unless told otherwise they stay with the drive they were cut from."""
    if not pattern:
        clip = CLIP_NAME.match(name)
        return before or (clip["recording"] if clip else "")
    try:
        match = re.search(pattern, name)
    except re.error as error:
        raise StressFusionError(f"--group is not a regular expression: {error}.") from error
    if not match or not (group := match[bool(match.lastindex)]):
        raise StressFusionError(f"--group {pattern} matches nothing in the name '{name}'.")
    return group


def _split(recordings: Sequence[Recording], request: Request) -> None:
    """Give every recording its group's split."""
    splitting, fixed = request.splitting or Splitting(), recordings
    if request.split_file:
        splitting = replace(splitting, test=0)
    if request.splitting:
        keep = "test" if request.split_file else None
        fixed = [x if x.info.split == keep else x.changed(split=None) for x in recordings]
    # Where a new grouping joins recordings of several splits, the one listed last wins.
    order = (None, "train", "validation", "test")
    splits = deal(sorted(fixed, key=lambda item: order.index(item.info.split)), splitting)
    for recording in sorted(recordings, key=lambda item: -order.index(splits[item.group])):
        if recording.info.split != splits[recording.group]:
            recording.changed(split=splits[recording.group]).save()
