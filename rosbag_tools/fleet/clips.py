"""Hits, cut out of their bags as bags of their own."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from rosbag_tools.bags import Bag, BagWriter
from rosbag_tools.bags.qos import is_static_tf
from rosbag_tools.fleet.search import Hit
from rosbag_tools.labels.files import write_labels_csv
from rosbag_tools.results import Results, read_results
from stress_fusion.digests import digest_of_ends
from stress_fusion.errors import Notify, StressFusionError
from stress_fusion.labels import Span
from stress_fusion.rig import Rig, dump_rig, parse_rig
from stress_fusion.rig.schema import OUTSIDE_CAMERAS
from stress_fusion.ticks import SECOND_NS

CLIP_NAME = re.compile(r"(?P<recording>.+)_\d{5,}-\d{5,}s_")
_MEDIA_TYPE = re.compile(r"image|video|audio|sound|speech|voice|ffmpeg|theora|h26\d", re.IGNORECASE)
_CABIN_NAME = re.compile(r"cabin|interior|thermal|audio|microphone", re.IGNORECASE)
_DESCRIPTIONS = ("CameraInfo", "AudioInfo")

Record = tuple[str, bytes, int]


def private_topics(bag: Bag, rig: Rig) -> set[str]:
    """What might show or sound the cabin: all images and audio but the rig's outside cameras."""
    outside = {camera.topic for name, camera in rig.cameras.items() if name in OUTSIDE_CAMERAS}
    inside = {camera.topic for name, camera in rig.cameras.items() if name not in OUTSIDE_CAMERAS}
    inside |= {rig.audio.topic} if rig.audio else set()
    return {
        name
        for name, topic in bag.topics.items()
        if name in inside
        or (_MEDIA_TYPE.search(topic.type) and name not in outside)
        or (_CABIN_NAME.search(name) and name not in rig.topics)
    }


def cut_clips(
    hits: Sequence[Hit],
    out_dir: Path,
    *,
    margin_s: float = 5.0,
    cabin: bool = False,
    notify: Notify = print,
) -> list[Path]:
    """Cut a clip for each hit, and keep those that are there. Raises last, if a bag failed."""
    by_folder: dict[Path, list[Hit]] = {}
    for hit in hits:
        by_folder.setdefault(hit.folder, []).append(hit)
    clips: list[Path] = []
    failures = []
    for folder, its_hits in by_folder.items():
        try:
            clips += _cut_from(read_results(folder), its_hits, out_dir, margin_s, cabin, notify)
        except StressFusionError as error:
            failures.append(f"No clips of {folder}: {error}")
    if failures:
        raise StressFusionError("\n".join(failures))
    return clips


def _cut_from(
    results: Results,
    hits: Sequence[Hit],
    out_dir: Path,
    margin_s: float,
    cabin: bool,
    notify: Notify,
) -> Iterator[Path]:
    run = results.run
    if not Path(run.bag_path).exists():
        raise StressFusionError(f"{run.bag_path} is gone. If it moved, run `detect` on it again.")
    with Bag(run.bag_path) as bag:
        if digest_of_ends(bag.files) != run.inputs["bag"]:
            raise StressFusionError(f"{run.bag_path} has changed. Run `detect` on it again.")
        rig = parse_rig(run.rig)
        private = set() if cabin else private_topics(bag, rig)
        if private:
            notify(f"{run.name}: left out {', '.join(sorted(private))}. --with-cabin keeps them.")
            cameras = {name: item for name, item in rig.cameras.items() if name in OUTSIDE_CAMERAS}
            rig = rig.model_copy(update={"cameras": cameras, "audio": None})
        topics = [name for name in bag.topics if name not in private]
        for hit in hits:
            start_s, end_s = max(0.0, hit.start_s - margin_s), hit.end_s + margin_s
            name = f"{results.folder.resolve().name}_{start_s:05.0f}-{end_s:05.0f}s_{hit.label}"
            # The digest keeps apart recordings of one name, from several folders of results.
            path = out_dir / f"{name}{'_cabin' * cabin}_{run.inputs['bag'][:4]}"
            if path.exists():
                notify(f"{path} is there already, and is kept as it is.")
            else:
                spans = [event.span for event in results.events]
                _cut(bag, topics, rig, spans, (start_s, end_s), path)
            yield path


def _cut(
    bag: Bag,
    topics: list[str],
    rig: Rig,
    spans: list[Span],
    stretch_s: tuple[float, float],
    path: Path,
) -> None:
    start_ns, end_ns = (bag.start_ns + round(time_s * SECOND_NS) for time_s in stretch_s)
    records = bag.records(topics, start_ns, end_ns)
    first = next(records, None)
    if first is None:
        raise StressFusionError(f"{bag.path} has nothing to cut at {stretch_s[0]:.1f} s.")
    first_ns = last_ns = first[2]
    with BagWriter(path) as writer:
        for topic, data, log_ns in chain(_standing(bag, topics, first_ns), [first], records):
            last_ns = max(log_ns, first_ns)
            writer.copy(bag, topic, data, last_ns)
        shift_s, length_s = (first_ns - bag.start_ns) / SECOND_NS, (last_ns - first_ns) / SECOND_NS
        moved = [
            Span(max(0.0, a - shift_s), min(b - shift_s, length_s // 0.001 * 0.001), *names)
            for a, b, *names in spans
        ]
        write_labels_csv(writer.folder / "labels.csv", [s for s in moved if s.end_s > s.start_s])
        if rig.channels:
            writer.store_rig(dump_rig(rig))


def _standing(bag: Bag, topics: list[str], time_ns: int) -> list[Record]:
    """What was sent before a time and still holds: static transforms, maps, a lone calibration."""
    held = [
        name
        for name in topics
        if (topic := bag.topics[name]).latched
        or (topic.type.endswith(_DESCRIPTIONS) and topic.count < bag.duration_s / 2)
    ]
    newest = {
        (topic, data if is_static_tf(topic) else b""): (topic, data, log_ns)
        for topic, data, log_ns in bag.records(held, end_ns=time_ns - 1)
    }
    return list(newest.values())
