"""The plain way to run encoders, on which the other runners build."""

from collections.abc import Mapping, Set
from typing import NamedTuple

from stress_fusion.encoders.base import Encoder, Feature
from stress_fusion.errors import Notify, StressFusionError
from stress_fusion.runtime import Runtime
from stress_fusion.sensors.samples import Samples


class EncodedTick(NamedTuple):
    """Every encoder's feature for one tick."""

    tick: int
    features: dict[str, Feature]


class InlineRunner:
    """Loads some encoders, and runs them on the caller's thread as each tick is submitted."""

    def __init__(
        self, encoders: Mapping[str, Encoder], channels: Set[str], runtime: Runtime, notify: Notify
    ) -> None:
        self.encoders = encoders
        self._notify = notify
        self._failed: set[str] = set()
        self._done: list[EncodedTick] = []
        for encoder in encoders.values():
            encoder.load(channels & set(encoder.channels), self._runtime_for(encoder, runtime))

    def submit(self, tick: int, samples: Samples) -> None:
        """Take the samples of a tick that has closed."""
        features = {name: self._encode(name, tick, samples) for name in self.encoders}
        self._done.append(EncodedTick(tick, features))

    def collect(self, *, flush: bool = False) -> list[EncodedTick]:
        """The ticks that are ready, in order. With `flush`, a recording has ended."""
        done, self._done = self._done, []
        return done

    def reset(self) -> None:
        """Make the encoders forget the past, because time jumped."""
        for encoder in self.encoders.values():
            encoder.reset()

    def close(self) -> None:
        """Stop any threads."""

    def _runtime_for(self, encoder: Encoder, runtime: Runtime) -> Runtime:
        return runtime

    def _encode(self, name: str, tick: int, samples: Samples) -> Feature:
        """A message that cannot be decoded costs this one feature."""
        try:
            return self.encoders[name].encode(tick, samples)
        except StressFusionError as error:
            if name not in self._failed:
                self._failed.add(name)
                self._notify(f"The {name} encoder skips what it cannot read: {error}")
            return Feature(tick)
