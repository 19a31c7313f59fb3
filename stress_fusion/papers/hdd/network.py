"""The baselines of the HDD paper (Ramanishka et al., 2018): an LSTM over pixels and CAN signals."""

from collections.abc import Mapping, Sequence
from typing import Literal

import torch
from torch import Tensor, nn

from stress_fusion.encoders.can import CAN
from stress_fusion.labels import is_exclusive
from stress_fusion.networks.base import Shapes, StreamingNetwork, Tensors

SIGNALS = (
    "speed",
    "accelerator",
    "brake",
    "yaw_rate",
    "steering_wheel_angle",
    "steering_wheel_rate",
)
_FIRST_LOGIT = -4.6


class _Signals(nn.Module):
    """The six CAN signals, standardised as in the training data, through one layer."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.columns = [CAN.fields[name][1] // 4 for name in SIGNALS]  # type: ignore[index]
        self.standardise = nn.BatchNorm1d(len(SIGNALS), affine=False, momentum=None)
        self.layer = nn.Linear(len(SIGNALS), size)

    def forward(self, can: Tensor) -> Tensor:
        values = self.standardise(can[..., self.columns].flatten(0, 1))
        was_taught = self.standardise.get_buffer("running_var") > 0
        values = (values * was_taught).reshape(*can.shape[:2], -1)
        return torch.relu(self.layer(values))


class HddNetwork(StreamingNetwork):
    """With neither pixels nor sensors it is the Random row: every tick gets the same scores."""

    def __init__(
        self,
        labels: Mapping[str, Sequence[str]],
        shapes: Shapes,
        pixels: Literal["conv", "pool", "none"] = "conv",
        sensors: bool = True,
        hidden_size: int = 2000,
        conv_channels: int = 20,
        sensor_size: int = 20,
        keep_probability: float = 0.9,
    ) -> None:
        super().__init__(labels)
        if pixels not in ("conv", "pool", "none"):
            raise ValueError(f"pixels is conv, pool or none, not '{pixels}'")
        self.inputs = {}
        self.pixels = pixels
        width = 0
        if pixels != "none":
            self.inputs["pixel_grid"] = shapes["pixel_grid"]
            rows, columns, self.channels = shapes["pixel_grid.grid"]
            width += rows * columns * conv_channels if pixels == "conv" else self.channels
        # With the channels last, a 1x1 convolution is a linear layer.
        self.conv = nn.Linear(self.channels, conv_channels) if pixels == "conv" else None
        self.signals = _Signals(sensor_size) if sensors else None
        if sensors:
            self.inputs["can"] = shapes["can"]
            self.relies_on = tuple(f"can.{name}" for name in SIGNALS)
            width += sensor_size
        if not self.inputs:
            self.inputs["motion"] = shapes["motion"]  # Only counted, for the number of ticks.
        self.state_size = 2 * hidden_size
        self.dropout = nn.Dropout(1 - keep_probability)
        self.lstm = nn.LSTM(width, hidden_size, batch_first=True) if width else None
        self.heads = nn.ModuleDict(
            {layer: nn.Linear(hidden_size, self.logit_count(layer)) for layer in labels}
        )
        # As the focal loss's authors do, start with every label improbable. Otherwise the LSTM
        # saturates in learning that first.
        for layer, head in self.heads.items():
            bias = head.get_parameter("bias")
            nn.init.constant_(bias[int(is_exclusive(layer)) :], _FIRST_LOGIT)

    def forward(self, observation: Tensors, state: Tensor) -> tuple[Tensors, Tensor]:
        if self.lstm is None:
            nothing = observation["motion"][..., :1] * 0
            biases = {layer: head.get_parameter("bias") for layer, head in self.heads.items()}
            return {layer: nothing + bias for layer, bias in biases.items()}, state * 0
        parts = []
        if self.pixels != "none":
            pixels = observation["pixel_grid"]
            cells = pixels.reshape(*pixels.shape[:2], -1, self.channels)
            parts.append(self.conv(cells).relu().flatten(2) if self.conv else cells.mean(2))
        if self.signals:
            parts.append(self.signals(observation["can"]))
        before = tuple(part[None].contiguous() for part in state.chunk(2, dim=1))
        outputs, (hidden, cell) = self.lstm(self.dropout(torch.cat(parts, dim=-1)), before)
        outputs = self.dropout(outputs)
        logits = {layer: head(outputs) for layer, head in self.heads.items()}
        return logits, torch.cat([hidden[0], cell[0]], dim=1)
