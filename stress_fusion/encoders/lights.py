"""Traffic light colour classification: which lamp is lit.

A lamp is one small patch of a lamp's hue, brighter than its housing. That tells it from a yellow
housing and from sky (too large), from leaves (scattered) and from unlit lenses (too dark).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stress_fusion.sensors.samples import Array

COLOURS = ("red", "amber", "green")
RED, AMBER, GREEN = range(len(COLOURS))
SIDE_PX = 16
"""The box's short side is scaled to this, so that sizes below are in widths of the housing."""
MARGIN = 0.6
"""How far round the box to look, since a small box is seldom exact."""
HUES_DEG = ((-55, -40, 8, 16), (10, 18, 55, 68), (100, 135, 190, 200))
"""For red, amber and green: where the hue starts to fit, fits, and stops fitting."""
PURE_GREEN_DEG = (95, 110, 135, 140)
"""Leaves have these hues too, so only a vivid patch counts."""
PLACES = ((1.0, 0.9, 0.5), (0.5, 1.0, 0.5), (0.5, 0.9, 1.0))
"""For each colour, how well the top, middle and bottom of an upright box suit it."""
LYING_PLACES = (1.0, 0.5, 1.0)
"""The same for any other box, in which amber is as likely a beacon or an indicator."""
UNLIT_WAYS = (((0, 1),), ((0, -1), (0, 1)), ((0, -1),))
"""For each colour, the ways to its unlit neighbours in an upright housing."""
MIN_CHROMA = 14
CORE_LEVELS, GLOW_CHROMAS = (200, 230), (50, 90)
"""At night: where the evidence of a lamp's core, and of its glow, starts and is full."""

_DEGREES = np.arange(256) * 360 / 256
_FITS = np.array(
    [
        np.interp((_DEGREES + 60) % 360 - 60, hues, (0, 1, 1, 0))
        for hues in (*HUES_DEG, PURE_GREEN_DEG)
    ],
    np.float32,
)


class _Lamp(NamedTuple):
    evidence: float = 0.0
    mass: float = 0.0
    centre: tuple[float, float] = (0.0, 0.0)


def lamp_colours(rgb: Array, corners: Array) -> Array:
    """Evidence from 0 to 1 of a lit red, amber and green lamp in a box of a picture.

    It is NaN in a grey picture, which cannot tell.
    """
    import cv2

    side = max(min(corners[2:] - corners[:2]), max(corners[2:] - corners[:2]) / 6, 1)
    low = np.maximum(corners[:2] - MARGIN * side, 0).astype(int)
    high = np.ceil(np.maximum(corners[2:] + MARGIN * side, 0)).astype(int)
    crop = rgb[low[1] : high[1], low[0] : high[0]]
    if min(crop.shape[:2]) < 2:
        return np.zeros(3)
    if _is_grey(crop) and _is_grey(rgb[::16, ::16]):
        return np.full(3, np.nan)
    scale = SIDE_PX / float(side)
    shrink = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    size = np.ceil(np.array(crop.shape[1::-1]) * scale).astype(int).tolist()
    hue, saturation, value = cv2.split(
        cv2.cvtColor(cv2.resize(crop, size, interpolation=shrink), cv2.COLOR_RGB2HSV_FULL)
    )
    chroma = value.astype(np.float32) * saturation / 255
    red, amber, green, pure_green = _FITS.take(hue, axis=1) * chroma
    green = np.maximum(green, pure_green * (chroma > 110) * (value > 170))

    box = (corners - np.tile(low, 2)) * scale
    lamps = [_find_lamp(*pair, value, box) for pair in enumerate((red, amber, green))]
    evidence = np.array([lamp.evidence for lamp in lamps])
    # A bright red lamp has a yellow core, and an amber one a red fringe: they are one lamp.
    if np.hypot(*np.subtract(lamps[0].centre, lamps[1].centre)) < SIDE_PX / 2:
        evidence[int(lamps[0].mass >= lamps[1].mass)] = 0
    return np.maximum(evidence, _glare((red, green), saturation, value, box))


def _is_grey(rgb: Array) -> bool:
    return all(np.array_equal(rgb[..., 0], rgb[..., other]) for other in (1, 2))


def _glare(colours: Sequence[Array], saturation: Array, value: Array, box: Array) -> Array:
    """Evidence of a lamp at night: a washed-out core, in a glow that hides the housing.

    The glow is red or green all round, and fades outwards. An amber one may be a street lamp.
    """
    import cv2

    if value.max() <= CORE_LEVELS[0] or max(x.max() for x in colours) <= GLOW_CHROMAS[0]:
        return np.zeros(3)
    rows, columns = _grid(value)
    inside = (box[0] - 2 < columns) & (columns < box[2] + 2) & (box[1] - 2 < rows) & (rows < box[3])
    whiteness = cv2.blur(value * (2 - saturation.astype(np.float32) / 255), (3, 3))
    row, column = np.unravel_index((whiteness * inside).argmax(), value.shape)
    distance = np.hypot(columns - column, rows - row) / SIDE_PX
    glow, beyond = (distance > 0.3) & (distance < 0.55), distance > 0.9
    if not (glow.any() and beyond.any()):
        return np.zeros(3)
    core = _ramp(float(value[row, column]), *CORE_LEVELS)
    core *= _ramp(value[glow].mean() - value[beyond].mean(), 15, 40)
    if not core:
        return np.zeros(3)
    core *= _ramp(whiteness[row, column] - np.quantile(whiteness[glow], 0.75), 15, 40)
    red, green = (_ramp(np.quantile(colour[glow], 0.25), *GLOW_CHROMAS) for colour in colours)
    return np.array([red, 0, green]) * core


def _find_lamp(position: int, colour: Array, value: Array, box: Array) -> _Lamp:
    """The strongest patch in a map of one colour, and how much it looks like a lamp."""
    import cv2

    peak = float(colour.max())
    if peak < MIN_CHROMA:
        return _Lamp()
    # Closing fills a white core, whose colour survives only in the glow around it.
    patch = (colour > 0.55 * peak).astype(np.uint8)
    closed = cv2.morphologyEx(patch, cv2.MORPH_CLOSE, np.ones((7, 7), np.uint8))
    patch |= closed & (value > 200)
    _, labels, stats, centres = cv2.connectedComponentsWithStats(patch)
    masses = np.bincount(labels.ravel(), (colour * patch).ravel())
    best = int(masses.argmax())
    width, height, area = (stats[best, 2:] / (SIDE_PX, SIDE_PX, SIDE_PX**2)).tolist()
    x, y = (centres[best] + 0.5).tolist()
    outside = max(box[0] - x, x - box[2], box[1] - y, y - box[3]) / SIDE_PX
    evidence = _ramp(outside, 0.55, 0.2) * _shaped(width, height, area)
    if evidence:  # Most patches fail early, and a street may show a dozen lights.
        brightness = float(value[labels == best].max())
        evidence *= _lit(brightness, peak)
    if evidence:
        evidence *= _alone(colour, peak, x, y)
    if not evidence:
        return _Lamp()
    place, beside = LYING_PLACES[position], [((-1, 0),), ((1, 0),)]
    if box[3] - box[1] > 1.3 * (box[2] - box[0]):
        place = np.interp((y - box[1]) / (box[3] - box[1]), (0.25, 0.5, 0.75), PLACES[position])
        beside = []
    unlit = min(
        max(_level(value, (x, y), way, max(width, height)) for way in ways)
        for ways in (UNLIT_WAYS[position], *beside)
    )
    evidence = float(evidence * _ramp(brightness - unlit, 5, 45) * place)
    return _Lamp(evidence, evidence * place * masses[best], (x, y))


def _shaped(width: float, height: float, area: float) -> float:
    """How far a patch is neither a speck, nor larger than a housing, nor a line."""
    short, long = sorted((width, height))
    return _ramp(area, 0.01, 0.06) * _ramp(long, 1.6, 1.2) * _ramp(short / long, 0.15, 0.4)


def _lit(brightness: float, chroma: float) -> float:
    """The more washed out a lamp is, the less colour it keeps."""
    vivid = _ramp(chroma, 25, 70) if brightness < 215 else _ramp(chroma, MIN_CHROMA, 50)
    return vivid * _ramp(brightness, 100, 170)


def _alone(colour: Array, peak: float, x: float, y: float) -> float:
    """How far all of a colour lies in one place."""
    rows, columns = _grid(colour)
    near = np.square(columns + 0.5 - x) + np.square(rows + 0.5 - y) < (0.65 * SIDE_PX) ** 2
    power = np.square(np.maximum(colour - 0.15 * peak, 0))
    return _ramp(power[near].sum() / power.sum(), 0.5, 0.85)


def _level(value: Array, lamp: tuple[float, float], way: tuple[int, int], size: float) -> float:
    """How bright the place of a neighbouring lamp is, at most."""
    import cv2

    reach = SIDE_PX * (size / 2 + 0.45)
    x, y = (max(round(at + step * reach), 0) for at, step in zip(lamp, way, strict=True))
    window = value[max(y - 3, 0) : y + 3, max(x - 3, 0) : x + 3]
    if not window.size:
        return 255.0
    mean, spread = cv2.meanStdDev(window)
    return float(mean.item() + 1.5 * spread.item())


def _grid(picture: Array) -> tuple[Array, Array]:
    return np.arange(len(picture))[:, None], np.arange(picture.shape[1])


def _ramp(value: float, none: float, full: float) -> float:
    return min(max((value - none) / (full - none), 0.0), 1.0)
