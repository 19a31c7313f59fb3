"""What becomes of a split bag's single parts in a dataset, once the whole recording is in it."""

from pathlib import Path

from rosbag_tools.datasets.encoding import BagOrigin, Job
from rosbag_tools.results.identity import ends_of, recording_key
from stress_fusion.errors import Notify
from stress_fusion.labels import UNKNOWN
from stress_fusion.ticks import SECOND_NS
from stress_fusion.training.dataset import RecordingInfo, list_recordings


def take_in_parts(job: Job, out: Path, notify: Notify) -> None:
    """A part goes, unless it has events that the whole lacks. What stays is a clip of it."""
    if not (isinstance(job.origin, BagOrigin) and job.origin.source.later_parts):
        return
    keys = {ends_of(recording_key(part)) for part in job.origin.source.by_part()}
    for item in list_recordings(out):
        is_part = ends_of(item.info.source_key) in keys
        if is_part and _has_events_of(job.info, item.info):
            item.remove()
            notify(f"{item.name} is now a part of {job.folder.name}.")
        elif is_part or ends_of(item.info.clip_of) in keys:
            item.changed(clip_of=job.info.source_key).save()
            notify(f"{item.name} keeps its labels, as a clip of {job.folder.name}.")


def _has_events_of(whole: RecordingInfo, part: RecordingInfo) -> bool:
    by_s = (part.start_ns - whole.start_ns) / SECOND_NS
    events = [x for x in part.spans if x.label != UNKNOWN]
    middles = [((x.start_s + x.end_s) / 2 + by_s, x[2:]) for x in events]
    return all(
        any(x[2:] == name and x.start_s <= time_s <= x.end_s for x in whole.spans)
        for time_s, name in middles
    )
