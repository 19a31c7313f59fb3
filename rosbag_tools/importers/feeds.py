"""Writing an imported bag from feeds: one stream of messages for each sensor."""

import heapq
from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from rosbag_tools.bags import BagWriter
from rosbag_tools.bags.frames import Seek
from rosbag_tools.bags.templates import Rows
from rosbag_tools.labels.segments import SEGMENTS_FILE, Segment, write_segments
from rosbag_tools.labels.writer import write_labels_csv
from stress_fusion.errors import Notify, StressFusionError
from stress_fusion.labels import Span
from stress_fusion.progress import tracked
from stress_fusion.rig import Rig, dump_rig
from stress_fusion.ticks import SECOND_NS

UNDATED_START_NS = 10**18
"""Where a recording without a date begins. Not 0, which ROS takes for a clock that is not set."""

PERSON_METADATA = "stress_fusion.person.v1"
"""The record that says whose recording a bag is."""

Message = tuple[int, str, Any]
"""Log time, topic and message."""


class Feed(NamedTuple):
    """One sensor's messages in time order, and the rig entries that read them."""

    entries: dict[str, dict[str, Any]]
    """By channel, as in ``{"cameras.front": {"topic": ...}}``."""
    messages: Iterable[Message]
    origins: Sequence[str] = ()
    """For the user: which file or column was taken for what."""
    seek: Seek | None = None
    """For a camera, a way to its frames that is quicker than writing all its messages."""


def rig_of(feeds: Sequence[Feed]) -> Rig:
    """The rig that reads these feeds."""
    content: dict[str, Any] = {}
    for channel, entry in (item for feed in feeds for item in feed.entries.items()):
        section, _, name = channel.rpartition(".")
        (content.setdefault(section, {}) if section else content)[name] = entry
    return Rig.model_validate(content)


def write_feeds(writer: BagWriter, feeds: Sequence[Feed]) -> int | None:
    """Write all messages in time order. Gives the time of the first, if there is one."""
    tables = [feed.messages for feed in feeds if isinstance(feed.messages, Rows)]
    if len(tables) == len(feeds):
        tables = [rows for rows in tables if len(rows.times_ns)]
        for rows in tables:
            _checked(rows.times_ns.min(), rows.topic)
            _checked(rows.times_ns.max(), rows.topic)
        writer.write_rows(tables)
        return min((int(rows.times_ns.min()) for rows in tables), default=None)
    start_ns = None
    merged = heapq.merge(*(feed.messages for feed in feeds), key=itemgetter(0))
    for log_ns, topic, message in tracked(merged, "Converting"):
        start_ns = log_ns if start_ns is None else start_ns
        writer.write(topic, message, _checked(log_ns, topic), latched=topic.endswith("audio_info"))
    return start_ns


def _checked(log_ns: int, topic: str) -> int:
    if not 0 <= log_ns < 2**31 * SECOND_NS:
        raise StressFusionError(f"{topic} has a time outside 1970 to 2038, ROS's range.")
    return log_ns


def write_bag(
    out: Path,
    feeds: Sequence[Feed],
    labels: Sequence[Span] | None = None,
    person: str = "",
    segments: Sequence[Segment] = (),
) -> None:
    """Write a bag with its rig. The times of labels are on the log clock, in seconds."""
    writer = BagWriter(out)
    if labels is not None and writer.is_bare:
        raise StressFusionError(f"{out} would be one file, without labels. Leave out the .mcap.")
    with writer:
        writer.store_rig(dump_rig(rig_of(feeds)))
        if person:
            writer.add_metadata(PERSON_METADATA, {"name": person.encode(errors="replace").decode()})
        start_ns = write_feeds(writer, feeds)
        if start_ns is None:
            raise StressFusionError(f"There is nothing to write to {out}: the source is empty.")
        if labels is not None:
            zero_s = start_ns / SECOND_NS
            spans = [Span(a - zero_s, b - zero_s, layer, label) for a, b, layer, label in labels]
            write_labels_csv(writer.folder / "labels.csv", spans)
        if segments:
            write_segments(writer.folder / SEGMENTS_FILE, segments)


def import_each(
    recordings: Sequence[Path], out: Path, convert: Callable[[Path, Path], None], notify: Notify
) -> None:
    """One recording to `out`, or several to bags inside it, going on from an earlier run."""
    if len(recordings) == 1:
        convert(recordings[0], out)
        return
    failures = []
    for recording in recordings:
        if (out / recording.name).exists():
            notify(f"{out / recording.name} exists already, and is kept.")
            continue
        notify(f"Importing {recording.name}.")
        try:
            convert(recording, out / recording.name)
        except StressFusionError as error:
            failures.append(str(error))
    if failures:
        heading = f"{len(failures)} of {len(recordings)} recordings could not be imported:"
        raise StressFusionError("\n".join([heading, *failures]))
