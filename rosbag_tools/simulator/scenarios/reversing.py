"""Scenarios with the reverse gear. Of these, only a three-point turn is a goal."""

from math import radians

from rosbag_tools.simulator.script import Curve, Script, Stretch

FORWARDS, BACKWARDS = 1, -1
_SHIFT_S = 0.25
"""The gear changes this far into a standstill, which lasts at least twice as long."""


def _pull_up(script: Script) -> None:
    script.street("town")
    script.reach(script.between(3, 9))
    script.hold(script.between(1, 4))
    script.halt(script.spread(0.8, 5), straight=True)


def _leg(script: Script, gear: int, *arcs: tuple[float, float], wait_s: float = 0.0) -> None:
    """At walking pace to the next standstill, along arcs of a length and a change of heading."""
    start_s, start_m, end_m = script.time_s, script.distance_m, script.distance_m
    for length_m, angle_rad in arcs:
        easing = script.between(0.05, 0.3), script.between(0.05, 0.3)
        script.bends.append(Curve(end_m, length_m, angle_rad, easing))
        end_m += length_m
    length_m = end_m - start_m
    speed_mps = min(script.between(0.7, 2.2), 0.5 + 0.25 * length_m)
    script.drive(min(0.3 * length_m, 2.0), speed_mps)
    script.drive(max(end_m - script.distance_m - 0.6 * speed_mps, 0.1))
    halt = script.halt(wait_s or script.spread(2 * _SHIFT_S, 3), straight=True)
    if gear == BACKWARDS:
        script.reversals.append((start_s - _SHIFT_S, halt.still_s + _SHIFT_S))


def _arc(script: Script, angle_deg: float) -> tuple[float, float]:
    """On nearly full lock."""
    return abs(radians(angle_deg)) * script.between(4.8, 7), radians(angle_deg)


def _drive_off(script: Script, angle_deg: float = 0.0) -> None:
    length_m = script.bend(radians(angle_deg), script.between(5, 10))
    script.drive(1.5, script.between(1, 2))
    script.drive(length_m + 1.5, script.between(2, 4))
    script.reach(script.between(4, 8))
    script.hold(1.5)


def three_point_turn(script: Script) -> None:
    """Forwards across the road, back, and forwards again; in a narrow one, back a second time."""
    if script.chance(0.5):
        _pull_up(script)
    else:
        script.street("town")
        script.reach(script.between(1.5, 3))
    side = -script.kerb if script.chance(0.85) else script.kerb
    start_m, start_s = script.distance_m, script.time_s
    angles_deg = [script.between(65, 115), script.between(25, 50)]
    if script.chance(0.15):
        angles_deg = [script.between(55, 80), *(script.between(18, 28) for _ in range(3))]
    for index, angle_deg in enumerate(angles_deg):
        _leg(script, BACKWARDS if index % 2 else FORWARDS, _arc(script, side * angle_deg))
    script.signal(side, start_s, start_s + 4)
    _drive_off(script, side * max(script.between(170, 190) - sum(angles_deg), 15))
    last = script.bends[-1]
    script.goals.append(Stretch(start_m + 0.8, last.start_m + 0.9 * last.length_m, "u_turn"))


def parallel_parking(script: Script) -> None:
    """Back into a gap at the kerb, straighten up, stand, and pull out again."""
    _pull_up(script)
    script.signal(script.kerb, script.time_s - 4, script.time_s + 6)
    angle_deg = script.kerb * script.between(28, 48)
    _leg(script, BACKWARDS, _arc(script, -angle_deg), _arc(script, 0.85 * angle_deg))
    straighten = script.between(0.8, 1.8), radians(0.15 * angle_deg)
    _leg(script, FORWARDS, straighten, wait_s=script.spread(3, 30))
    if script.chance(0.5):
        _leg(script, BACKWARDS, (script.between(0.8, 1.5), 0.0))
    script.signal(-script.kerb, script.time_s, script.time_s + 3)
    angle_deg = script.kerb * script.between(15, 32)
    length_m = script.bend(radians(-angle_deg), script.between(5, 7))
    script.drive(1, script.between(0.8, 1.5))
    script.drive(length_m - 1)
    _drive_off(script, angle_deg)


def bay_parking(script: Script) -> None:
    """Stand nose first in a bay, reverse out of it in an arc, and drive off along the aisle."""
    _pull_up(script)
    side, angle_deg = script.side(), script.between(45, 95)
    _leg(script, BACKWARDS, (script.between(1, 4), 0.0), _arc(script, side * angle_deg))
    _drive_off(script, side * min(max(90 - angle_deg, 0), script.between(0, 30)))


def back_up(script: Script) -> None:
    """Reverse more or less straight."""
    _pull_up(script)
    _leg(script, BACKWARDS, (script.spread(2, 25), script.between(-0.15, 0.15)))
    _drive_off(script)
