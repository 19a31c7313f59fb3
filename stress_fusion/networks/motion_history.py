"""What the last seconds of speed and yaw rate say, as numbers that a small network can use.

A turn shows in the heading's change and a lane change in the sideways shift, but they differ
fiftyfold in yaw rate, and a lane change may ride on a bend. Fixed filters bring both out, so that
the network need not learn to integrate.
"""

import torch
from torch import Tensor, nn

from stress_fusion.fusion.tokens import MOTION
from stress_fusion.ticks import TICK_S

HISTORY_TICKS = 36
_TURN_TICKS = (1, 2, 3, 5, 7, 10, 14, 19, 26, 36)
_SHIFT_TICKS = (3, 5, 8, 12, 17, 24)
_BEFORE_TICKS = 8
_SPEED_LAGS = (1, 3, 6, 10, 16, 25)
_KEPT = 4
"""Speed, yaw rate, its spread and the level acceleration lead `MOTION`, and are remembered."""


def _heading_filters() -> Tensor:
    """Columns that turn a window of yaw rates into the change of heading over its last ticks."""
    age = torch.arange(HISTORY_TICKS - 1, -1, -1)
    return torch.stack([(age < ticks) * TICK_S for ticks in _TURN_TICKS], dim=1)


def _shift_filters() -> Tensor:
    """Columns that give headings away from the road's, taken to bend evenly."""
    age = torch.arange(HISTORY_TICKS - 1, -1, -1)
    columns = []
    for ticks in _SHIFT_TICKS:
        inside = (age < ticks).float()
        before = ((age >= ticks) & (age < ticks + _BEFORE_TICKS)) / _BEFORE_TICKS
        ramp = inside * (age + 0.5) / ticks
        columns += [
            inside - before * ticks,  # now, if the road bends as it did before
            ramp - before * ramp.sum(),  # on average, likewise
            ramp - inside * ramp.sum() / ticks,  # on average, if we are back in line with it
        ]
    return torch.stack(columns, dim=1) * TICK_S


class MotionHistory(nn.Module):
    """Features of the recent motion. It has no weights; its state is the window itself."""

    state_size = (HISTORY_TICKS - 1) * _KEPT
    size = len(MOTION) + 2 * len(_TURN_TICKS) + 6 * len(_SHIFT_TICKS) + len(_SPEED_LAGS) + 14
    heading_filters: Tensor
    shift_filters: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("heading_filters", _heading_filters(), persistent=False)
        self.register_buffer("shift_filters", _shift_filters(), persistent=False)

    def forward(self, motion: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        past = torch.cat([state.unflatten(1, (-1, _KEPT)), motion[..., :_KEPT]], dim=1)
        speeds, yaw_rates, spreads, accels = past.unfold(1, HISTORY_TICKS, 1).unbind(2)
        speed, yaw_rate = speeds[..., -1:].abs(), yaw_rates[..., -1:]
        turned = yaw_rates @ self.heading_filters
        shifted = yaw_rates @ self.shift_filters
        earlier = speeds[..., [-1 - lag for lag in _SPEED_LAGS]].abs()
        roughness = _soft(spreads / 0.02)
        features = [
            motion[..., _KEPT:],
            speed / 15,
            _soft(speed / 4),
            _soft(speed / 0.5),
            _soft((speed - earlier) / 3),
            2 * _soft(turned / 2),
            _soft(turned / 0.1),
            _soft(shifted / 0.04),
            _soft(shifted * speed / 1.0),
            _soft(yaw_rates[..., -4:] / 0.03),
            _soft(yaw_rate * speed / 2),
            _soft(10 * yaw_rate / (speed + 1)),
            roughness[..., -1:],
            roughness.mean(-1, keepdim=True),
            roughness[..., -9:].amin(-1, keepdim=True),
            _soft(spreads[..., -3:].amax(-1, keepdim=True)),
            _soft(accels[..., -2:] / 2),
            # In a steady turn this is the speed, for when no sensor gives that.
            _soft(accels[..., -3:].sum(-1, keepdim=True) / (15 * turned[..., 2:3].abs() + 0.3) / 3),
            _soft(accels.mean(-1, keepdim=True)),
            _soft(speeds.abs().amax(-1, keepdim=True) / 10),
        ]
        return torch.cat(features, dim=-1), past[:, 1 - HISTORY_TICKS :].flatten(1)


def _soft(value: Tensor) -> Tensor:
    """Linear near zero and never past one, with tails that still tell large from larger."""
    return value / (1 + value.abs())
