"""Drawing batches of segments from episodes."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from stress_fusion.manifest import LayerSpec
from stress_fusion.networks.base import Tensors
from stress_fusion.sensors.samples import Array
from stress_fusion.training.episodes import Episode
from stress_fusion.training.recipe import Training
from stress_fusion.training.targets import OPEN, stretches, teaching


class Lesson(NamedTuple):
    """An episode, mirrored or not, with what it teaches."""

    episode: Episode
    targets: Mapping[str, Array]
    stretches: Sequence[slice]
    mirror: bool
    weight: float

    @classmethod
    def of(
        cls,
        episode: Episode,
        layers: Mapping[str, LayerSpec],
        mirror: bool = False,
        weight: float = 1.0,
    ) -> "Lesson":
        """Work out what an episode teaches these layers."""
        return cls(
            episode, teaching(episode, layers, mirror), stretches(episode, layers), mirror, weight
        )

    @property
    def taught(self) -> Array:
        """Whether anything is taught at each tick."""
        return np.hstack([values != OPEN for values in self.targets.values()]).any(axis=1)


class Segment(NamedTuple):
    """One row of a batch."""

    lesson: Lesson
    start: int
    drive: slice
    fresh: bool
    """Whether the state starts at zero."""


class Sampler:
    """Chooses the segments of each step. The same seed gives the same ones in every process."""

    def __init__(self, lessons: Sequence[Lesson], training: Training) -> None:
        self._training = training
        self._random = np.random.default_rng(training.seed)
        self._choices: list[tuple[Lesson, slice]] = []
        weights = []
        for lesson in lessons:
            taught = lesson.taught
            for drive in lesson.stretches:
                ticks = drive.start + np.flatnonzero(taught[drive])
                if len(ticks):
                    self._choices.append((lesson, slice(drive.start, int(ticks[-1]) + 1)))
                    # A drive that is walked through fills as many segments as it is long.
                    share = 1 / (ticks[-1] + 1 - drive.start) if training.carry_state else 1
                    weights.append(lesson.weight * len(ticks) * share)
        self._shares = np.cumsum(weights) / np.sum(weights)
        self._segments: list[Segment] = []

    def next(self) -> list[Segment]:
        """The segments of the next step."""
        if self._training.carry_state and self._segments:
            self._segments = [self._following(segment) for segment in self._segments]
        else:
            self._segments = [self._window() for _ in range(self._training.batch)]
        return self._segments

    def _choose(self) -> tuple[Lesson, slice]:
        index = int(np.searchsorted(self._shares, self._random.random()))
        return self._choices[min(index, len(self._choices) - 1)]

    def _window(self) -> Segment:
        lesson, drive = self._choose()
        # Windows overhang both ends before they are clipped, so that the ends are seen enough.
        ticks = self._training.ticks
        margin = (ticks - self._training.warm_up) // 2
        last = max(drive.start, drive.stop - ticks)
        start = int(self._random.integers(drive.start - margin, last + margin + 1))
        return Segment(lesson, min(max(start, drive.start), last), drive, fresh=True)

    def _following(self, segment: Segment) -> Segment:
        start = segment.start + self._training.ticks
        if start < segment.drive.stop:
            return segment._replace(start=start, fresh=False)
        lesson, drive = self._choose()
        return Segment(lesson, drive.start, drive, fresh=True)


class Batch(NamedTuple):
    """Segments as tensors of ``(batch, ticks, ...)``. Targets are NaN where nothing is taught."""

    observation: Tensors
    labels: Tensors
    side_targets: Tensors
    counts: Tensor
    """Whether a tick is past the warm-up and before the end of its drive."""
    mirror: Tensor
    fresh: Tensor


def collate(segments: Sequence[Segment], training: Training, device: torch.device) -> Batch:
    """Read some segments."""
    shape = (len(segments), training.ticks)
    observation: dict[str, Array] = {}
    labels: dict[str, Array] = {}
    side_targets: dict[str, Array] = {}
    counts = np.zeros(shape, bool)

    def put(into: dict[str, Array], arrays: Mapping[str, Array], row: int, fill: float) -> None:
        for name, values in arrays.items():
            if name not in into:
                into[name] = np.full((*shape, *values.shape[1:]), fill, np.float32)
            into[name][row, : len(values)] = values

    for row, (lesson, start, drive, fresh) in enumerate(segments):
        part = slice(start, min(start + training.ticks, drive.stop))
        warm_up = training.warm_up if fresh and start > drive.start else 0
        counts[row, warm_up : part.stop - start] = True
        put(observation, lesson.episode.observation(part), row, 0)
        put(labels, {layer: values[part] for layer, values in lesson.targets.items()}, row, OPEN)
        put(side_targets, lesson.episode.side_targets(part), row, np.nan)
    for values in labels.values():
        values[values == OPEN] = np.nan
    for values in (*labels.values(), *side_targets.values()):
        values[~counts] = np.nan

    def moved(arrays: Mapping[str, Array]) -> Tensors:
        return {name: torch.from_numpy(values).to(device) for name, values in arrays.items()}

    return Batch(
        moved(observation),
        moved(labels),
        moved(side_targets),
        torch.from_numpy(counts).to(device),
        torch.tensor([segment.lesson.mirror for segment in segments], device=device),
        torch.tensor([segment.fresh for segment in segments], device=device),
    )
