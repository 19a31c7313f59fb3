"""Running the detector on few frames, and carrying its boxes through the others by optical flow."""

from collections.abc import Callable

import numpy as np

from stress_fusion.encoders.detector import Band
from stress_fusion.encoders.flow import corners_of
from stress_fusion.encoders.footage import Shot
from stress_fusion.encoders.layouts import BOX
from stress_fusion.sensors.samples import Array
from stress_fusion.ticks import TICK_HZ

PERIOD_TICKS = TICK_HZ
"""While the picture changes, the detector runs this often."""
STILL_PERIOD_TICKS = 3 * TICK_HZ
CHANGE_LEVELS = 14
"""A patch of a `flow_picture` has changed if it differs by this much: a tenth of its brightness."""
OBJECT_CORNER = 2e-3
"""Any object has a corner this strong; clouds and asphalt seldom do."""
BAND_MARGIN = 0.06
_PATCH_PX = (3, 7)
"""About the size of a person 50 m away."""
_GRID = np.stack(np.meshgrid(*[np.linspace(-0.3, 0.3, 3, dtype="f4")] * 2), axis=-1).reshape(-1, 2)
"""The points that are followed in a box, from its centre, as shares of its size."""
MIN_POINTS = 3
_INSET, _REACH_PX = 0.1, (40, 10)
MIN_PATCH_PX = 100
MIN_LIKENESS = 0.5
"""The correlation at which a box that flow has lost is found again."""
MIN_SCALING_PX = 10
"""The points of a smaller box are too close together to tell how it grows."""


class Keyframes:
    """One camera's boxes, from tick to tick."""

    def __init__(self, phase: int) -> None:
        """Cameras with another `phase` run their detectors at other ticks."""
        self._phase = phase
        self.boxes: Array = np.zeros(0, BOX)
        self._key_tick = 0
        self._key: Array | None = None

    def step(self, tick: int, shot: Shot, detect: Callable[[Band], Array]) -> Array:
        """The boxes of a shot, which are carried here unless the picture calls for the detector."""
        if self._key is not None and shot.before is not None:
            period = PERIOD_TICKS if has_changed(self._key, shot.contrast) else STILL_PERIOD_TICKS
            if (tick - self._phase) // period == (self._key_tick - self._phase) // period:
                self.boxes = carried(self.boxes, shot)
                return self.boxes.copy()
        self.boxes = detect(busy_band(shot, self.boxes))
        self._key_tick, self._key = tick, shot.contrast
        return self.boxes.copy()


def busy_band(shot: Shot, boxes: Array) -> Band:
    """The rows between bare sky and bare road or bonnet, and those of the last boxes."""
    rows = corners_of(shot.contrast, OBJECT_CORNER)[:, 1] / len(shot.contrast)
    rows = np.append(rows, boxes["corners"][:, 1::2] / shot.picture.published_size[1])
    if not len(rows):
        return 0.0, 1.0
    return max(float(rows.min()) - BAND_MARGIN, 0.0), min(float(rows.max()) + BAND_MARGIN, 1.0)


def has_changed(before: Array, after: Array) -> bool:
    """Whether any part of a `flow_picture` differs by more than noise."""
    import cv2

    return bool(cv2.blur(cv2.absdiff(before, after), _PATCH_PX).max() > CHANGE_LEVELS)


def carried(boxes: Array, shot: Shot) -> Array:
    """The boxes of the shot before that can be followed here, by the median flow within each."""
    if not len(boxes):
        return boxes
    corners = (boxes["corners"].reshape(-1, 2, 2) * shot.scale).astype(np.float32)
    centres, sizes = corners.mean(axis=1), corners[:, 1] - corners[:, 0]
    offsets = sizes[:, None] * _GRID
    ends = shot.follow((centres[:, None] + offsets).reshape(-1, 2)).end.reshape(offsets.shape)
    for row in np.flatnonzero(np.isfinite(ends[..., 0]).sum(axis=1) < MIN_POINTS):
        ends[row] = centres[row] + offsets[row] + _shift(corners[row], shot)
    boxes, kept = boxes.copy(), np.isfinite(ends[..., 0]).sum(axis=1) >= MIN_POINTS
    for row in np.flatnonzero(kept):
        found = np.isfinite(ends[row, :, 0])
        offset, end = offsets[row, found], ends[row, found]
        growth = _growth(offset, end) if sizes[row].max() >= MIN_SCALING_PX else 1.0
        centre = np.median(end - growth * offset, axis=0)
        moved = (centre + np.outer((-0.5, 0.5), growth * sizes[row])) / shot.scale
        boxes["corners"][row] = moved.clip(0, shot.picture.published_size).ravel()
    corners = boxes["corners"]
    return boxes[kept & (corners[:, 2:] > corners[:, :2]).all(axis=1)]


def _shift(corners: Array, shot: Shot) -> Array:
    """How far the middle of a box moved as a whole, or NaN.

    Flow loses a thin thing, such as a cyclist, whose background moves another way.
    """
    import cv2

    assert shot.before is not None
    inset = (corners[1] - corners[0]) * _INSET
    low, high = np.round(corners + np.stack([inset, -inset])).astype(int).clip(0)
    first, last = (low - _REACH_PX).clip(0), high + _REACH_PX
    patch = shot.before[low[1] : high[1], low[0] : high[0]]
    if patch.size < MIN_PATCH_PX:
        return np.full(2, np.nan)
    around = shot.contrast[first[1] : last[1], first[0] : last[0]]
    _, likeness, _, place = cv2.minMaxLoc(cv2.matchTemplate(around, patch, cv2.TM_CCOEFF_NORMED))
    return first + place - low if likeness > MIN_LIKENESS else np.full(2, np.nan)


def _growth(start: Array, end: Array) -> float:
    """The median factor by which the distances between points changed."""
    before, after = (np.hypot(*(points[:, None] - points).T) for points in (start, end))
    apart = before > before.max() / 3
    return float(np.clip(np.median(after[apart] / before[apart]), 0.8, 1.4))
