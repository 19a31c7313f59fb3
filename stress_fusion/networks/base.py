"""The base class of the networks that run tick by tick."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from stress_fusion.errors import StressFusionError
from stress_fusion.labels import is_exclusive

Tensors = dict[str, Tensor]
Shapes = Mapping[str, tuple[int, ...]]


class StreamingNetwork(nn.Module):
    """A causal network that gives the same result in one pass as tick by tick.

    A subclass is built from the labels of each layer, the shape of everything that could be
    observed at a tick, and then its own settings as keywords.

    ``forward(observation, state)`` takes tensors of ``(batch, ticks, ...)`` and a state of
    ``(batch, state_size)``, zero at the start of a drive. It returns the logits of each layer,
    ``(batch, ticks, logits)``, perhaps with further outputs, and the next state.
    """

    inputs: dict[str, tuple[int, ...]]
    """The part of the observation that it reads, with the shapes at one tick."""
    state_size: int
    relies_on: tuple[str, ...] = ()
    """Those of `CAN_SIGNALS` whose absence it would take for a zero."""

    def __init__(self, labels: Mapping[str, Sequence[str]]) -> None:
        super().__init__()
        self.labels = {layer: tuple(names) for layer, names in labels.items()}

    def logit_count(self, layer: str) -> int:
        """One for each label, after one for ``background`` in an exclusive layer."""
        return len(self.labels[layer]) + is_exclusive(layer)

    def add_hindsight(self, layer: str) -> None:
        """Give a layer a second output, which is taught the labels of some seconds before."""
        raise StressFusionError(f"{type(self).__name__} has no hindsight. Unset hindsight_ticks.")

    def mirror(self, observation: Tensors) -> Tensors:
        """The same drive with left and right swapped."""
        raise StressFusionError(f"{type(self).__name__} cannot mirror. Unset training.mirror.")

    def augment(self, observation: Tensors) -> Tensors:
        """A batch with whatever random changes it should learn to ignore."""
        return observation

    def side_loss(self, outputs: Tensors, targets: Tensors) -> Tensor:
        """The loss on its further outputs. Targets are NaN where nothing is to be learnt."""
        return torch.zeros((), device=next(iter(outputs.values())).device)
