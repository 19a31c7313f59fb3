"""The batches, losses and optimisers of the stress paper's three modules."""

from collections.abc import Sequence
from operator import mul
from statistics import fmean

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from stress_fusion.papers.stress.modules import Amodal, Autoencoder, Classifier, as_images
from stress_fusion.training.loop import Loop, Progress, cosine
from stress_fusion.training.recipe import RecipePart

_CHUNK = 256
_CONVOLUTIONS = (nn.Conv2d, nn.ConvTranspose2d)


class M1Schedule(RecipePart):
    """How an autoencoder is trained."""

    frames: int = Field(default=20_000, ge=1)
    """At most this many, drawn from the training people."""
    epochs: int = Field(default=40, ge=1)
    batch: int = Field(default=32, ge=1)
    learning_rate: float = Field(default=0.01, gt=0)
    patience: int = Field(default=5, ge=1)
    """The rate is halved after this many epochs without a better loss."""


class Steps(RecipePart):
    """How M2 or M3 is trained."""

    steps: int = Field(default=600, ge=1)
    batch: int = Field(default=32, ge=1)
    learning_rate: float = Field(default=0.003, gt=0)


def halving(
    optimiser: torch.optim.Optimizer, schedule: M1Schedule
) -> torch.optim.lr_scheduler.ReduceLROnPlateau:
    """The paper's schedule. Torch's patience is the number of bad epochs that it lets pass."""
    return torch.optim.lr_scheduler.ReduceLROnPlateau(
        optimiser, factor=0.5, patience=schedule.patience - 1, threshold=0
    )


@torch.no_grad()
def _initialise_from_data(m1: Autoencoder, images: Tensor) -> None:
    """Scale each layer to the data. With two filters in a layer, one dead ReLU is half of all."""
    values = images
    for layer in [*m1.encoder, *m1.decoder]:
        if isinstance(layer, _CONVOLUTIONS):
            assert layer.bias is not None
            is_last = layer is m1.decoder[-2]
            layer.bias.zero_()
            spread = layer(values).std(0, correction=0).square().mean().sqrt()
            layer.weight *= (0.05 if is_last else 1) / spread.clamp(min=1e-3)
            active = images.mean() + 0.05 if is_last else 0.0 if layer is m1.encoder[-3] else 0.5
            layer.bias.copy_(active - layer(values).mean((0, 2, 3)))
        values = layer(values)


def fit_m1(m1: Autoencoder, frames: Tensor, schedule: M1Schedule) -> float:
    """Learn to reconstruct frames, and give the last epoch's mean absolute error."""
    _initialise_from_data(m1, as_images(frames[torch.randperm(len(frames))[:64]].float()))
    # A step moves all of a unit's weights at once. At the full rate, the wide layers' steps
    # saturate the sigmoid for good, so a layer's rate falls with the root of its inputs.
    optimiser = torch.optim.Adamax(
        {"params": layer.parameters(), "lr": schedule.learning_rate / layer.in_channels**0.5}
        for layer in m1.modules()
        if isinstance(layer, _CONVOLUTIONS)
    )
    epochs = (torch.randperm(len(frames)) for _ in range(schedule.epochs))
    batches = (frames[chosen] for order in epochs for chosen in order.split(schedule.batch))
    shares = [len(part) / len(frames) for part in frames.split(schedule.batch)]
    scheduler = halving(optimiser, schedule)
    errors: list[float] = []

    def loss(step: int) -> Tensor:
        images = as_images(next(batches).float())
        # Spectra are mostly zeros, which would shut the last ReLU everywhere and for good.
        # So it passes a gradient wherever the frame has something to show.
        raw = m1.decoder[:-1](m1.encoder(images))
        return nn.functional.l1_loss(torch.where(images > 0, raw, raw.relu()), images)

    def end_epoch(progress: Progress) -> None:
        if progress.step % len(shares) == 0:
            errors.append(sum(map(mul, shares, loop.losses[-len(shares) :])))
            scheduler.step(errors[-1])

    loop = Loop(m1, optimiser, loss, schedule.epochs * len(shares))
    loop.run(end_epoch)
    with torch.no_grad():
        codes = [m1.encoder(as_images(part.float())) for part in frames.split(_CHUNK)]
        m1.standardiser.fit(torch.cat(codes))
    return errors[-1]


def fit_m2(m2: Amodal, drives: Sequence[tuple[Tensor, Tensor]], schedule: Steps) -> float:
    """Learn to sort frames, without labels, and give the loss over the last steps.

    A drive is its codes, ``(frames, modalities, 128)``, and which of them are present.
    """
    count, batch = m2.SORTED_FRAMES, schedule.batch
    lengths = torch.tensor([len(codes) for codes, _ in drives])

    def drawn() -> tuple[Tensor, Tensor]:
        picks = []
        for index in torch.multinomial(lengths.float(), batch, replacement=True).tolist():
            first = torch.randint(max(int(lengths[index]) - count + 1, 1), ())
            frames = (first + torch.arange(count)).clamp(max=lengths[index] - 1)
            picks.append([part[frames] for part in drives[index]])
        return torch.stack([x for x, _ in picks]), torch.stack([x for _, x in picks])

    def loss(step: int) -> Tensor:
        codes, present = drawn()
        single = nn.functional.one_hot(
            (present[:, 0] + torch.rand_like(present[:, 0])).argmax(-1), present.shape[-1]
        )
        return m2.loss(codes, present, single[:, None], torch.rand(batch, count).argsort(-1))

    loop = Loop(m2, torch.optim.Adam(m2.parameters(), schedule.learning_rate), loss, schedule.steps)
    loop.run()
    with torch.no_grad():
        m2.standardiser.fit(torch.cat([m2.project(*drawn()).flatten(0, 1) for _ in range(20)]))
    return fmean(loop.losses[-10:])


def _window_logits(m3: Classifier, windows: Sequence[Tensor]) -> Tensor:
    lengths = torch.tensor([len(window) for window in windows])
    logits, _ = m3(pad_sequence(list(windows), batch_first=True))
    return (logits * (torch.arange(logits.shape[1]) < lengths[:, None])).sum(1) / lengths


@torch.no_grad()
def m3_logits(m3: Classifier, windows: Sequence[Tensor]) -> Tensor:
    """The logit of each ``(frames, size)`` window."""
    parts = [_window_logits(m3, windows[i : i + _CHUNK]) for i in range(0, len(windows), _CHUNK)]
    return torch.cat([torch.zeros(0), *parts])


def fit_m3(m3: Classifier, windows: Sequence[Tensor], labels: Tensor, schedule: Steps) -> float:
    """Learn the labels, drawing both classes equally often, and give the last steps' loss."""
    shares = 1 / torch.bincount(labels)[labels]

    def loss(step: int) -> Tensor:
        chosen = torch.multinomial(shares, schedule.batch, replacement=True)
        logits = _window_logits(m3, [windows[index] for index in chosen.tolist()])
        return nn.functional.binary_cross_entropy_with_logits(logits, labels[chosen].float())

    optimiser = torch.optim.AdamW(m3.parameters(), schedule.learning_rate)
    loop = Loop(m3, optimiser, loss, schedule.steps, cosine(schedule.steps))
    loop.run()
    return fmean(loop.losses[-10:])
