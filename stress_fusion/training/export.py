"""Exporting a network as a graph of one tick, and checking that it says the same."""

import copy
import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from stress_fusion.errors import Notify, StressFusionError
from stress_fusion.model import Model
from stress_fusion.networks.base import StreamingNetwork
from stress_fusion.runtime import Graph, Runtime
from stress_fusion.sensors.samples import Array
from stress_fusion.training.episodes import Episode
from stress_fusion.training.evaluation.predictions import Observations, run_graph
from stress_fusion.training.weights import save_tensors

TOLERANCE = 2e-3
_CHECKED_TICKS = 120


class _Step(nn.Module):
    def __init__(self, network: StreamingNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        observation = dict(zip(self.network.inputs, tensors[:-1], strict=True))
        outputs, state = self.network(observation, tensors[-1])
        return (*outputs.values(), state)


@torch.no_grad()
def run_network(network: StreamingNetwork, observations: Observations) -> dict[str, Array]:
    """Run a torch network through the parts of one drive."""
    state = next(network.parameters(), torch.zeros(0)).new_zeros(1, network.state_size)
    parts = []
    for observation in observations:
        tensors = {name: state.new_tensor(observation[name][None]) for name in network.inputs}
        outputs, state = network.eval()(tensors, state)
        parts.append(outputs)
    return {name: torch.cat([part[name][0] for part in parts]).cpu().numpy() for name in parts[0]}


def save_network(
    network: StreamingNetwork, model: Model, name: str, sample: Episode, start: int, notify: Notify
) -> None:
    """Write a network's weights and graph. The graph is checked on `sample`, from tick `start`."""
    save_tensors(network.state_dict(), model.weights_path(name))
    observation = sample.observation(slice(start, start + _CHECKED_TICKS))
    difference = export(network, model.graph_path(name), observation)
    notify(f"Exported {name}. Tick by tick, it is within {difference:.0e} of torch.")


def export(network: StreamingNetwork, path: Path, observation: Mapping[str, Array]) -> float:
    """Write the graph, and give its largest difference from torch over these ticks.

    Torch sees the ticks at once and the graph one by one, so a network that looks ahead fails.
    """
    network = copy.deepcopy(network).cpu()
    expected = run_network(network, [observation])
    first = [torch.tensor(observation[name][None, :1]) for name in network.inputs]
    with warnings.catch_warnings(), path.open("wb") as file:
        warnings.simplefilter("ignore")
        torch.onnx.export(
            _Step(network).eval(),
            (*first, torch.zeros(1, network.state_size)),
            file,  # type: ignore[arg-type]
            input_names=[*network.inputs, "state"],
            output_names=[*expected, "next_state"],
            dynamo=False,
            opset_version=17,
        )
    actual = run_graph(Graph(path, Runtime(precision="fp32")), [observation])
    worst = 0.0
    for name, wanted in expected.items():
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
