"""The front camera: where it sits, and where things fall in its image."""

from itertools import product

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from rosbag_tools.simulator.actors import KINDS, Actors
from stress_fusion.encoders.boxes import overlaps
from stress_fusion.sensors.mounts import OPTICAL
from stress_fusion.sensors.samples import Array

WIDTH, HEIGHT = 640, 360
NEAR_M = 0.5
_BOX = np.array(list(product((-0.5, 0.5), (-0.5, 0.5), (0.0, 1.0))))
_OPAQUE = [KINDS.index(kind) for kind in ("car", "van", "truck", "bus")]


def rotation(roll_rad: float, pitch_rad: float, yaw_rad: float) -> Array:
    """The rotation matrix of roll, pitch and yaw about the fixed axes."""
    return Rotation.from_euler("xyz", (roll_rad, pitch_rad, yaw_rad)).as_matrix()


class Camera:
    """A pinhole camera behind the windscreen or on the roof, never quite straight."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.position_m = rng.uniform((1.1, -0.15, 1.25), (2.0, 0.15, 1.75))
        tilt = rotation(*rng.uniform((-0.01, -0.04, -0.02), (0.01, 0.02, 0.02)))
        self.rotation = tilt @ OPTICAL[:3, :3]
        """From the optical frame to ``base_link``."""
        self.focal_px = WIDTH / 2 / np.tan(np.radians(rng.uniform(68, 82)) / 2)
        self.centre_px = np.array([WIDTH, HEIGHT]) / 2 + rng.uniform(-5, 5, 2)

    @property
    def matrix(self) -> Array:
        """The 3x3 camera matrix."""
        focal, (x, y) = self.focal_px, self.centre_px
        return np.array([(focal, 0, x), (0, focal, y), (0, 0, 1)])

    def optical(self, points_m: Array) -> Array:
        return (points_m - self.position_m) @ self.rotation

    def pixels(self, optical_m: Array) -> Array:
        points = np.maximum(optical_m, (-np.inf, -np.inf, NEAR_M)).reshape(-1, 1, 3)
        pixels = cv2.perspectiveTransform(points, np.c_[self.matrix, np.zeros(3)])
        return np.reshape([] if pixels is None else pixels, (*optical_m.shape[:-1], 2))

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


def occlusion(actors: Actors, boxes: Array) -> Array:
    """The largest share of each box that one nearer vehicle covers."""
    range_m = np.hypot(actors.x_m, actors.y_m)
    share = np.nan_to_num(overlaps(boxes, boxes)[1])
    covers = (range_m < range_m[:, None]) & np.isin(actors.kind, _OPAQUE)
    return (share * covers).max(axis=1, initial=0)
