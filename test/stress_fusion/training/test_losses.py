import math

import pytest
import torch
from torch.nn.functional import cross_entropy

from stress_fusion.training.losses import distil_loss, label_loss

LOGITS = torch.tensor([[0.5, -1.0, 2.0]])


def test_focal_loss_is_cross_entropy_scaled_by_the_miss():
    plain = cross_entropy(LOGITS, torch.tensor([1])).item()
    targets = torch.tensor([[0.0, 1.0, 0.0]])
    assert label_loss(LOGITS, targets, "goal").item() == pytest.approx(plain)
    focal = plain * (1 - math.exp(-plain)) ** 2
    assert label_loss(LOGITS, targets, "goal", gamma=2).item() == pytest.approx(focal)


def test_a_class_that_is_left_open_costs_as_little_as_the_background():
    targets = torch.tensor([[1.0, 0.0, 1.0]])
    assert label_loss(LOGITS, targets, "goal") == label_loss(LOGITS.flip(1), targets, "goal")


@pytest.mark.parametrize("layer", ["goal", "attention"])
def test_an_untaught_tick_has_no_gradient(layer):
    logits = LOGITS.clone().requires_grad_()
    label_loss(logits, torch.full((1, 3), math.nan), layer, gamma=2).sum().backward()
    assert logits.grad.tolist() == [[0, 0, 0]]


def test_distilling_holds_only_what_the_labels_leave_open():
    targets = torch.tensor([[1.0, 0.0, 1.0, 1.0]])  # The last class is new.

    def loss(*shift):
        logits = torch.cat([LOGITS, torch.zeros(1, 1)], 1) + torch.tensor(shift)
        return distil_loss(logits, LOGITS, targets, "goal").item()

    assert loss(0, 5, 0, 5) == pytest.approx(0, abs=1e-6)
    assert loss(0, 0, -5, 0) > 1
