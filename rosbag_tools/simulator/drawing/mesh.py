"""Flat, coloured polygons, and the few ways in which the simulator's figures are built of them."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stress_fusion.sensors.samples import Array

CORNERS = 12
"""Every polygon is padded to this many, so that all of a frame's are projected at once."""


class Paint(NamedTuple):
    """A colour, or a factor on one of the actor's own: 1 and 2 are its paint, 3 its skin."""

    red: float
    green: float
    blue: float
    own: int = 0
    glows: bool = False

    def toned(self, factor: float) -> "Paint":
        return Paint(self.red * factor, self.green * factor, self.blue * factor, *self[3:])


class Mesh(NamedTuple):
    """Convex polygons in a box of size one that stands on the origin and faces along x."""

    corners: Array
    normals: Array
    """Zero for a polygon that is seen from both sides."""
    paints: Array
    layered: bool
    """Whether the polygons are in the order of drawing, or must be sorted by distance."""


class Builder:
    """Collects polygons in metres."""

    def __init__(self) -> None:
        self._corners: list[Array] = []
        self._normals: list[Array] = []
        self._paints: list[Paint] = []

    def face(self, corners: ArrayLike, paint: Paint, inside: ArrayLike | None = None) -> None:
        """A polygon that is seen from the side away from a point, or else from both."""
        points, normal = np.asarray(corners, float), np.zeros(3)
        if inside is not None:
            normal = np.cross(points, np.roll(points, -1, axis=0)).sum(axis=0)
            normal *= np.sign(normal @ (points.mean(axis=0) - inside))
        self._corners.append(points[np.minimum(np.arange(CORNERS), len(points) - 1)])
        self._normals.append(normal)
        self._paints.append(paint)

    def patch(
        self,
        lower: Array,
        upper: Array,
        side: int,
        across: tuple[float, float],
        up: tuple[float, float],
        paint: Paint,
    ) -> None:
        """A part of one side of the wall between two rings, in shares of its width and height."""
        after = (side + 1) % len(lower)
        corners = [
            (1 - v) * ((1 - u) * lower[side] + u * lower[after])
            + v * ((1 - u) * upper[side] + u * upper[after])
            for u, v in zip(np.repeat(across, 2), (*up, *up[::-1]), strict=True)
        ]
        self.face(corners, paint, (lower.mean(axis=0) + upper.mean(axis=0)) / 2)

    def solid(self, rings: Sequence[Array], paints: Sequence[Paint]) -> None:
        """Walls from ring to ring, closed at both ends."""
        for lower, upper, paint in zip(rings, rings[1:], paints, strict=False):
            for side in range(len(lower)):
                self.patch(lower, upper, side, (0, 1), (0, 1), paint)
        self.face(rings[0], paints[0], rings[1].mean(axis=0))
        self.face(rings[-1], paints[-1], rings[-2].mean(axis=0))

    def limb(
        self, joints: ArrayLike, radii_m: Sequence[float], paint: Paint, sides: int = 6
    ) -> None:
        """A tube through some points."""
        points = np.asarray(joints, float)
        axes = np.gradient(points, axis=0)
        rings = list(map(partial(circle, sides=sides), points, radii_m, axes))
        self.solid(rings, [paint] * len(rings))

    def ball(self, centre: ArrayLike, radius_m: float, height_m: float, paint: Paint) -> None:
        joints = np.add(centre, np.outer((-0.5, -0.22, 0.22, 0.5), (0, 0, height_m)))
        self.limb(joints, [share * radius_m for share in (0.5, 1, 1, 0.5)], paint)

    def mesh(self, size_m: tuple[float, float, float], layered: bool = True) -> Mesh:
        """The polygons so far, scaled from a box of this size to the unit box."""
        corners, normals = np.array(self._corners) / size_m, np.array(self._normals) * size_m
        return Mesh(corners, normals, np.array(self._paints, float), layered)


def circle(centre: ArrayLike, radius_m: float, axis: ArrayLike, sides: int = CORNERS) -> Array:
    normal = np.asarray(axis, float) / np.linalg.norm(axis)
    first = np.cross(normal, (1, 0, 0) if abs(normal[1]) > 0.9 else (0, 1, 0))
    first /= np.linalg.norm(first)
    angles = (np.arange(sides) + 0.5) * 2 * np.pi / sides
    spokes = np.outer(np.cos(angles), first) + np.outer(np.sin(angles), np.cross(normal, first))
    return np.add(centre, radius_m * spokes)


FRONT, LEFT_SIDE, REAR, RIGHT_SIDE = 0, 2, 4, 6


def outline(z_m: float, rear_m: float, front_m: float, half_m: float, cut_m: float = 0.2) -> Array:
    """A level ring: a rectangle with its corners cut. The odd sides are those corners."""
    inner_m = half_m - cut_m
    left = [(front_m, inner_m), (front_m - cut_m, half_m), (rear_m + cut_m, half_m)]
    left.append((rear_m, inner_m))
    ring = [(front_m, -inner_m), *left, *((x, -y) for x, y in left[:0:-1])]
    return np.array([(x, y, z_m) for x, y in ring])
