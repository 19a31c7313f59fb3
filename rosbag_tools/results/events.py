"""A scene's event as a row of ``events.csv``."""

import math

from rosbag_tools.labels.reader import EventRow
from stress_fusion.scene import Event
from stress_fusion.ticks import SECOND_NS


def row_of(event: Event, start_ns: int, end_ns: int) -> EventRow:
    """An event's row, cut to the recording so that it can serve as a label."""
    last_s = (end_ns - start_ns) * 1000 // SECOND_NS / 1000
    start_s, end_s = (
        min(max(0.0, round((time_ns - start_ns) / SECOND_NS, 3)), last_s)
        for time_ns in (event.start_ns, event.end_ns)
    )
    row = EventRow(start_s, end_s, event.layer, event.label, round(float(event.confidence), 3))
    if item := event.object:
        range_m = round(item.range_m, 2) if math.isfinite(item.range_m) else None
        row = row._replace(track=int(item.track), range_m=range_m)
        if item.box:
            x1, y1, x2, y2 = (max(0.0, round(float(value), 1)) for value in item.box)
            row = row._replace(x1=x1, y1=y1, x2=x2, y2=y2)
    return row
