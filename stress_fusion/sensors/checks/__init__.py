"""Checks of the sources of speed and yaw rate: against each other, and against what can be."""
