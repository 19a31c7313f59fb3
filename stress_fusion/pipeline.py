"""Messages in, scenes out: the one driver of the sensors, the encoders and the fusion.

`FeaturePipeline` is its first half, for the encoder nodes and for datasets. How the encoders run
is up to the runner that it is handed: inline, pooled, or newest frame wins (see `scheduling`).
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from contextlib import closing
from typing import Any

from stress_fusion.encoders.base import Encoder
from stress_fusion.encoders.registry import build_encoders
from stress_fusion.errors import Notify, log_warning
from stress_fusion.inference.fusion import Fusion
from stress_fusion.model import Model
from stress_fusion.rig import Rig
from stress_fusion.rig.findings import Findings
from stress_fusion.runtime import Runtime
from stress_fusion.scene import Event, Scene
from stress_fusion.scheduling.clock import TickClock
from stress_fusion.scheduling.inline import EncodedTick, InlineRunner
from stress_fusion.sensors.inputs import Inputs
from stress_fusion.ticks import tick_time_ns

MakeRunner = Callable[[Mapping[str, Encoder], Set[str], Runtime, Notify], InlineRunner]
Messages = Iterable[tuple[str, Any, int]]
"""Topic, message and time of receipt, in the order of receipt."""


def encoders_for(rig: Rig, encoders: Mapping[str, Encoder]) -> dict[str, Encoder]:
    """Those of the encoders that a rig can feed."""
    return {name: item for name, item in encoders.items() if rig.channels & set(item.channels)}


class FeaturePipeline:
    """Messages in, each tick's features out. It loads the encoders that the rig can feed."""

    def __init__(
        self,
        rig: Rig,
        encoders: Mapping[str, Encoder],
        runtime: Runtime | None = None,
        *,
        start_ns: int | None = None,
        notify: Notify = log_warning,
        runner: MakeRunner = InlineRunner,
        findings: Findings | None = None,
    ) -> None:
        encoders = encoders_for(rig, encoders)
        channels = rig.channels & {name for item in encoders.values() for name in item.channels}
        self.inputs = Inputs(rig, channels, notify, findings)
        self.runner = runner(encoders, channels, runtime or Runtime(), notify)
        self.clock = TickClock(rig.latency_ns)
        self._closed_any = False
        if start_ns is not None:
            self.clock.set_time(start_ns)

    def push(self, topic: str, message: Any, received_ns: int) -> list[EncodedTick]:
        """Take a message, after closing the ticks that it is too late for."""
        clock, encoded = self.clock, []
        if clock.now_ns <= received_ns <= clock.deadline_ns:  # As for nearly every message.
            clock.now_ns = received_ns
        else:
            encoded = self.advance(received_ns)
        self.inputs.push(topic, message, received_ns)
        return encoded

    def set_time(self, now_ns: int) -> bool:
        """Follow the clock, and say if it jumped, which starts a new drive."""
        if jumped := self.clock.set_time(now_ns):
            self.reset()
        return jumped

    def advance(self, now_ns: int, *, early: bool = False) -> list[EncodedTick]:
        """Close the overdue ticks, and give those that the runner has finished.

        With `early`, a tick also closes as soon as every input has a later sample.
        """
        self.set_time(now_ns)
        self._submit(self.clock.close_overdue())
        if early and self.runner.encoders and self.inputs.has_later(tick_time_ns(self.clock.tick)):
            self._submit(self.clock.close(self.clock.tick))
        return self._collect()

    def finish(self, end_ns: int | None = None) -> list[EncodedTick]:
        """End a recording. An open tick might yet have changed, so only a lone one is given."""
        encoded = [] if end_ns is None else self.advance(end_ns)
        if not self._closed_any:
            self._submit(self.clock.close(self.clock.tick))
        return encoded + self._collect(flush=True)

    def play(self, messages: Messages, end_ns: int) -> Iterator[list[EncodedTick]]:
        """Push a whole recording and finish it, giving the ticks as they are ready."""
        with closing(self.runner):
            for topic, message, received_ns in messages:
                if encoded := self.push(topic, message, received_ns):
                    yield encoded
            if encoded := self.finish(end_ns):
                yield encoded

    def reset(self) -> None:
        """Forget the samples and the encoders' state."""
        self.inputs.reset()
        self.runner.reset()

    def _collect(self, *, flush: bool = False) -> list[EncodedTick]:
        encoded = self.runner.collect(flush=flush)
        for tick, features in encoded:
            for feature in features.values():
                if feature.fault:
                    self.inputs.note_fault(*feature.fault, tick)
        return encoded

    def _submit(self, ticks: range) -> None:
        for tick in ticks:
            self.runner.submit(tick, self.inputs.take(tick))
            self._closed_any = True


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
        runner: MakeRunner = InlineRunner,
    ) -> None:
        encoders = build_encoders(model.manifest.encoders)
        self._features = FeaturePipeline(
            rig, encoders, runtime, start_ns=start_ns, notify=notify, runner=runner
        )
        self._fusion = Fusion(model, self._features.inputs.findings, rig.style, rig.map, notify)
        self.inputs = self._features.inputs
        self.topics = self.inputs.topics

    def push(self, topic: str, message: Any, received_ns: int) -> list[Scene]:
        """Take a message, and give the scenes of the ticks that closed before it came."""
        return self._fuse(self._features.push(topic, message, received_ns))

    def play(self, messages: Messages, end_ns: int) -> Iterator[list[Scene]]:
        """Push a whole recording, giving the scenes as they are ready. Then call `finish`."""
        return map(self._fuse, self._features.play(messages, end_ns))

    def finish(self, end_ns: int | None = None) -> tuple[list[Scene], tuple[Event, ...]]:
        """End the recording: its last scenes, and the events that were still running."""
        return self._fuse(self._features.finish(end_ns)), self._fusion.finish()

    def _fuse(self, encoded: list[EncodedTick]) -> list[Scene]:
        return self._fusion.steps(encoded) if encoded else []
