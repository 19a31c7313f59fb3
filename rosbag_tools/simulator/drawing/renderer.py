"""Draws what the front camera sees, far to near, from flat polygons."""

import cv2
import numpy as np

from rosbag_tools.simulator.actors import KINDS, Actors
from rosbag_tools.simulator.camera import HEIGHT, NEAR_M, WIDTH, Camera, occlusion, rotation
from rosbag_tools.simulator.drawing.figures import mesh_of
from rosbag_tools.simulator.drawing.road import RoadSurface
from rosbag_tools.simulator.drive import Drive
from stress_fusion.sensors.samples import Array

_SCALE = 2
"""Frames are drawn this much larger and shrunk, which smooths their edges."""
_PAINTS = np.array(
    [
        (0.9, 0.9, 0.9),
        (0.68, 0.7, 0.73),
        (0.42, 0.44, 0.47),
        (0.16, 0.17, 0.19),
        (0.14, 0.22, 0.42),
        (0.58, 0.12, 0.12),
        (0.3, 0.42, 0.58),
        (0.2, 0.32, 0.26),
        (0.66, 0.6, 0.48),
    ]
)
_TROUSERS = np.array([(0.14, 0.19, 0.32), (0.12, 0.12, 0.13), (0.25, 0.33, 0.48), (0.45, 0.4, 0.3)])
_SKINS = np.array([(0.88, 0.68, 0.57), (0.72, 0.52, 0.38), (0.42, 0.28, 0.2)])
_WALLS = np.array([(0.76, 0.72, 0.63), (0.56, 0.4, 0.33), (0.62, 0.62, 0.6), (0.82, 0.8, 0.77)])


class Renderer:
    """Renders one drive's frames. Its sunlight and colours are chosen once."""

    def __init__(self, drive: Drive, camera: Camera, rng: np.random.Generator) -> None:
        self._drive, self._camera, self._rng = drive, camera, rng
        self._road = RoadSurface(drive)
        self._sun_rad = rng.uniform(-np.pi, np.pi)
        self._salt = int(rng.integers(1000))
        asphalt = rng.uniform(0.3, 0.45)
        greys = np.array([asphalt + 0.18, asphalt + 0.3, asphalt, 0.85, 0.15])
        self._surfaces = greys[:, None] * (255, 253, 250)
        self._haze = np.array([0.8, 0.83, 0.86])
        self._backdrop = self._sky_and_land()
        size = (HEIGHT + 32, WIDTH + 32)
        grain = np.ones(size)
        for cell in (1, 3, 24):
            grain += cv2.resize(rng.normal(0, 0.022, np.floor_divide(size, cell)), size[::-1])
        self._grain = np.repeat((128 * grain).astype(np.uint8)[..., None], 3, axis=2)

    def frame(self, time_s: float, actors: Actors) -> Array:
        """An RGB image."""
        drive, canvas = self._drive, self._backdrop.copy()
        signals = drive.x_m, drive.y_m, drive.heading_rad, drive.distance_m
        x_m, y_m, heading_rad, along_m = drive.sample(time_s, *signals)
        corners, surface = self._road.near(float(along_m))
        ground = (corners - (x_m + 1j * y_m)) * np.exp(-1j * heading_rad)
        flat = np.stack([ground.real, ground.imag, np.zeros(ground.shape)], axis=-1)
        self._fill(canvas, flat, self._surfaces[surface])

        position = actors.x_m + 1j * actors.y_m
        world = x_m + 1j * y_m + position * np.exp(1j * heading_rad)
        sun_rad = self._sun_rad - heading_rad
        sun = np.array([0.6 * np.cos(sun_rad), 0.6 * np.sin(sun_rad), 0.8])
        boxes = self._camera.boxes(actors)
        seen = np.isfinite(boxes[:, 0]) & (occlusion(actors, boxes) < 0.99)
        # A long wall stands behind whatever is beside its middle.
        range_m = np.abs(position) + (actors.kind == KINDS.index("wall")) * actors.size_m[:, 0]
        for row in np.argsort(-range_m):
            if seen[row]:
                travelled_m = world[row].real + world[row].imag
                self._fill(canvas, *self._polygons(actors, row, travelled_m, sun))

        image = cv2.resize(canvas, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)
        top, left = self._rng.integers(32, size=2)
        grain = self._grain[top : top + HEIGHT, left : left + WIDTH]
        return cv2.GaussianBlur(cv2.multiply(image, grain, scale=1 / 128), (3, 3), 0.55)

    def _polygons(
        self, actors: Actors, row: int, travelled_m: float, sun: Array
    ) -> tuple[Array, Array]:
        """The corners and colours of what faces the camera, in the order of drawing."""
        kind, size_m = KINDS[actors.kind[row]], actors.size_m[row]
        number = int(actors.id[row]) * 7 + self._salt
        mesh = mesh_of(kind, number, size_m[2], int(actors.light[row]), travelled_m)
        turn = rotation(0, 0, -actors.heading_rad[row])
        origin = np.array([actors.x_m[row], actors.y_m[row], actors.bottom_m[row]])
        eye = turn @ (self._camera.position_m - origin) / size_m
        faces = np.flatnonzero(((eye - mesh.corners[:, 0]) * mesh.normals).sum(axis=1) >= 0)
        if not mesh.layered:
            middles = (mesh.corners[faces, 0] + mesh.corners[faces, 2]) / 2
            faces = faces[np.argsort(-(((middles - eye) * size_m) ** 2).sum(axis=1))]
        normals, paints = mesh.normals[faces] / size_m @ turn, mesh.paints[faces]
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12

        palette = _WALLS if kind == "wall" else _PAINTS
        own = [np.ones(3), *(c[number // 3 % len(c)] for c in (palette, _TROUSERS, _SKINS))]
        light = 0.78 + 0.27 * normals @ sun + 0.1 * normals[:, 2]
        shade = np.where(paints[:, 4] > 0, 1.0, light)[:, None]
        colours = paints[:, :3] * np.array(own)[paints[:, 3].astype(int)] * shade
        # Surfaces that look up mirror the sky, and distance adds haze.
        sheen = 0.22 * normals[:, 2:].clip(0) + np.hypot(*origin[:2]) / 500
        colours += sheen * (self._haze - colours)
        return mesh.corners[faces] @ (size_m[:, None] * turn) + origin, 255 * colours

    def _fill(self, canvas: Array, corners_m: Array, colours: Array) -> None:
        optical = self._camera.optical(corners_m)
        ahead = optical[..., 2] > NEAR_M
        whole, partly = np.asarray(ahead.all(axis=1)), ahead.any(axis=1)
        points, rgb = self._fixed_point(optical), colours.tolist()
        for index in np.flatnonzero(partly).tolist():
            polygon = points[index] if whole[index] else self._fixed_point(_cut(optical[index]))
            cv2.fillConvexPoly(canvas, polygon, rgb[index], cv2.LINE_8, 2)

    def _fixed_point(self, optical_m: Array) -> Array:
        return ((self._camera.pixels(optical_m) * _SCALE - 0.5) * 4).astype(np.int32)

    def _sky_and_land(self) -> Array:
        camera, rng = self._camera, self._rng
        horizon = camera.pixels(camera.optical(np.array([1e4, 0, 0])))[1]
        zenith = self._haze + rng.uniform(0.1, 1) * (np.array([0.38, 0.56, 0.85]) - self._haze)
        land = np.array([0.33, 0.4, 0.22]) + rng.uniform(0, 1) * np.array([0.15, 0.05, 0.12])
        rows = np.arange(HEIGHT * _SCALE) / _SCALE
        keys = np.array([zenith, self._haze, (self._haze + land) / 2, land])
        column = [np.interp(rows, horizon + np.array([-200, -3, 0, 25]), c) for c in keys.T]
        return np.repeat((255 * np.array(column).T[:, None]).astype(np.uint8), WIDTH * _SCALE, 1)


def _cut(optical_m: Array) -> Array:
    """The part of a polygon that is in front of the camera."""
    kept, points = [], optical_m.tolist()
    for start, end in zip(points, points[1:] + points[:1], strict=True):
        if start[2] > NEAR_M:
            kept.append(start)
        if (start[2] > NEAR_M) != (end[2] > NEAR_M):
            share = (NEAR_M - start[2]) / (end[2] - start[2])
            kept.append([a + share * (b - a) for a, b in zip(start, end, strict=True)])
    return np.array(kept)
