"""A drive's motion as many different vehicles would measure it, as samples for the encoders."""

from collections.abc import Iterable

import numpy as np

from rosbag_tools.simulator.drive import Drive
from rosbag_tools.simulator.streams import METRES_PER_DEGREE, schedule
from stress_fusion.sensors.samples import Array, Fix, Inertia, Velocity

Channel = tuple[str, Array, list[object]]
"""A channel's name, and the times in seconds and values of its samples."""


def measured(drive: Drive, sources: Iterable[str], rng: np.random.Generator) -> list[Channel]:
    """The samples of some of ``can``, ``imu`` and ``gps``."""
    # Drivers weave, roads are uneven and tyres slip: motion that every sensor sees alike.
    weave = _drift(drive, rng, rng.uniform(0.5, 2)) * rng.uniform(0, 0.075) ** 2
    yaw_rate = drive.yaw_rate_radps + weave * np.minimum(drive.speed_mps / 3, 1)
    parts = {"can": _odometry, "imu": _imu, "gps": _gps}
    return [parts[name](drive, yaw_rate, rng) for name in sources]


def _drift(drive: Drive, rng: np.random.Generator, seconds: float) -> Array:
    """Noise of about unit size that changes over this time."""
    knots_s = np.arange(-seconds, drive.duration_s + 2 * seconds, seconds)
    return np.interp(drive.time_s, knots_s, rng.normal(0, 1.2, len(knots_s)))


def _read(
    drive: Drive, times_s: Array, signal: Array, noise: float, rng: np.random.Generator
) -> Array:
    """A sensor lags a little, and shakes more when the vehicle moves."""
    shaking = np.interp(times_s, drive.time_s, np.minimum(0.15 + drive.speed_mps / 6, 1))
    lagged = np.interp(times_s - rng.uniform(0, 0.1), drive.time_s, signal)
    return lagged + noise * shaking * rng.normal(size=len(times_s))


def _odometry(drive: Drive, yaw_rate: Array, rng: np.random.Generator) -> Channel:
    times_s = schedule(drive, rng.choice((5, 10, 20, 40)), rng)
    uneven = 1 + rng.uniform(0, 0.15) * _drift(drive, rng, 1.5) / (3 + drive.speed_mps)
    speed = _read(drive, times_s, drive.speed_mps * uneven, rng.uniform(0, 0.06), rng)
    if rng.random() < 0.6:  # Wheel sensors see nothing below a crawl; an INS never reads zero.
        speed[speed < rng.uniform(0.05, 0.4)] = 0
    yaw = _read(drive, times_s, yaw_rate + rng.normal(0, 0.002), 10 ** rng.uniform(-3.3, -1.9), rng)
    step = rng.choice((1e-6, 1e-6, 0.001, 0.0043))
    values = map(Velocity, speed.tolist(), (np.round(yaw / step) * step).tolist())
    return "odometry", times_s, list(values)


def _imu(drive: Drive, yaw_rate: Array, rng: np.random.Generator) -> Channel:
    times_s = schedule(drive, rng.choice((10, 25, 50)), rng)
    yaw = _read(drive, times_s, yaw_rate + rng.normal(0, 0.005), 10 ** rng.uniform(-3, -1.4), rng)
    noise, tilt = rng.uniform(0.05, 0.6), rng.uniform(0.03, 0.35)
    axes = []
    for accel in (drive.forward_mps2, yaw_rate * drive.speed_mps):
        felt = rng.uniform(0.75, 1.15) * accel + tilt * _drift(drive, rng, 9)
        axes.append(_read(drive, times_s, felt, noise, rng).tolist())
    return "imu", times_s, list(map(Inertia, yaw.tolist(), *axes))


def _gps(drive: Drive, yaw_rate: Array, rng: np.random.Generator) -> Channel:
    times_s = schedule(drive, rng.choice((1, 1, 5, 10)), rng)
    wander_m, noise_m = rng.uniform(0.1, 1.5), rng.uniform(0.01, 0.15)
    north, east = (
        _read(drive, times_s, item + wander_m * _drift(drive, rng, 15), noise_m, rng)
        / METRES_PER_DEGREE
        for item in (drive.y_m, drive.x_m)
    )
    return "gps", times_s, list(map(Fix, (north + 1).tolist(), (east + 1).tolist()))
