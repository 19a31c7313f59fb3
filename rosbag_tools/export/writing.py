"""Writing an export: one Parquet file for each table, a recording at a time.

What only bags, videos or datasets need is imported late, as it takes longer than most exports.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from rosbag_tools.export.content import Content, Exportable, Row
from rosbag_tools.export.from_results import exportable_results
from rosbag_tools.export.schema import POSITIONS, schemas
from rosbag_tools.fleet.search import Query, check_labels, event_sources
from rosbag_tools.results.run import date_of
from stress_fusion.errors import Notify, StressFusionError, log_warning
from stress_fusion.files import atomic_write
from stress_fusion.progress import tracked
from stress_fusion.ticks import SECOND_NS


@dataclass(frozen=True)
class Videos:
    """Which events get an MP4, and how."""

    labels: Sequence[str] = ()
    """As in `Query`. With none given, all do."""
    margin_s: float = 2.0
    rig_file: Path | None = None
    """For a dataset, the rig that it was made with."""


def export(
    paths: Sequence[Path | str],
    out: Path | str,
    *,
    positions: bool = False,
    videos: Videos | None = None,
    notify: Notify = log_warning,
) -> dict[str, int]:
    """Export folders of results, or datasets, into a new folder. Gives each table's row count.

    A recording that cannot be read is left out, and raised last.
    """
    items, out = _exportables(list(map(Path, paths)), videos or Videos(), notify), Path(out)
    labels = dict.fromkeys(label for item in items for label in item.labels)
    tables, failures = schemas(labels, positions), []
    counts = dict.fromkeys(tables, 0)
    with atomic_write(out) as draft, ExitStack() as stack:
        draft.mkdir()
        files = {x: stack.enter_context((draft / f"{x}.parquet").open("wb")) for x in tables}
        writers = {
            table: stack.enter_context(
                parquet.ParquetWriter(file, tables[table], compression="zstd")
            )
            for table, file in files.items()
        }
        for name, item in tracked(_uniquely_named(items), "Exporting", len(items)):
            try:
                content = item.read(positions)
                events = _event_rows(content)
                if videos and (chosen := _with_labels(events, videos.labels)):
                    from rosbag_tools.export.videos import write_videos

                    write_videos(content, chosen, draft, name, videos.margin_s, notify)
            except StressFusionError as error:
                failures.append(f"{name}: {error}")
                continue
            for table, columns in _columns(content, events).items():
                part = _table(name, columns, tables[table])
                if part.num_rows:
                    writers[table].write_table(part)
                counts[table] += part.num_rows
        if len(failures) == len(items):
            raise StressFusionError("\n".join(["Nothing could be exported.", *failures]))
    if failures:
        raise StressFusionError("\n".join([f"{out} is written without these:", *failures]))
    return counts


def _exportables(paths: Sequence[Path], videos: Videos, notify: Notify) -> list[Exportable]:
    datasets = [path for path in paths if _is_dataset(path)]
    if not datasets:
        sources = event_sources(paths)
        check_labels(Query(videos.labels), sources, [])
        return [exportable_results(source, notify) for source in sources]
    if len(datasets) < len(paths):
        raise StressFusionError(
            f"{datasets[0]} is a dataset, and not all the others are. Export results and datasets "
            "apart: the ticks of one hold probabilities, and those of the other labels."
        )
    from rosbag_tools.export.from_dataset import exportable_recording
    from stress_fusion.training.dataset import load_dataset

    recordings = chain(*map(load_dataset, dict.fromkeys(map(Path.resolve, datasets))))
    return [exportable_recording(item, videos.rig_file, notify) for item in recordings]


def _is_dataset(path: Path) -> bool:
    if not (path / "recordings").is_dir():
        return False
    from stress_fusion.training.dataset import RECORDING_FILE

    return any(path.glob(f"recordings/*/{RECORDING_FILE}"))


def _uniquely_named(items: Sequence[Exportable]) -> Iterator[tuple[str, Exportable]]:
    taken: set[str] = set()
    for item in items:
        name = os.fsencode(item.name).decode(errors="replace")
        choices = chain([name], (f"{name}-{number}" for number in count(2)))
        name = next(x for x in choices if x.casefold() not in taken)
        taken.add(name.casefold())
        yield name, item


def _event_rows(content: Content) -> list[Row]:
    rows: list[Row] = [event._asdict() | {"state": state} for event, state in content.events]
    times_s = np.asarray(content.ticks["time_s"])
    for row in rows:
        if date_of(content.start_ns):
            row["clock"] = content.start_ns + round(row["start_s"] * SECOND_NS)
        if len(times_s) and POSITIONS[0] in content.ticks:
            tick = min(times_s.searchsorted(row["start_s"]), len(times_s) - 1)
            row |= {name: content.ticks[name][tick] for name in POSITIONS}
    return rows


def _with_labels(events: list[Row], labels: Sequence[str]) -> list[Row]:
    terms, _ = Query(labels).terms
    return [
        row
        for row in events
        if not terms or any(term.matches((0, 0, row["layer"], row["label"], 0)) for term in terms)
    ]


def _columns(content: Content, events: list[Row]) -> dict[str, Mapping[str, Any]]:
    """By table and column."""
    about = {
        name: getattr(content, name)
        for name in ("key", "start_ns", "duration_s", "annotated", "group", "split")
    }
    about["clock"] = date_of(content.start_ns) and content.start_ns
    tracks = [
        row | {"time_s": round((row["time_ns"] - content.start_ns) / SECOND_NS, 3)}
        for row in content.tracks
    ]
    tables = {"recordings": [about], "events": events, "tracks": tracks, "labels": content.labels}
    return {"ticks": content.ticks} | {
        table: {name: [row.get(name) for row in rows] for name in set(chain(*rows))}
        for table, rows in tables.items()
    }


def _table(recording: str, columns: Mapping[str, Any], schema: pa.Schema) -> pa.Table:
    """The columns that a schema names. NaN, and a column that is not given, become null."""
    length = len(next(iter(columns.values()), ()))
    arrays = [pa.repeat(recording, length)]
    for field in list(schema)[1:]:
        values = columns.get(field.name, pa.nulls(length))
        if not isinstance(values, pa.Array | pa.ChunkedArray):
            values = pa.array(values, from_pandas=True)
        arrays.append(values.cast(field.type, safe=False))
    return pa.table(arrays, schema=schema)
