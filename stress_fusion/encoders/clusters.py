"""Clustering LiDAR obstacle points by connected components on a bird's-eye grid."""

import numpy as np

from stress_fusion.encoders.layouts import MAX_CLUSTERS
from stress_fusion.sensors.samples import Array

X_RANGE_M = (-8.0, 70.0)
Y_RANGE_M = (-24.0, 24.0)
CELL_M = (0.4, 0.25)
"""Points within two cells are joined: far enough along a car's side, not across to the next."""
SHAPE = (
    int((X_RANGE_M[1] - X_RANGE_M[0]) / CELL_M[0]) + 3,
    int((Y_RANGE_M[1] - Y_RANGE_M[0]) / CELL_M[1]) + 3,
)
CAR_WIDTH_M = (1.2, 2.8)
CAR_LENGTH_M = 4.8
LONGEST_VEHICLE_M = 19.0


def cells_of(x: Array, y: Array) -> Array:
    """The flat index into `SHAPE` of points within the ranges."""
    rows = ((x - X_RANGE_M[0]) / CELL_M[0]).astype(np.intp)
    return rows * SHAPE[1] + ((y - Y_RANGE_M[0]) / CELL_M[1]).astype(np.intp)


def find_clusters(points: Array, cells: Array) -> Array:
    """Rows in the `CLUSTER` layout for 3xN points of x, y and height, most relevant first."""
    import cv2

    occupied = np.zeros(SHAPE[0] * SHAPE[1], np.uint8)
    for offset in (0, 1, SHAPE[1], SHAPE[1] + 1):
        occupied[cells + offset] = 1
    labels = cv2.connectedComponents(occupied.reshape(SHAPE), ltype=cv2.CV_16U)[1].ravel()[cells]
    points, starts, counts = _grouped(points, labels)
    low, high = _bounds(points, starts)
    parents = _parent_cars(low, high)
    if parents is not None:
        points, starts, counts = _grouped(points, np.repeat(parents.astype(np.uint16), counts))
        low, high = _bounds(points, starts)

    centre = np.add.reduceat(points[:2], starts, axis=1, dtype=float) / counts
    x, y = points[:2] - np.repeat(centre.astype(np.float32), counts, axis=1)
    angle = np.arctan2(np.add.reduceat(2 * x * y, starts), np.add.reduceat(x * x - y * y, starts))
    cos, sin = np.repeat([np.cos(angle / 2), np.sin(angle / 2)], counts, axis=1)
    least, most = _bounds(np.array([x * cos + y * sin, y * cos - x * sin]), starts)
    width, length = np.sort(most - least, axis=0)

    rows = np.vstack([low[:2], high[:2], centre, length, width, high[2]]).T
    # Close by, anything solid returns several points. One or two are dust, rain or exhaust.
    solid = counts >= 3 - (np.hypot(*centre) > 15)
    cost = _irrelevance(low, high, length, width)
    return rows[solid][np.argsort(cost[solid], kind="stable")[:MAX_CLUSTERS]]


def _grouped(points: Array, labels: Array) -> tuple[Array, Array, Array]:
    """The points in the order of their labels, with where each label starts and its count."""
    counts = np.bincount(labels)
    counts = counts[counts > 0]
    return points.take(np.argsort(labels, kind="stable"), axis=1), counts.cumsum() - counts, counts


def _bounds(points: Array, starts: Array) -> tuple[Array, Array]:
    return np.minimum.reduceat(points, starts, axis=1), np.maximum.reduceat(points, starts, axis=1)


def _parent_cars(low: Array, high: Array) -> Array | None:
    """For each cluster the car that it is a piece of, or itself. None if there are no pieces.

    Beams graze a car's roof and side, and leave strips on them that are far from its near face.
    """
    across = high[1] - low[1]
    faces = np.flatnonzero((across > CAR_WIDTH_M[0]) & (across < CAR_WIDTH_M[1]) & (low[0] > 0))
    if not len(faces):
        return None
    faces = faces[np.argsort(low[0, faces], kind="stable")]
    face_low, face_high = low[:, faces, None], high[:, faces, None]
    inside = (
        (low[0] > face_low[0])
        & (high[0] < face_low[0] + CAR_LENGTH_M)
        & (low[1] > face_low[1] - 0.25)
        & (high[1] < face_high[1] + 0.25)
        & (high[2] < face_high[2] + 0.7)
        & ((low[2] > 0.8) | (across < 0.3))
    )
    if not inside.any():
        return None
    parents = np.where(inside.any(axis=0), faces[inside.argmax(axis=0)], np.arange(len(across)))
    return parents[parents]


def _irrelevance(low: Array, high: Array, length: Array, width: Array) -> Array:
    """How little each cluster matters: far, aside, behind, or not the shape of a road user."""
    ahead, aside = np.maximum(low[:2], 0) + np.maximum(-high[:2], 0)
    distance = np.hypot(ahead * np.where(high[0] < 0, 5, 1), 5 * aside)
    wall = (length > LONGEST_VEHICLE_M) | ((length > 6) & (width < 0.6))
    scenery = wall | (high[2] < 0.6) | ((high[2] > 2.4) & (length < 1.5))
    return distance * (1 + scenery)
