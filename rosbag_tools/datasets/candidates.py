"""The recordings that a `dataset` command names, with their labels read and checked."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from rosbag_tools.bags.definitions import msg_files_in
from rosbag_tools.bags.rigs import named_rig
from rosbag_tools.datasets import hdd_arrays
from rosbag_tools.datasets.encoding import BagOrigin
from rosbag_tools.datasets.labelling import LabelFinder
from rosbag_tools.datasets.persons import person_of
from rosbag_tools.datasets.request import Request
from rosbag_tools.detection import detect
from rosbag_tools.fleet.rerun import rig_to_reuse
from rosbag_tools.importers.opening import open_recording
from rosbag_tools.importers.search import find_recordings
from rosbag_tools.labels.drafts import Draft, digest_of_spans
from rosbag_tools.labels.truth import Labels
from rosbag_tools.results.clip_source import clip_source
from rosbag_tools.results.identity import RecordingIndex, recording_key
from rosbag_tools.results.run import RunInfo
from rosbag_tools.sources import Source
from stress_fusion.digests import digest_of_files
from stress_fusion.errors import Notify
from stress_fusion.inference.definitions import DEFINED_LABELS
from stress_fusion.rig import Rig
from stress_fusion.training.dataset import Recording, RecordingInfo


class Candidate(NamedTuple):
    """One recording, before it is encoded."""

    name: str
    origin: BagOrigin | hdd_arrays.Session
    info: RecordingInfo
    stored: Recording | None
    """What the dataset has of it so far."""
    labels: Labels | None = None
    """None for HDD's arrays, whose `info` says what is annotated."""
    person: str = ""


def candidates(
    paths: Sequence[Path], request: Request, stored: RecordingIndex[Recording], notify: Notify
) -> Iterator[tuple[Path, Callable[[], Candidate]]]:
    """Each recording's path, with a function that reads it, and may raise."""
    arrays = [path for path in paths if hdd_arrays.is_benchmark(path)]
    bags = find_recordings(path for path in paths if path not in arrays)
    parts = [part for bag in bags for part in bag.by_part()]
    if len(parts) == sum(map(Path.is_file, request.label_files)):
        bags = parts
    finder = LabelFinder(request.label_files, [bag.path for bag in bags], request.layers)
    msg_files = tuple(file.resolve() for file in request.msg_files)
    definitions = tuple(digest_of_files([path]) for path in msg_files_in(msg_files))

    def read_bag(place: Source) -> Candidate:
        path = place.path
        place = place.along_with(request.wearables, request.wearable_offset_s)
        with open_recording(place, msg_files) as bag:
            key = recording_key(place)
            before = stored.get(key, place)
            given, map_file = _rig_and_map(request, finder.run_on(place, key))
            rig = named_rig(bag, given, lambda note: notify(f"{bag.name}: {note}"))
            labels = finder.find(place, bag, key, partial(_redraft, place, before, request, notify))
            source = clip_source(bag)
            person = person_of(bag, rig, source.name if source else bag.name, path.resolve().parent)
        unreviewed = labels.unreviewed(bag.duration_s, request.layers)
        info = RecordingInfo(
            source=str(path.resolve()),
            source_key=key,
            start_ns=bag.start_ns,
            runs=[],
            spans=labels.spans + unreviewed.layers,
            unreviewed=unreviewed.labels,
            labels_key=labels.key,
            clip_of=source.key if source else "",
            group=source.name if source else "",
        )
        origin = BagOrigin(place.absolute(), rig.with_map(map_file), msg_files, definitions)
        return Candidate(bag.name, origin, info, before, labels, person)

    def read_session(session: hdd_arrays.Session) -> Candidate:
        info = RecordingInfo(
            source=str(session.path),
            spans=session.spans(),
            source_key=session.key,
            start_ns=0,
            runs=[],
            annotated={"goal": list(hdd_arrays.CLASSES)},
        )
        return Candidate(session.name, session, info, stored.get(info.source_key))

    for root in arrays:
        for session in hdd_arrays.sessions(root.resolve()):
            yield session.path, partial(read_session, session)
    for place in finder.as_detected(bags):
        yield place.path, partial(read_bag, place)


def _rig_and_map(request: Request, run: RunInfo | None) -> tuple[Path | Rig | None, Path | None]:
    """Those of the request, or else those that `detect` was given."""
    if not run:
        return request.rig_file, request.map_file
    used = rig_to_reuse(run)
    return request.rig_file or (used if run.had_rig_file else None), request.map_file or used.map


def _redraft(
    bag: Source, stored: Recording | None, request: Request, notify: Notify, labels: Labels
) -> list[Draft]:
    """The draft that a copy of ``events.csv`` began as, which only a new run can tell."""
    digest = digest_of_spans(labels.spans)
    if stored and stored.info.labels_key == digest:
        names = [f"{layer}.{x}" for layer, known in stored.info.annotated.items() for x in known]
        return [Draft("", names, math.inf)]
    notify(f"Running `detect` to see if {labels.path} was corrected. --labels RESULTS saves that.")
    with TemporaryDirectory(prefix="stress_fusion-") as out:
        results = detect(
            bag,
            out,
            rig_file=request.rig_file,
            map_file=request.map_file,
            model=request.model,
            runtime=request.runtime,
            msg_files=request.msg_files,
        )
        redrafted = {(row.layer, row.confidence) for row in results.events}
    learnt = [x for x in labels.rows if x.confidence < 1 and x.layer not in DEFINED_LABELS]
    is_ours = [(x.layer, x.confidence) in redrafted for x in learnt]
    if 2 * sum(is_ours) >= len(is_ours):
        return results.drafts
    notify(
        f"Another model or rig drafted {labels.path}, so no correction can be told. Give that "
        "--model and --rig, or --labels RESULTS."
    )
    return [Draft(digest, [], math.inf)]
