"""Resampling the last seconds of a signal onto an even grid, from samples at any rate."""

from collections.abc import Callable, Sequence

import numpy as np

from stress_fusion.sensors.samples import Array, Sample
from stress_fusion.ticks import SECOND_NS

_LARGEST = 1e12


class Trace:
    """Each cell is the signal's mean over that cell, or NaN in a gap or for bad samples.

    `clean` turns the readings that cannot be right into NaN. Samples further apart than
    `gap_s` are not joined.
    """

    def __init__(
        self,
        rate_hz: int,
        length_s: int,
        gap_s: float,
        clean: Callable[[Array], Array] = np.asarray,
    ) -> None:
        self.cells = np.full(rate_hz * length_s, np.nan)
        self._rate_hz = rate_hz
        self._gap_ns = round(gap_s * SECOND_NS)
        self._clean = clean
        self._waiting: list[Sample] = []
        self.stamp_ns: int | None = None
        """When the newest sample was taken."""
        self._tail = np.zeros((2, 0))  # Places, in cells past the last whole one, and values.

    def add(self, samples: Sequence[Sample]) -> None:
        """Keep samples for the next `update`."""
        self._waiting.extend(samples)

    def update(self, now_ns: int) -> Array | None:
        """The cells up to the newest sample, oldest first; None if the sensor is silent."""
        if self._waiting:
            stamps_ns = np.array([sample.stamp_ns for sample in self._waiting])
            values = np.array([sample.value for sample in self._waiting], float)
            self._waiting = []
            values = self._clean(np.where(np.abs(values) < _LARGEST, values, np.nan))
            self._extend(int(stamps_ns.min()), int(stamps_ns.max()), values)
        is_live = self.stamp_ns is not None and now_ns - self.stamp_ns <= self._gap_ns
        return self.cells if is_live else None

    def _extend(self, first_ns: int, last_ns: int, values: Array) -> None:
        if self.stamp_ns is None or first_ns - self.stamp_ns > self._gap_ns:
            self.cells = np.full(len(self.cells), np.nan)
            self.stamp_ns, self._tail = first_ns, np.array([[0.0], [values[0]]])
            values = values[1:]
        if last_ns <= self.stamp_ns or not len(values):
            return
        # Biosensors sample evenly but deliver in bursts, so only the last stamp is believed.
        span = (last_ns - self.stamp_ns) * self._rate_hz / SECOND_NS
        spread = self._tail[0, -1] + np.arange(1, len(values) + 1) * (span / len(values))
        places, values = np.hstack([self._tail, [spread, values]])
        self.stamp_ns = last_ns
        whole = int(places[-1] + 1e-6)
        if whole:
            new = _cell_means(places, values, whole)
            self.cells = np.concatenate([self.cells, new])[-len(self.cells) :]
        keep = max(int(np.searchsorted(places, whole, side="right")) - 1, 0)
        self._tail = np.array([places[keep:] - whole, values[keep:]])


def _cell_means(places: Array, values: Array, count: int) -> Array:
    """The mean, over each unit cell from zero, of the line through some points."""
    edges = np.arange(count + 1.0)
    knots = np.sort(np.concatenate([places, edges]))
    widths = knots[1:] - knots[:-1]
    heights = np.interp(knots[:-1] + widths / 2, places, values)
    good = np.isfinite(heights)
    cell = np.clip(np.floor(knots[:-1]).astype(int) + 1, 0, count + 1)
    area = np.bincount(cell, np.where(good, heights * widths, 0), count + 2)[1:-1]
    covered = np.bincount(cell, good * widths, count + 2)[1:-1]
    return np.where(covered > 0.3, area / np.maximum(covered, 0.3), np.nan)


def quantile(values: Array, share: float = 0.5) -> float:
    """A quantile of the known values, at a fraction of NumPy's cost for short arrays."""
    known = np.sort(values[np.isfinite(values)])
    return float(known[int(share * len(known))]) if len(known) else np.nan
