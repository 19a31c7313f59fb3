"""The experiments that reproduce the papers' tables."""
