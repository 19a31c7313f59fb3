"""Boxes as a real detector gives them, without drawing anything.

The rates are at least as bad as those that ``benchmarks/detector_errors.py`` measures on real
frames. Errors belong to an object and last, as real ones do: a tracker averages away any others.
"""

from itertools import cycle

import numpy as np

from rosbag_tools.simulator.actors import KINDS, Actors
from rosbag_tools.simulator.camera import HEIGHT, WIDTH, Camera, occlusion, rotation
from stress_fusion.encoders.boxes import (
    BICYCLE,
    CAR,
    PERSON,
    STOP_SIGN,
    TRAFFIC_LIGHT,
    TRUCK,
    distinct,
    kinds_of,
    new_boxes,
)
from stress_fusion.encoders.camera import pack
from stress_fusion.encoders.keyframes import PERIOD_TICKS
from stress_fusion.encoders.layouts import BOX
from stress_fusion.sensors.samples import Array, Calibration

_CLASS = np.array([(kinds_of(kind) or (-1,))[0] for kind in KINDS])
_CYCLIST, _VAN = KINDS.index("cyclist"), KINDS.index("van")
_PHANTOMS = (
    # False positives: the class, its share, its size in metres, and the heights where it appears.
    (TRAFFIC_LIGHT, 0.6, (0.4, 0.9), (1.0, 5.5)),
    (STOP_SIGN, 0.05, (0.6, 0.6), (1.5, 3.0)),
    (PERSON, 0.19, (0.5, 1.5), (0.0, 0.3)),
    (BICYCLE, 0.1, (1.0, 1.0), (0.0, 0.1)),
    (CAR, 0.06, (2.0, 1.5), (0.0, 0.3)),
)
_IDS = 4096
_CARRIED = 0.95
"""The share of boxes that optical flow follows for another tick."""


class NoisyDetector:
    """One vehicle's camera and detector, good or bad, calibrated or not."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        camera = self._camera = Camera(rng)
        camera.position_m += rng.uniform((-0.6, -0.25, -0.1), (0.6, 0.25, 0.4))
        is_dashcam = rng.random() < 0.45
        view_deg = rng.uniform(38, 120) if is_dashcam else rng.triangular(45, 72, 115)
        camera.focal_px = WIDTH / 2 / np.tan(np.radians(view_deg) / 2)
        if is_dashcam:
            camera.rotation = rotation(*rng.normal(0, (0.02, 0.09, 0.04))) @ camera.rotation
        top = 0 if rng.random() < 0.7 else int(rng.uniform(30, 85))  # a wide, low image
        self._top_px = top
        self._bonnet_px = HEIGHT - top if rng.random() < 0.6 else rng.uniform(0.72, 0.95) * HEIGHT
        self._calibration = self._published_calibration(top, is_dashcam)
        self._error_level = rng.uniform(0.1, 1.3)
        self._reads_colour = rng.random() > 0.1
        self._signage_scale = np.exp(rng.normal(0, 0.2))
        self._glare = rng.uniform((1.3, 0.8), (2.8, 1.6)) if rng.random() < 0.25 else np.ones(2)
        """At night, a light's box is this much wider and higher than the light."""

        self._is_key_frame = cycle([True] + [False] * (PERIOD_TICKS - 1) * (rng.random() < 0.6))
        """The camera encoder carries its detector's boxes, and mistakes, between key frames."""
        self._flashes = np.zeros(0, BOX)

        self._draws = rng.random((_IDS, 6))
        self._missed = np.zeros(_IDS, bool)
        self._stretch = rng.normal(0.97, 0.08, (_IDS, 2))
        classes, shares, sizes_m, heights_m = map(np.array, zip(*_PHANTOMS, strict=True))
        phantom = rng.choice(len(_PHANTOMS), _IDS, p=shares)
        self._phantom_class, self._phantom_size_m = classes[phantom], sizes_m[phantom][:, [0, 0, 1]]
        self._phantom_bottom_m = rng.uniform(*heights_m[phantom].T)

    def _published_calibration(self, top: int, is_dashcam: bool) -> Calibration:
        """The calibration that the vehicle publishes: a little off, or missing."""
        rng, camera = self._rng, self._camera
        centre = camera.centre_px - (0, top) + rng.normal(0, 2.5, 2)
        intrinsics = (camera.focal_px, camera.focal_px, centre[0], centre[1])
        pose = np.column_stack([camera.rotation, camera.position_m])
        known = rng.uniform(0, 0.3) if is_dashcam else rng.uniform(0.2, 1)
        return Calibration(
            (WIDTH, HEIGHT - 2 * top),
            intrinsics if known > 0.22 else None,
            pose=pose if known > 0.27 else None,
        )

    def detect(self, actors: Actors, forward_mps2: float) -> Array:
        """The camera feature of one frame."""
        rng, ids = self._rng, actors.id % _IDS
        draws, classes = self._draws[ids], _CLASS[actors.kind]
        phantom = (classes < 0) & (draws[:, 0] < 0.45 * self._error_level)
        classes = np.where(phantom, self._phantom_class[ids], classes)
        classes[(actors.kind == _VAN) & (rng.random(len(ids)) < draws[:, 1])] = TRUCK
        actors = actors._replace(
            size_m=np.where(phantom[:, None], self._phantom_size_m[ids], actors.size_m),
            bottom_m=np.where(phantom, self._phantom_bottom_m[ids], actors.bottom_m),
        )
        whole = self._camera.boxes(actors)
        whole[:, 1::2] += self._camera.focal_px * (0.003 * forward_mps2 + rng.normal(0, 0.003))
        height_px = np.nan_to_num(np.minimum(whole[:, 3], self._bonnet_px) - whole[:, 1])

        averted = ~actors.facing & (classes >= STOP_SIGN)
        chance = np.clip((height_px - 3 - 9 * draws[:, 2] * self._error_level) / 8, 0, 0.99)
        chance *= np.clip((0.95 - occlusion(actors, whole)) / 0.35, 0, 1)
        difficulty = self._error_level * np.where(classes >= STOP_SIGN, 0.5, 0.2)
        chance *= 1 - difficulty * draws[:, 3] ** 3
        persistence = np.where(classes == STOP_SIGN, 0.3, 0.9) * draws[:, 4]
        chance *= np.where(phantom | averted, persistence, 1)
        if next(self._is_key_frame):
            chance *= 1 - 0.25 * self._missed[ids]
            self._flashes = self._new_flashes()
        else:
            chance = _CARRIED * (chance > 0) * ~self._missed[ids]
            self._flashes = self._flashes[rng.random(len(self._flashes)) < _CARRIED]
        found = (classes >= 0) & (rng.random(len(ids)) < chance)
        self._missed[:] = True
        self._missed[ids] = ~found

        score_loss = np.where(phantom | averted, 0.3, 0.015 + 0.3 * np.exp(-height_px / 18))
        scores = np.clip(1 - score_loss * rng.exponential(0.5 + draws[:, 3]), 0.5, 1)
        boxes = new_boxes(self._jittered(whole, ids, classes), classes, scores)
        if self._reads_colour:
            boxes["colour"] = self._colours(actors, draws, phantom | averted)
            boxes["colour"][classes != TRAFFIC_LIGHT] = np.nan
        bicycles = boxes[found & (actors.kind == _CYCLIST) & (rng.random(len(ids)) < draws[:, 1])]
        bicycles["kind"] = BICYCLE
        bicycles["corners"][:, 1] = bicycles["corners"][:, 1::2] @ (0.6, 0.4)
        boxes = np.concatenate([boxes[found], bicycles, self._twins(boxes[found]), self._flashes])
        top = self._top_px
        origin = np.array([0, top, 0, top])
        corners = np.clip(boxes["corners"], origin, (WIDTH, HEIGHT - top) * 2)
        corners[:, 3] = np.minimum(corners[:, 3], self._bonnet_px)
        boxes["corners"] = corners - origin
        return pack(distinct(boxes), (WIDTH, HEIGHT - 2 * top), self._calibration)

    def _jittered(self, corners: Array, ids: Array, classes: Array) -> Array:
        noise = self._rng.normal(0, 0.3 + 0.7 * self._error_level, (len(corners), 4))
        size = (corners[:, 2:] - corners[:, :2]) * self._stretch[ids]
        size[classes >= STOP_SIGN] *= self._signage_scale
        size[classes == TRAFFIC_LIGHT] *= self._glare
        middle = (corners[:, :2] + corners[:, 2:]) / 2
        edges = np.hstack([middle - size / 2, middle + size / 2])
        return edges + noise * np.minimum(0.09 * np.tile(size, 2), 4.5)

    def _colours(self, actors: Actors, draws: Array, unlit: Array) -> Array:
        rng = self._rng
        lit = ~unlit & (draws[:, 5] > 0.22 * self._error_level) & (rng.random(len(draws)) > 0.08)
        strength = lit * rng.uniform(0.5, 2, len(draws))
        colours = (actors.light[:, None] == np.arange(3)) * strength[:, None]
        # A red lamp may read as amber, and so may a housing or a leaf.
        tint = (draws[:, 1:2] * 7).astype(int) == np.array([0, 1, 2])
        tint[:, 1] |= draws[:, 1] > 0.85
        colours += tint * rng.random((len(draws), 1)) ** 2 * np.where(unlit, 0.9, 0.35)[:, None]
        return np.minimum(colours, 1)

    def _twins(self, boxes: Array) -> Array:
        """Second boxes on real objects."""
        rng = self._rng
        size = np.tile(boxes["corners"][:, 2:] - boxes["corners"][:, :2], 2)
        twice = rng.random(len(boxes)) < self._error_level * (0.03 + 0.7 * np.exp(-size[:, 1] / 40))
        twins = boxes[twice]
        twins["corners"] += size[twice] * rng.normal(0, 0.25, (len(twins), 4))
        twins["score"] = rng.uniform(0.5, twins["score"])
        return twins

    def _new_flashes(self) -> Array:
        """Boxes on nothing, which last for one run of the detector."""
        rng = self._rng
        count = rng.poisson(self._error_level * (10 if rng.random() < 0.1 else 2.3))
        ids = rng.integers(_IDS, size=count)
        depth_m, across_px = rng.uniform(15, 55, count), rng.uniform(0, WIDTH, count)
        scale = self._camera.focal_px / depth_m
        bottom = self._camera.centre_px[1] + scale * (1.5 - self._phantom_bottom_m[ids])
        width, height = scale * self._phantom_size_m[ids, 1:].T
        corners = np.column_stack([across_px, bottom - height, across_px + width, bottom])
        flashes = new_boxes(corners, self._phantom_class[ids], rng.uniform(0.5, 0.97, count))
        flashes["colour"] = rng.random((count, 3)) ** 9
        flashes["colour"][flashes["kind"] != TRAFFIC_LIGHT] = 0
        return flashes
