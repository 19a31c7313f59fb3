"""The stress paper's modules, joined by one of its fusions and run as a stream."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal, get_args

import torch
from torch import Tensor, nn

from stress_fusion.networks.base import Shapes, StreamingNetwork, Tensors
from stress_fusion.papers.stress.modules import CODE, Amodal, Autoencoder, Classifier, vote
from stress_fusion.ticks import TICK_HZ

FusionKind = Literal["early", "late", "amodal"]


class StressPaperNetwork(StreamingNetwork):
    """Decides every `step_s` about the last `window_s`. Until then its logits are NaN: unknown.

    The overlapping windows run side by side, each in a slot of the state, so all ticks cost alike.
    A modality with several spectra counts as absent while one of its `needed_rows` is unknown.
    """

    def __init__(
        self,
        labels: Mapping[str, Sequence[str]],
        shapes: Shapes,
        modalities: Sequence[str],
        fusion: FusionKind = "late",
        window_s: int = 20,
        step_s: int = 5,
        hidden: int = 64,
        needed_rows: Mapping[str, Sequence[int]] | None = None,
    ) -> None:
        super().__init__(labels)
        if fusion not in get_args(FusionKind):
            raise ValueError(f"fusion must be one of {', '.join(get_args(FusionKind))}")
        if not 1 <= step_s <= window_s or window_s % step_s or step_s % 1:
            raise ValueError("step_s must be whole seconds, and window_s a multiple of it")
        self.frame_shapes = {
            name: shapes.get(f"{name}.images") or shapes[f"{name}.spectra"] for name in modalities
        }
        if len({shape[0] for shape in self.frame_shapes.values()}) != 1:
            raise ValueError("it needs one or more modalities, all with the same frame_hz")
        self.modalities = list(modalities)
        self.needed_rows = needed_rows or {}
        self.fusion = fusion if len(modalities) > 1 else "early"
        self.window_ticks, self.step_ticks = int(window_s * TICK_HZ), int(step_s * TICK_HZ)
        self.inputs = {key: shapes[key] for name in modalities for key in (name, f"{name}_known")}

        self.m1 = nn.ModuleList(Autoencoder() for _ in modalities)
        self.m2 = Amodal() if self.fusion == "amodal" else None
        size = CODE * len(modalities) if self.fusion == "early" else CODE
        voters = len(modalities) if self.fusion == "late" else 1
        self.m3 = nn.ModuleList(Classifier(size, hidden) for _ in range(voters))
        self._memory_shape = (voters, self.window_ticks // self.step_ticks, hidden + 1)
        self.state_size = 3 + math.prod(self._memory_shape)

    def streams(self, codes: Tensor, present: Tensor) -> tuple[list[Tensor], Tensor]:
        """What each M3 reads, and whether it has what it needs, ``(..., voters)``.

        `codes` are ``(..., frames, modalities, 128)`` and `present` is ``(..., modalities)``.
        """
        mask = present[..., None, :].expand(codes.shape[:-1])
        codes = codes * mask[..., None]
        if self.m2 is not None:
            return [self.m2(codes, mask)], present.amax(-1, keepdim=True)
        if self.fusion == "early":
            return [codes.flatten(-2)], present.amin(-1, keepdim=True)
        return list(codes.unbind(-2)), present

    def decide(self, logits: Tensor, able: Tensor) -> Tensor:
        """One logit from the ``(..., voters)`` logits of a window."""
        if self.fusion != "late":
            return logits[..., 0]
        return vote(logits, able * torch.stack([item.get_buffer("accuracy") for item in self.m3]))

    def forward(self, observation: Tensors, state: Tensor) -> tuple[Tensors, Tensor]:
        logits = []
        for tick in range(observation[self.modalities[0]].shape[1]):
            logit, state = self._tick({k: v[:, tick] for k, v in observation.items()}, state)
            logits.append(torch.stack([torch.zeros_like(logit), logit], -1))
        return {"stress": torch.stack(logits, 1)}, state

    def _is_present(self, observation: Tensors, modality: str) -> Tensor:
        known = observation[f"{modality}_known"]
        if rows := self.needed_rows.get(modality):
            bins = self.frame_shapes[modality][-1]
            return torch.stack([known[:, row * bins] for row in rows], -1).amin(-1)
        return known.amax(-1)

    def _tick(self, observation: Tensors, state: Tensor) -> tuple[Tensor, Tensor]:
        batch, (_, slots, _), window = len(state), self._memory_shape, self.window_ticks
        codes = [
            m1(observation[name].reshape(-1, *shape[1:])).reshape(batch, shape[0], CODE)
            for m1, (name, shape) in zip(self.m1, self.frame_shapes.items(), strict=True)
        ]
        present = torch.stack([self._is_present(observation, name) for name in self.modalities], -1)
        streams, able = self.streams(torch.stack(codes, -2), present)

        count, held, decided = state[:, 0], state[:, 1], state[:, 2]
        starts = torch.arange(slots, device=state.device) * self.step_ticks
        age = (count.long()[:, None] + window - starts) % window
        memory = state[:, 3:].reshape(batch, *self._memory_shape) * (age > 0)[:, None, :, None]
        updated = []
        for m3, vectors, old in zip(self.m3, streams, memory.unbind(1), strict=True):
            in_each_slot = vectors[:, None].expand(-1, slots, -1, -1).flatten(0, 1)
            frames, hidden = m3(in_each_slot, old[..., 1:].flatten(0, 1))
            mean = old[..., 0] + frames.mean(-1).reshape(batch, slots) / window
            updated.append(torch.cat([mean[..., None], hidden.reshape(batch, slots, -1)], -1))
        memory = torch.stack(updated, 1)

        ending = ((age == window - 1) & (count[:, None] >= window - 1)).float()
        is_due = ending.amax(-1) > 0
        held = torch.where(
            is_due, self.decide((memory[..., 0] * ending[:, None]).sum(-1), able), held
        )
        decided = torch.where(is_due, able.amax(-1), decided)
        count = torch.where(count + 1 < 2 * window, count + 1, count + 1 - window)
        state = torch.cat([torch.stack([count, held, decided], -1), memory.flatten(1)], -1)
        return torch.where(decided > 0, held, torch.nan), state
