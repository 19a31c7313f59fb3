"""The CAN encoder: the vehicle's signals and its odometry, averaged over each tick."""

import math
from typing import NamedTuple

import numpy as np

from stress_fusion.encoders.base import Encoder, Feature
from stress_fusion.encoders.summaries import SampleAndHold, mean_and_spread
from stress_fusion.sensors.columns import columns_of
from stress_fusion.sensors.samples import Samples
from stress_fusion.ticks import tick_time_ns


class CanValues(NamedTuple):
    """Means over a tick, in SI units. NaN is unknown."""

    speed: float
    """With `yaw_rate`: the signal, or else the odometry's."""
    yaw_rate: float
    steering_wheel_angle: float
    steering_wheel_rate: float
    steering_tire_angle: float
    accelerator: float
    brake: float
    turn_signal: float
    """The newest value: 1 is left and -1 is right."""
    signal_speed: float
    signal_yaw_rate: float
    signal_yaw_rate_spread: float
    odometry_speed: float
    odometry_yaw_rate: float
    odometry_yaw_rate_spread: float


CAN = np.dtype([(name, "f4") for name in CanValues._fields])
SIGNALS = CanValues._fields[: CanValues._fields.index("signal_speed")]
"""The values that are a rig's signals. The rest tell two sources of motion apart."""
SIGNAL_CHANNELS = tuple(f"signals.{name}" for name in SIGNALS)


class CanEncoder(Encoder):
    """Summarises each signal over the tick."""

    channels = (*SIGNAL_CHANNELS, "odometry")
    layout = CAN

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._signals = {channel: SampleAndHold(2) for channel in SIGNAL_CHANNELS}
        self._odometry = SampleAndHold(3)
        self._stamp_ns = 0

    def encode(self, tick: int, samples: Samples) -> Feature:
        for channel, held in self._signals.items():
            if new := samples.get(channel):
                used = new[-1:] if channel == "signals.turn_signal" else new
                held.set(new, mean_and_spread([sample.value for sample in used]))
                self._stamp_ns = max(self._stamp_ns, held.stamp_ns)
        if new := samples.get("odometry"):
            speeds, yaw_rates = columns_of(new)
            self._odometry.set(new, (mean_and_spread(speeds)[0], *mean_and_spread(yaw_rates)))
            self._stamp_ns = max(self._stamp_ns, self._odometry.stamp_ns)

        time_ns = tick_time_ns(tick)
        (speed, _), yaw_rate, *others = [held.at(time_ns) for held in self._signals.values()]
        odometry = self._odometry.at(time_ns)
        values = [
            odometry[0] if math.isnan(speed) else speed,
            odometry[1] if math.isnan(yaw_rate[0]) else yaw_rate[0],
            *[mean for mean, _ in others],
            speed,
            *yaw_rate,
            *odometry,
        ]
        if all(map(math.isnan, values)):
            return Feature(tick)
        return Feature(tick, self._stamp_ns, np.array(values, np.float32))
