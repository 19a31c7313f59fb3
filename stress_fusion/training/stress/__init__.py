"""Recipes with ``method: stress``: our physiology model, and the stress paper's pipeline."""

from stress_fusion.training.stress.method import leave_one_out, train

__all__ = ["leave_one_out", "train"]
