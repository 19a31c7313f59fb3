"""The three modules of Bara, Papakostas and Mihalcea's stress detector (2020)."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from stress_fusion.papers.stress.frames import SIDE

CODE = 128
_FILTERS = (1, 2, 4, 8, 16, 32, 64, CODE)


def as_images(frames: Tensor) -> Tensor:
    """``(n, 128, 128)`` images, or ``(n, rows, bins)`` half spectra, as ``(n, 1, 128, 128)``."""
    rows, bins = frames.shape[1:]
    if (rows, bins) != (SIDE, SIDE):
        points = SIDE * SIDE // rows
        mirrored = frames[..., 1 : min(bins, points // 2)].flip(-1)
        empty = points - bins - mirrored.shape[-1]
        frames = torch.cat([nn.functional.pad(frames, (0, empty)), mirrored], -1)
    return frames.reshape(-1, 1, SIDE, SIDE)


class Standardiser(nn.Module):
    """Brings each input to zero mean and unit spread, as measured on training data."""

    centre: Tensor
    scale: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(size))
        self.register_buffer("scale", torch.ones(size))

    def fit(self, rows: Tensor) -> None:
        """Measure. An input that hardly moves is not blown up to the size of the others."""
        spread = rows.std(0, correction=0)
        self.centre.copy_(rows.mean(0))
        self.scale.copy_((spread + 0.1 * spread.mean()).clamp(min=1e-3))

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.centre) / self.scale


class Autoencoder(nn.Module):
    """M1: seven 3x3 convolutions, each halving the frame, to 128 numbers; and their mirror."""

    def __init__(self) -> None:
        super().__init__()
        down: list[nn.Module] = []
        up: list[nn.Module] = []
        for few, many in pairwise(_FILTERS):
            down += [nn.Conv2d(few, many, 3, stride=2, padding=1), nn.ReLU()]
            up[:0] = [nn.ConvTranspose2d(many, few, 3, 2, padding=1, output_padding=1), nn.ReLU()]
        self.encoder = nn.Sequential(*down[:-1], nn.Sigmoid(), nn.Flatten())
        self.decoder = nn.Sequential(nn.Unflatten(1, (CODE, 1, 1)), *up)
        self.standardiser = Standardiser(CODE)

    def forward(self, frames: Tensor) -> Tensor:
        """The standardised codes of some frames."""
        return self.standardiser(self.encoder(as_images(frames)))


class Amodal(nn.Module):
    """M2: GRU-A reads one frame's codes, modality by modality, into one vector.

    GRU-B is for training only. It reads such vectors in a shuffled order and sorts them.
    """

    SORTED_FRAMES = 6

    def __init__(self) -> None:
        super().__init__()
        self.projector = nn.GRUCell(CODE, CODE)
        self.sorter = nn.GRU(CODE, CODE // 2, batch_first=True, bidirectional=True)
        self.places = nn.Linear(CODE, self.SORTED_FRAMES)
        self.standardiser = Standardiser(CODE)

    def project(self, codes: Tensor, present: Tensor) -> Tensor:
        """From ``(..., modalities, 128)`` to ``(..., 128)``, passing over absent modalities."""
        flat, mask = codes.flatten(0, -3), present.flatten(0, -2)
        state = torch.zeros_like(flat[:, 0])
        for index in range(flat.shape[1]):
            state = state + mask[:, index, None] * (self.projector(flat[:, index], state) - state)
        return state.reshape(*codes.shape[:-2], CODE)

    def loss(self, codes: Tensor, present: Tensor, single: Tensor, order: Tensor) -> Tensor:
        """``|p0 - pn| + |P - P'|`` for ``(batch, frames, modalities, 128)`` in time order.

        `single` marks the one modality of p0, and `order` lists the frames as GRU-B gets them.
        """
        whole, alone = self.project(codes, present), self.project(codes, present * single)
        shuffled = whole.gather(1, order[..., None].expand_as(whole))
        predicted = self.places(self.sorter(shuffled)[0]).softmax(-1)
        reference = nn.functional.one_hot(order, self.SORTED_FRAMES)
        # Each norm is a root mean square, or the first, over more numbers, would flatten GRU-A.
        return _size(alone - whole) + _size(predicted - reference)

    def forward(self, codes: Tensor, present: Tensor) -> Tensor:
        """The standardised a-modal vectors."""
        vectors: Tensor = self.standardiser(self.project(codes, present))
        return vectors * present.amax(-1, keepdim=True)


def _size(differences: Tensor) -> Tensor:
    return (differences.square().mean((1, 2)) + 1e-8).sqrt().mean()


class Classifier(nn.Module):
    """M3: a GRU over a window's vectors. The window's logit is the mean of its frames'."""

    accuracy: Tensor

    def __init__(self, size: int, hidden: int) -> None:
        super().__init__()
        self.gru = nn.GRU(size, hidden, batch_first=True)
        self.head = nn.Linear(hidden, 1)
        self.register_buffer("accuracy", torch.tensor(0.5))

    def forward(self, vectors: Tensor, state: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Each frame's logit for ``(batch, frames, size)``, and the GRU's last state."""
        outputs, last = self.gru(vectors, None if state is None else state[None].contiguous())
        return self.head(outputs)[..., 0], last[0]


def vote(logits: Tensor, weights: Tensor) -> Tensor:
    """Late fusion: the logit of the weighted share of decisions, along the last axis."""
    yes, no = (weights * (logits > 0)).sum(-1), (weights * (logits <= 0)).sum(-1)
    return torch.log((yes + 0.01) / (no + 0.01))
