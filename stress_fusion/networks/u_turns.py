"""A U-turn is only a turn until the vehicle has come most of the way round."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

ROUND_RAD = math.radians(125)
EARLY_SHARE = 0.3
"""What a U-turn keeps of its probability until then: enough to rank by, too little for an event."""


def hold_back_u_turns(logits: Tensor, labels: Sequence[str], turned_rad: Tensor) -> Tensor:
    """The goal's logits, with most of an early U-turn given to the turn on its side.

    A tight turn begins just as a U-turn does, so what a network makes of that start is a guess.
    `turned_rad` holds the change of heading over ever longer times up to now.
    """
    left, right, u_turn = (1 + labels.index(name) for name in ("left_turn", "right_turn", "u_turn"))
    early = turned_rad.abs().amax(-1, keepdim=True) < ROUND_RAD
    leftward = turned_rad[..., 2:3] > 0
    column = torch.arange(logits.shape[-1], device=logits.device)
    moved = logits[..., u_turn, None] + math.log(1 - EARLY_SHARE)
    side = (column == torch.where(leftward, left, right)) & early
    joined = torch.stack([logits, moved.expand_as(logits)]).logsumexp(0)
    return torch.where(side, joined, logits) + math.log(EARLY_SHARE) * (early & (column == u_turn))
