"""The stress paper's spectra of audio and physiology, from any sample rate.

The paper's transforms are two-sided, so half of each mirrors the other half, and a slow sensor
leaves most of the rest empty. A feature holds the bins up to `max_hz`; the network unfolds them.
"""

from typing import Any

import numpy as np

from stress_fusion.encoders.base import Encoder, Feature
from stress_fusion.encoders.physiology.trace import Trace
from stress_fusion.papers.stress.frames import FRAME_HZ, frame_times_ns, frames_per_tick
from stress_fusion.sensors.samples import Array, Samples
from stress_fusion.ticks import SECOND_NS, tick_time_ns

_BODY_RATE_HZ, _BODY_WINDOW_S = 2048, 2
_BODY_ROWS = (
    ("signals.heart_rate", "signals.pulse_wave"),
    ("signals.skin_temperature",),
    ("signals.skin_conductance",),
    ("signals.respiration",),
)
_AUDIO_RATE_HZ = 44100
_AUDIO_WINDOW_S = 16384 / _AUDIO_RATE_HZ
_AUDIO_GAP_NS = SECOND_NS


def _layout(
    rows: int, window_s: float, max_hz: float, rate_hz: int, frame_hz: int
) -> np.dtype[Any]:
    if not 1 / window_s <= max_hz <= rate_hz / 2:
        raise ValueError(f"max_hz must be from {1 / window_s:g} to {rate_hz / 2:g}")
    bins = round(max_hz * window_s) + 1
    return np.dtype([("spectra", "f4", (frames_per_tick(frame_hz), rows, bins))])


def _amplitudes(wave: Array, length: int, ends: Array, bins: int) -> Array:
    """The spectra of the windows that end at some places. Bins beyond the wave's own are zero."""
    windows = wave[np.clip(ends, length, len(wave))[:, None] + np.arange(-length, 0)]
    found = np.abs(np.fft.rfft(windows))[:, :bins] / length
    return np.pad(found, ((0, 0), (0, bins - found.shape[1])))


class PhysiologySpectra(Encoder):
    """Spectra of the last 2 s of the heart, temperature, skin conductance and breathing."""

    channels = tuple(channel for row in _BODY_ROWS for channel in row)

    def __init__(self, frame_hz: int = FRAME_HZ, max_hz: float = _BODY_RATE_HZ / 2) -> None:
        self.layout = _layout(len(_BODY_ROWS), _BODY_WINDOW_S, max_hz, _BODY_RATE_HZ, frame_hz)
        self._rate_hz = min(round(8 * max_hz), _BODY_RATE_HZ)
        self.reset()

    def reset(self) -> None:
        self._traces = {name: Trace(self._rate_hz, _BODY_WINDOW_S + 1, 3) for name in self.channels}

    def encode(self, tick: int, samples: Samples) -> Feature:
        count, _, bins = self.layout["spectra"].shape
        spectra = np.full(self.layout["spectra"].shape, np.nan, np.float32)
        now_ns = tick_time_ns(tick)
        behind = np.round((frame_times_ns(tick, count) - now_ns) / SECOND_NS * self._rate_hz)
        for row, channels in enumerate(_BODY_ROWS):
            for channel in reversed(channels):
                self._traces[channel].add(samples.get(channel, ()))
                cells = self._traces[channel].update(now_ns)
                if cells is not None and np.isfinite(cells).all() and cells.any():
                    ends = len(cells) + behind.astype(int)
                    found = _amplitudes(cells, _BODY_WINDOW_S * self._rate_hz, ends, bins)
                    spectra[:, row] = np.minimum(np.log1p(found * 1e3) / 14, 1)
        if np.isnan(spectra).all():
            return Feature(tick)
        return Feature(tick, max(t.stamp_ns or 0 for t in self._traces.values()), spectra.ravel())


class AudioSpectra(Encoder):
    """Spectra of the last 0.37 s of sound, with the bins of 16,384 samples at 44.1 kHz."""

    channels = ("audio",)

    def __init__(self, frame_hz: int = FRAME_HZ, max_hz: float = _AUDIO_RATE_HZ / 2) -> None:
        self.layout = _layout(1, _AUDIO_WINDOW_S, max_hz, _AUDIO_RATE_HZ, frame_hz)
        self.reset()

    def reset(self) -> None:
        self._wave: Array = np.zeros(0, np.float32)
        self._rate_hz = self._stamp_ns = 0

    def encode(self, tick: int, samples: Samples) -> Feature:
        for stamp_ns, sound in samples.get("audio", ()):
            silence_ns = stamp_ns - self._stamp_ns - len(sound.samples) * SECOND_NS // sound.rate_hz
            if sound.rate_hz != self._rate_hz or silence_ns > _AUDIO_GAP_NS:
                self._wave, self._rate_hz = np.zeros(sound.rate_hz, np.float32), sound.rate_hz
            self._wave = np.append(self._wave, np.nan_to_num(sound.samples))[-self._rate_hz :]
            self._stamp_ns = stamp_ns
        now_ns = tick_time_ns(tick)
        if now_ns - self._stamp_ns > _AUDIO_GAP_NS or not self._wave.any():
            return Feature(tick)
        count, _, bins = self.layout["spectra"].shape
        behind = np.round((frame_times_ns(tick, count) - now_ns) / SECOND_NS * self._rate_hz)
        ends = len(self._wave) + behind.astype(int)
        found = _amplitudes(self._wave, round(_AUDIO_WINDOW_S * self._rate_hz), ends, bins)
        return Feature(tick, self._stamp_ns, (np.log1p(found * 1e5) / 12).astype("f4").ravel())
