"""Scenarios along a road: bends, lane changes, obstacles and other ways of just driving."""

from math import radians

from rosbag_tools.simulator.actors import BUMPER_M
from rosbag_tools.simulator.scenarios import spawn
from rosbag_tools.simulator.script import SIDES, Script

_SPEEDS_MPS = {"town": (6, 15), "country": (14, 25), "motorway": (21, 36)}


def _enter(script: Script, setting: str, free: int = 0) -> None:
    script.street(setting, free)
    script.reach(script.between(*_SPEEDS_MPS[setting]))


def _curve(script: Script, side: int, seconds: float, lateral_mps2: float) -> float:
    """Lay a bend that takes about this long at the present speed. Gives its length."""
    radius_m = max(script.speed_mps**2 / lateral_mps2, 32.0)
    angle_rad = min(0.7 * seconds * script.speed_mps / radius_m, radians(100))
    return script.bend(side * angle_rad, radius_m)


def _bends(script: Script) -> None:
    side = script.side()
    for _ in range(1 + script.chance(0.45) + script.chance(0.15)):
        lateral_mps2 = 0.2 + 2.6 * script.between(0, 1) ** 1.6
        length_m = _curve(script, side, script.between(3, 10), lateral_mps2)
        script.drive(length_m, script.speed_mps * script.between(0.92, 1.08))
        if script.chance(0.5):
            script.hold(script.between(0.5, 2.5))
        side = -side if script.chance(0.75) else side


def _change_lane(script: Script, side: int, label: str | None = None) -> None:
    if 8 < script.speed_mps < 16 and script.chance(0.25):
        seconds = script.between(1.9, 2.5)
    else:
        seconds = script.between(2.5, 8 if script.speed_mps > 12 else 6)
    length_m = max(seconds * script.speed_mps, 18.0)
    end_m = script.distance_m + length_m
    if script.chance(0.3):
        bend_s = seconds + script.between(5, 9)
        bend_m = _curve(script, script.side(), bend_s, script.between(0.15, 1.2))
        lead_in_m = max(bend_m - length_m, 0) * script.between(0.3, 0.7)
        end_m += max(bend_m - length_m, lead_in_m)
        script.drive(lead_in_m)
    script.shift(side * script.lane_m * script.between(0.85, 1.1), length_m)
    script.goal(label or f"{SIDES[side]}_lane_change", 0.1 * length_m, 0.9 * length_m)
    script.signal(side, 0.7 * length_m / script.speed_mps)
    script.drive(length_m, script.speed_mps + script.between(-1, 1.5))
    script.drive(max(end_m - script.distance_m, 0))
    script.hold(script.between(1, 2.5))


def bend(script: Script) -> None:
    _enter(script, "town" if script.chance(0.6) else "country")
    start_s = script.time_s
    _bends(script)
    if script.chance(0.3):
        spawn.leader(script, (start_s, script.time_s), script.between(3, 9), script.between(1, 2))


def sweep(script: Script) -> None:
    """Bends at speed. Each begins just as a lane change does."""
    _enter(script, "motorway" if script.chance(0.6) else "country")
    for _ in range(2):
        script.hold(script.between(2, 8))
        _bends(script)


def lane_change(script: Script, side: int) -> None:
    _enter(script, "town" if script.chance(0.8) else "country", free=side)
    script.hold(script.between(0.5, 2))
    if script.chance(0.35):
        _slower_vehicle(script)
    _change_lane(script, side)
    if script.chance(0.35):
        script.hold(script.between(2, 5))
        _change_lane(script, -side)


def _slower_vehicle(script: Script) -> None:
    """One to overtake. Like the rest of the background, it is left out if we would hit it."""
    kind, speed_mps = script.vehicle_kind(), max(script.speed_mps - script.between(2, 5), 3)
    along_m = script.distance_m + script.between(22, 35) + script.speed_mps
    times_s = (script.time_s - 15, script.time_s + 25)
    path_m = (along_m - 15 * speed_mps, along_m + 25 * speed_mps)
    script.add(kind, times_s, path_m, (script.offset_m,) * 2, optional=True)


def cruise(script: Script) -> None:
    """A few bends and lane changes on a motorway."""
    side = script.side()
    _enter(script, "motorway", free=side)
    _weave(script, side)


def _weave(script: Script, side: int) -> None:
    for _ in range(int(script.between(2, 5))):
        script.street("motorway", free=side)
        if script.chance(0.6):
            script.hold(script.between(0.5, 3))
            _change_lane(script, side)
            side = -side
        else:
            _bends(script)


def motorway(script: Script) -> None:
    """Join, take a few bends and lane changes, and leave, perhaps by a tight ramp."""
    side = script.side()
    _enter(script, "motorway", free=-script.kerb)
    if script.chance(0.5):
        _change_lane(script, -script.kerb, "merge")
    _weave(script, side)
    if script.chance(0.5):
        _branch(script, script.kerb)
    if script.chance(0.4):
        script.street("country")
        radius_m = script.between(35, 90)
        script.reach((script.between(1.8, 3.2) * radius_m) ** 0.5)
        script.drive(script.bend(script.kerb * radians(script.between(70, 250)), radius_m))


def _branch(script: Script, side: int) -> None:
    """Peel off into a lane that opens beside ours and leads away."""
    script.street(script.streets[-1].setting, free=side)
    length_m = script.between(3, 6) * script.speed_mps
    script.shift(side * script.lane_m, length_m)
    script.goal(f"{SIDES[side]}_lane_branch", 0.1 * length_m, 0.9 * length_m)
    script.signal(side, length_m / script.speed_mps)
    radius_m = script.speed_mps**2 / script.between(0.5, 1.2)
    script.bend(side * 0.5 * length_m / radius_m, radius_m, 0.4 * length_m)
    script.drive(1.3 * length_m, script.speed_mps * script.between(0.7, 0.9))


def branch(script: Script) -> None:
    _enter(script, "town")
    _branch(script, -script.kerb if script.chance(0.7) else script.kerb)


def parked_car(script: Script) -> None:
    """Swing out round a vehicle or two that stand partly in our lane, and back."""
    script.street("town", kerbside=True)
    script.reach(script.between(4, 12))
    script.hold(script.between(1.5, 3))
    kind = "car" if script.chance(0.8) else "van"
    aside_m = script.between(0.4, 1.7)
    swing_m = 1.85 + script.between(0.6, 1.3) - aside_m
    out_m = min(max(script.between(2.2, 4) * script.speed_mps, 13.0), 30.0)
    along_m = script.distance_m + out_m + BUMPER_M + script.between(0, 3)
    first = last = script.place(kind, along_m, script.kerb * aside_m)
    while script.chance(0.25):
        last = script.place("car", last.along_m[0] + script.between(6, 8), script.kerb * aside_m)
    script.shift(-script.kerb * swing_m, out_m)
    script.drive(0.1 * out_m)
    start_s = script.time_s
    script.drive(last.along_m[0] + script.between(0, 3) - script.distance_m)
    back_m = max(script.between(2.2, 4) * script.speed_mps, 13.0)
    script.shift(script.kerb * swing_m, back_m)
    script.drive(0.85 * back_m, script.speed_mps + script.between(0, 1.5))
    script.act("deviate", start_s, script.time_s)
    script.blame("parked_car", first)
    script.hold(1.5)


def follow(script: Script) -> None:
    """Stay behind a vehicle or a cyclist, slowing with it but never stopping."""
    script.street("town")
    cyclist = script.chance(0.5)
    script.reach(script.between(3, 7) if cyclist else script.between(4, 14))
    start_s = script.time_s
    script.hold(script.between(1, 4))
    script.reach(max(script.speed_mps * script.between(0.3, 1.1), 2.0))
    if script.chance(0.6):
        _bends(script)
    script.hold(script.between(1, 4))
    during_s, headway_s = (start_s, script.time_s), script.between(0.4, 1.6)
    if cyclist:
        aside_m = script.kerb * script.between(-0.8, 3.5)
        spawn.leader(script, during_s, script.between(1, 6), headway_s, aside_m, "cyclist")
    if not cyclist or script.chance(0.4):
        spawn.leader(script, during_s, script.between(2, 7) + 9 * cyclist, headway_s)
    spawn.neighbours(script, during_s, 0.5)


def hard_braking(script: Script) -> None:
    _enter(script, "town" if script.chance(0.5) else "country")
    start_s = script.time_s
    script.hold(1.5)
    script.reach(max(script.speed_mps * script.between(0.2, 0.6), 2.5), script.between(3.5, 7))
    script.hold(script.between(1, 3))
    if script.chance(0.6):
        during_s = (start_s, script.time_s)
        spawn.leader(script, during_s, script.between(3, 8), script.between(0.6, 1.5))


def crawl(script: Script) -> None:
    script.street("town", free=script.side())
    script.reach(script.between(1, 3))
    start_s = script.time_s
    for _ in range(int(script.between(1, 4))):
        script.ramp(script.between(2, 4), script.between(0.9, 3.2))
    if script.chance(0.65):
        during_s = (start_s, script.time_s)
        spawn.leader(script, during_s, script.between(2, 6), script.between(0.8, 2))
        spawn.neighbours(script, during_s, 0.8)


def idle(script: Script) -> None:
    """A stop for no reason that can be seen."""
    script.street("town" if script.chance(0.8) else "country")
    script.reach(script.between(1.5, 10))
    script.hold(script.between(2, 4))
    script.halt(script.between(2, 9) if script.chance(0.85) else script.between(12, 40))
    script.reach(script.between(3, 7))
