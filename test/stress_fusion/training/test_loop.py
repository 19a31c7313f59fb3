import pytest
import torch

from stress_fusion.errors import StressFusionError
from stress_fusion.training.loop import Loop, cosine


def descending(steps, slope=1.0, **options):
    """One weight that starts at zero, and falls by the learning rate at each step."""
    network = torch.nn.ParameterList([torch.zeros(())])
    optimiser = torch.optim.SGD(network.parameters(), 1.0)
    loop = Loop(network, optimiser, lambda step: slope * network[0], steps, **options)
    loop.run()
    return network[0].item()


def test_the_rate_follows_the_schedule_and_gradients_are_clipped():
    assert descending(3, slope=50) == pytest.approx(-3)
    assert descending(3, schedule=cosine(3)) == pytest.approx(-1 - 0.75 - 0.25)


def test_the_average_forgets_quickly_at_first_and_then_by_its_decay():
    assert descending(2, average=0.5) == pytest.approx(-1.9)
    assert descending(60, average=0.5) == pytest.approx(-59, abs=1e-3)


def test_divergence_is_an_error():
    with pytest.raises(StressFusionError, match="diverged at step 1"):
        descending(3, slope=float("nan"))
