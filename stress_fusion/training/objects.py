"""Teaching a network which object is the cause, and which ones deserve attention.

A recording may hold *marks*: for each tick, rows of ``kind, x, y, role`` that place such objects
in ``base_link``. The kind indexes `KINDS`, the role is a sum of `ATTENDED` and `CAUSE`, and an
unused row is NaN. Without marks, a network learns to point from the labels alone.
"""

import numpy as np

from stress_fusion.inference.observer import Observation
from stress_fusion.sensors.samples import Array
from stress_fusion.tracking.detections import OBSTACLE, SIGN
from stress_fusion.tracking.tokens import MAX_OBJECTS
from stress_fusion.tracking.tracker import COMPATIBLE_KINDS

ATTENDED, CAUSE = 1, 2


def object_targets(marks: Array | None, observation: Observation) -> dict[str, Array]:
    """For each row of the observation's objects: 1 if it is marked, 0 if not, NaN if unused."""
    targets = np.full((2, MAX_OBJECTS), np.nan, np.float32)
    tracks = observation.tracks
    if marks is not None and len(tracks):
        targets[:, : len(tracks)] = 0
        for kind, x_m, y_m, role in marks[np.isfinite(marks[:, 0])].tolist():
            distances = _distances(tracks, int(kind), x_m, y_m)
            if distances.min() < 1:
                targets[:, distances.argmin()] = bool(int(role) & CAUSE), bool(int(role) & ATTENDED)
        if "camera" not in observation.present:
            targets[1] = np.nan
    return {"cause_objects": targets[0], "attention_objects": targets[1]}


def _distances(tracks: Array, kind: int, x_m: float, y_m: float) -> Array:
    """To each track, where below 1 is a match. A camera errs mostly along its line of sight."""
    range_m = max(float(np.hypot(x_m, y_m)), 1.0)
    gap_x, gap_y = tracks["state"][:, 0] - x_m, tracks["state"][:, 1] - y_m
    along, across = (gap_x * x_m + gap_y * y_m) / range_m, (gap_y * x_m - gap_x * y_m) / range_m
    by_camera = tracks["lidar_rate"] < 0.5
    slack = 1 + (SIGN <= kind < OBSTACLE)
    distances = np.hypot(
        along / (2.5 + 0.35 * range_m * by_camera), across / (1.3 + 0.08 * range_m * by_camera)
    )
    return np.where(COMPATIBLE_KINDS[tracks["kind"], kind], distances / slack, np.inf)
