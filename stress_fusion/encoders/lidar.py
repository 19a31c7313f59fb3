"""The LiDAR encoder: the ground, a bird's-eye grid and obstacle clusters of the newest sweep."""

from collections.abc import Collection

import numpy as np

from stress_fusion.encoders.base import Encoder, Feature, blank, fields
from stress_fusion.encoders.clusters import SHAPE, X_RANGE_M, Y_RANGE_M, cells_of, find_clusters
from stress_fusion.encoders.ground import find_ground
from stress_fusion.encoders.layouts import GRID_CELL_M, GRID_CORNER_M, GRID_SHAPE, LIDAR
from stress_fusion.runtime import Runtime
from stress_fusion.sensors.samples import Array, Samples

MIN_POINTS = 20
"""With fewer, the sensor is covered or broken, which is not the same as a clear road."""
OBSTACLE_M = (0.3, 4.0)
"""The heights that count. Below are kerbs and grass."""
CLEARANCE_M = 2.0
"""What has nothing under it below this height hangs over the road: a branch, a sign, a bridge."""
BODY_HALF_WIDTH_M = 1.3
"""With its mirrors."""
BONNET_M = 2.6
"""How far the vehicle may reach ahead of a sensor on its roof."""
BUMPER_M = 3.9
"""How far it may reach ahead of ``base_link``, unless the sensor is mounted further out."""


class LidarEncoder(Encoder):
    """Geometry only, which looks the same in simulation and on the road."""

    channels = ("lidar",)
    layout = LIDAR

    def load(self, channels: Collection[str], runtime: Runtime) -> None:
        runtime.limit_opencv()

    def encode(self, tick: int, samples: Samples) -> Feature:
        if not samples.get("lidar"):
            return Feature(tick)
        stamp_ns, cloud = samples["lidar"][-1]
        points = np.ascontiguousarray(cloud.decode().T, np.float32)
        x, y, _ = points
        sensor_x = cloud.origin[0] if cloud.origin else 0.0
        front = min(sensor_x + BONNET_M, max(BUMPER_M, sensor_x + 0.3))
        if cloud.origin == (0, 0, 0):  # Published in base_link, so the sensor may be anywhere.
            front = BUMPER_M
        body = (x < front) & (np.abs(y) < BODY_HALF_WIDTH_M)
        x, y, z = points.compress(_in_range(x, y) & ~body, axis=1)
        if len(z) < MIN_POINTS:
            return Feature(tick)
        plane, height = find_ground(x, y, z, cloud.origin)
        values = summarise(np.array([x, y, height]).T)
        fields(values, LIDAR)["ground"] = plane
        return Feature(tick, stamp_ns, values, "base_link")


def summarise(points: Array) -> Array:
    """Flat `LIDAR` values for Nx3 points of x, y and height above a ground at z = 0."""
    values = blank(LIDAR)
    feature = fields(values, LIDAR)
    feature["ground"] = feature["grid"] = 0
    points = np.asarray(points.T, np.float32)
    x, y, height = points
    wanted = (height > OBSTACLE_M[0]) & (height < OBSTACLE_M[1]) & _in_range(x, y)
    points = points.compress(wanted, axis=1)

    cells = cells_of(points[0], points[1])
    stands = np.zeros(SHAPE[0] * SHAPE[1], bool)
    stands[cells[points[2] < CLEARANCE_M]] = True
    points, cells = points.compress(stands[cells], axis=1), cells[stands[cells]]
    if not len(cells):
        return values

    clusters = find_clusters(points, cells)
    feature["clusters"].view(np.float32)[: clusters.size] = clusters.ravel()
    row = np.floor((points[0] - GRID_CORNER_M[0]) / GRID_CELL_M[0]).astype(np.intp)
    column = np.floor((points[1] - GRID_CORNER_M[1]) / GRID_CELL_M[1]).astype(np.intp)
    on_grid = (row >= 0) & (row < GRID_SHAPE[0]) & (column >= 0) & (column < GRID_SHAPE[1])
    index = (row * GRID_SHAPE[1] + column)[on_grid]
    np.maximum.at(feature["grid"].reshape(-1), index, points[2][on_grid])
    return values


def _in_range(x: Array, y: Array) -> Array:
    return (x > X_RANGE_M[0]) & (x < X_RANGE_M[1]) & (y > Y_RANGE_M[0]) & (y < Y_RANGE_M[1])
