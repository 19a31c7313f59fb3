"""The camera encoder: the objects in the newest frame."""

import math
from collections.abc import Collection

import numpy as np

from stress_fusion.backbones import exported
from stress_fusion.encoders.base import Encoder, Feature, blank, fields
from stress_fusion.encoders.boxes import CAR, FAMILY, TRAFFIC_LIGHT, distinct, from_named, overlaps
from stress_fusion.encoders.detector import Detector
from stress_fusion.encoders.layouts import CAMERA
from stress_fusion.encoders.lights import lamp_colours
from stress_fusion.encoders.pictures import is_blank
from stress_fusion.runtime import Runtime
from stress_fusion.sensors.samples import Array, Calibration, Frame, Picture, Samples

DEFAULT_DETECTOR = "facebook/detr-resnet-50"
DEFAULT_PIXELS = 185_000
WIDEST_ASPECT = 3.3
"""Frames are decoded before their shape is known, at a width that is enough for this one."""
LAMP_BOX_PX = 24
"""A light that is lower than this in a reduced frame is read from a larger one."""


class CameraEncoder(Encoder):
    """Boxes from a pretrained detector, or from the vehicle's own perception if the rig has it."""

    layout = CAMERA

    def __init__(
        self,
        camera: str = "front",
        detector: str = DEFAULT_DETECTOR,
        pixels: int = DEFAULT_PIXELS,
        min_score: float = 0.5,
    ) -> None:
        if not 10_000 <= pixels <= 4_000_000 or not 0 < min_score < 1:
            raise ValueError("pixels must be from 10000 to 4000000, and min_score between 0 and 1")
        self._frames, self._detections = f"cameras.{camera}", f"detections.{camera}"
        self.channels = (self._frames, self._detections)
        self.source = detector
        self._pixels = int(pixels)
        self._min_score = min_score
        self.detector: Detector | None = None

    def prepare(self) -> None:
        exported("detection", self.source)

    def load(self, channels: Collection[str], runtime: Runtime) -> None:
        if self._detections not in channels:
            self.detector = Detector(self.source, runtime)

    def encode(self, tick: int, samples: Samples) -> Feature:
        found = samples.get(self._frames if self.detector else self._detections)
        if not found:
            return Feature(tick)
        stamp_ns, newest = found[-1]
        if self.detector:
            picture = newest.decode(math.isqrt(int(self._pixels * WIDEST_ASPECT)))
            if is_blank(picture.rgb):
                return Feature(tick)
            boxes = distinct(self.detector.detect(picture, self._pixels, self._min_score))
            _read_lamps(boxes, newest, picture)
            size = picture.published_size
        else:
            boxes, size = distinct(from_named(newest.boxes)), newest.calibration.size
        return Feature(tick, stamp_ns, _pack(boxes, size, newest.calibration), newest.frame_id)


def _read_lamps(boxes: Array, frame: Frame, picture: Picture) -> None:
    """Fill in the colour of the traffic lights."""
    corners = boxes["corners"]
    lights = np.flatnonzero(boxes["kind"] == TRAFFIC_LIGHT)
    boxes["colour"][lights] = 0
    # What lies on the body of a vehicle is a tail light. Just under its top may be a light beyond.
    bodies = corners[FAMILY[boxes["kind"].astype(int)] == CAR]
    bodies[:, 1] += (bodies[:, 3] - bodies[:, 1]) / 5
    lights = lights[~(overlaps(corners[lights], bodies)[1] > 0.8).any(axis=1)]
    if not len(lights):
        return
    width = picture.published_size[0]
    smallest_px = (corners[lights, 2:] - corners[lights, :2]).max(axis=1).min()
    needed = min(width, math.ceil(width * LAMP_BOX_PX / smallest_px))
    rgb = picture.rgb if picture.rgb.shape[1] >= needed else frame.decode(needed).rgb
    scale = np.tile(np.divide(rgb.shape[1::-1], picture.published_size), 2)
    for row in lights:
        boxes["colour"][row] = lamp_colours(rgb, corners[row] * scale)


def _pack(boxes: Array, size: tuple[int, int] | None, calibration: Calibration) -> Array:
    values = blank(CAMERA)
    feature = fields(values, CAMERA)
    feature["boxes"][: len(boxes)] = boxes
    feature["distortion"] = calibration.distortion
    if size:
        feature["size"] = size
    if calibration.intrinsics:
        # A driver may publish a smaller image than the one that it was calibrated on.
        scale = np.divide(size, calibration.size) if size and calibration.size else np.ones(2)
        feature["intrinsics"] = np.tile(scale, 2) * calibration.intrinsics
    if calibration.pose is not None:
        feature["pose"] = calibration.pose
    return values
