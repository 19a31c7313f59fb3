"""Recipes with ``method: stress``: our physiology model, and the stress paper's pipeline."""
