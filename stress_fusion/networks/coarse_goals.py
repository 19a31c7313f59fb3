"""Goals from a coarse yaw rate, which only a few hours of real drives can teach."""

import torch
from torch import Tensor, nn

_STEPS = 9
_STEP_WIDTH = 0.6


class CoarseGoals(nn.Module):
    """A small network that is slow to memorise.

    Like a tree, it sees only on which side of some thresholds each feature lies, and in training
    it misses many of those. The main network has to tell a lane change from a wobble a tenth of
    its size, and with that much freedom it learns the real drives by heart.
    """

    thresholds: Tensor

    def __init__(self, features: int, logits: int, size: int = 96) -> None:
        super().__init__()
        thresholds = _STEP_WIDTH * (torch.arange(_STEPS) - (_STEPS - 1) / 2)
        self.register_buffer("thresholds", thresholds, persistent=False)
        self.layers = nn.Sequential(
            nn.Dropout(0.35),
            nn.Linear(features * _STEPS, size),
            nn.SiLU(),
            nn.Dropout(0.2),
            nn.Linear(size, size),
            nn.SiLU(),
            nn.Dropout(0.2),
            nn.Linear(size, logits),
        )

    def forward(self, features: Tensor) -> Tensor:
        sides = ((features[..., None] - self.thresholds) / _STEP_WIDTH).tanh()
        at_zero = (-self.thresholds / _STEP_WIDTH).tanh()
        logits: Tensor = self.layers(0.5 * (sides - at_zero).flatten(-2))
        return logits
