"""What the pipeline says about a tick."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import compress

MOTION_SIGNALS = ("speed", "yaw_rate", "measured_yaw_rate", "video_motion")
"""A measured yaw rate is from neither GPS nor video. Video tells standing from moving."""


@dataclass(frozen=True)
class Motion:
    """The vehicle's motion over one tick, from the best source present. NaN is unknown."""

    speed_mps: float = math.nan
    yaw_rate_radps: float = math.nan
    """Left is positive. The sensor's bias is removed."""
    yaw_rate_spread_radps: float = math.nan
    """The standard deviation of the yaw rate's samples within the tick."""
    accel_x_mps2: float = math.nan
    """With the next, the IMU's acceleration along two level axes, which may point anywhere."""
    accel_y_mps2: float = math.nan
    speed_source: str = ""
    """``can``, ``odometry`` or ``gps``."""
    yaw_rate_source: str = ""
    """``can``, ``odometry``, ``imu``, ``steering``, ``gps`` or ``camera``."""
    latitude_deg: float = math.nan
    longitude_deg: float = math.nan
    turn_signal: float = math.nan
    """1 is left, -1 is right and 0 is off."""
    rough_speed_mps: float = math.nan
    """From video: exactly 0 at a standstill, and otherwise too rough to report."""

    @property
    def any_speed_mps(self) -> float:
        """The speed, or else the rough one."""
        return self.rough_speed_mps if math.isnan(self.speed_mps) else self.speed_mps


def motion_signals(motion: Motion, has_yaw_rate: bool) -> Iterator[str]:
    """Those of `MOTION_SIGNALS` that are known."""
    is_measured = has_yaw_rate and motion.yaw_rate_source not in ("gps", "camera")
    speeds = math.isfinite(motion.speed_mps), math.isfinite(motion.rough_speed_mps)
    return compress(MOTION_SIGNALS, (speeds[0], has_yaw_rate, is_measured, speeds[1]))


@dataclass(frozen=True)
class SceneObject:
    """A tracked road user, sign or light."""

    track: int
    kind: str
    """An attention label, or ``obstacle`` for what only the LiDAR saw."""
    x_m: float
    """With `y_m`, its place in ``base_link``; NaN for a light of which only the state is known."""
    y_m: float
    box: tuple[float, float, float, float] | None
    """x1, y1, x2, y2 in this tick's front image; None if it is not in view."""
    score: float
    """The probability that it is the cause, or that it deserves attention."""

    @property
    def range_m(self) -> float:
        """Its distance from ``base_link``."""
        return math.hypot(self.x_m, self.y_m)


@dataclass(frozen=True)
class Event:
    """A stretch of time with one label."""

    layer: str
    label: str
    start_ns: int
    end_ns: int
    """One tick after its last tick; so far, if it is still running."""
    confidence: float
    peak_ns: int
    """Its most confident tick: among those with a box, if it has any."""
    object: SceneObject | None = None
    """Its object at that tick."""
    image_stamp_ns: int | None = None
    """The front image of that tick."""


@dataclass(frozen=True)
class Scene:
    """Everything that is known at one tick."""

    tick: int
    time_ns: int
    motion: Motion
    probabilities: Mapping[str, Mapping[str, float]]
    """By layer and label. What is unknown is left out, as is ``background``."""
    active: Mapping[str, tuple[str, ...]]
    """For each known layer, the labels that hold now; none means ``background``."""
    started: tuple[Event, ...] = ()
    ended: tuple[Event, ...] = ()
    cause_object: SceneObject | None = None
    attention: tuple[SceneObject, ...] = ()
    ages_s: Mapping[str, float] = field(default_factory=dict)
    """For each encoder that took part, the age of its feature's newest sample."""
    image_stamp_ns: int | None = None
    """With `image_frame_id`, the front image that the boxes belong to."""
    image_frame_id: str = ""
    can_signals: frozenset[str] = frozenset()
    """The known signals, such as ``can.brake``, if a network reads them singly."""
