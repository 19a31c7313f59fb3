"""Scoring models and recipes. Only cross-validation needs torch."""
