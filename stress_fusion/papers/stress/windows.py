"""A dataset's recordings as the stress paper reads them: frames, their codes, and windows."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from stress_fusion.papers.stress.modules import CODE, Autoencoder
from stress_fusion.ticks import TICK_HZ
from stress_fusion.training.dataset import Recording
from stress_fusion.training.stress.method import stress_labels

_CHUNK_FRAMES = 120
_USUAL_SHARE = 0.9


class Window(NamedTuple):
    """Some ticks of a recording that have one label."""

    recording: Recording
    ticks: slice
    label: int


def windows_of(recording: Recording, window_ticks: int, step_ticks: int) -> list[Window]:
    """Overlapping windows within each label. A shorter stretch, such as a clip, is one window."""
    labels = stress_labels(recording)
    changes = np.flatnonzero((np.diff(labels) != 0) | (np.diff(recording.ticks) != 1)) + 1
    edges = [0, *changes.tolist(), len(labels)]
    return [
        Window(recording, slice(start, min(start + window_ticks, end)), int(labels[first]))
        for first, end in pairwise(edges)
        if labels[first] >= 0 and end - first >= TICK_HZ
        for start in range(first, max(end - window_ticks, first) + 1, step_ticks)
    ]


def draw_frames(
    recordings: Sequence[Recording], modality: str, shape: tuple[int, ...], count: int
) -> Tensor:
    """At most `count` different frames at random, as float16. `shape` is that of a feature."""
    sources = [item for item in recordings if modality in item.encoders]
    firsts = np.cumsum([0, *(item.info.features[modality].rows * shape[0] for item in sources)])
    drawn = torch.randperm(int(firsts[-1]))[:count].sort().values.numpy()
    frames = torch.empty(len(drawn), *shape[1:], dtype=torch.float16)
    owners = np.searchsorted(firsts, drawn, side="right") - 1
    for place, (owner, number) in enumerate(zip(owners, drawn, strict=True)):
        row, frame = divmod(number - firsts[owner], shape[0])
        values = sources[owner].features(modality)["values"][row].reshape(shape)[frame]
        frames[place] = torch.from_numpy(np.nan_to_num(values))
    return frames


def usual_rows(recordings: Sequence[Recording], modality: str, shape: tuple[int, ...]) -> list[int]:
    """The spectra that are known in nearly all features, so that their absence is not learnt."""
    stored = [x.features(modality)["values"] for x in recordings if modality in x.encoders]
    known = np.concatenate([np.isfinite(x[:, :: shape[-1]][:, : shape[1]]) for x in stored])
    return [row for row, share in enumerate(known.mean(0)) if share >= _USUAL_SHARE]


@torch.no_grad()
def encode(
    m1: Autoencoder, recording: Recording, modality: str, shape: tuple[int, ...]
) -> tuple[Tensor, Tensor]:
    """A recording's codes, ``(ticks, frames, 128)``, and at which ticks it has any."""
    codes = torch.zeros(len(recording.ticks), shape[0], CODE)
    present = torch.zeros(len(recording.ticks))
    if modality in recording.encoders:
        stored, size = recording.features(modality), _CHUNK_FRAMES // shape[0]
        places = torch.from_numpy(np.searchsorted(recording.ticks, stored["tick"]))
        present[places] = 1
        for first in range(0, len(stored), size):
            part = slice(first, first + size)
            frames = torch.tensor(stored["values"][part], dtype=torch.float32).nan_to_num()
            codes[places[part]] = m1(frames.reshape(-1, *shape[1:])).reshape(-1, shape[0], CODE)
    return codes, present
