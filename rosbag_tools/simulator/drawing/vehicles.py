"""Meshes of cars, vans, trucks and buses, with the details by which a detector knows them."""

from functools import cache

from rosbag_tools.simulator.drawing.mesh import (
    FRONT,
    LEFT_SIDE,
    REAR,
    RIGHT_SIDE,
    Builder,
    Mesh,
    Paint,
    circle,
    outline,
)
from stress_fusion.sensors.samples import Array

BODY, SECOND = Paint(1, 1, 1, own=1), Paint(1, 1, 1, own=2)
BLACK, RUBBER = Paint(0.03, 0.03, 0.035), Paint(0.07, 0.07, 0.07)
_GLASS, _METAL = Paint(0.13, 0.17, 0.2), Paint(0.66, 0.67, 0.7)
_PLATE, _HEADLAMP = Paint(0.88, 0.88, 0.84, glows=True), Paint(0.9, 0.92, 0.95, glows=True)
_TAIL_LAMP = Paint(0.68, 0.07, 0.06, glows=True)


def _undercarriage(build: Builder, half_length_m: float, half_m: float, radius_m: float) -> None:
    for margin_m, shade in ((0.28, 0.2), (0.14, 0.13), (0.0, 0.06)):
        reach_m = half_length_m + margin_m
        build.face(outline(0, -reach_m, reach_m, half_m + margin_m), Paint(shade, shade, shade))
    for x_m in (-0.61 * half_length_m, 0.61 * half_length_m):
        for side in (-1, 1):
            ends = [(x_m, side * y_m, radius_m) for y_m in (half_m - 0.26, half_m - 0.01)]
            build.limb(ends, [radius_m] * 2, BLACK, 10)


def _wheels(build: Builder, half_length_m: float, half_m: float, radius_m: float) -> None:
    for x_m in (-0.61 * half_length_m, 0.61 * half_length_m):
        for side in (-1, 1):
            inside, axis = (x_m, 0, radius_m), (0, 1, 0)
            arch = (x_m, side * half_m, 1.16 * radius_m)
            build.face(circle(arch, 1.12 * radius_m, axis), BLACK, inside)
            hub = (x_m, side * half_m, radius_m)
            for share, paint in ((1, RUBBER), (0.66, _METAL), (0.15, RUBBER)):
                build.face(circle(hub, share * radius_m, axis), paint, inside)
            for hole in circle(hub, 0.42 * radius_m, axis, 5):
                build.face(circle(hole, 0.14 * radius_m, axis, 4), RUBBER, inside)


def _lamps(build: Builder, bumper: Array, waist: Array, belt: Array) -> None:
    """Lamps, grille and plates on the two bands of a body."""
    for end, lamp in ((FRONT, _HEADLAMP), (REAR, _TAIL_LAMP)):
        for across in ((0, 0.17), (0.83, 1)):
            build.patch(waist, belt, end, across, (0.35, 0.88), lamp)
        for corner in (end + 1, (end - 1) % 8):
            build.patch(waist, belt, corner, (0, 1), (0.4, 0.88), lamp.toned(0.85))
        build.patch(bumper, waist, end, (0.04, 0.96), (0, 0.4), RUBBER)
        build.patch(bumper, waist, end, (0, 1), (0.92, 1), BODY.toned(0.45))
    build.patch(waist, belt, FRONT, (0.22, 0.78), (0.2, 0.8), BLACK)
    build.patch(waist, belt, FRONT, (0.46, 0.54), (0.38, 0.62), _METAL)
    build.patch(waist, belt, REAR, (0.27, 0.73), (0.05, 0.6), BODY.toned(0.6))
    build.patch(waist, belt, REAR, (0.47, 0.53), (0.7, 0.88), _METAL)
    for lower, upper, end, up in ((bumper, waist, FRONT, 0.4), (waist, belt, REAR, 0.12)):
        build.patch(lower, upper, end, (0.32, 0.68), (up, up + 0.38), _PLATE)
        for left in (0.35, 0.43, 0.53, 0.6):
            build.patch(lower, upper, end, (left, left + 0.05), (up + 0.1, up + 0.28), RUBBER)


def _window(
    build: Builder, sill: Array, top: Array, side: int, across: tuple[float, float]
) -> None:
    """Glass that reflects more of the sky towards its top."""
    for up, tone in ((0.06, 0.5), (0.3, 0.9), (0.55, 1.4), (0.78, 1.9)):
        build.patch(sill, top, side, across, (up, 0.95), _GLASS.toned(tone))


def _mirrors(build: Builder, x_m: float, half_m: float, z_m: float) -> None:
    for side in (-1, 1):
        ends = [(x_m, side * y_m, z_m) for y_m in (half_m - 0.08, half_m + 0.14)]
        build.limb(ends, (0.06, 0.08), BODY.toned(0.5), 4)


@cache
def car(style: int) -> Mesh:
    """A saloon, a hatchback or an estate; style 3 is a van."""
    cabin_m, roof_m = ((-1.6, -0.9), (-2.08, -1.55), (-2.12, -1.85), (-2.14, -2.05))[style]
    screen_m, height_m = (1.45, 1.85) if style == 3 else (1.1, 1.48)
    build = Builder()
    _undercarriage(build, 2.2, 0.9, 0.33)
    sill, bumper = outline(0.22, -2.08, 2.08, 0.84), outline(0.34, -2.2, 2.2, 0.89)
    waist, belt = outline(0.6, -2.2, 2.2, 0.9), outline(0.9, -2.15, 2.05, 0.88)
    shoulder = outline(1.0, cabin_m, screen_m, 0.82, 0.1)
    eaves = outline(height_m - 0.07, roof_m, screen_m - 0.75, 0.76 if style == 3 else 0.64, 0.07)
    roof = outline(height_m, roof_m + 0.25, screen_m - 1.05, 0.5, 0.1)
    build.solid([sill, bumper, waist, belt, shoulder], [RUBBER, BODY.toned(0.8), BODY, BODY])
    _lamps(build, bumper, waist, belt)
    for side in (LEFT_SIDE, RIGHT_SIDE):
        for seam in (0.28, 0.5, 0.72):
            build.patch(waist, belt, side, (seam, seam + 0.004), (-0.9, 1), BODY.toned(0.35))
        for handle in (0.33, 0.54):
            build.patch(waist, belt, side, (handle, handle + 0.04), (0.7, 0.8), RUBBER)
    _wheels(build, 2.2, 0.9, 0.33)
    _mirrors(build, screen_m - 0.3, 0.88, 1.04)
    build.solid([shoulder, eaves, roof], [BODY, BODY])
    for end in (FRONT, REAR):
        _window(build, shoulder, eaves, end, (0.02, 0.98))
        for seat in (0.2, 0.64):
            build.patch(shoulder, eaves, end, (seat, seat + 0.16), (0.1, 0.55), BLACK)
    for side in (LEFT_SIDE, RIGHT_SIDE):
        for across in ((0.02, 0.48), (0.52, 0.98)):
            _window(build, shoulder, eaves, side, across)
    return build.mesh((4.4, 1.8, height_m))


@cache
def heavy(bus: bool) -> Mesh:
    """A bus with windows all round, or a truck with a cab and a box."""
    build = Builder()
    _undercarriage(build, 5, 1.25, 0.5)
    bumper, waist, belt, sill, eaves, roof = (
        outline(z_m, -5, 5, 1.25, 0.1) for z_m in (0.4 if bus else 0.55, 0.8, 1.15, 1.5, 2.6, 3.2)
    )
    upper = BODY if bus else Paint(0.85, 0.85, 0.83)
    paints = [BODY if bus else RUBBER, BODY, upper, upper, Paint(0.85, 0.85, 0.83)]
    build.solid([bumper, waist, belt, sill, eaves, roof], paints)
    _lamps(build, bumper, waist, belt)
    _window(build, sill, eaves, FRONT, (0.03, 0.97))
    if bus:
        _window(build, sill, eaves, REAR, (0.08, 0.92))
        for end in (FRONT, REAR):
            build.patch(eaves, roof, end, (0.15, 0.85), (0.15, 0.7), BLACK)
            build.patch(eaves, roof, end, (0.2, 0.4), (0.3, 0.55), Paint(0.9, 0.6, 0.1))
        for side in (LEFT_SIDE, RIGHT_SIDE):
            for pane in range(7):
                _window(build, sill, eaves, side, (0.015 + pane * 0.14, 0.145 + pane * 0.14))
    else:
        for bar in (0.02, 0.3, 0.49, 0.68, 0.96):
            build.patch(belt, roof, REAR, (bar, bar + 0.02), (0.02, 0.98), _METAL.toned(0.6))
        for side, cab, gap in ((LEFT_SIDE, 0.0, 0.2), (RIGHT_SIDE, 0.8, 0.78)):
            build.patch(bumper, roof, side, (cab, cab + 0.2), (0, 1), BODY)
            build.patch(bumper, roof, side, (gap, gap + 0.02), (0, 1), BLACK)
            _window(build, sill, eaves, side, (cab + 0.03, cab + 0.17))
    _wheels(build, 5, 1.25, 0.5)
    _mirrors(build, 4.8, 1.35, 2.2)
    return build.mesh((10, 2.5, 3.2))
