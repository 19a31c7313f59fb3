"""Projection between a camera's pixels and ``base_link``, with OpenCV's lens model."""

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
        self._distortion = np.nan_to_num(camera["distortion"]).astype(float)
        k1, k2, _, _, k3 = self._distortion
        # Beyond its first turning point, the lens's polynomial folds back into the image.
        roots = np.roots([7 * k3, 5 * k2, 3 * k1, 1])
        self._max_radius = math.sqrt(roots.real.min(initial=16, where=roots == abs(roots)))
        self.mounted = bool(np.isfinite(camera["pose"]).all())
        pose = camera["pose"].astype(float) if self.mounted else ASSUMED_POSE
        self._rotation, self.origin = pose[:, :3], pose[:, 3]
        height_m = self.origin[2] - (ground_z_m if self.mounted and ground_z_m else 0.0)
        # Not every base_link is on the ground.
        self.height_known = self.mounted and 0.7 < height_m < 4.0
        self.height_m = height_m if self.height_known else ASSUMED_HEIGHT_M

    def rays(self, pixels: Array) -> Array:
        """Directions in ``base_link`` through pixels, one metre deep along the optical axis."""
        import cv2

        ideal = (pixels - self._centre) / self.focal
        if ideal.size and self._distortion.any():
            ideal = cv2.undistortPoints(ideal.reshape(-1, 1, 2), np.eye(3), self._distortion)
            ideal = (ideal / self._overshoot(ideal)).reshape(pixels.shape)
        return ideal @ self._rotation[:, :2].T + self._rotation[:, 2]

    def project(self, points: Array) -> tuple[Array, Array]:
        """The pixels of points in ``base_link``, and their depths, which are negative behind."""
        import cv2

        local = (points - self.origin) @ self._rotation
        depth = local[:, 2]
        ideal = local[:, :2] / np.maximum(depth, 0.1)[:, None]
        if ideal.size and self._distortion.any():
            overshoot, zero = self._overshoot(ideal), np.zeros(3)
            rays = np.hstack([ideal, overshoot])
            ideal = cv2.projectPoints(rays, zero, zero, np.eye(3), self._distortion)[0][:, 0]
            ideal *= overshoot
        return ideal * self.focal + self._centre, depth

    def sees(self, points: Array) -> Array:
        """Whether points in ``base_link`` fall inside the image."""
        pixels, depth = self.project(points)
        return ((pixels > 0) & (pixels < self.size)).all(axis=-1) & (depth > 0.5)

    def _overshoot(self, ideal: Array) -> Array:
        """How many times further from the axis points are than the lens model holds, or 1."""
        return np.maximum(np.linalg.norm(ideal, axis=-1, keepdims=True) / self._max_radius, 1)
