"""PointCloud2 messages to points."""

from typing import Any

import numpy as np

from stress_fusion.errors import StressFusionError
from stress_fusion.sensors.messages import payload
from stress_fusion.sensors.samples import Array

MAX_POINTS = 16_000_000
MAX_COORDINATE_M = 1e7
"""Beyond this a value is a driver's mark for no return."""
DATATYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 8: "f8"}


def decode_cloud(message: Any) -> Array:
    """Nx3 float32 points in the sensor's frame, without the beams that had no return.

    Those come as NaN or as (0, 0, 0), whatever ``is_dense`` says.
    """
    height, width, step = int(message.height), int(message.width), int(message.point_step)
    if height * width > MAX_POINTS:
        raise StressFusionError(
            f"The cloud has {height * width:,} points; the limit is {MAX_POINTS:,}."
        )
    if height * width == 0:
        return np.empty((0, 3), np.float32)
    data = payload(message.data)
    row_bytes = width * step
    # Drivers often leave row_step at 0 or stale, so it counts only if the payload has padding.
    row_step = row_bytes if len(data) == height * row_bytes else int(message.row_step)
    if row_step < row_bytes or not (
        (height - 1) * row_step + row_bytes <= len(data) <= height * row_step
    ):
        raise StressFusionError(
            f"A cloud of {width}x{height} points of {step} bytes cannot be {len(data)} bytes."
        )
    columns = [_column(message, name) for name in "xyz"]
    points = np.empty((3, height, width), np.float32)
    with np.errstate(over="ignore", invalid="ignore"):
        for axis, (dtype, offset) in zip(points, columns, strict=True):
            axis[...] = np.ndarray((height, width), dtype, data, offset, (row_step, step))
        flat = points.reshape(3, -1)
        reach = np.abs(flat).max(axis=0)
        return np.ascontiguousarray(flat.compress((reach > 0) & (reach < MAX_COORDINATE_M), 1).T)


def _column(message: Any, name: str) -> tuple[np.dtype[Any], int]:
    for field in message.fields:
        if field.name.lower() == name and field.datatype in DATATYPES:
            dtype = np.dtype((">" if message.is_bigendian else "<") + DATATYPES[field.datatype])
            if field.offset + dtype.itemsize > message.point_step:
                raise StressFusionError(f"The cloud's field {name} lies outside its points.")
            return dtype, int(field.offset)
    found = ", ".join(field.name for field in message.fields) or "none"
    raise StressFusionError(f"The cloud has no numeric field {name}. Its fields are: {found}.")
