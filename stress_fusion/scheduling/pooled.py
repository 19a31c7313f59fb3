"""Running encoders over a recording, with reading and decoding overlapped with inference."""

from collections import deque
from collections.abc import Mapping, Set
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial

from stress_fusion.encoders.base import Encoder, Feature
from stress_fusion.errors import Notify, StressFusionError
from stress_fusion.rig.schema import OUTSIDE_CAMERAS
from stress_fusion.runtime import Runtime
from stress_fusion.scheduling.inline import EncodedTick, InlineRunner
from stress_fusion.sensors.samples import Frame, Picture, Samples

BATCH_TICKS = 90
"""Without images, ticks are cheap, and a stage at a time is quicker than a tick at a time."""
_OUTSIDE = frozenset(f"cameras.{name}" for name in OUTSIDE_CAMERAS)


class PooledRunner(InlineRunner):
    """Encodes images on other threads, and gives the same features as `InlineRunner`, later.

    Stateless encoders share a pool in which each thread takes a whole frame, so that none waits
    for another. Any other image encoder has a thread of its own, and sees its ticks in order.
    """

    def __init__(
        self, encoders: Mapping[str, Encoder], channels: Set[str], runtime: Runtime, notify: Notify
    ) -> None:
        super().__init__(encoders, channels, runtime, notify)
        images = {channel for channel in channels if channel.startswith("cameras.")}
        pool = ThreadPoolExecutor(runtime.threads)
        self._threads = {
            name: pool if encoder.stateless else ThreadPoolExecutor(1)
            for name, encoder in encoders.items()
            if images & set(encoder.channels)
        }
        self._ticks_ahead = runtime.threads + 1
        self._pending: deque[Future[Feature]] = deque()
        self._widths: dict[str, int | None] = {}

    def collect(self, *, flush: bool = False) -> list[EncodedTick]:
        count = len(self._done)
        if not flush:
            count = count - self._ticks_ahead if self._threads else count * (count >= BATCH_TICKS)
        if count <= 0:
            return []
        done, self._done = self._done[:count], self._done[count:]
        for _, features in done:
            features.update({name: self._pending.popleft().result() for name in self._threads})
        return done

    def reset(self) -> None:
        wait(self._pending)
        super().reset()

    def close(self) -> None:
        for thread in self._threads.values():
            thread.shutdown(cancel_futures=True)

    def _runtime_for(self, encoder: Encoder, runtime: Runtime) -> Runtime:
        if encoder.stateless:
            return replace(runtime, threads=1, streams=runtime.threads)
        return runtime

    def _encode(self, name: str, tick: int, samples: Samples) -> Feature:
        """For an image encoder, a blank feature that `collect` replaces."""
        if name not in self._threads:
            return super()._encode(name, tick, samples)
        samples = dict(samples)
        for channel in _OUTSIDE.intersection(self.encoders[name].channels, samples):
            *older, newest = samples[channel]
            samples[channel] = [*older, newest._replace(value=self._predecode(name, newest.value))]
        self._pending.append(self._threads[name].submit(super()._encode, name, tick, samples))
        return Feature(tick)

    def _predecode(self, name: str, frame: Frame) -> Frame:
        """The frame, decoded now at the width that this encoder first asked for."""
        try:
            width = self._widths[name]
            return replace(frame, decode=partial(_reuse, frame, width, frame.decode(width)))
        except (KeyError, StressFusionError):
            return replace(frame, decode=partial(self._learn_width, name, frame))

    def _learn_width(self, name: str, frame: Frame, width: int | None) -> Picture:
        self._widths.setdefault(name, width)
        return frame.decode(width)


def _reuse(frame: Frame, made_for: int | None, picture: Picture, width: int | None) -> Picture:
    return picture if width == made_for else frame.decode(width)
