"""The default stress network: a logistic head for each set of signals."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from stress_fusion.encoders.physiology.baseline import CUES, HEAD_COUNT, HEAD_MEASURES, MEASURES
from stress_fusion.networks.base import Shapes, StreamingNetwork, Tensors


class PhysiologyNetwork(StreamingNetwork):
    """Weighs the physiology encoder's cues. It has no memory, so it cannot count time."""

    centre: Tensor
    scale: Tensor
    taught: Tensor
    """For each head, whether the training data had any of its signals. If not, its logit is NaN."""

    def __init__(
        self, labels: Mapping[str, Sequence[str]], shapes: Shapes, encoder: str = "physiology"
    ) -> None:
        super().__init__(labels)
        if list(labels) != ["stress"] or len(labels["stress"]) != 1:
            raise ValueError("it tells the stress layer alone, with one label")
        self._encoder = encoder
        self.inputs = {name: shapes[name] for name in (encoder, f"{encoder}_known")}
        self.state_size = 1
        self.register_buffer("centre", torch.zeros(len(CUES)))
        self.register_buffer("scale", torch.ones(len(CUES)))
        self.register_buffer("taught", torch.ones(HEAD_COUNT))
        self.weight = nn.Parameter(torch.zeros(HEAD_COUNT, len(CUES)))
        self.bias = nn.Parameter(torch.zeros(HEAD_COUNT))

    def forward(self, observation: Tensors, state: Tensor) -> tuple[Tensors, Tensor]:
        values, known = observation[self._encoder], observation[f"{self._encoder}_known"]
        first = len(MEASURES)
        cues = (values[..., first:] - self.centre) / self.scale * known[..., first:]
        head = sum(known[..., index] * 2**bit for bit, index in enumerate(HEAD_MEASURES.values()))
        head = torch.as_tensor(head).long()
        logit = (cues * self.weight[head]).sum(-1) + self.bias[head]
        logit = torch.where((self.taught[head] > 0) | (head == 0), logit, torch.nan)
        return {"stress": torch.stack([torch.zeros_like(logit), logit], -1)}, state * 0
