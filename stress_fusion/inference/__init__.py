"""Exported graphs run on features: probabilities, and the events that follow from them."""
