"""The samples of a fast sensor, by column: an object for each would cost more than reading it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from stress_fusion.sensors.samples import Sample


@dataclass(frozen=True)
class Columns(Sequence[Sample]):
    """Samples that are built only if someone asks for one."""

    stamps_ns: Sequence[int]
    kind: Callable[..., Any]
    """The named tuple that their values are."""
    columns: Sequence[Sequence[float]]

    def __len__(self) -> int:
        return len(self.stamps_ns)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[row] for row in range(len(self))[index]]
        return Sample(self.stamps_ns[index], self.kind(*[column[index] for column in self.columns]))


def columns_of(samples: Sequence[Sample]) -> Sequence[Sequence[float]]:
    """Each field of some samples' values, over time."""
    if isinstance(samples, Columns):
        return samples.columns
    return list(zip(*[sample.value for sample in samples], strict=True))
