"""Reading an OpenStreetMap extract into an index, in batches, so that memory stays bounded."""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import osmium
from osmium.filter import TagFilter

from stress_fusion.errors import StressFusionError
from stress_fusion.roads.tags import MARK_TAGS, ROAD_KINDS, marks_of, road_of
from stress_fusion.roads.tiles import (
    NODE,
    ROAD,
    SCHEMA,
    SEGMENT,
    TILE_UNITS,
    UNITS_PER_DEGREE,
    tile_at,
)
from stress_fusion.sensors.samples import Array

_BATCH_NODES = 100_000
_LONGEST_UNITS = 2 * UNITS_PER_DEGREE
"""No road runs this far from one node to the next, unless a node is misplaced."""
_FORMATS = {b"\x1f\x8b": "osm.gz", b"BZ": "osm.bz2", b"\0\0": "osm.pbf"}
"""By a file's first bytes, since browsers unpack and rename what they download."""


def write_index(source: Path, index: Path) -> None:
    """Index an extract. The folder of the index also takes a scratch file of node locations."""
    with source.open("rb") as stream:
        file = osmium.io.File(str(source), _FORMATS.get(stream.read(2), "osm"))
    store = osmium.index.create_map(f"sparse_file_array,{index.with_suffix('.nodes')}")
    locations = osmium.NodeLocationsForWays(store)
    locations.ignore_errors()
    with closing(sqlite3.connect(index)) as database:
        database.executescript(f"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; {SCHEMA}")
        try:
            if not _fill(database, file, osmium.osm.NODE | osmium.osm.WAY, store, locations):
                # Overpass may write nodes after their ways. By now all of them are in the store.
                database.execute("DELETE FROM segments")
                _fill(database, file, osmium.osm.WAY, store, locations)
        except (RuntimeError, ValueError, IndexError, osmium.InvalidLocationError) as error:
            raise StressFusionError(
                f"The map {source} is damaged, cut short, or not an OpenStreetMap file ({error}). "
                "Download it again, as .osm, .osm.gz, .osm.bz2 or .osm.pbf."
            ) from error
        database.commit()
        if not database.execute("SELECT 1 FROM segments").fetchone():
            raise StressFusionError(
                f"The map {source} has no roads. It needs ways with a highway tag, and their nodes."
            )


def _fill(database: sqlite3.Connection, file: Any, kinds: Any, store: Any, locations: Any) -> bool:
    """Enter the marks and roads in one pass. Tells whether every node came before the roads."""
    roads, marks = TagFilter(*(("highway", kind) for kind in ROAD_KINDS)), TagFilter(*MARK_TAGS)
    roads.enable_for(osmium.osm.WAY)
    marks.enable_for(osmium.osm.NODE)
    ways = _enter_marks(database, _read(file, kinds, roads, locations, marks))
    first_way = list(islice(ways, 1))
    size_at_first_way = store.used_memory()
    for segments in _segments(file, chain(first_way, ways)):
        database.executemany("INSERT INTO segments VALUES (?, ?)", _by_tile(segments))
    return bool(store.used_memory() == size_at_first_way)  # It grows with every node.


def _enter_marks(database: sqlite3.Connection, items: Iterator[Any]) -> Iterator[Any]:
    """Enter the nodes among some items, and pass on the ways."""
    for item in items:
        if item.is_node():
            row = item.id, marks_of(item.tags)
            database.execute("INSERT OR REPLACE INTO marks VALUES (?, ?)", row)
        else:
            yield item


def _read(file: Any, kind: Any, *handlers: Any) -> Iterator[Any]:
    with osmium.io.Reader(file, kind) as reader:
        yield from osmium.OsmFileIterator(reader, *handlers)


def _segments(file: Any, roads: Iterator[Any]) -> Iterator[Array]:
    @cache
    def drawn() -> dict[int, tuple[int, int, int]]:
        """An editor gives new nodes negative ids, whose locations osmium does not keep."""
        nodes = _read(file, osmium.osm.NODE)
        return {n.id: (n.id, n.location.y, n.location.x) for n in nodes if n.id < 0}

    ways: list[tuple[Any, int]] = []
    nodes: list[tuple[int, int, int]] = []
    for way in roads:
        if way.tags.get("area") == "yes":
            continue
        own = [(node.ref, node.location.y, node.location.x) for node in way.nodes]
        if own and min(own)[0] < 0:
            own = [drawn().get(node[0], node) for node in own]
        ways.append((road_of(way.tags), len(own)))
        nodes += own
        if len(nodes) > _BATCH_NODES:
            yield _joined(ways, nodes)
            ways, nodes = [], []
    if nodes:
        yield _joined(ways, nodes)


def _joined(ways: list[tuple[Any, int]], nodes: list[tuple[int, int, int]]) -> Array:
    """Each way's segments, without those whose nodes the extract has cut off."""
    roads, counts = zip(*ways, strict=True)
    points, way = np.array(nodes, NODE), np.repeat(np.arange(len(ways)), counts)
    is_placed = np.abs(points["y"]) <= 90 * UNITS_PER_DEGREE
    keep = is_placed[:-1] & is_placed[1:] & (np.diff(way) == 0) & (np.diff(points["id"]) != 0)
    segments = np.empty(keep.sum(), SEGMENT)
    segments["start"], segments["end"] = points[:-1][keep], points[1:][keep]
    segments["road"] = np.array(list(roads), ROAD)[way[1:][keep]]
    return segments


def _by_tile(segments: Array) -> Iterator[tuple[int, bytes]]:
    """A segment goes into the tiles of its ends, and those that it runs through."""
    start, end = (
        np.array([segments[name]["y"], segments[name]["x"]], np.int64) for name in ("start", "end")
    )
    span = np.abs(end - start).max(axis=0)
    counts = np.where(span < _LONGEST_UNITS, 2 + span // (TILE_UNITS // 16), 0)
    rows = np.repeat(np.arange(len(segments)), counts)
    step = np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]
    tiles = tile_at(*(start[:, rows] + (end - start)[:, rows] * step // (counts[rows] - 1)))
    tiles, rows = np.divmod(np.unique(tiles * len(segments) + rows), len(segments))
    numbers, firsts = np.unique(tiles, return_index=True)
    for tile, part in zip(numbers.tolist(), np.split(rows, firsts[1:]), strict=False):
        yield tile, zlib.compress(segments[part].tobytes(), 1)
