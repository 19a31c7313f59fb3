"""A finished script's motion, sampled: the path against distance, and distance against time."""

from collections.abc import Callable, Iterable

import numpy as np

from rosbag_tools.simulator.script import Curve, Script
from stress_fusion.sensors.samples import Array

RATE_HZ = 50
STEP_M = 0.25
_PEDAL_S = 0.7
"""Changes of acceleration are spread over this time, which limits jerk."""


class Route:
    """Positions are complex numbers, east + i north, so that turning one is a product."""

    def __init__(self, script: Script) -> None:
        self.time_s = np.arange(0, script.time_s, 1 / RATE_HZ)
        window = np.hanning(round(_PEDAL_S * RATE_HZ) | 1)
        keyed = np.pad(np.interp(self.time_s, *np.array(script.keys).T), len(window) // 2, "edge")
        self.speed_mps = np.convolve(keyed, window / window.sum(), "valid")
        self.distance_m = (np.cumsum(self.speed_mps) - self.speed_mps / 2) / RATE_HZ

        self.along_m = np.arange(0, script.distance_m + STEP_M, STEP_M)
        self.road_rad = script.between(-np.pi, np.pi) + self._integrated(script.bends, _steering)
        self.road_rad += self._wander(script, 12.0, 60.0, script.between(0.005, 0.04))
        self.offset_m = self._integrated(script.shifts, _sidestep)
        """Where we are across the road."""
        self.offset_m += self._wander(script, 3.5, 16.0, script.between(0.04, 0.25))
        self.heading_rad = self.road_rad + np.arctan(np.gradient(self.offset_m, STEP_M))
        self.curvature = np.gradient(self.heading_rad, STEP_M)
        self.path = np.cumsum(np.exp(1j * self.heading_rad)) * STEP_M

    def time_at(self, along_m: float) -> float:
        index = min(int(np.searchsorted(self.distance_m, along_m)), len(self.time_s) - 1)
        return float(self.time_s[index])

    def speed_at(self, time_s: float) -> float:
        return float(np.interp(time_s, self.time_s, self.speed_mps))

    def locate(self, along_m: Array, aside_m: Array) -> tuple[Array, Array, Array]:
        """The position of places on the road, the road's heading, and how far left of our path."""
        road_rad = np.interp(along_m, self.along_m, self.road_rad)
        left_m = aside_m - np.interp(along_m, self.along_m, self.offset_m)
        on_path = np.interp(along_m, self.along_m, self.path)
        return on_path + 1j * left_m * np.exp(1j * road_rad), road_rad, left_m

    def _integrated(self, curves: Iterable[Curve], rate: Callable[[Array, float], Array]) -> Array:
        steps = np.zeros(len(self.along_m))
        for curve in curves:
            first, count = round(curve.start_m / STEP_M), max(round(curve.length_m / STEP_M), 2)
            shape = rate((np.arange(count) + 0.5) / count, curve.shape)
            part = steps[first : first + count]
            part += (curve.amount * shape / shape.sum())[: len(part)]
        return np.cumsum(steps)

    def _wander(self, script: Script, period_s: float, least_m: float, size: float) -> Array:
        """Smooth noise, stretched with speed so that it never asks for much steering."""
        knots_m = [0.0]
        while knots_m[-1] <= self.along_m[-1]:
            soon_s = self.time_at(knots_m[-1]) + period_s / 2
            knots_m.append(
                knots_m[-1]
                + max(self.speed_at(soon_s) * period_s, least_m) * script.between(0.7, 1.6)
            )
        changes = np.diff(script.rng.uniform(-1.5, 1.5, len(knots_m))) * size
        curves = map(Curve, knots_m, np.diff(knots_m), changes, 0 * changes)
        return self._integrated(curves, _sidestep)


def _steering(progress: Array, easing: float) -> Array:
    """Curvature through a bend: steer in, hold, steer out."""
    return np.sin(np.pi / 2 * np.minimum(np.minimum(progress, 1 - progress) / easing, 1)) ** 2


def _sidestep(progress: Array, skew: float) -> Array:
    """Sideways speed through a move: one wave of steering, with its peak early or late."""
    return np.sin(np.pi * (progress - skew * progress * (1 - progress))) ** 2
