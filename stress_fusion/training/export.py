"""Exporting a network as a graph of one tick, and checking that it says the same."""

import copy
import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from stress_fusion.errors import StressFusionError
from stress_fusion.networks.base import StreamingNetwork
from stress_fusion.runtime import Graph, Runtime
from stress_fusion.sensors.samples import Array
from stress_fusion.training.evaluation import step_graph

TOLERANCE = 2e-3


class _Step(nn.Module):
    def __init__(self, network: StreamingNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        observation = dict(zip(self.network.inputs, tensors[:-1], strict=True))
        outputs, state = self.network(observation, tensors[-1])
        return (*outputs.values(), state)


def export(network: StreamingNetwork, path: Path, observation: Mapping[str, Array]) -> float:
    """Write the graph, and give its largest difference from torch over these ticks.

    Torch sees the ticks at once and the graph one by one, so a network that looks ahead fails.
    """
    network = copy.deepcopy(network).cpu().eval()
    tensors = {name: torch.tensor(observation[name][None]) for name in network.inputs}
    state = torch.zeros(1, network.state_size)
    with torch.no_grad():
        expected, _ = network(tensors, state)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            _Step(network).eval(),
            (*(tensor[:, :1] for tensor in tensors.values()), state),
            path,
            input_names=[*tensors, "state"],
            output_names=[*expected, "next_state"],
            dynamo=False,
            opset_version=17,
        )
    actual = step_graph(Graph(path, Runtime(precision="fp32")), [observation])
    worst = 0.0
    for name, tensor in expected.items():
        wanted = tensor[0].numpy()
        unknown = np.isnan(actual[name]) & np.isnan(wanted)
        errors = np.abs(actual[name] - wanted) / (1 + np.abs(wanted))
        difference = float(errors.max(initial=0, where=~unknown))
        if not difference <= TOLERANCE:
            path.unlink()
            raise StressFusionError(
                f"The exported network differs from torch by {difference:.2g} in '{name}'. "
                "It must give the same result tick by tick as in one pass."
            )
        worst = max(worst, difference)
    return worst
