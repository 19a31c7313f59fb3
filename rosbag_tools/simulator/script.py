"""The plan of a drive, which scenarios append to: speed over time, and road over distance."""

from collections.abc import Iterator, Sequence
from math import ceil, exp, inf, sqrt
from typing import Any, NamedTuple

import numpy as np

from rosbag_tools.simulator.actors import SIZES_M, Actor
from stress_fusion.labels import Span
from stress_fusion.sensors.samples import Array

LEFT, RIGHT = 1, -1
SIDES = {LEFT: "left", RIGHT: "right"}
FOREVER = (-inf, inf)


class Curve(NamedTuple):
    """A change of heading, in radians, or a move to the left, in metres."""

    start_m: float
    length_m: float
    amount: float
    easing: tuple[float, float]
    """The shares of its length in which its rate builds up, and dies away."""

    def steps(self, count: int) -> Array:
        """The share of the amount that each of some equal steps adds."""
        progress = (np.arange(count) + 0.5) / count
        ramps = np.minimum(progress / self.easing[0], (1 - progress) / self.easing[1])
        rate = np.sin(np.pi / 2 * np.minimum(ramps, 1)) ** 2
        return rate / rate.sum()

    def reaches_m(self, share: float) -> float:
        """How far from its start this share of the amount is done."""
        return self.length_m * int(np.searchsorted(np.cumsum(self.steps(200)), share)) / 200


class Stretch(NamedTuple):
    """A named part of the route."""

    start_m: float
    end_m: float
    name: str


class Street(NamedTuple):
    """The road's cross-section from some distance on."""

    start_m: float
    setting: str
    centre_m: float
    """Of the lane in which we enter it."""
    lanes: dict[int, int]
    """The other lanes, counted to the left: 1 for our direction, -1 for oncoming."""
    edges_m: dict[int, float]
    """On the `LEFT` and the `RIGHT`."""
    parking: bool


class Halt(NamedTuple):
    """One stop: where it is, and when the final braking, the standstill and moving off come."""

    at_m: float
    start_s: float
    still_s: float
    end_s: float


class Script:
    """A drive under construction. Time, distance and speed are those at its end so far."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.kerb = RIGHT if self.chance(0.65) else LEFT
        self.lane_m = self.between(2.8, 3.9)
        self.aggressiveness = self.between(0.75, 1.3)
        self.signalling = self.between(0.55, 1)
        """The share of manoeuvres that this driver indicates."""
        self.time_s = self.distance_m = self.offset_m = 0.0
        self.speed_mps = self.between(6, 12)
        self.keys = [(0.0, self.speed_mps)]
        self.bends: list[Curve] = []
        self.shifts: list[Curve] = []
        self.reversals: list[tuple[float, float]] = []
        """The times between which we go backwards. Distance and speed count up even then."""
        self.streets: list[Street] = []
        self.crossings: list[Stretch] = []
        self.goals: list[Stretch] = []
        self.signals: list[tuple[float, float, int]] = []
        self.actions: list[Span] = []
        self.causes: list[tuple[Span, Actor]] = []
        self.actors: list[Actor] = []

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self.rng.random()

    def spread(self, low: float, high: float) -> float:
        """Like `between`, but evenly on a logarithmic scale."""
        return low * (high / low) ** self.rng.random()

    def about(self, median: float, sigma: float) -> float:
        """A log-normal draw, cut off at two standard deviations."""
        return median * exp(sigma * min(max(self.rng.normal(), -2), 2))

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def side(self) -> int:
        return LEFT if self.chance(0.5) else RIGHT

    def street(self, setting: str, free: int = 0, kerbside: bool = False) -> None:
        """Enter a new street, with a lane to change to on the `free` side, or next to the kerb."""
        wide = {"town": 0.25, "country": 0.1, "motorway": 0.6}[setting]
        inner = int(free == self.kerb or (not kerbside and self.chance(wide)))
        outer = int(free == -self.kerb or self.chance(wide))
        lanes = {self.kerb: 1} if inner else {}
        if outer:
            lanes[-self.kerb] = 1
        oncoming = int(setting != "motorway" and self.chance(0.85))
        if oncoming:
            lanes[-self.kerb * (outer + 1)] = -1
        parking = setting == "town" and not kerbside and self.chance(0.5)
        margin_m = 2.2 if parking else self.between(0.1, 0.8)
        edges_m = {
            side: self.offset_m + side * ((count + 0.5) * self.lane_m + margin_m)
            for side, count in ((self.kerb, inner), (-self.kerb, outer + oncoming))
        }
        street = Street(self.distance_m, setting, self.offset_m, lanes, edges_m, parking)
        self.streets.append(street)

    def edge_m(self, side: int) -> float:
        """How far the road's edge is to the left of our lane."""
        return self.streets[-1].edges_m[side] - self.offset_m

    def ramp(self, seconds: float, speed_mps: float) -> None:
        """Go on for a time while the speed changes evenly."""
        self.time_s += seconds
        self.distance_m += seconds * (self.speed_mps + speed_mps) / 2
        self.speed_mps = speed_mps
        self.keys.append((self.time_s, speed_mps))

    def reach(self, speed_mps: float, rate_mps2: float | None = None) -> None:
        """Speed up or slow down, more gently towards the end."""
        change = speed_mps - self.speed_mps
        rate = rate_mps2 or self.aggressiveness * (
            self.between(1.0, 2.1) if change > 0 else self.between(1.1, 2.6)
        )
        self.ramp(0.75 * abs(change) / rate, speed_mps - 0.25 * change)
        self.ramp(0.25 * abs(change) / rate / self.between(0.5, 1), speed_mps)

    def hold(self, seconds: float) -> None:
        """Hold the speed about as well as a person does."""
        speed_mps, steps = self.speed_mps, ceil(seconds / 2.5)
        for _ in range(steps):
            drift = min(0.12 * speed_mps, 0.2 * seconds / steps) * self.between(-1, 1)
            self.ramp(seconds / steps, speed_mps + drift)

    def drive(self, metres: float, speed_mps: float | None = None) -> None:
        """Go a distance, ending at a speed, or as near it as the brakes allow."""
        least_mps = sqrt(max(self.speed_mps**2 - 2 * _BRAKES_MPS2 * metres, 0))
        end_mps = self.speed_mps if speed_mps is None else max(speed_mps, least_mps)
        self.ramp(2 * metres / (self.speed_mps + end_mps), end_mps)

    def halt(self, wait_s: float, straight: bool = False) -> Halt:
        """Brake to a standstill and wait. The next change of speed moves off.

        The road may bend there, unless it must be `straight`.
        """
        if not straight and self.chance(0.2):
            radius_m = self.between(60, 250)
            self.bend(self.side() * self.between(25, 45) / radius_m, radius_m)
        hard_mps2 = self.between(3, 6) if self.chance(0.1) else None
        if self.speed_mps > 5:
            self.reach(self.between(4.5, 5), hard_mps2)
        braking_s = self.time_s
        if not hard_mps2 and self.speed_mps > 2 and self.chance(0.25):  # Creep the last metres.
            self.reach(self.between(0.7, 1.6))
            self.ramp(self.between(0.5, 2.5), self.speed_mps * self.between(0.6, 1))
        rate_mps2 = min(self.aggressiveness * self.between(0.9, 2.4), self.speed_mps / 1.2)
        self.reach(0.0, hard_mps2 or rate_mps2)
        still_s = self.time_s
        self.ramp(wait_s, 0.0)
        halt = Halt(self.distance_m, max(braking_s, still_s - 3), still_s, self.time_s + 0.3)
        self.act("stop", halt.start_s, halt.end_s)
        return halt

    def act(self, label: str, start_s: float, end_s: float) -> None:
        self.actions.append(Span(start_s, end_s, "action", label))

    def blame(self, label: str, *actors: Actor) -> None:
        """Name the cause of the last action."""
        span = self.actions[-1]._replace(layer="cause", label=label)
        self.causes += [(span, actor) for actor in actors]

    def bend(self, angle_rad: float, radius_m: float, after_m: float = 0.0) -> float:
        """Lay a bend, tightest at this radius, into the road ahead. Gives its length."""
        easing = self.between(0.12, 0.5), self.between(0.15, 0.5)
        length_m = abs(angle_rad) * radius_m / (1 - sum(easing) / 2)
        self.bends.append(Curve(self.distance_m + after_m, length_m, angle_rad, easing))
        return length_m

    def shift(self, left_m: float, length_m: float, after_m: float = 0.0) -> Curve:
        """Move sideways over the road ahead. In a slow move, the wheel may rest in the middle."""
        slow = length_m > 4.5 * self.speed_mps
        steering = self.between(0.6, 1) if slow and self.chance(0.4) else 1.0
        first = self.between(0.28, 0.65) if slow else self.between(0.4, 0.58)
        easing = steering * first, steering * (1 - first)
        self.shifts.append(Curve(self.distance_m + after_m, length_m, left_m, easing))
        self.offset_m += left_m
        return self.shifts[-1]

    def goal(self, label: str, start_m: float, end_m: float) -> None:
        """Label the road between two distances from here."""
        self.goals.append(Stretch(self.distance_m + start_m, self.distance_m + end_m, label))

    def signal(self, side: int, start_s: float, end_s: float, may_tap: bool = False) -> None:
        """Indicate a manoeuvre as people do: mostly, early or late, and at times for too long."""
        if not self.chance(self.signalling):
            return
        if may_tap:
            on_s = start_s + min(self.between(-2.5, 1.5), (end_s - start_s) / 3)
        else:
            on_s = start_s + 1 - self.spread(1, 12)
        if may_tap and self.chance(0.35):
            end_s = on_s + self.between(1.8, 3)  # Three blinks.
        elif self.chance(0.06):
            end_s += self.spread(3, 30)
        self.signals.append((on_s, end_s + self.between(-0.5, 1), side))

    def size(self, kind: str) -> tuple[float, float, float]:
        scale = self.rng.random()
        length, width, height = (
            low + (high - low) * (scale if kind in _SHAPED else self.rng.random())
            for low, high in zip(*SIZES_M[kind], strict=True)
        )
        return length, width, height

    def add(self, kind: str, *keys: Sequence[float], **details: Any) -> Actor:
        """Add an actor. `keys` are its times, distances along the route and offsets to the left."""
        time_s, along_m, aside_m = keys
        size_m = details.pop("size_m", None) or self.size(kind)
        self.actors.append(Actor(kind, size_m, time_s, along_m, aside_m, **details))
        return self.actors[-1]

    def place(self, kind: str, along_m: float, aside_m: float, **details: Any) -> Actor:
        """Stand something at a distance along the route, to the left of our present lane."""
        return self.add(kind, FOREVER, [along_m] * 2, [aside_m + self.offset_m] * 2, **details)

    def street_ends(self) -> Iterator[tuple[Street, float]]:
        """Each street, with the distance at which it ends."""
        ends_m = [street.start_m for street in self.streets[1:]] + [self.distance_m]
        return zip(self.streets, ends_m, strict=True)

    def vehicle_kind(self) -> str:
        draw = self.rng.random()
        return next(kind for kind, below in _VEHICLES if draw < below)


_BRAKES_MPS2 = 7.0
_SHAPED = ("stop_sign", "traffic_light", "person")
_VEHICLES = (("car", 0.78), ("van", 0.89), ("truck", 0.94), ("bus", 0.975), ("motorcycle", 1.0))
