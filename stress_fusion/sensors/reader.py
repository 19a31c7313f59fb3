"""The base class of the readers, which turn one channel's messages into samples."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from stress_fusion.sensors.samples import Sample, Samples


class Reader(ABC):
    """Reads in two steps, so that what it learns depends on the ticks and not on arrival."""

    capacity = 8192
    """How many messages may wait for their tick."""

    @property
    def is_settled(self) -> bool:
        """Whether it has no more to find out about its channel's units and signs."""
        return True

    @abstractmethod
    def read(self, message: Any) -> Any:
        """On arrival: the part that matters, or None if there is none. Raises if it is bad."""

    def finish(self, samples: list[Sample], others: Samples) -> Sequence[Sample]:
        """At the tick: samples from what `read` gave. `others` has the channels before this."""
        return samples

    def reset(self) -> None:  # noqa: B027
        """Forget the past, because time jumped."""
