"""Adding bags to a dataset, or bringing them up to date."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from rosbag_tools.datasets import hdd_arrays
from rosbag_tools.datasets.candidates import Candidate, candidates
from rosbag_tools.datasets.encoding import Job, encode
from rosbag_tools.datasets.labelling import by_layer, joined, named_classes
from rosbag_tools.datasets.parts import take_in_parts
from rosbag_tools.datasets.request import Request
from rosbag_tools.datasets.splits import Splitting, assign_splits
from rosbag_tools.fleet.runner import run_jobs
from rosbag_tools.labels.drafts import digest_of_spans
from rosbag_tools.results.identity import RecordingIndex, ends_of
from stress_fusion.digests import short_digest
from stress_fusion.encoders.registry import MOTION_ENCODERS
from stress_fusion.errors import Notify, StressFusionError
from stress_fusion.labels import UNKNOWN
from stress_fusion.progress import tracked
from stress_fusion.roads.cache import checked_map
from stress_fusion.training import dataset
from stress_fusion.training.dataset import Recording, Split, is_unfinished


def build(paths: Sequence[Path], request: Request, notify: Notify) -> list[str]:
    """Bring these recordings into the dataset. Gives a line for each that could not be."""
    request = replace(request, map_file=checked_map(request.rig_file, request.map_file))
    request.runtime.check()
    listed = hdd_arrays.read_split_file(request.split_file) if request.split_file else {}
    with dataset.writing_dataset(request.out):
        existing = dataset.list_recordings(request.out.resolve())
        layers = joined(request.layers, *(item.info.annotated for item in existing))
        request = replace(request, layers=layers)
        declared = named_classes(request.annotated, layers)
        found, failures = _read(paths, request, existing, listed, notify)
        jobs = _jobs(_without_drafts(found, request, notify), request, declared, listed)
        outcomes = run_jobs(encode, jobs, workers=request.workers, scheduler=request.scheduler)
        finished = tracked(outcomes if jobs else (), "Encoding", len(jobs))
        for number, outcome in enumerate(finished, 1):
            if outcome.value is None:
                failures.append(_failure(Path(outcome.job.info.source), str(outcome.error)))
                continue
            name, (status, notes) = outcome.job.folder.name, outcome.value
            notify(f"[{number}/{len(jobs)}] {name}: {status}")
            for note in notes:
                notify(f"{name}: {note}")
            take_in_parts(outcome.job, request.out, notify)
        _split(dataset.list_recordings(request.out), request)
    return sorted(failures)


def _failure(path: Path, error: str) -> str:
    return error if error.startswith(str(path)) else f"{path}: {error}"


def _read(
    paths: Sequence[Path],
    request: Request,
    existing: Sequence[Recording],
    listed: Mapping[str, Split],
    notify: Notify,
) -> tuple[list[Candidate], list[str]]:
    """Each recording once, and a line for each that cannot be read."""
    stored = RecordingIndex((x.info.source_key, x.info.source, x) for x in existing)
    found: dict[str, Candidate] = {}
    failures = []
    for path, read in candidates(paths, request, stored, notify):
        try:
            item = read()
            if request.split_file and item.name not in listed:
                raise StressFusionError(
                    f"{request.split_file} does not name the session {item.name}."
                )
        except (StressFusionError, OSError) as error:
            failures.append(_failure(path, str(error)))
            continue
        first = found.setdefault(item.info.source_key, item)
        if first is not item:
            kept, copy = (item, first) if _is_draft(first) > _is_draft(item) else (first, item)
            found[item.info.source_key] = kept
            notify(f"{copy.info.source} is a copy of {kept.info.source}, and is left out.")
    return list(found.values()), failures


def _is_draft(item: Candidate) -> bool:
    """Whether its labels are an untouched draft, which no earlier run has confirmed."""
    is_confirmed = item.stored and item.stored.info.labels_key == item.info.labels_key
    return bool(item.labels and not item.labels.is_truth and not is_confirmed)


def _without_drafts(found: list[Candidate], request: Request, notify: Notify) -> list[Candidate]:
    drafts = [] if request.confirm_drafts else list(filter(_is_draft, found))
    for item in drafts:
        stored, fate = item.stored, "is left out"
        if stored and digest_of_spans(stored.info.spans) == item.info.labels_key:
            stored.remove()  # Release 0.1.0 took drafts for labels.
            fate = "is taken out of the dataset"
        elif stored:
            fate = "keeps the labels that it has in the dataset"
        notify(f"{item.name} has only a draft, which nobody has corrected, and {fate}.")
    if drafts:
        notify("Correct a draft; or if you have read it and it is right, add --confirm-drafts.")
    return [item for item in found if not (drafts and _is_draft(item))]


def _jobs(
    found: Sequence[Candidate],
    request: Request,
    declared: Mapping[str, list[str]],
    listed: Mapping[str, Split],
) -> list[Job]:
    # Bags that are named together are taken to be labelled alike, in what people wrote themselves.
    occurring = {
        name
        for labels in filter(None, (item.labels for item in found))
        for name in set(labels.covered).difference(labels.draft.labels if labels.draft else ())
    }
    # Motion is cheap, and gives the track by which a dataset is split.
    encoders = MOTION_ENCODERS | {**request.encoders}
    out = request.out.resolve()
    taken = {path.name.casefold() for path in out.glob("recordings/*") if not is_unfinished(path)}
    jobs = []
    for name, origin, info, stored, labels, person in found:
        place = stored.name if stored else name
        if not stored and name.casefold() in taken:
            place = f"{name}-{short_digest(info.source_key)[:8]}"
        taken.add(place.casefold())
        before = stored.info if stored else info.model_copy(update={"split": None})
        annotated = dict(declared) or info.annotated
        if labels and not annotated:
            annotated = joined(before.annotated, by_layer([*occurring, *labels.covered]))
        split = request.split or before.split
        if name in listed and "test" in (listed[name], split):
            split = "test" if listed[name] == "test" else None
        group = before.group or person or info.group
        if request.group_pattern:
            group = _group(info.group or name, request.group_pattern)
        changes = {
            "annotated": annotated,
            "spans": [x for x in info.spans if x.label in (UNKNOWN, *annotated.get(x.layer, ()))],
            "group": group,
            "split": split,
        }
        folder = dataset.recording_folder(out, place)
        jobs.append(Job(folder, origin, info.model_copy(update=changes), encoders, request.runtime))
    return jobs


def _group(name: str, pattern: str) -> str:
    try:
        match = re.search(pattern, name)
    except re.error as error:
        raise StressFusionError(f"--group is not a regular expression: {error}.") from error
    if not match or not (group := match[bool(match.lastindex)]):
        raise StressFusionError(f"--group {pattern} matches nothing in the name '{name}'.")
    return group


def _split(stored: Sequence[Recording], request: Request) -> None:
    """Give every recording its group's split. A clip is in the group of its source."""
    groups = {ends_of(item.info.source_key): item.group for item in stored}
    recordings = [
        item.changed(group=groups.setdefault(ends_of(item.info.clip_of), item.group))
        if item.info.clip_of
        else item
        for item in stored
    ]
    splitting, fixed = request.splitting or Splitting(), recordings
    if request.split_file:
        splitting = replace(splitting, test=0)
    if request.splitting:
        keep = "test" if request.split_file else None
        fixed = [x if x.info.split == keep else x.changed(split=None) for x in recordings]
    # Where a new grouping joins recordings of several splits, the one listed last wins.
    order = (None, "train", "validation", "test")
    splits = assign_splits(sorted(fixed, key=lambda item: order.index(item.info.split)), splitting)
    changes = [
        item.changed(split=splits[item.group])
        for item, before in zip(recordings, stored, strict=True)
        if (before.group, before.info.split) != (item.group, splits[item.group])
    ]
    for recording in sorted(changes, key=lambda item: -order.index(item.info.split)):
        recording.save()
