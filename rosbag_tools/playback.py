"""A bag through the encoders, with reading and decoding overlapped with inference."""

from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial
from itertools import islice

from rosbag_tools.bags import Bag
from stress_fusion.encoders.base import Encoder, Feature
from stress_fusion.errors import Notify, StressFusionError
from stress_fusion.model.manifest import EncoderSpec
from stress_fusion.pipeline import EncodedTick, EncoderBank, FeatureStream
from stress_fusion.rig import Rig
from stress_fusion.rig.schema import OUTSIDE_CAMERAS
from stress_fusion.runtime import Runtime
from stress_fusion.sensors.samples import Frame, Picture, Samples

BATCH_TICKS = 90
_OUTSIDE = frozenset(f"cameras.{name}" for name in OUTSIDE_CAMERAS)


class _OverlappedBank(EncoderBank):
    """Encodes images on other threads. Those features are blank until they are collected.

    Stateless encoders share a pool in which each thread takes a whole frame, so that none waits
    for another. Any other encoder sees its ticks in order, so the results do not change.
    """

    def __init__(
        self, rig: Rig, specs: Mapping[str, EncoderSpec], runtime: Runtime, notify: Notify
    ) -> None:
        super().__init__(rig, specs, runtime, notify)
        images = {channel for channel in rig.channels if channel.startswith("cameras.")}
        pool = ThreadPoolExecutor(runtime.threads)
        self.threads = {
            name: pool if encoder.stateless else ThreadPoolExecutor(1)
            for name, encoder in self.encoders.items()
            if images & set(encoder.channels)
        }
        self._pending: deque[Future[Feature]] = deque()
        self._widths: dict[str, int | None] = {}

    def runtime_for(self, encoder: Encoder, runtime: Runtime) -> Runtime:
        if encoder.stateless:
            return replace(runtime, threads=1, streams=runtime.threads)
        return runtime

    def encode(self, name: str, tick: int, samples: Samples) -> Feature:
        if name not in self.threads:
            return super().encode(name, tick, samples)
        samples = dict(samples)
        for channel in _OUTSIDE.intersection(self.encoders[name].channels, samples):
            *older, newest = samples[channel]
            samples[channel] = [*older, newest._replace(value=self._ahead(name, newest.value))]
        self._pending.append(self.threads[name].submit(super().encode, name, tick, samples))
        return Feature(tick)

    def collect(self, encoded: EncodedTick) -> EncodedTick:
        """Wait for the features of the oldest tick."""
        encoded.features.update({name: self._pending.popleft().result() for name in self.threads})
        return encoded

    def reset(self) -> None:
        wait(self._pending)
        super().reset()

    def _ahead(self, name: str, frame: Frame) -> Frame:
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


class Playback:
    """Iterating gives every tick of a bag with its features, as `Pipeline` would encode them."""

    def __init__(
        self,
        bag: Bag,
        rig: Rig,
        specs: Mapping[str, EncoderSpec],
        runtime: Runtime,
        notify: Notify,
    ) -> None:
        self._bag = bag
        self._bank = _OverlappedBank(rig, specs, runtime, notify)
        self._stream = FeatureStream(self._bank, rig.latency_ns, bag.start_ns)
        self._ticks_ahead = runtime.threads + 1
        self.inputs = self._bank.inputs
        self.silences_ns = dict.fromkeys(self.inputs.health(), 0)
        """By channel, the longest wait for a message, as seen whenever a tick closed."""
        if not self._bank.encoders:
            raise StressFusionError(
                f"{bag.path} has no topic that this model reads: it has "
                f"{', '.join(sorted(rig.channels))}. `stress-fusion inspect` shows what each "
                "topic would feed."
            )

    def __iter__(self) -> Iterator[EncodedTick]:
        ahead: deque[EncodedTick] = deque()
        try:
            for encoded in self._closed_ticks():
                ahead.append(encoded)
                if len(ahead) > self._ticks_ahead:
                    yield self._bank.collect(ahead.popleft())
            yield from map(self._bank.collect, ahead)
        finally:
            for thread in self._bank.threads.values():
                thread.shutdown(cancel_futures=True)

    def batches(self) -> Iterator[list[EncodedTick]]:
        """The ticks in lists. Where they are cheap, stage by stage is quicker than tick by tick."""
        ticks, size = iter(self), 1 if self._bank.threads else BATCH_TICKS
        while batch := list(islice(ticks, size)):
            yield batch

    def _closed_ticks(self) -> Iterator[EncodedTick]:
        advance, push = self._stream.advance, self.inputs.push
        for topic, message, log_ns in self._bag.messages(self.inputs.topics):
            if closed := advance(log_ns):
                self._note_silences(log_ns)
                yield from closed
            push(topic, message, log_ns)
        self._note_silences(self._bag.end_ns)
        yield from advance(self._bag.end_ns) + self._stream.finish()

    def _note_silences(self, now_ns: int) -> None:
        for channel, health in self.inputs.health().items():
            since_ns = health.last_received_ns or self._bag.start_ns
            self.silences_ns[channel] = max(self.silences_ns[channel], now_ns - since_ns)
