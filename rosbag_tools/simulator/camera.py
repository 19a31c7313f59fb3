"""The front camera: where it sits, and where things fall in its image."""

from itertools import product

import numpy as np

from rosbag_tools.simulator.actors import KINDS, Actors
from stress_fusion.sensors.samples import Array

WIDTH, HEIGHT = 640, 360
NEAR_M = 0.5
_BOX = np.array(list(product((-0.5, 0.5), (-0.5, 0.5), (0.0, 1.0))))
_OPAQUE = [KINDS.index(kind) for kind in ("car", "van", "truck", "bus")]


def rotation(roll_rad: float, pitch_rad: float, yaw_rad: float) -> Array:
    """From a frame that is turned by these angles to its parent."""
    matrix = np.eye(3)
    for angle, (a, b) in ((yaw_rad, (0, 1)), (pitch_rad, (2, 0)), (roll_rad, (1, 2))):
        turn = np.eye(3)
        turn[[a, a, b, b], [a, b, a, b]] = (
            np.cos(angle),
            -np.sin(angle),
            np.sin(angle),
            np.cos(angle),
        )
        matrix = matrix @ turn
    return matrix


class Camera:
    """A pinhole camera behind the windscreen or on the roof, never quite straight."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.position_m = rng.uniform((1.1, -0.15, 1.25), (2.0, 0.15, 1.75))
        tilt = rotation(*rng.uniform((-0.01, -0.04, -0.02), (0.01, 0.02, 0.02)))
        self.rotation = tilt @ rotation(-np.pi / 2, 0, -np.pi / 2)
        """From the optical frame to ``base_link``."""
        self.focal_px = WIDTH / 2 / np.tan(np.radians(rng.uniform(68, 82)) / 2)
        self.centre_px = np.array([WIDTH, HEIGHT]) / 2 + rng.uniform(-5, 5, 2)

    def optical(self, points_m: Array) -> Array:
        return (points_m - self.position_m) @ self.rotation

    def pixels(self, optical_m: Array) -> Array:
        depth_m = np.maximum(optical_m[..., 2:], NEAR_M)
        return self.focal_px * optical_m[..., :2] / depth_m + self.centre_px

    def boxes(self, actors: Actors) -> Array:
        """Each actor's x1, y1, x2, y2 within the image; NaN if it is outside."""
        corners = _BOX * actors.size_m[:, None]
        ground = (corners[..., 0] + 1j * corners[..., 1]) * np.exp(1j * actors.heading_rad)[:, None]
        ground += (actors.x_m + 1j * actors.y_m)[:, None]
        up_m = corners[..., 2] + actors.bottom_m[:, None]
        optical = self.optical(np.stack([ground.real, ground.imag, up_m], axis=-1))
        pixels = np.clip(self.pixels(optical), 0, (WIDTH, HEIGHT))
        boxes = np.concatenate([pixels.min(axis=1), pixels.max(axis=1)], axis=1)
        outside = (boxes[:, 2:] - boxes[:, :2] < 1).any(axis=1)
        boxes[outside | (optical[..., 2].max(axis=1) < 2 * NEAR_M)] = np.nan
        return boxes


def hidden(actors: Actors, boxes: Array) -> Array:
    """The largest share of each box that one nearer vehicle covers."""
    range_m = np.hypot(actors.x_m, actors.y_m)
    low, high = boxes[:, :2], boxes[:, 2:]
    overlap = np.minimum(high[:, None], high) - np.maximum(low[:, None], low)
    share = np.nan_to_num(overlap.clip(0).prod(axis=2) / (high - low).prod(axis=1)[:, None])
    covers = (range_m < range_m[:, None]) & np.isin(actors.kind, _OPAQUE)
    return (share * covers).max(axis=1, initial=0)
