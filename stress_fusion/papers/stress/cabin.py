"""The stress paper's frames from a thermal or colour camera in the cabin."""

import numpy as np

from stress_fusion.encoders.base import Encoder, Feature
from stress_fusion.encoders.pictures import resize
from stress_fusion.papers.stress.frames import FRAME_HZ, SIDE, frame_times_ns, frames_per_tick
from stress_fusion.sensors.samples import Array, Sample, Samples
from stress_fusion.ticks import SECOND_NS, tick_time_ns

CAMERAS = ("thermal", "cabin_wide", "cabin_close")
_HOTTEST_C = 50
_LUMA = np.array([0.299, 0.587, 0.114], np.float32) / 255
_FLAT = 0.01


def _grey(sample: Sample) -> Array:
    pixels = sample.value.decode(SIDE).rgb
    if pixels.ndim == 2:
        return resize(np.clip(np.nan_to_num(pixels), 0, _HOTTEST_C) / _HOTTEST_C, SIDE, SIDE)
    return resize(pixels, SIDE, SIDE) @ _LUMA


class CabinVideo(Encoder):
    """128x128 grey frames from 0 to 1, where a thermal camera's 1 is 50 °C.

    Each frame is the newest image at its time, so 25 images a second repeat every fifth.
    """

    def __init__(self, camera: str, frame_hz: int = FRAME_HZ) -> None:
        if camera not in CAMERAS:
            raise ValueError(f"camera must be one of {', '.join(CAMERAS)}")
        self.channels = (f"cameras.{camera}",)
        self.layout = np.dtype([("images", "f4", (frames_per_tick(frame_hz), SIDE, SIDE))])
        self.reset()

    def reset(self) -> None:
        self._newest: list[Sample] = []

    def encode(self, tick: int, samples: Samples) -> Feature:
        held = [item for item in self._newest if tick_time_ns(tick) - item.stamp_ns <= SECOND_NS]
        images = [*held, *samples.get(self.channels[0], ())]
        self._newest = images[-1:]
        if not images:
            return Feature(tick)
        times_ns = frame_times_ns(tick, self.layout["images"].shape[0])
        newer = np.searchsorted([item.stamp_ns for item in images], times_ns, side="right")
        used, order = np.unique(np.maximum(newer - 1, 0), return_inverse=True)
        frames = np.array([_grey(images[index]) for index in used], np.float32)
        if np.ptp(frames[-1]) < _FLAT:
            return Feature(tick)
        return Feature(tick, images[-1].stamp_ns, frames[order].ravel(), images[-1].value.frame_id)
