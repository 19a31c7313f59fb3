"""What every encoder is, and what it emits."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from stress_fusion.model.backbones import Export
from stress_fusion.runtime import Runtime
from stress_fusion.sensors.samples import Array, Samples


class Fault(NamedTuple):
    """A sensor that goes on sending, but nothing of use."""

    channel: str
    words: str
    """What it does, as in "repeats one frame"."""


@dataclass(frozen=True)
class Feature:
    """What one encoder says about one tick."""

    tick: int
    stamp_ns: int = 0
    """When the newest sample behind it was taken."""
    values: Array | None = None
    """Flat float32, in the encoder's layout; None if it has nothing to say."""
    frame_id: str = ""
    fault: Fault | None = None
    """Why it has nothing to say, if that is the sensor's fault."""


def blank(layout: np.dtype[Any]) -> Array:
    """Flat values for a layout, all unknown."""
    return np.full(layout.itemsize // 4, np.nan, np.float32)


def fields(values: Array, layout: np.dtype[Any]) -> Any:
    """Flat values by the names of their layout. Writing to the result writes to them."""
    return values.view(layout)[0]


class Encoder(ABC):
    """Turns the samples of each tick into a feature of fixed size.

    A subclass is built from its settings in the model's manifest, as keywords, and must be
    cheap to build: weights wait for `load`.
    """

    channels: tuple[str, ...]
    """The channels that it can read. It runs if the rig has any of them."""
    layout: np.dtype[Any]
    """A structured type, all float32, that names the parts of its features."""
    earlier_sizes: tuple[int, ...] = ()
    """Those of features that were stored before `layout` grew at its end. The rest is unknown."""
    stateless = False
    """Whether it needs no earlier tick, so that several ticks can be encoded at once."""
    skips_frames = False
    """Whether, as loaded, it reads only the newest of a tick's images."""

    @property
    def sizes(self) -> tuple[int, ...]:
        """How many values a stored feature may have."""
        return (*self.earlier_sizes, self.layout.itemsize // 4)

    def prepare(self) -> Export | None:
        """Fetch and export its backbone, if it has one, so that `load` needs no network."""
        return None

    def weights(self, channels: Collection[str]) -> str:
        """Names the pretrained weights with which it reads these channels, if it uses any."""
        export = self.prepare()
        return export.weights if export else ""

    def load(self, channels: Collection[str], runtime: Runtime) -> None:  # noqa: B027
        """Fetch, export and open whatever it needs to read these channels."""

    def reset(self) -> None:  # noqa: B027
        """Forget the past, because time jumped."""

    @abstractmethod
    def encode(self, tick: int, samples: Samples) -> Feature:
        """Encode one tick. Raises `StressFusionError` if a message cannot be decoded."""
