"""Opening any recording as a `Bag`: a bag, logs, or a bag with logs that were given along."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from rosbag_tools.bags import Bag, BagWriter
from rosbag_tools.bags.frames import Seek
from rosbag_tools.bags.parts import bag_name, files_of
from rosbag_tools.bags.rigs import ADDED_RIG_METADATA
from rosbag_tools.importers.feeds import Feed, rig_of, write_bag, write_feeds
from rosbag_tools.importers.logs import read_logs
from rosbag_tools.sources import Source, is_log, is_video, wearable_files
from stress_fusion.errors import Notify, StressFusionError
from stress_fusion.rig import dump_rig


def open_recording(source: Source | Path | str, msg_files: Iterable[Path | str] | None = ()) -> Bag:
    """Logs are converted into the temporary folder until it is closed, never beside themselves."""
    source = Source.of(source)
    if any(map(is_log, (source.path, *source.others))) or source.options.wearables:
        return _WithLogs(source, msg_files)
    return Bag(source.path, msg_files, later_parts=source.later_parts)


def front_video(source: Source) -> Seek | None:
    """A quick way to the front camera's frames, if they are in video files that can be sought."""
    if not any(map(is_video, source.paths)):
        return None
    feeds = read_logs([path for path in source.paths if is_log(path)], source.options, lambda _: 0)
    return next((feed.seek for feed in feeds if "cameras.front" in feed.entries), None)


class _WithLogs(Bag):
    """A recording whose `path`, `name` and `files` are the user's, and not the converted copy's."""

    def __init__(self, source: Source, msg_files: Iterable[Path | str] | None) -> None:
        files = [file for path in source.paths for file in files_of(path)[0]]
        logs = [path for path in source.paths if is_log(path)]
        notes: list[str] = []
        with ExitStack() as stack:
            folder = stack.enter_context(TemporaryDirectory(prefix="stress_fusion-"))
            converted = Path(folder) / "logs.mcap"
            feeds = read_logs(logs, source.options, notes.append) if logs else []
            main, added = source.path, []
            if is_log(source.path):
                write_bag(main := converted, feeds)
            further = [] if is_log(source.path) else feeds
            if further or source.options.wearables:
                added = [Path(folder) / "added.mcap"]
                _write_addition(added[0], further, main, source, notes.append)
            super().__init__(main, msg_files, later_parts=source.later_parts, added=added)
            self._cleanup = stack.pop_all()
        files += wearable_files(source.options)
        self.path, self.name, self.files = source.path, bag_name(source.path), files
        self.origins = [line for feed in feeds for line in feed.origins]
        self._notes += notes

    def close(self) -> None:
        super().close()
        if hasattr(self, "_cleanup"):
            self._cleanup.close()


def _write_addition(
    out: Path, feeds: list[Feed], path: Path, source: Source, notify: Notify
) -> None:
    """Write what was logged while a bag ran, with the rig entries that read it."""
    from rosbag_tools.importers.wearables import wearable_feeds

    with Bag(path, later_parts=source.later_parts) as bag:
        start_ns, end_ns = bag.start_ns, bag.end_ns
    if source.options.wearables:
        feeds = feeds + wearable_feeds(source.options, start_ns, end_ns, notify)
    during = [
        feed._replace(messages=(x for x in feed.messages if start_ns <= x[0] <= end_ns))
        for feed in feeds
    ]
    with BagWriter(out) as writer:
        writer.add_metadata(ADDED_RIG_METADATA, {"yaml": dump_rig(rig_of(feeds))})
        if write_feeds(writer, during) is None:
            raise StressFusionError(
                f"The files given with {source.path} hold nothing from its time."
            )
