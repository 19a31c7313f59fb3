"""Recipes with ``method: stress``, and the method of our physiology model."""
