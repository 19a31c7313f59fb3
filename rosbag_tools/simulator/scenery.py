"""The background, which is never a cause: buildings, trees, parked cars, passers-by and traffic."""

from collections.abc import Iterator
from math import pi
from typing import Any

from rosbag_tools.simulator.route import Route
from rosbag_tools.simulator.script import FOREVER, LEFT, RIGHT, Script, Street


def add_background(script: Script, route: Route) -> None:
    """Add background actors along every street of a finished script."""
    for street, end_m in script.street_ends():
        for side in (LEFT, RIGHT):
            _roadside(script, street, end_m, side)
            if street.setting == "town":
                _pavement(script, route, street, end_m, side)
            if street.parking and script.chance(0.8):
                _parking(script, street, end_m, side)
        _traffic(script, route, street, end_m)


def _spaced(script: Script, street: Street, end_m: float, spacing_m: float) -> Iterator[float]:
    along_m = street.start_m + script.between(0, spacing_m)
    while along_m < end_m:
        yield along_m
        along_m += spacing_m * script.between(0.3, 1.7)


def _stand(script: Script, kind: str, along_m: float, aside_m: float, **details: Any) -> None:
    script.place(kind, along_m, aside_m - script.offset_m, optional=True, **details)


def _roadside(script: Script, street: Street, end_m: float, side: int) -> None:
    edge_m, town = street.edges_m[side], street.setting == "town"
    built, fenced = town and script.chance(0.75), script.chance(0.25 if town else 0.6)
    setback_m = script.between(2, 7) if built else script.between(0.5, 3)
    barrier_m = (script.between(6, 12), script.between(0.2, 1), script.between(0.6, 1.8))
    along_m = street.start_m
    while (built or fenced) and along_m < end_m:
        size_m = script.size("wall") if built else barrier_m
        aside_m = edge_m + side * (setback_m + size_m[1] / 2 + built * script.between(0, 1.5))
        _stand(script, "wall", along_m + size_m[0] / 2, aside_m, size_m=size_m)
        along_m += size_m[0] + built * script.chance(0.4) * script.between(2, 15)
    for along_m in _spaced(script, street, end_m, script.between(15, 50) if town else 80):
        _stand(script, "pole", along_m, edge_m + side * script.between(0.3, 1))
    for along_m in _spaced(script, street, end_m, script.between(12, 90)):
        aside_m = edge_m + side * script.between(1, 2.5 if built else 9)
        trunk_m = (0.35, 0.35, script.between(2.6, 4))
        _stand(script, "pole", along_m, aside_m, size_m=trunk_m)
        _stand(script, "tree", along_m, aside_m, bottom_m=trunk_m[2])


def _parking(script: Script, street: Street, end_m: float, side: int) -> None:
    along_m, taken = street.start_m + 5, script.between(0.3, 1)
    while along_m < end_m - 5:
        if script.chance(taken):
            kind = "car" if script.chance(0.88) else "van"
            aside_m = street.edges_m[side] - side * script.between(0.9, 1.4)
            yaw_rad = (side != script.kerb) * pi + script.between(-0.05, 0.05)
            _stand(script, kind, along_m, aside_m, yaw_rad=yaw_rad)
        along_m += script.between(5.6, 7.5)


def _pavement(script: Script, route: Route, street: Street, end_m: float, side: int) -> None:
    for along_m in _spaced(script, street, end_m, 20 + 250 * script.between(0, 1) ** 2):
        kind = "cyclist" if script.chance(0.15) else "person"
        aside_m = street.edges_m[side] + side * script.between(0.4, 2.2)
        if script.chance(0.3):
            keys = FOREVER, (along_m,) * 2, (aside_m,) * 2
            script.add(kind, *keys, yaw_rad=script.between(-pi, pi), optional=True)
        else:
            speed_mps = script.between(0.8, 1.7) * (3 if kind == "cyclist" else 1)
            _passing(script, route, kind, along_m, aside_m, script.side() * speed_mps, 25)


def _traffic(script: Script, route: Route, street: Street, end_m: float) -> None:
    for lane, direction in street.lanes.items():
        aside_m = street.centre_m + lane * script.lane_m
        ours_mps = route.speed_at(route.time_at((street.start_m + end_m) / 2))
        if direction < 0:
            speed_mps, spacing_m = -script.between(7, 16), script.between(25, 150)
        else:
            speed_mps = max(ours_mps + script.side() * script.between(2, 6), 4.0)
            spacing_m = script.between(8, 25) * max(ours_mps, 5.0)
        for along_m in _spaced(script, street, end_m, spacing_m):
            place_m = aside_m + script.between(-0.3, 0.3)
            reach_s = 9 if direction < 0 else 16
            _passing(script, route, script.vehicle_kind(), along_m, place_m, speed_mps, reach_s)


def _passing(
    script: Script,
    route: Route,
    kind: str,
    along_m: float,
    aside_m: float,
    speed_mps: float,
    reach_s: float,
) -> None:
    """Somebody at a steady speed, who is level with us at one place."""
    time_s, reach_m = route.time_at(along_m), speed_mps * reach_s
    keys = (time_s - reach_s, time_s + reach_s), (along_m - reach_m, along_m + reach_m)
    script.add(kind, *keys, (aside_m,) * 2, yaw_rad=pi * (speed_mps < 0), optional=True)
