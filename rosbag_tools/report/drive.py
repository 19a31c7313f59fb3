"""``report.html``: one recording on one page."""

from base64 import b64encode
from collections.abc import Sequence
from datetime import datetime, timezone
from typing import Any, NamedTuple

import numpy as np

from rosbag_tools.labels.reader import EventRow
from rosbag_tools.report.page import render_page
from rosbag_tools.report.route import Route, route_of
from rosbag_tools.results.odometer import Odometer
from rosbag_tools.results.run import RunInfo
from rosbag_tools.results.ticks import Trace
from stress_fusion.sensors.samples import Array
from stress_fusion.ticks import SECOND_NS, TICK_HZ, TICK_S

REPORT_FILE = "report.html"
MAX_SAMPLES = 2 * 3600 * TICK_HZ
"""A longer drive's curves are thinned to this many points. Its events stay exact."""
_YEAR_2000_NS = 946_684_800 * SECOND_NS
"""An earlier clock counts from boot, or is a simulator's."""


class StressDuring(NamedTuple):
    """Stress while a label ran."""

    layer: str
    label: str
    seconds: float
    mean: float


def render_report(
    run: RunInfo, trace: Trace, events: Sequence[EventRow], pictures: Sequence[bytes | None]
) -> str:
    """The page, given a JPEG or None for each event."""
    route = route_of(trace)
    speeds = Odometer.of(trace.time_s, trace.speed_mps).mean_speeds(
        [event.start_s for event in events], [event.end_s for event in events]
    )
    encoded = [picture and b64encode(picture).decode() for picture in pictures]
    started = datetime.fromtimestamp(run.start_ns // SECOND_NS, timezone.utc)
    return render_page(
        "report.html.j2",
        run=run,
        started=f"{started:%Y-%m-%d %H:%M} UTC" if run.start_ns > _YEAR_2000_NS else "",
        rows=list(zip(events, speeds, encoded, strict=True)),
        has_pictures=any(pictures),
        route_source=route.source if route else "",
        stress=stress_by_label(trace, events),
        data=_curves(run, trace, route) | {"events": [event.span for event in events]},
    )


def stress_by_label(trace: Trace, events: Sequence[EventRow]) -> list[StressDuring]:
    """Mean stress in each manoeuvre and cause, highest first, then outside all of them."""
    stress = trace.probabilities["stress"]["stressed"]
    known = np.isfinite(stress)
    during: dict[tuple[str, str], Array] = {}
    calm = known.copy()
    for event in events:
        if event.layer not in ("attention", "stress"):
            edges_s = np.array([event.start_s, event.end_s]) - TICK_S / 2
            ticks = slice(*np.searchsorted(trace.time_s, edges_s))
            mask = during.setdefault((event.layer, event.label), np.zeros_like(known))
            mask[ticks] = known[ticks]
            calm[ticks] = False
    during["", "the rest of the drive" if during else "the whole drive"] = calm
    rows = [
        StressDuring(*name, int(mask.sum()) * TICK_S, float(stress[mask].mean()))
        for name, mask in during.items()
        if mask.any()
    ]
    return sorted(rows, key=lambda row: (not row.layer, -row.mean))


def _curves(run: RunInfo, trace: Trace, route: Route | None) -> dict[str, Any]:
    """Everything by tick, as base64: float32 for signals, and a byte for a probability."""
    stride = max(1, -(-len(trace.time_s) // MAX_SAMPLES))

    def floats(values: Array) -> str:
        return b64encode(values[::stride].astype("<f4").tobytes()).decode()

    def chances(values: Array) -> str:
        steps = np.nan_to_num(np.round(values[::stride] * 250), nan=255)
        return b64encode(steps.astype(np.uint8).tobytes()).decode()

    return {
        "duration_s": max(run.duration_s, float(trace.time_s[-1]), TICK_S),
        "step_s": stride * TICK_S,
        "time_s": floats(trace.time_s),
        "speed_mps": floats(trace.speed_mps),
        "yaw_rate_radps": floats(trace.yaw_rate_radps),
        "route": route and {"east_m": floats(route.east_m), "north_m": floats(route.north_m)},
        "layers": [
            {
                "name": layer,
                "why": run.layers[layer].why,
                "labels": [(n, chances(p)) for n, p in labels.items() if np.isfinite(p).any()],
            }
            for layer, labels in trace.probabilities.items()
        ],
    }
