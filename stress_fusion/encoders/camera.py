"""The camera encoder: the objects in the newest frame, and our own motion since the last."""

import math
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from stress_fusion.encoders.base import Encoder, Fault, Feature, blank, fields
from stress_fusion.encoders.boxes import CAR, FAMILY, TRAFFIC_LIGHT, distinct, from_named, overlaps
from stress_fusion.encoders.detector import Band, Detector, input_size
from stress_fusion.encoders.flow import flow_size
from stress_fusion.encoders.footage import BLACK, REPEATS, Footage, Shot
from stress_fusion.encoders.keyframes import Keyframes
from stress_fusion.encoders.layouts import BOX, CAMERA
from stress_fusion.encoders.lights import lamp_colours
from stress_fusion.encoders.video_motion import video_motion
from stress_fusion.encoders.visual_odometry import VideoMotion, VisualOdometer
from stress_fusion.errors import StressFusionError
from stress_fusion.model.backbones import Export, exported
from stress_fusion.rig.schema import OUTSIDE_CAMERAS
from stress_fusion.runtime import Runtime
from stress_fusion.sensors.samples import Array, Calibration, Frame, Picture, Sample, Samples

DEFAULT_DETECTOR = "facebook/detr-resnet-50"
DEFAULT_PIXELS = 185_000
WIDEST_SHAPE = (33, 10)
SAME_FRAME_NS = 50_000_000
LAMP_BOX_PX = 24
"""A light that is lower than this in a reduced frame is read from a larger one."""


class CameraEncoder(Encoder):
    """Boxes from a pretrained detector, or from the vehicle's own perception if the rig has it."""

    layout = CAMERA
    earlier_sizes = (383,)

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
        self.channels: tuple[str, ...] = (self._frames, self._detections)
        self.source = detector
        self._pixels = int(pixels)
        self._min_score = min_score
        self._is_front = camera == "front"
        self._phase = OUTSIDE_CAMERAS.index(camera) if camera in OUTSIDE_CAMERAS else 0
        self.detector: Detector | None = None
        self.reset()

    def prepare(self) -> Export:
        return exported("detection", self.source)

    def weights(self, channels: Collection[str]) -> str:
        return "" if self._detections in channels else super().weights(channels)

    def load(self, channels: Collection[str], runtime: Runtime) -> None:
        runtime.limit_opencv()
        if self._detections not in channels:
            self.detector = Detector(self.source, runtime)
            self.skips_frames = not self._is_front  # Our motion may need the frames between.

    def reset(self) -> None:
        self._footage, self._odometer = Footage(), VisualOdometer()
        self._keyframes = Keyframes(self._phase)
        self._boxes: Array = np.zeros(0, BOX)

    def encode(self, tick: int, samples: Samples) -> Feature:
        frames, given = samples.get(self._frames, ()), samples.get(self._detections)
        if given and self.detector is None:
            return self._encode_given(tick, given[-1], frames)
        if not (self.detector and frames):
            return Feature(tick)
        if not (shot := self._take(frames)):
            return self._nothing(tick)
        motion = self._motion(shot)
        boxes = self._boxes = self._keyframes.step(tick, shot, partial(self._detect, shot))
        _read_lamps(boxes, shot.frame, shot.picture)
        values = pack(boxes, shot.picture.published_size, shot.frame.calibration, motion)
        return Feature(tick, shot.stamp_ns, values, shot.frame.frame_id)

    def _detect(self, shot: Shot, band: Band) -> Array:
        assert self.detector
        size = self._input_size(shot.frame, shot.picture.published_size)
        return distinct(self.detector.detect(shot.picture, size, self._min_score, band))

    def _input_size(self, frame: Frame, size: tuple[int, int]) -> tuple[int, int]:
        return input_size(frame.calibration.true_shape(size), self._pixels)

    def _width_for(self, frame: Frame) -> int:
        """The least at which to decode it."""
        size = frame.calibration.size or WIDEST_SHAPE
        return max(flow_size(size)[0], self._input_size(frame, size)[0] if self.detector else 0)

    def _take(self, frames: Sequence[Sample]) -> Shot | None:
        width = self._width_for(frames[-1].value)
        return self._footage.take(frames, width, self._odometer.has_stopped)

    def _motion(self, shot: Shot | None) -> VideoMotion:
        if not (shot and self._is_front):
            return VideoMotion()
        return video_motion(self._odometer, shot, self._boxes)

    def _nothing(self, tick: int) -> Feature:
        words = self._footage.fault
        return Feature(tick, fault=Fault(self._frames, words) if words else None)

    def _encode_given(self, tick: int, sample: Sample, frames: Sequence[Sample]) -> Feature:
        """The vehicle's own boxes. Images, if the rig has them too, add size, lamps and motion."""
        stamp_ns, given = sample
        shot = None
        with suppress(StressFusionError):  # The boxes are of use without their images.
            shot = self._take(frames) if frames else None
        if frames and self._footage.fault in (BLACK, REPEATS):  # A flat image may be a stand-in.
            return self._nothing(tick)
        motion = self._motion(shot)
        boxes = self._boxes = distinct(from_named(given.boxes))
        size = given.calibration.size
        if frames and (size is None or len(_unread_lights(boxes))):
            frame_ns, frame = min(frames, key=lambda item: abs(item.stamp_ns - stamp_ns))
            is_decoded = shot and shot.frame is frame
            picture = shot.picture if shot and is_decoded else frame.decode(self._width_for(frame))
            size = picture.published_size
            if abs(frame_ns - stamp_ns) <= SAME_FRAME_NS:
                _read_lamps(boxes, frame, picture)
        if size is None:
            raise StressFusionError(
                "boxes cannot be placed without the size of their image. In the rig, give "
                f"{self._frames} a 'size: [width, height]', or its CameraInfo topic as 'info'."
            )
        return Feature(tick, stamp_ns, pack(boxes, size, given.calibration, motion), given.frame_id)


class VideoMotionEncoder(CameraEncoder):
    """The front camera's features without boxes, for a look at a recording that runs no network."""

    def __init__(self) -> None:
        super().__init__()
        self.channels = (self._frames,)

    def load(self, channels: Collection[str], runtime: Runtime) -> None:
        runtime.limit_opencv()

    def encode(self, tick: int, samples: Samples) -> Feature:
        if not (frames := samples.get(self._frames)):
            return Feature(tick)
        if not (shot := self._take(frames)):
            return self._nothing(tick)
        size, motion = shot.picture.published_size, self._motion(shot)
        return Feature(tick, shot.stamp_ns, pack(self._boxes, size, shot.frame.calibration, motion))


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


def pack(
    boxes: Array, size: tuple[int, int], calibration: Calibration, motion: VideoMotion | None = None
) -> Array:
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
    feature["yaw_rate"], feature["rough_speed"] = motion or VideoMotion()
    return values


def motion_of(values: Array) -> VideoMotion:
    """The motion in flat `CAMERA` values."""
    feature = fields(np.ascontiguousarray(values, np.float32), CAMERA)
    return VideoMotion(float(feature["yaw_rate"]), float(feature["rough_speed"]))
