"""Where a camera looks: between its pixels and ``base_link``."""

import math
from typing import Any

import numpy as np

from stress_fusion.sensors.samples import Array

ASSUMED_FIELD_OF_VIEW_RAD = math.radians(75)
ASSUMED_HEIGHT_M = 1.4
ASSUMED_POSE = np.array([[0, 0, 1, 1.5], [-1, 0, 0, 0], [0, -1, 0, ASSUMED_HEIGHT_M]], float)
"""A camera whose mounting is unknown is taken to look ahead through the windscreen."""


class CameraView:
    """The calibration in a camera feature, with usual values for what it lacks."""

    def __init__(self, camera: Any, ground_z_m: float | None = None) -> None:
        self.size = camera["size"].astype(float)
        intrinsics = camera["intrinsics"].astype(float)
        self.calibrated = bool(np.isfinite(intrinsics).all() and intrinsics[:2].min() > 0)
        if not self.calibrated:
            focal = self.size[0] / 2 / math.tan(ASSUMED_FIELD_OF_VIEW_RAD / 2)
            intrinsics = np.array([focal, focal, *self.size / 2])
        self.focal, self._centre = intrinsics[:2], intrinsics[2:]
        self._distortion = np.nan_to_num(camera["distortion"]).tolist()
        self.mounted = bool(np.isfinite(camera["pose"]).all())
        pose = camera["pose"].astype(float) if self.mounted else ASSUMED_POSE
        self._rotation, self.origin = pose[:, :3], pose[:, 3]
        height_m = self.origin[2] - (ground_z_m if self.mounted and ground_z_m else 0.0)
        # Not every base_link is on the ground.
        self.height_known = self.mounted and 0.7 < height_m < 4.0
        self.height_m = height_m if self.height_known else ASSUMED_HEIGHT_M

    def rays(self, pixels: Array) -> Array:
        """Directions in ``base_link`` through pixels, one metre deep along the optical axis."""
        seen = (pixels - self._centre) / self.focal
        ideal = seen
        for _ in range(5 if any(self._distortion) else 0):
            scale, shift = self._lens(ideal)
            ideal = (seen - shift) / scale
        return ideal @ self._rotation[:, :2].T + self._rotation[:, 2]

    def project(self, points: Array) -> tuple[Array, Array]:
        """The pixels of points in ``base_link``, and their depths, which are negative behind."""
        local = (points - self.origin) @ self._rotation
        depth = local[..., 2]
        ideal = local[..., :2] / np.maximum(depth, 0.1)[..., None]
        if any(self._distortion):
            scale, shift = self._lens(np.clip(ideal, -2, 2))
            ideal = ideal * scale + shift
        return ideal * self.focal + self._centre, depth

    def sees(self, points: Array) -> Array:
        """Whether points in ``base_link`` fall inside the image."""
        pixels, depth = self.project(points)
        return ((pixels > 0) & (pixels < self.size)).all(axis=-1) & (depth > 0.5)

    def _lens(self, ideal: Array) -> tuple[Array, Array]:
        """The radial factor and tangential shift of the plumb-bob model."""
        k1, k2, p1, p2, k3 = self._distortion
        x, y = ideal[..., :1], ideal[..., 1:]
        r2 = x * x + y * y
        scale = np.clip(1 + r2 * (k1 + r2 * (k2 + r2 * k3)), 0.5, 2)
        shift = 2 * x * y * (p1, p2) + (r2 + 2 * ideal * ideal) * (p2, p1)
        return scale, shift
