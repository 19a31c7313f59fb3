"""The training loop, which is the same for every streaming network."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from stress_fusion.errors import StressFusionError
from stress_fusion.inference.pointing import RULED_OUT
from stress_fusion.labels import is_exclusive
from stress_fusion.model.manifest import LayerSpec
from stress_fusion.networks.base import StreamingNetwork, Tensors
from stress_fusion.sensors.samples import Array
from stress_fusion.training.batches import Batch, Lesson, Sampler, collate
from stress_fusion.training.episodes import Episode
from stress_fusion.training.evaluation import blank_logits, chunks
from stress_fusion.training.losses import calibrated, distil_loss, label_loss
from stress_fusion.training.processes import Processes
from stress_fusion.training.recipe import Training
from stress_fusion.training.targets import stretches
from stress_fusion.training.weights import load_tensors, save_tensors

_RAMP_SHARE = 0.05
"""The share of the steps over which a cosine schedule first rises."""


class Progress(NamedTuple):
    """Where training stands, after a step."""

    step: int
    steps: int
    loss: float
    score: float | None = None
    """The validation mAP, at the steps that validate."""


class Teacher(NamedTuple):
    """The network that is being fine-tuned, as it was."""

    network: StreamingNetwork
    layers: Mapping[str, LayerSpec]


def logits_of(
    network: StreamingNetwork, episode: Episode, layers: Mapping[str, LayerSpec]
) -> dict[str, Array]:
    """Run a network through a whole episode."""
    device = next(network.parameters()).device
    logits = blank_logits(episode, layers)
    network.eval()
    with torch.no_grad():
        for stretch in stretches(episode, layers):
            state = torch.zeros(1, network.state_size, device=device)
            for part in chunks(stretch):
                observation = {
                    name: torch.tensor(np.ascontiguousarray(values)[None], device=device)
                    for name, values in episode.observation(part).items()
                }
                outputs, state = network(observation, state)
                for layer, values in logits.items():
                    values[part] = outputs[layer][0].cpu().numpy()
    return logits


def _by_label(targets: Tensor, layer: str) -> Tensor:
    """Targets without the background: 1, 0, or NaN for a label that is left open."""
    if not is_exclusive(layer):
        return targets
    return targets[..., 1:].masked_fill((targets[..., 1:] * targets[..., :1]) == 1, math.nan)


def _rate_factor(step: int, training: Training) -> float:
    if training.schedule == "constant":
        return 1.0
    ramp = min(1.0, step / max(1.0, _RAMP_SHARE * training.steps))
    return ramp * (1 + math.cos(math.pi * (step - 1) / training.steps)) / 2


class Loop:
    """Trains one network. Every step follows from the seed, so a resumed run ends the same."""

    def __init__(
        self,
        network: StreamingNetwork,
        layers: Mapping[str, LayerSpec],
        layer_weights: Mapping[str, float],
        training: Training,
        processes: Processes,
        teacher: Teacher | None = None,
    ) -> None:
        self._network = network.to(processes.device)
        self._layers, self._layer_weights = layers, layer_weights
        self._training, self._processes, self._teacher = training, processes, teacher
        self._parameters = [item for item in network.parameters() if item.requires_grad]
        self._anchors = [x.detach().clone() for x in self._parameters if teacher]
        self._averaged = copy.deepcopy(network) if training.average else network
        self._optimiser = torch.optim.AdamW(self._parameters, weight_decay=training.weight_decay)
        self._step = 0
        self._best: Tensors = {}
        self._best_score = -math.inf
        self._states = {"network": self._zero_state(network)}
        if teacher:
            teacher.network.to(processes.device).eval()
            self._states["teacher"] = self._zero_state(teacher.network)

    def _zero_state(self, network: StreamingNetwork) -> Tensor:
        rows = len(self._processes.share(range(self._training.batch)))
        return torch.zeros(rows, network.state_size, device=self._processes.device)

    def run(
        self,
        lessons: Sequence[Lesson],
        validate: Callable[[StreamingNetwork], float],
        checkpoint: Path,
        report: Callable[[Progress], object],
    ) -> None:
        """Train, going on from the checkpoint if there is one. The network ends as it is kept."""
        training, sampler = self._training, Sampler(lessons, self._training)
        if checkpoint.is_file():
            self._load(checkpoint)
            for _ in range(self._step):
                sampler.next()
        while self._step < training.steps:
            self._step += 1
            segments = self._processes.share(sampler.next())
            loss = self._learn(collate(segments, training, self._processes.device))
            score = math.nan
            if self._step % training.validate_every == 0 or self._step == training.steps:
                score = validate(self._averaged) if self._processes.is_first else math.nan
                if training.keep == "best" and score >= self._best_score:
                    self._best_score = score
                    self._best = copy.deepcopy(self._averaged.state_dict())
                self._save(checkpoint)
            report(Progress(self._step, training.steps, loss, None if math.isnan(score) else score))
        self._network.load_state_dict(self._best or self._averaged.state_dict())

    def _learn(self, batch: Batch) -> float:
        training, processes = self._training, self._processes
        seeds = np.random.SeedSequence([training.seed, self._step, processes.rank])
        torch.manual_seed(int(seeds.generate_state(1)[0]))
        self._network.train()
        self._optimiser.zero_grad()
        loss = self._loss(batch)
        loss.backward()
        loss = loss.detach()
        for parameter in self._parameters:
            if parameter.grad is None:
                parameter.grad = torch.zeros_like(parameter)
        processes.add_up([loss, *(x.grad for x in self._parameters if x.grad is not None)])
        if not torch.nn.utils.clip_grad_norm_(self._parameters, training.clip).isfinite():
            raise StressFusionError(
                f"Training diverged at step {self._step}. Lower training.learning_rate."
            )
        factor = _rate_factor(self._step, training)
        self._optimiser.param_groups[0]["lr"] = training.learning_rate * factor
        self._optimiser.step()
        with torch.no_grad():
            for parameter, anchor in zip(self._parameters, self._anchors, strict=False):
                parameter.lerp_(anchor, training.anchor * factor)
            if training.average:
                share = max(1 - training.average, 9 / (8 + self._step))
                now = self._network.state_dict()
                for name, kept in self._averaged.state_dict().items():
                    kept.copy_(
                        kept.lerp(now[name], share) if kept.is_floating_point() else now[name]
                    )
        return float(loss)

    def _forward(
        self, name: str, network: StreamingNetwork, seen: Tensors, fresh: Tensor
    ) -> Tensors:
        outputs: Tensors
        outputs, state = network(seen, self._states[name] * ~fresh[:, None])
        self._states[name] = state.detach()
        return outputs

    def _loss(self, batch: Batch) -> Tensor:
        network, training, observation = self._network, self._training, dict(batch.observation)
        if batch.mirror.any():
            for name, flipped in network.mirror(dict(observation)).items():
                rows = batch.mirror.view(-1, *[1] * (flipped.ndim - 1))
                observation[name] = torch.where(rows, flipped, observation[name])
        seen = network.augment(dict(observation))
        outputs = self._forward("network", network, seen, batch.fresh)
        logits = {name: calibrated(outputs[name], name, x) for name, x in self._layers.items()}
        loss = torch.zeros_like(batch.counts, dtype=torch.float32)
        for layer, taught in batch.labels.items():
            loss = loss + self._layer_weights[layer] * label_loss(
                logits[layer], taught, layer, training.focal_gamma, training.background_weight
            )
        if self._teacher and training.distil_weight:
            with torch.no_grad():
                before = self._forward("teacher", self._teacher.network, seen, batch.fresh)
            drift = self._drift({**outputs, **logits}, before, batch.labels)
            loss = loss + training.distil_weight * drift * batch.counts
        targets = {name: _by_label(values, name) for name, values in batch.labels.items()}
        side = network.side_loss(outputs, targets | batch.side_targets)
        ticks = training.batch * (training.ticks - training.warm_up * (not training.carry_state))
        return loss.sum() / ticks + training.side_weight * side / self._processes.count

    def _drift(self, outputs: Tensors, before: Tensors, labels: Tensors) -> Tensor:
        assert self._teacher
        drifts = []
        for name, old in before.items():
            if name in self._teacher.layers:
                old = calibrated(old, name, self._teacher.layers[name])
                drifts.append(distil_loss(outputs[name], old, labels[name], name))
            else:
                new = outputs[name][tuple(map(slice, old.shape))]
                change = torch.nn.functional.smooth_l1_loss(new, old, reduction="none")
                drifts.append((change * (old > RULED_OUT)).reshape(*old.shape[:2], -1).mean(-1))
        return torch.stack(drifts).sum(0)

    def _save(self, path: Path) -> None:
        processes = self._processes
        states = {}
        for name, state in self._states.items():
            states[name] = state.new_zeros(self._training.batch, state.shape[1])
            states[name][processes.rank :: processes.count] = state
        processes.add_up(states.values())
        if not processes.is_first:
            return
        parts: dict[str, Mapping[str, Tensor]] = {
            "network": self._network.state_dict(),
            "averaged": self._averaged.state_dict() if self._training.average else {},
            "best": self._best,
            "state": states,
            "at": {
                "step": torch.tensor(self._step),
                "score": torch.tensor(np.float64(self._best_score)),
            },
        }
        parts |= {f"adam{key}": x for key, x in self._optimiser.state_dict()["state"].items()}
        tensors = {
            f"{part}/{name}": x for part, items in parts.items() for name, x in items.items()
        }
        save_tensors(tensors, path)

    def _load(self, path: Path) -> None:
        parts: dict[str, Tensors] = {"best": {}}
        for key, tensor in load_tensors(path).items():
            part, _, name = key.partition("/")
            parts.setdefault(part, {})[name] = tensor
        self._network.load_state_dict(parts["network"])
        self._averaged.load_state_dict(parts.get("averaged", parts["network"]))
        self._best = parts["best"]
        self._step, self._best_score = int(parts["at"]["step"]), float(parts["at"]["score"])
        rank, count, device = self._processes.rank, self._processes.count, self._processes.device
        self._states = {name: x[rank::count].to(device) for name, x in parts["state"].items()}
        moments = {index: parts[f"adam{index}"] for index in range(len(self._parameters))}
        self._optimiser.load_state_dict({**self._optimiser.state_dict(), "state": moments})
