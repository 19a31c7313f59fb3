"""Segments: stretches of a recording that users name, such as route sections or conditions."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from rosbag_tools.bags import Bag
from rosbag_tools.bags.parts import bag_name
from rosbag_tools.sources import Source
from rosbag_tools.tables.reader import column_key, key_of, read_table, split_unit
from rosbag_tools.tables.writer import write_table
from stress_fusion.errors import Notify, StressFusionError
from stress_fusion.ticks import SECOND_NS

SEGMENTS_FILE = "segments.csv"
SEGMENT_LAYER = "segment"
"""What stands for their layer, in `find` and on pages."""
_START = ("start_s", "start", "start_time", "begin", "from")
_END = ("end_s", "end", "end_time", "to")
_NAME = ("condition", "label", "segment", "section", "situation", "name")
_RECORDING = ("drive", "recording", "record", "bag", "session", "name", "id")
_PERSON = ("subject", "participant", "person", "driver")


class Segment(NamedTuple):
    """One stretch, in seconds since the recording's start."""

    start_s: float
    end_s: float
    name: str
    person: str = ""


def plain(text: str) -> str:
    """A name without case, spaces or punctuation."""
    return key_of(text).replace("_", "")


def read_segments(path: Path, recording: str, *, is_shared: bool = False) -> list[Segment]:
    """A recording's rows in a table: all of them, unless a column says whose each is."""
    known = {*_START, *_END, *_NAME, *_RECORDING, *_PERSON}
    table = read_table(path, lambda cell: column_key(cell) in known)
    start, end, name = (table.require(*names) for names in (_START, _END, _NAME))
    person = table.find(*_PERSON)
    owners = [x for x in (table.find(*_RECORDING), person) if x is not None and x != name]
    if not owners and table.columns[0] and column_key(table.columns[0]) not in known:
        owners = [0]
    if is_shared and not owners:
        raise StressFusionError(
            f"{path} lies among several recordings, but has no column for them."
        )
    for column in (start, end):
        if split_unit(table.columns[column])[1].lower() not in ("", "s", "sec", "seconds"):
            raise StressFusionError(f"{path}: give '{table.columns[column]}' in seconds.")
    segments = []
    for row in table.rows:
        whose = [plain(row.cells[column]) for column in owners]
        if owners and not any(whose):
            raise StressFusionError(f"{table.where(row)}: it does not say whose segment it is.")
        if not owners or plain(recording) in (*whose, "".join(reversed(whose))):
            shown = "".join(x if x.isprintable() else " " for x in row.cells[name]).strip()
            names = shown, "" if person is None else row.cells[person]
            item = Segment(table.seconds(row, start), table.seconds(row, end), *names)
            if not (0 <= item.start_s <= item.end_s and plain(item.name)):
                raise StressFusionError(
                    f"{table.where(row)}: a segment needs a start, a later end and a condition "
                    "or other name."
                )
            segments.append(item)
    return segments


def within(segments: Iterable[Segment], duration_s: float) -> list[Segment]:
    """The segments by time, cut to a recording, with one spelling for each name."""
    segments, spellings = sorted(segments), dict[str, str]()
    if segments and segments[0].start_s >= duration_s:
        raise StressFusionError(
            f"Every segment starts after the recording's {duration_s:.0f} s. "
            "Give times in seconds since its first sample."
        )
    return [
        Segment(start_s, min(end_s, duration_s), spellings.setdefault(key_of(name), name))
        for start_s, end_s, name, _ in segments
        if start_s < min(end_s, duration_s)
    ]


def write_segments(path: Path, segments: Iterable[Segment]) -> None:
    """Write one recording's table."""
    rows = [(round(x.start_s, 3), round(x.end_s, 3), x.name) for x in segments]
    write_table(path, ("start_s", "end_s", "name"), rows)


def segments_for(path: Path, name: str, named: Path | None, notify: Notify) -> list[Segment]:
    """A recording's segments: from the `named` table, or else from one that lies with it."""
    folder = path if path.is_dir() else path.parent
    own, shared = folder / f"{name}.{SEGMENTS_FILE}", folder / SEGMENTS_FILE
    if named or own.is_file():
        if not (segments := read_segments(named or own, name)):
            notify(f"{named or own} has no rows for {name}.")
        return segments
    if not shared.is_file():
        return []
    alike = {file.name for file in folder.glob(f"*{path.suffix}")} - {SEGMENTS_FILE}
    try:
        return read_segments(shared, name, is_shared=folder != path and len(alike) > 1)
    except StressFusionError as error:  # Nobody asked for it, and it may be about something else.
        notify(f"No segments are read: {error}")
        return []


def segments_of(source: Source, bag: Bag, notify: Notify) -> list[Segment]:
    """A recording's segments, with those that are given for a later part in that part's time."""
    table = Path(named) if (named := source.options.segments) else None
    segments = segments_for(bag.path, bag.name, table, notify)
    for part in source.later_parts:
        own = [] if table else segments_for(part, bag_name(part), None, notify)
        with suppress(StressFusionError):  # A table that names no recordings is the whole's.
            own = read_segments(table, bag_name(part), is_shared=True) if table else own
        if own:
            with Bag(part) as later:
                by_s = (later.start_ns - bag.start_ns) / SECOND_NS
            segments += [x._replace(start_s=x.start_s + by_s, end_s=x.end_s + by_s) for x in own]
    return within(segments, bag.duration_s)
