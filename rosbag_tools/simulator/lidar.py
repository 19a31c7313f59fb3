"""A spinning LiDAR on the roof, ray-cast against the ground and the actors' boxes."""

import numpy as np

from rosbag_tools.simulator.actors import KINDS, Actors
from rosbag_tools.simulator.camera import rotation
from stress_fusion.sensors.samples import Array

COLUMNS = 600
RANGE_M = 60.0
_RESOLUTION_M = 1 / 128
"""Coarse coordinates halve the size of a bag."""
_WHOLE = ((1.0, 1.0, 0.0, 1.0),)
_PARTS = {  # shares of the actor's length and width, and of its height at the bottom and the top
    "car": ((1.0, 1.0, 0.15, 0.64), (0.6, 0.8, 0.64, 1.0)),
    "person": ((0.8, 0.8, 0.0, 0.85), (0.45, 0.35, 0.85, 1.0)),
    "cyclist": ((1.0, 0.25, 0.0, 0.5), (0.35, 0.85, 0.3, 1.0)),
    "motorcycle": ((1.0, 0.5, 0.0, 0.55), (0.35, 0.85, 0.3, 1.0)),
    "tree": ((0.75, 0.75, 0.0, 1.0),),
} | dict.fromkeys(("van", "truck", "bus"), ((1.0, 1.0, 0.12, 1.0),))


class Lidar:
    """Its place, its beams and the way it faces vary."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self.position_m = rng.uniform((0.6, -0.1, 1.65), (1.6, 0.1, 2.1))
        yaw_rad = rng.choice((0, 0, -np.pi / 2, np.pi)) + rng.uniform(-0.03, 0.03)
        self.rotation = rotation(0, 0, yaw_rad)
        beams = rng.choice((16, 24, 32))
        self._slopes = np.tan(np.radians(np.linspace(-9 - 0.4 * beams, 4, beams)))
        self._rays = np.exp(2j * np.pi * (np.arange(COLUMNS) + 0.5) / COLUMNS)

    def sweep(self, actors: Actors, forward_mps2: float, leftward_mps2: float) -> Array:
        """Nx3 float32 points in the sensor's frame, which leans as the vehicle accelerates."""
        ground_m = self.position_m[2] / np.maximum(-self._slopes, 1e-6)
        reach_m = self._reach(actors, ground_m)
        points = self._points(reach_m, self._rng.random(reach_m.shape) > 0.03)
        lean = rotation(0.004 * leftward_mps2, -0.003 * forward_mps2, 0)
        points = points @ (lean @ self.rotation)
        return (np.round(points / _RESOLUTION_M) * _RESOLUTION_M).astype(np.float32)

    def obstacles(self, actors: Actors) -> Array:
        """Only a sweep's points on actors, in ``base_link``: much cheaper than all of it."""
        points = self._points(self._reach(actors, np.inf))
        return (points + self.position_m)[self._rng.random(len(points)) > 0.1]

    def _points(self, reach_m: Array, returned: Array | bool = True) -> Array:
        """The noisy points of the beams that hit something within range."""
        columns, beams = np.nonzero((reach_m < RANGE_M) & returned)
        level_m = reach_m[columns, beams] + self._rng.normal(0, 0.02, len(beams))
        level = level_m * self._rays[columns]
        return np.stack([level.real, level.imag, level_m * self._slopes[beams]], axis=1)

    def _reach(self, actors: Actors, ground_m: Array | float) -> Array:
        """By column and beam, the level distance to the nearest box, or else to the ground."""
        parts = [
            (row, *part)
            for row, kind in enumerate(actors.kind.tolist())
            for part in _PARTS.get(KINDS[kind], _WHOLE)
        ]
        table = np.array(parts).reshape(-1, 5)
        rows = table[:, 0].astype(int)
        half_m = table[:, 1:3] * actors.size_m[rows, :2] / 2
        heights_m = table[:, 3:] * actors.size_m[rows, 2:] + actors.bottom_m[rows, None]
        heights_m -= self.position_m[2]

        into_box = np.exp(-1j * actors.heading_rad[rows, None])
        centres = (actors.x_m + 1j * actors.y_m)[rows, None] - complex(*self.position_m[:2])
        centres, rays = centres * into_box, self._rays * into_box
        enter_x, leave_x = _slab(centres.real, half_m[:, :1], rays.real)
        enter_y, leave_y = _slab(centres.imag, half_m[:, 1:], rays.imag)
        enter_m, leave_m = np.maximum(enter_x, enter_y), np.minimum(leave_x, leave_y)
        boxes, columns = np.nonzero((enter_m > 0) & (enter_m < leave_m) & (enter_m < RANGE_M))

        low_m, high_m = heights_m[boxes, :1], heights_m[boxes, 1:]
        enter_z, leave_z = _slab((low_m + high_m) / 2, (high_m - low_m) / 2, self._slopes)
        hit_m = np.maximum(enter_m[boxes, columns, None], enter_z)
        missed = hit_m >= np.minimum(leave_m[boxes, columns, None], leave_z)
        reach_m = np.full((COLUMNS, len(self._slopes)), ground_m)
        np.minimum.at(reach_m, columns, np.where(missed, np.inf, hit_m))
        return reach_m


def _slab(centre: Array, half: Array, rate: Array) -> tuple[Array, Array]:
    """The slab test: where a ray from zero enters and leaves an interval on one axis."""
    rate = np.where(rate == 0, 1e-9, rate)
    middle, spread = centre / rate, half / np.abs(rate)
    return middle - spread, middle + spread
