"""The camera encoder: the objects in the newest frame."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from stress_fusion.encoders.base import Encoder, Feature, blank, fields
from stress_fusion.encoders.boxes import CAR, FAMILY, TRAFFIC_LIGHT, distinct, from_named, overlaps
from stress_fusion.encoders.detector import Detector
from stress_fusion.encoders.layouts import CAMERA
from stress_fusion.encoders.lights import lamp_colours
from stress_fusion.encoders.pictures import is_blank
from stress_fusion.errors import StressFusionError
from stress_fusion.model.backbones import Export, exported
from stress_fusion.runtime import Runtime
from stress_fusion.sensors.samples import Array, Calibration, Frame, Picture, Sample, Samples

DEFAULT_DETECTOR = "facebook/detr-resnet-50"
DEFAULT_PIXELS = 185_000
WIDEST_ASPECT = 3.3
"""Frames are decoded before their shape is known, at a width that is enough for this one."""
SAME_FRAME_NS = 50_000_000
LAMP_BOX_PX = 24
"""A light that is lower than this in a reduced frame is read from a larger one."""


class CameraEncoder(Encoder):
    """Boxes from a pretrained detector, or from the vehicle's own perception if the rig has it."""

    layout = CAMERA
    stateless = True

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
        self._decode_width = math.isqrt(int(pixels * WIDEST_ASPECT))
        self._min_score = min_score
        self.detector: Detector | None = None

    def prepare(self) -> Export:
        return exported("detection", self.source)

    def weights(self, channels: Collection[str]) -> str:
        return "" if self._detections in channels else super().weights(channels)

    def load(self, channels: Collection[str], runtime: Runtime) -> None:
        runtime.limit_opencv()
        if self._detections not in channels:
            self.detector = Detector(self.source, runtime)

    def encode(self, tick: int, samples: Samples) -> Feature:
        frames = samples.get(self._frames, ())
        if self.detector is None:
            given = samples.get(self._detections)
            return self._encode_given(tick, given[-1], frames) if given else Feature(tick)
        if not frames:
            return Feature(tick)
        stamp_ns, frame = frames[-1]
        picture = frame.decode(self._decode_width)
        if is_blank(picture.rgb):
            return Feature(tick)
        boxes = distinct(self.detector.detect(picture, self._pixels, self._min_score))
        _read_lamps(boxes, frame, picture)
        values = pack(boxes, picture.published_size, frame.calibration)
        return Feature(tick, stamp_ns, values, frame.frame_id)

    def _encode_given(self, tick: int, sample: Sample, frames: Sequence[Sample]) -> Feature:
        """The vehicle's own boxes. Images, if the rig has them too, add size and lamp colour."""
        stamp_ns, given = sample
        boxes, size = distinct(from_named(given.boxes)), given.calibration.size
        if frames and (size is None or len(_unread_lights(boxes))):
            frame_ns, frame = min(frames, key=lambda item: abs(item.stamp_ns - stamp_ns))
            picture = frame.decode(self._decode_width)
            size = picture.published_size
            if abs(frame_ns - stamp_ns) <= SAME_FRAME_NS:
                _read_lamps(boxes, frame, picture)
        if size is None:
            raise StressFusionError(
                "boxes cannot be placed without the size of their image. In the rig, give "
                f"{self._frames} a 'size: [width, height]', or its CameraInfo topic as 'info'."
            )
        return Feature(tick, stamp_ns, pack(boxes, size, given.calibration), given.frame_id)


def _unread_lights(boxes: Array) -> Array:
    return np.flatnonzero((boxes["kind"] == TRAFFIC_LIGHT) & np.isnan(boxes["colour"][:, 0]))


def _read_lamps(boxes: Array, frame: Frame, picture: Picture) -> None:
    """Fill in the colour of the traffic lights."""
    corners, lights = boxes["corners"], _unread_lights(boxes)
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


def pack(boxes: Array, size: tuple[int, int], calibration: Calibration) -> Array:
    """Flat `CAMERA` values for the boxes of one image."""
    values = blank(CAMERA)
    feature = fields(values, CAMERA)
    feature["boxes"][: len(boxes)] = boxes
    feature["distortion"] = calibration.distortion
    feature["size"] = size
    if calibration.intrinsics:
        feature["intrinsics"] = calibration.intrinsics
    if calibration.pose is not None:
        feature["pose"] = calibration.pose
    return values
