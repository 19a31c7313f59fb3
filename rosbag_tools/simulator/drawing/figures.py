"""Meshes of people, riders, signs, lights and the roadside, and the choice of one for an actor."""

from functools import cache
from itertools import pairwise
from math import cos, pi, sin

import numpy as np

from rosbag_tools.simulator.drawing import vehicles
from rosbag_tools.simulator.drawing.mesh import Builder, Mesh, Paint, circle, outline
from rosbag_tools.simulator.drawing.vehicles import BLACK, BODY, RUBBER, SECOND

_POSES = 6
_STRIDE_M = 1.5
_SKIN, _HAIR = Paint(1, 1, 1, own=3), Paint(0.14, 0.1, 0.07)
_STEEL, _WHITE = Paint(0.45, 0.46, 0.47), Paint(0.93, 0.93, 0.93, glows=True)
_LAMPS = ((1.0, 0.14, 0.1), (1.0, 0.68, 0.08), (0.1, 0.98, 0.6))
_TRUNK = ((0, 0.12, 0.18), (0.4, 0.11, 0.17), (0.85, 0.13, 0.21), (1, 0.07, 0.12))
"""From hip to neck: the share of the way, and half the depth and width there."""
_STOP = (  # strokes on a grid of 2 by 4
    ((2, 3.4), (1.5, 4), (0.5, 4), (0, 3.3), (0.3, 2.4), (1.7, 1.6), (2, 0.7), (1.5, 0), (0, 0.3)),
    ((-0.2, 4), (2.2, 4), (1, 4), (1, 0)),
    ((0.5, 0), (0, 0.7), (0, 3.3), (0.5, 4), (1.5, 4), (2, 3.3), (2, 0.7), (1.5, 0), (0.5, 0)),
    ((0, 0), (0, 4), (1.5, 4), (2, 3.5), (2, 2.4), (1.5, 1.9), (0, 1.9)),
)


def mesh_of(kind: str, number: int, height_m: float, light: int, travelled_m: float) -> Mesh:
    """The mesh of an actor, which its number picks among those of its kind."""
    if kind in ("car", "van"):
        return vehicles.car(number % 3 if kind == "car" else 3)
    if kind in ("truck", "bus"):
        return vehicles.heavy(kind == "bus")
    if kind == "person":
        return _person(int(travelled_m / _STRIDE_M * _POSES) % _POSES)
    if kind in ("cyclist", "motorcycle"):
        return _rider(kind == "motorcycle")
    if kind == "traffic_light":
        return _traffic_light(light)
    if kind == "wall":
        return _building(int(height_m // 3))
    return {"stop_sign": _stop_sign, "pole": _pole, "tree": _tree}[kind]()


def _upper_body(build: Builder, hip: tuple[float, float], neck: tuple[float, float]) -> None:
    """Trunk and head, from the x and z of two joints."""
    rings = []
    for share, depth_m, half_m in _TRUNK:
        x_m, z_m = np.add(hip, share * np.subtract(neck, hip))
        rings.append(outline(z_m, x_m - depth_m, x_m + depth_m, half_m, 0.05))
    build.solid(rings, [BODY.toned(0.85), BODY, BODY])
    x_m, z_m = neck
    build.limb([(x_m, 0, z_m), (x_m + 0.01, 0, z_m + 0.07)], (0.05, 0.05), _SKIN.toned(0.8))
    build.ball((x_m + 0.025, 0, z_m + 0.15), 0.088, 0.22, _SKIN)
    build.ball((x_m - 0.01, 0, z_m + 0.205), 0.098, 0.16, _HAIR)


def _leg(build: Builder, y_m: float, *joints: tuple[float, float]) -> None:
    build.limb([(x_m, y_m, z_m) for x_m, z_m in joints], (0.105, 0.075, 0.055), SECOND)
    x_m, z_m = joints[-1]
    build.limb(
        [(x_m - 0.07, y_m, z_m - 0.03), (x_m + 0.18, y_m, z_m - 0.05)], (0.06, 0.04), BLACK, 4
    )


def _arm(build: Builder, y_m: float, *joints: tuple[float, float]) -> None:
    points = [
        (x_m, y_m * out, z_m) for (x_m, z_m), out in zip(joints, (0.85, 1.1, 1.1), strict=True)
    ]
    build.limb(points, (0.06, 0.052, 0.04), BODY.toned(0.8))
    build.ball(np.subtract(points[-1], (0, 0, 0.05)), 0.04, 0.13, _SKIN)


@cache
def _person(pose: int) -> Mesh:
    build = Builder()
    _upper_body(build, (0, 0.88), (0.03, 1.47))
    for side in (-1, 1):
        phase = 2 * pi * (pose + 0.5) / _POSES + (side > 0) * pi
        swing, lift = sin(phase), max(cos(phase), 0)
        foot = (0.3 * swing - 0.1 * lift - 0.03, 0.09 + 0.08 * lift)
        _leg(build, 0.095 * side, (0, 0.92), (0.17 * swing + 0.08 * lift, 0.5), foot)
        elbow, hand = (-0.11 * swing - 0.03, 1.12), (0.06 - 0.2 * swing, 0.88)
        _arm(build, 0.23 * side, (0.02, 1.41), elbow, hand)
    return build.mesh((0.4, 0.55, 1.75), layered=False)


@cache
def _rider(motorised: bool) -> Mesh:
    build = Builder()
    tyre_m = 0.075 if motorised else 0.028
    for x_m in (-0.53, 0.53):
        rim = circle((x_m, 0, 0.35), 0.35 - tyre_m, (0, 1, 0))
        for start, end in pairwise([*rim, rim[0]]):
            build.limb([start, end], (tyre_m, tyre_m), BLACK, 4)
    crank, saddle, stem = (-0.08, 0, 0.3), (-0.26, 0, 0.92), (0.36, 0, 0.95)
    back, front = (-0.53, 0, 0.35), (0.53, 0, 0.35)
    for tube in (*pairwise((saddle, back, crank, saddle, stem, crank)), (stem, front)):
        build.limb(tube, (0.022, 0.022), _STEEL, 4)
    build.limb([(0.36, -0.32, 1.02), (0.36, 0.32, 1.02)], (0.02, 0.02), BLACK, 4)
    if motorised:
        build.limb([(-0.85, 0, 0.8), (-0.1, 0, 0.6), (0.55, 0, 0.8)], (0.1, 0.26, 0.17), RUBBER)
    build.ball((-0.87, 0, 0.76), 0.04, 0.07, Paint(0.8, 0.08, 0.06, glows=True))
    _upper_body(build, (-0.25, 0.95), (0.02, 1.47))
    _leg(build, 0.14, (-0.24, 0.98), (0.14, 0.8), (-0.02, 0.46))
    _leg(build, -0.14, (-0.24, 0.98), (-0.02, 0.6), (-0.16, 0.22))
    for side in (-1, 1):
        _arm(build, 0.25 * side, (0, 1.41), (0.14, 1.2), (0.35, 1.08))
    return build.mesh((1.76, 0.6, 1.75), layered=False)


@cache
def _stop_sign() -> Mesh:
    build, behind = Builder(), (-1, 0, 0.5)
    build.face(circle((0, 0, 0.5), 0.54, (1, 0, 0), 8), _STEEL)
    build.face(circle((0, 0, 0.5), 0.54, (1, 0, 0), 8), _WHITE, behind)
    build.face(circle((0, 0, 0.5), 0.5, (1, 0, 0), 8), Paint(0.72, 0.08, 0.1, glows=True), behind)
    for place, strokes in enumerate(_STOP):
        points = [complex(-0.37 + 0.205 * place + 0.063 * u, 0.36 + 0.07 * v) for u, v in strokes]
        for start, end in pairwise(points):
            step = 0.02 * (end - start) / abs(end - start)
            ends = np.repeat([start, end], 2) + step * np.array([-1 - 1j, -1 + 1j, 1 + 1j, 1 - 1j])
            build.face([(0, point.real, point.imag) for point in ends], _WHITE, behind)
    return build.mesh((1, 1, 1))


@cache
def _traffic_light(lit: int) -> Mesh:
    build = Builder()
    build.solid([outline(z_m, -0.15, 0.15, 0.2, 0.03) for z_m in (0, 1.1)], [RUBBER])
    for lamp, colour in enumerate(_LAMPS):
        z_m, axis = 0.9 - 0.35 * lamp, (1, 0, 0)
        paint, behind = Paint(*colour, glows=True), (0, 0, z_m)
        build.limb([(0.15, 0, z_m + 0.13), (0.34, 0, z_m + 0.12)], (0.07, 0.03), BLACK, 4)
        discs = [(0.165, BLACK), (0.12, paint.toned(0.17))]
        if lamp == lit:
            discs += [(0.165, paint.toned(0.4)), (0.125, paint)]
        for radius_m, disc in discs:
            build.face(circle((0.15, 0, z_m), radius_m, axis), disc, behind)
    return build.mesh((0.3, 0.4, 1.1))


@cache
def _building(floors: int) -> Mesh:
    """With no floors, a barrier or a hedge."""
    build = Builder()
    ground, roof = (outline(z_m, -0.5, 0.5, 0.5, 0.0)[::2] for z_m in (0, 1))
    build.solid([ground, roof], [BODY])
    for side in range(4):
        build.patch(ground, roof, side, (0, 1), (0.94, 1), BODY.toned(0.6))
        bays = 4 if side % 2 else 2
        for floor, bay in np.ndindex(floors, bays):
            across = (bay + 0.3) / bays, (bay + 0.7) / bays
            up = (floor + 0.3) / floors, (floor + 0.72) / floors
            build.patch(ground, roof, side, across, up, Paint(0.2, 0.23, 0.27))
    return build.mesh((1, 1, 1))


@cache
def _pole() -> Mesh:
    build = Builder()
    build.limb([(0, 0, 0), (0, 0, 1)], (0.55, 0.5), Paint(0.36, 0.34, 0.32))
    return build.mesh((1, 1, 1))


@cache
def _tree() -> Mesh:
    """Ragged boughs on a fork: a detector takes a round crown on a trunk for a stop sign."""
    build, rng = Builder(), np.random.default_rng(0)
    for index, angle in enumerate(np.arange(9) * 2.4):
        reach = 0.42 * (1 - index / 10)
        bough = np.array([reach * cos(angle), reach * sin(angle), 0.1 * index + 0.08])
        build.limb([np.zeros(3), bough], (0.03, 0.01), Paint(0.25, 0.2, 0.15), 3)
        for centre in bough + rng.uniform(-0.15, 0.15, (14, 3)):
            leaves = Paint(0.26, 0.36, 0.16).toned(rng.uniform(0.5, 1.1) + 0.4 * centre[2])
            build.face(circle(centre, rng.uniform(0.07, 0.13), rng.normal(size=3), 3), leaves)
    return build.mesh((1, 1, 1), layered=False)
