"""Serialising many messages that differ only in their stamp and in some float64 fields."""

from collections.abc import Callable, Iterator
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from rosbag_tools.bags.types import TYPES
from stress_fusion.sensors.samples import Array
from stress_fusion.ticks import SECOND_NS

_MARK_STAMP = np.array([0x5A5B5C5D, 0x1A1B1C1D], "<u4")
_MARK_VALUE = 1.2345678912345e123
_BATCH = 4096


class Serialized(NamedTuple):
    """A message as CDR, which `BagWriter.write` takes like any other."""

    type: str
    data: bytes


class Rows:
    """What `build` makes of each time and row. It is called once, and its bytes are filled in."""

    def __init__(
        self, topic: str, build: Callable[[int, list[float]], Any], times_ns: Array, rows: Array
    ) -> None:
        self.topic, self.times_ns, self._rows = topic, times_ns, rows
        marks = _MARK_VALUE * np.arange(1, rows.shape[1] + 1, dtype="<f8")
        message = build(int(_MARK_STAMP[0]) * SECOND_NS + int(_MARK_STAMP[1]), marks.tolist())
        self.type: str = message.__msgtype__
        self.template = bytes(TYPES.serialize_cdr(message, self.type, little_endian=True))
        self._places = [self.template.index(mark.tobytes()) for mark in marks]
        self._stamp_at = self.template.find(_MARK_STAMP.tobytes())

    def __iter__(self) -> Iterator[tuple[int, str, Serialized]]:
        """Log time, topic and message."""
        for first in range(0, len(self._rows), _BATCH):
            batch = slice(first, first + _BATCH)
            items = self.serialize(batch).view(f"V{len(self.template)}").ravel().tolist()
            messages = map(Serialized, repeat(self.type), items)
            yield from zip(self.times_ns[batch].tolist(), repeat(self.topic), messages)

    def serialize(self, picked: Array | slice) -> Array:
        """A row of bytes for each of some messages."""
        rows = self._rows[picked]
        grid = np.tile(np.frombuffer(self.template, np.uint8), (len(rows), 1))
        for place, column in zip(self._places, rows.T, strict=True):
            grid[:, place : place + 8].view("<f8")[:, 0] = column
        if (at := self._stamp_at) >= 0:
            stamps = np.divmod(self.times_ns[picked], SECOND_NS)
            grid[:, at : at + 8].view("<u4")[:] = np.column_stack(stamps)
        return grid
