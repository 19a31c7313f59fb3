"""Messages in, scenes out: the encoders and the fusion on the tick grid, without ROS."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from stress_fusion.encoders.base import Encoder, Feature
from stress_fusion.encoders.registry import build_encoder
from stress_fusion.errors import Notify, StressFusionError, log_warning
from stress_fusion.inference.fusion import Fusion
from stress_fusion.model import Model
from stress_fusion.model.manifest import EncoderSpec
from stress_fusion.rig import Rig
from stress_fusion.runtime import Runtime
from stress_fusion.scene import Event, Scene
from stress_fusion.sensors.inputs import Inputs
from stress_fusion.sensors.samples import Samples
from stress_fusion.ticks import MAX_GAP_TICKS, tick_at_or_after, tick_time_ns


def encoders_for(rig: Rig, specs: Mapping[str, EncoderSpec]) -> dict[str, Encoder]:
    """The encoders that this rig can feed, not yet loaded."""
    encoders = {name: build_encoder(spec) for name, spec in specs.items()}
    return {name: item for name, item in encoders.items() if rig.channels & set(item.channels)}


class EncoderBank:
    """Some loaded encoders, and the inputs that feed them."""

    def __init__(
        self,
        rig: Rig,
        specs: Mapping[str, EncoderSpec],
        runtime: Runtime,
        notify: Notify = log_warning,
    ) -> None:
        self.encoders = encoders_for(rig, specs)
        read = {channel for item in self.encoders.values() for channel in item.channels}
        self.inputs = Inputs(rig, read & rig.channels, notify)
        self._notify = notify
        self._failed: set[str] = set()
        for encoder in self.encoders.values():
            encoder.load(rig.channels & set(encoder.channels), self.runtime_for(encoder, runtime))

    def runtime_for(self, encoder: Encoder, runtime: Runtime) -> Runtime:
        """How an encoder is to spend the bank's threads."""
        return runtime

    def encode(self, name: str, tick: int, samples: Samples) -> Feature:
        """Run one encoder. A message that cannot be decoded costs that feature and no more."""
        try:
            return self.encoders[name].encode(tick, samples)
        except StressFusionError as error:
            if name not in self._failed:
                self._failed.add(name)
                self._notify(f"The {name} encoder skips what it cannot read: {error}")
            return Feature(tick)

    def reset(self) -> None:
        """Forget the past, because time jumped."""
        self.inputs.reset()
        for encoder in self.encoders.values():
            encoder.reset()


class EncodedTick(NamedTuple):
    """Every encoder's feature for one tick."""

    tick: int
    features: dict[str, Feature]


class FeatureStream:
    """Encodes messages that come in the order of receipt, closing each tick at its deadline."""

    def __init__(self, bank: EncoderBank, latency_ns: int, start_ns: int | None = None) -> None:
        self.bank = bank
        self._latency_ns = latency_ns
        self._received_ns = start_ns
        self._tick = tick_at_or_after(start_ns or 0)
        self._deadline_ns = tick_time_ns(self._tick) + latency_ns
        self._closed_any = False

    def push(self, topic: str, message: Any, received_ns: int) -> list[EncodedTick]:
        """Take a message, and give the ticks that it came too late for."""
        closed = self.advance(received_ns)
        self.bank.inputs.push(topic, message, received_ns)
        return closed

    def advance(self, now_ns: int) -> list[EncodedTick]:
        """Give the ticks whose deadline is before this time."""
        before_ns, self._received_ns = self._received_ns, now_ns
        if before_ns is None or not 0 <= now_ns - before_ns <= tick_time_ns(MAX_GAP_TICKS):
            self.bank.reset()
            self._wait_for(tick_at_or_after(now_ns))
        closed = []
        while now_ns > self._deadline_ns:
            closed.append(self._close())
        return closed

    def finish(self) -> list[EncodedTick]:
        """End the recording. An open tick might yet have changed, so only a lone one is given."""
        return [] if self._closed_any or self._received_ns is None else [self._close()]

    def _wait_for(self, tick: int) -> None:
        self._tick = tick
        self._deadline_ns = tick_time_ns(tick) + self._latency_ns

    def _close(self) -> EncodedTick:
        tick, samples = self._tick, self.bank.inputs.take(self._tick)
        self._wait_for(tick + 1)
        self._closed_any = True
        return EncodedTick(
            tick, {name: self.bank.encode(name, tick, samples) for name in self.bank.encoders}
        )


class Pipeline:
    """The whole pipeline for one rig and model. Feed it the messages of `topics`, in order."""

    def __init__(
        self,
        rig: Rig,
        model: Model,
        runtime: Runtime | None = None,
        *,
        start_ns: int | None = None,
        notify: Notify = log_warning,
    ) -> None:
        bank = EncoderBank(rig, model.manifest.encoders, runtime or Runtime(), notify)
        self.inputs = bank.inputs
        self.topics = bank.inputs.topics
        self._stream = FeatureStream(bank, rig.latency_ns, start_ns)
        self._fusion = Fusion(model)

    def push(self, topic: str, message: Any, received_ns: int) -> list[Scene]:
        """Take a message, and give the scenes of the ticks that closed before it came."""
        closed = self._stream.push(topic, message, received_ns)
        return [self._fusion.step(*item) for item in closed]

    def finish(self, end_ns: int | None = None) -> tuple[list[Scene], tuple[Event, ...]]:
        """End the recording: its last scenes, and the events that were still running."""
        closed = [] if end_ns is None else self._stream.advance(end_ns)
        scenes = [self._fusion.step(*item) for item in closed + self._stream.finish()]
        return scenes, self._fusion.finish()
