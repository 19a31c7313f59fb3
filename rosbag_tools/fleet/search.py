"""Finding events in folders of results."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from rosbag_tools.labels.reader import EventRow
from rosbag_tools.labels.truth import EVENTS_FILE, FilesWithBags, Labels, read_any
from rosbag_tools.results.odometer import Odometer
from rosbag_tools.results.recording import Results, by_recording
from rosbag_tools.results.run import read_run
from rosbag_tools.tables.reader import key_of
from stress_fusion.errors import StressFusionError
from stress_fusion.labels import LAYERS
from stress_fusion.spelling import suggest

ORDERS = ("time", "least-certain", "most-certain", "longest")

Range = tuple[float, float]
ANY: Range = (-math.inf, math.inf)
_Event = tuple[float, float, str, str, float]
"""The first five fields of an `EventRow`, which are much quicker to make."""


@dataclass(frozen=True)
class Query:
    """What to look for. A label is given as ``left_turn``, ``cause.pedestrian`` or ``goal``."""

    labels: Sequence[str] = ()
    """A hit is an event with any of these; with none given, any event."""
    overlapping: Sequence[str] = ()
    """All of these must run with it at one same moment."""
    duration_s: Range = ANY
    confidence: Range = ANY
    speed_mps: Range = ANY
    """The mean over the event. If this is limited, an unknown speed is no hit."""
    order: str = "time"
    limit: int | None = None

    @property
    def is_for_stress(self) -> bool:
        """Whether it names the stress layer, or a label of that."""
        terms = map(_term, (*self.labels, *self.overlapping))
        return any(x.layer == "stress" or x.label in LAYERS["stress"] for x in terms)


class Hit(NamedTuple):
    """An event, and the folder of results that it is in."""

    folder: Path
    start_s: float
    end_s: float
    layer: str
    label: str
    confidence: float
    speed_mps: float | None


class _Term(NamedTuple):
    """A layer, a label, or both. What is empty matches anything."""

    layer: str
    label: str

    @property
    def cells(self) -> str:
        """What a row that matches must contain."""
        return f",{','.join(filter(None, self))},"

    def matches(self, event: _Event) -> bool:
        return self.layer in ("", event[2]) and self.label in ("", event[3])


class _Source:
    """One recording's events: what a person gave, and the draft for the layers that they left."""

    def __init__(self, folder: Path, copies: Sequence[Results], files: FilesWithBags) -> None:
        self.folder = folder
        self.results = copies[0] if copies else None
        self._copies, self._files = copies, files

    def select(self, groups: list[list[_Term]]) -> list[list[_Event]]:
        """For each group the events that match any of its terms, or all if it has none."""
        if not self.results:
            rows = read_any(self.folder / EVENTS_FILE).rows
        elif labels := self.results.truth(self._files, self._copies[1:]):
            rows = _over_draft(labels, self.results)
        elif (path := self.results.path_of(EVENTS_FILE)) in self.results.changed_files:
            rows = self.results.drafted().rows
        else:  # It is spelled as we wrote it, so only its matching lines need to be split.
            lines = path.read_bytes().decode().splitlines()[1:]
            return [_split(lines, terms) for terms in groups]
        events: list[_Event] = [row[:5] for row in rows]
        return [
            [event for event in events if not terms or any(term.matches(event) for term in terms)]
            for terms in groups
        ]


def _over_draft(labels: Labels, results: Results) -> list[EventRow]:
    """A corrected draft speaks for every layer, as does an empty file. Another, for its own."""
    rows, layers = results.with_details(labels), {row.layer for row in labels.rows}
    if layers and not labels.draft:
        rows = rows + [row for row in results.drafted().rows if row.layer not in layers]
    elif unseen := labels.unseen(results.run.duration_s):
        rows = rows + [row for row in results.drafted().rows if row.start_s >= unseen[0].start_s]
    return sorted(rows, key=lambda row: row.span)


def _sources(paths: Sequence[Path | str]) -> list[_Source]:
    """The recordings in these folders, at any depth. Each counts once in a folder of results."""
    files, seen = FilesWithBags(), set[tuple[int, int]]()

    def among(folders: Iterable[Path]) -> Iterator[_Source]:
        results = []
        for folder in folders:
            if (inode := _inode(folder)) in seen:
                continue
            seen.add(inode)
            if run := read_run(folder):
                results.append(Results(folder, run))
            elif (folder / EVENTS_FILE).is_file():
                yield _Source(folder, [], files)
            else:
                with os.scandir(folder) as entries:
                    names = [item.name for item in entries if item.is_dir() and item.name[0] != "."]
                yield from among(folder / name for name in sorted(names))
        yield from (_Source(copies[0].folder, copies, files) for copies in by_recording(results))

    found: dict[tuple[int, int], _Source] = {}
    for path in map(Path, paths):
        seen.clear()
        sources = list(among([path])) if path.is_dir() else []
        if not sources:
            raise StressFusionError(
                f"{path} holds no results. Name the folder that was `detect`'s --out."
            )
        for source in sorted(sources, key=lambda item: item.folder.parts):
            found.setdefault(_inode(source.folder), source)
    return list(found.values())


def _inode(folder: Path) -> tuple[int, int]:
    """The same for a folder under any path, and through any link."""
    stat = folder.stat()
    return stat.st_dev, stat.st_ino


def find_events(paths: Sequence[Path | str], query: Query) -> list[Hit]:
    """The hits in folders of results, going by what a person gave wherever there is that."""
    if query.order not in ORDERS:
        raise StressFusionError(
            f"There is no order '{query.order}'. {suggest(query.order, ORDERS)}"
        )
    sources = _sources(paths)
    wanted = [_term(text) for text in query.labels]
    others = [_term(text) for text in query.overlapping]
    found: list[tuple[_Event, int]] = []
    for number, source in enumerate(sources):
        events = _search(source, query, wanted, others)
        if events and query.speed_mps != ANY:
            low, high = query.speed_mps
            pairs = zip(events, _speeds(source.folder, events), strict=True)
            events = [event for event, mps in pairs if mps is not None and low <= mps <= high]
        found += [(event, number) for event in events]
        if query.limit and len(found) > 10 * query.limit:
            found = _first(found, query)
    for term in wanted + others:
        _check_exists(term, sources, found)
    return _hits(_first(found, query), [source.folder for source in sources])


def _first(found: list[tuple[_Event, int]], query: Query) -> list[tuple[_Event, int]]:
    if query.order == "longest":
        found.sort(key=lambda item: item[0][0] - item[0][1])
    elif query.order != "time":
        found.sort(key=lambda item: item[0][4], reverse=query.order == "most-certain")
    return found[: query.limit]


def _term(text: str) -> _Term:
    layer, _, label = map(key_of, text.replace(":", ".").rpartition("."))
    if not layer and label in LAYERS:
        return _Term(label, "")
    homes = [f"{name}.{label}" for name, labels in LAYERS.items() if label in labels]
    if not layer and len(homes) > 1:
        raise StressFusionError(f"'{text}' is in several layers. Write {' or '.join(homes)}.")
    if not layer and not label:
        raise StressFusionError(f"'{text}' is not a label.")
    return _Term(layer, label)


def _search(
    source: _Source, query: Query, wanted: list[_Term], others: list[_Term]
) -> list[_Event]:
    events, *companions = source.select([wanted, *([term] for term in others)])
    (shortest, longest), (least, most) = query.duration_s, query.confidence
    if query.duration_s != ANY:
        events = [event for event in events if shortest <= round(event[1] - event[0], 3) <= longest]
    if query.confidence != ANY:
        events = [event for event in events if least <= event[4] <= most]
    if companions:
        events = [event for event in events if _coincide(event[0], event[1], companions)]
    return events


def _split(lines: list[str], terms: list[_Term]) -> list[_Event]:
    if terms:
        needles = {term.cells for term in terms}
        found = [line for needle in needles for line in lines if needle in line]
        lines = list(dict.fromkeys(found))
    rows = [line.split(",", 5) for line in lines]
    return sorted((float(a), float(b), layer, label, float(p)) for a, b, layer, label, p, _ in rows)


def _coincide(start_s: float, end_s: float, groups: list[list[_Event]]) -> bool:
    """Whether an event of every group runs at one same moment of a stretch."""
    if not groups:
        return True
    for event in groups[0]:
        if event[0] >= end_s:
            break
        if event[1] > start_s and _coincide(
            max(start_s, event[0]), min(end_s, event[1]), groups[1:]
        ):
            return True
    return False


def _speeds(folder: Path, events: Sequence[_Event]) -> list[float | None]:
    starts_s, ends_s = (list(map(itemgetter(side), events)) for side in (0, 1))
    return Odometer.read(folder).mean_speeds(starts_s, ends_s)


def _check_exists(term: _Term, sources: list[_Source], found: list[tuple[_Event, int]]) -> None:
    """A typing error must not read as "it never happened"."""
    names = [(layer, label) for layer, labels in LAYERS.items() for label in labels]
    if any(term.matches((0, 0, *name, 0)) for name in names):
        return
    if any(term.matches(event) for event, _ in found):
        return
    for source in sources:
        counts = source.results.run.event_counts if source.results else {}
        told = [_Term(*name.split(".", 1)) for name in counts]
        if source.select([[term]])[0] or any(term.matches((0, 0, *name, 0)) for name in told):
            return
    text = ".".join(filter(None, term))
    choices = [f"{layer}.{label}" if term.layer else label for layer, label in names]
    raise StressFusionError(f"No result has the label '{text}'. {suggest(text, choices)}")


def _hits(found: list[tuple[_Event, int]], folders: list[Path]) -> list[Hit]:
    by_folder: dict[int, list[_Event]] = {}
    for event, number in found:
        by_folder.setdefault(number, []).append(event)
    speeds = {n: iter(_speeds(folders[n], events)) for n, events in by_folder.items()}
    return [Hit(folders[number], *event, next(speeds[number])) for event, number in found]
