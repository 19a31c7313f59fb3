"""Reading what `detect` wrote, with a person's corrections, for export."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from rosbag_tools.export.content import Content, Exportable, Row, label_rows, track_row
from rosbag_tools.export.schema import POSITIONS
from rosbag_tools.fleet.search import EventSource
from rosbag_tools.labels.review import TRUE
from rosbag_tools.results import Results, read_results
from rosbag_tools.results.rig import rig_of_run
from rosbag_tools.results.ticks import TICKS_FILE
from rosbag_tools.sources import Source
from stress_fusion.digests import digest_of_files
from stress_fusion.errors import Notify, StressFusionError
from stress_fusion.messages import NAMESPACE, read_objects
from stress_fusion.rig import Rig, parse_rig
from stress_fusion.sensors.samples import Array
from stress_fusion.ticks import tick_time_ns

_OBJECT_TOPICS = {f"/{NAMESPACE}/cause_objects": "cause", f"/{NAMESPACE}/attention": "attention"}


def exportable_results(source: EventSource, notify: Notify) -> Exportable:
    """One recording's results. Its ticks have the labels that ``ticks.csv`` has."""
    results = source.results or read_results(source.folder)
    header = ""
    with suppress(StressFusionError), results.path_of(TICKS_FILE).open("rb") as file:
        header = file.readline().decode(errors="replace")
    labels = re.findall(r"[\w-]+\.[\w-]+", header)
    read = partial(_read, source, results, notify)
    return Exportable(source.folder.resolve().name, labels, read)


def _read(source: EventSource, results: Results, notify: Notify, positions: bool) -> Content:
    run, review, ticks = results.run, source.review(), _ticks(results)
    if positions and (rig := parse_rig(run.rig)).gps:
        if not results.has_bag():
            raise StressFusionError(
                f"Its positions are in {run.bag_path}, which has moved or changed. "
                "Run `detect` on it where it is now."
            )
        ticks |= _positions(run.source, rig, np.asarray(ticks["time_ns"]))
    labels = []
    if review and review.covered:
        from rosbag_tools.datasets.labelling import by_layer

        unreviewed = review.unreviewed(run.duration_s, by_layer(review.covered))
        spans = [row.span for row in review.rows(TRUE)]
        labels = label_rows([*spans, *unreviewed.layers], unreviewed.labels)
    return Content(
        run.key,
        run.start_ns,
        run.duration_s,
        review.covered if review else [],
        ticks,
        review.listed if review else [(row, "draft") for row in results.drafted().rows],
        _tracks(results),
        labels,
        run.source if "front" in parse_rig(run.rig).cameras else None,
        partial(rig_of_run, run, notify=notify),
    )


def _ticks(results: Results) -> dict[str, Any]:
    """Straight into Arrow, unless edited. `Results.ticks` cannot: the light install has none."""
    path = results.path_of(TICKS_FILE)
    if digest_of_files([path]) != results.run.digests.get(TICKS_FILE):
        return dict(results.ticks)
    table = csv.read_csv(pa.BufferReader(path.read_bytes()), csv.ReadOptions(use_threads=False))
    return dict(zip(table.column_names, table.columns, strict=True))


def _positions(source: Source, rig: Rig, times_ns: Array) -> Mapping[str, Array]:
    """Results hold no positions, so they are read from the recording again."""
    from rosbag_tools.datasets.encoding import BagOrigin
    from stress_fusion.ego_motion.estimator import MotionEstimator
    from stress_fusion.encoders.registry import DRIVING_ENCODERS
    from stress_fusion.runtime import Runtime

    estimator, places = MotionEstimator(), {}
    encoders = {"imu_gps": DRIVING_ENCODERS["imu_gps"]}
    for tick, features in BagOrigin(source, rig).encode(encoders, Runtime(), lambda _: None):
        motion = estimator.step(tick, features)
        places[tick_time_ns(tick)] = motion.latitude_deg, motion.longitude_deg
    rows = [places.get(time_ns, (math.nan, math.nan)) for time_ns in times_ns.tolist()]
    return dict(zip(POSITIONS, np.reshape(rows, (-1, 2)).T, strict=True))


def _tracks(results: Results) -> list[Row]:
    layers = results.run.layers
    if not any(layers[name].known_s for name in _OBJECT_TOPICS.values() if name in layers):
        return []
    from rosbag_tools.bags import Bag
    from rosbag_tools.bags.parts import DETECTIONS_FILE

    rows: dict[tuple[int, int], Row] = {}
    with Bag(results.path_of(DETECTIONS_FILE)) as detections:
        for topic, message, time_ns in detections.messages(list(_OBJECT_TOPICS)):
            for item in read_objects(message):
                row = rows.setdefault((time_ns, item.track), track_row(time_ns, item))
                row[_OBJECT_TOPICS[topic]] = item.score
    return list(rows.values())
