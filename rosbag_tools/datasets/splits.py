"""Assigning recordings to training, validation and test, a whole group at a time."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from stress_fusion.digests import short_digest
from stress_fusion.errors import StressFusionError
from stress_fusion.labels import LAYERS, UNKNOWN
from stress_fusion.sensors.samples import Array
from stress_fusion.training.dataset import Recording, Split

NEAR_M = 50.0
"""Two places this close count as the same."""
_EARTH_RADIUS_M = 6_371_000.0
_FEWEST_GROUPS: dict[Split, int] = {"test": 3, "validation": 5}
_GEOGRAPHY_TRIALS = 20

Groups = Mapping[str, Sequence[Recording]]


@dataclass(frozen=True)
class Splitting:
    """How to split. The shares are of the groups."""

    test: float = 0.2
    validation: float = 0.15
    by_geography: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        if self.test + self.validation >= 1:
            raise StressFusionError("--test and --validation leave nothing to train on.")


def _places_m(recordings: Sequence[Recording]) -> Array:
    """Tracks in three dimensions, where distances are right anywhere on Earth."""
    track = [place for recording in recordings for place in recording.info.track]
    latitude, longitude = np.radians(np.reshape(track, (-1, 2))).T
    across = np.cos(latitude)
    return _EARTH_RADIUS_M * np.column_stack(
        [across * np.cos(longitude), across * np.sin(longitude), np.sin(latitude)]
    )


def overlap(held: Sequence[Recording], training: Sequence[Recording]) -> float:
    """The share of some recordings' positions that are near a training route; NaN without GPS."""
    ours, theirs = _places_m(held), _places_m(training)
    if not len(ours) or not len(theirs):
        return math.nan
    distances_m, _ = KDTree(theirs).query(ours, distance_upper_bound=NEAR_M)
    return float(np.isfinite(distances_m).mean())


def assign_splits(recordings: Sequence[Recording], splitting: Splitting) -> dict[str, Split]:
    """A split for each group. One that has a split keeps it, so that new data causes no leak.

    A group stays in training if it holds the last examples of a label, unless there would be no
    test set otherwise.
    """
    groups: dict[str, list[Recording]] = {}
    for recording in sorted(recordings, key=lambda item: short_digest(splitting.seed, item.group)):
        groups.setdefault(recording.group, []).append(recording)
    splits = {item.group: item.info.split for item in recordings if item.info.split}
    shares: dict[Split, float] = {"test": splitting.test, "validation": splitting.validation}
    for split, share in shares.items():
        wanted = int(share * len(groups))
        if share and len(groups) >= _FEWEST_GROUPS[split]:
            wanted = max(1, round(share * len(groups)))
        wanted -= sum(item == split for item in splits.values())
        pool = {
            name: items for name, items in groups.items() if splits.get(name, "train") == "train"
        }
        free = [name for name in pool if name not in splits]
        if wanted > 0 and free:
            choose = _by_geography if splitting.by_geography else _in_order
            chosen = choose(pool, free, wanted)
            if not chosen and split == "test" and "test" not in splits.values():
                chosen = _TrainingPool(pool).least_missed(free)
            splits |= dict.fromkeys(chosen, split)
    return splits | {name: "train" for name in groups if name not in splits}


class _TrainingPool:
    """The groups that are still in training, and which of them it can do without."""

    def __init__(self, pool: Groups) -> None:
        self._labels = {
            name: {x[2:] for item in items for x in item.info.spans if x.label != UNKNOWN}
            for name, items in pool.items()
        }
        self._left = Counter(label for labels in self._labels.values() for label in labels)

    def take(self, name: str) -> bool:
        """Take a group out of training, if that loses no label and is not the last."""
        if len(self._labels) == 1 or any(self._left[label] < 2 for label in self._labels[name]):
            return False
        self._left.subtract(self._labels.pop(name))
        return True

    def least_missed(self, names: Sequence[str]) -> list[str]:
        """The group that takes the fewest labels with it, but never one of the user's own."""
        lost = {name: [x for x in self._labels[name] if self._left[x] < 2] for name in names}
        spare = [n for n in names if all(label in LAYERS.get(x, ()) for x, label in lost[n])]
        return sorted(spare, key=lambda name: len(lost[name]))[: len(self._labels) > 1]


def _in_order(pool: Groups, free: Sequence[str], count: int) -> list[str]:
    return list(islice(filter(_TrainingPool(pool).take, free), count))


def _by_geography(pool: Groups, free: Sequence[str], count: int) -> list[str]:
    """The groups that share the least ground with the rest, as far as a greedy search finds."""
    cells = [np.unique(_places_m(items) // (2 * NEAR_M), axis=0) for items in pool.values()]
    unplaced = [name for name, own in zip(pool, cells, strict=True) if not len(own)]
    if len(unplaced) == len(pool):
        raise StressFusionError("No recording has GPS, so they cannot be split by geography.")
    columns = np.unique(np.concatenate(cells), axis=0, return_inverse=True)[1].ravel()
    rows = np.repeat(np.arange(len(pool)), list(map(len, cells)))
    visits = sparse.csr_matrix(
        (np.ones(len(rows)), (rows, columns)), (len(pool), columns.max() + 1)
    )
    names = list(pool)
    candidates = [names.index(name) for name in free if name not in unplaced]

    def grow(first: int) -> Iterator[int]:
        spare = _TrainingPool(pool)
        left = [first, *(index for index in candidates if index != first)]
        rest = np.asarray(visits.sum(axis=0)).ravel()
        held, sizes = np.zeros_like(rest), visits.getnnz(axis=1)
        for _ in range(count):
            index = next((index for index in left if spare.take(names[index])), None)
            if index is None:
                return
            yield index
            own = visits[index].toarray().ravel()
            rest, held = rest - own, held + own
            shared = held @ (rest > 0) + visits @ ((rest > 1) - held * (rest == 1))
            after = shared / (held.sum() + sizes)
            left = sorted((other for other in left if other != index), key=after.__getitem__)

    def cost(chosen: list[str]) -> tuple[int, float]:
        held = [item for name in chosen for item in pool[name]]
        rest = [item for name in pool if name not in chosen for item in pool[name]]
        return -len(chosen), overlap(held, rest)

    trials = [[names[index] for index in grow(first)] for first in candidates[:_GEOGRAPHY_TRIALS]]
    return min(trials, key=cost, default=[])
