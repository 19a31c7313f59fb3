"""The rate, regularity and effort of breathing, from a belt in any unit."""

from typing import NamedTuple

import numpy as np

from stress_fusion.encoders.physiology.trace import quantile
from stress_fusion.sensors.samples import Array

RATE_HZ = 3
LENGTH_S = 20
_CELLS = RATE_HZ * LENGTH_S
_RAMP = np.linspace(-1, 1, _CELLS)
_TAPER = np.sin(np.pi * np.minimum(1 - np.abs(_RAMP), 0.5)) ** 2
_FREQUENCIES_HZ = np.fft.rfftfreq(128, 1 / RATE_HZ)
_BREATHS = (_FREQUENCIES_HZ > 0.1) & (_FREQUENCIES_HZ < 0.8)
_TOO_FAST = _FREQUENCIES_HZ >= 0.8


class Breathing(NamedTuple):
    """Breathing over the last 20 s."""

    rate: float
    """The logarithm of the mean frequency in hertz."""
    irregularity: float
    """The entropy of the spectrum."""
    effort: float
    """The logarithm of the chest's typical speed, in the sensor's unit."""


def measure_breathing(cells: Array) -> Breathing | None:
    """Measure a trace, unless it is short, flat, or the noise of a belt that nobody wears."""
    known = np.isfinite(cells)
    if known.mean() < 0.9 or not quantile(np.abs(np.diff(cells[-10 * RATE_HZ :])), 0.7) > 1e-9:
        return None
    wave = np.interp(_RAMP, _RAMP[known], cells[known])
    wave -= wave.mean() + _RAMP * (wave @ _RAMP) / (_RAMP @ _RAMP)
    power = np.abs(np.fft.rfft(wave * _TAPER, 128)) ** 2
    speed = quantile(np.abs(np.diff(wave)))
    if speed < 1e-9 or power[_TOO_FAST].sum() > 0.25 * power[_BREATHS].sum():
        return None
    shares = power[_BREATHS] / power[_BREATHS].sum()
    return Breathing(
        rate=float(np.log(shares @ _FREQUENCIES_HZ[_BREATHS])),
        irregularity=float(-shares @ np.log(shares + 1e-9)),
        effort=float(np.log(speed)),
    )
