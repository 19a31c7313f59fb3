"""An MP4 of each event. Pictures come only from a front camera that is known to face outward."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

from rosbag_tools.export.content import Content, Row
from rosbag_tools.importers.opening import open_recording
from rosbag_tools.importers.search import find_recordings
from rosbag_tools.report.pictures import outward_front_camera
from rosbag_tools.report.video import video_frames, write_frames
from rosbag_tools.results.identity import ends_of, recording_key
from rosbag_tools.sources import Source
from stress_fusion.errors import Notify, StressFusionError
from stress_fusion.ticks import SECOND_NS

VIDEOS_FOLDER = "videos"


def write_videos(
    content: Content, events: Sequence[Row], out: Path, name: str, margin_s: float, notify: Notify
) -> None:
    """Write a video for each of these rows of ``events``, and enter it there."""
    if not content.source:
        notify(f"{name} has no front camera, and so no videos.")
        return
    if not (source := _recording(content.source, content.key)):
        raise StressFusionError(
            f"Its video is in {content.source.path}, which has moved or changed."
        )
    with open_recording(source) as bag:
        if not (camera := outward_front_camera(content.rig(bag))):
            notify(f"{name} has no front camera that is known to face outward, and so no videos.")
            return
        for number, row in enumerate(events):
            start_ns, end_ns = (
                bag.start_ns + round(time_s * SECOND_NS)
                for time_s in (row["start_s"] - margin_s, row["end_s"] + margin_s)
            )
            frames = video_frames(bag, camera, start_ns, end_ns)
            if not (first := next(frames, None)):
                continue
            stem = re.sub(r"[^\w.-]", "_", f"{number:04d}_{row['layer']}.{row['label']}")[:60]
            path = Path(VIDEOS_FOLDER, name, f"{stem}.mp4")
            (out / path).parent.mkdir(parents=True, exist_ok=True)
            write_frames(
                out / path, ((x.time_ms - first.time_ms, x.rgb) for x in chain([first], frames))
            )
            row |= {"video": path.as_posix(), "video_start_s": first.time_ms / 1000}


def _recording(source: Source, key: str) -> Source | None:
    """The recording with this key. A dataset names only the first of several files."""

    def fits(item: Source) -> bool:
        return item.path == source.path and key in (found := recording_key(item), ends_of(found))

    with suppress(StressFusionError, OSError):
        if fits(source):
            return source
        return next(filter(fits, find_recordings([source.path.parent])), None)
    return None
